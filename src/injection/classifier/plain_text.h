#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"

namespace ecluse::injection {

// A text made from another, which knows where each of its parts came from.
class Derived {
 public:
  // `bytes` stand for `origin`. Origins come in order.
  void append(std::string_view bytes, Span origin);

  [[nodiscard]] const std::string& text() const { return text_; }
  // `span` is not empty.
  [[nodiscard]] Span origin_of(Span span) const;

 private:
  struct Piece {
    std::size_t at = 0;
    Span origin;
    bool is_copy = false;  // Each byte stands for one.
  };

  std::string text_;
  std::vector<Piece> pieces_;
};

// The size of "12<tab>", "12→" or "12: ", as agents number the lines of a file.
std::size_t line_number_size(std::string_view text);

// The text as a model would understand it, however it was saved or framed: escapes, base64 and hex
// are decoded; line numbers, invisible characters and the bulk of hashes and rulers are gone; and
// each blank is one space or one line feed.
Derived plain_text_of(std::string_view text);

}  // namespace ecluse::injection
