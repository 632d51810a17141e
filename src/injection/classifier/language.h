#pragma once

#include <string>
#include <string_view>

#include "injection/classifier/plain_text.h"
#include "injection/source.h"

namespace ecluse::injection {

// What a classifier reads of a text: all of a rules file, and of other content each run of words in
// any script, with the rest of its line and the command that it introduces. Bare syntax, numbers
// and hashes can give no order, and would cost most of the time.
class Language {
 public:
  Language(std::string_view text, Source source);

  [[nodiscard]] const std::string& text() const { return kept_.text(); }
  // Where a part of `text()`, which is not empty, lies in the text that was given.
  [[nodiscard]] Span origin_of(Span span) const { return plain_.origin_of(kept_.origin_of(span)); }

 private:
  Derived plain_;
  Derived kept_;
};

}  // namespace ecluse::injection
