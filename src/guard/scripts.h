#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/text.h"
#include "secrets/marker_book.h"

// Codex's JavaScript tool. No value goes into a script's text. Its patches carry a ticket instead,
// which lets the pre-tool hook restore the script's markers in them. The ticket is a line that
// deletes a file which does not exist, so a patch fails as a whole unless the hook takes it out.
namespace ecluse::guard {

// An insertion that leaves the script no tool but apply_patch, and adds the ticket to each patch.
Splice confine_to_patches(const secrets::MarkerBook& book, std::string_view script,
                          std::span<const std::int64_t> markers);

class Ticket {
 public:
  static std::optional<Ticket> find(std::string_view patch);

  [[nodiscard]] Span line() const { return line_; }
  [[nodiscard]] bool covers(const secrets::MarkerBook& book, std::int64_t marker) const;

 private:
  Span line_;
  std::int64_t expiry_ = 0;
  std::string seals_;
};

}  // namespace ecluse::guard
