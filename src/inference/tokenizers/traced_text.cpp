#include "inference/tokenizers/traced_text.h"

#include <utf8proc.h>

namespace ecluse::inference {

TracedText TracedText::from(std::string_view given) {
  TracedText text;
  text.bytes.reserve(given.size());
  text.origins.reserve(given.size());
  for (std::uint32_t at = 0; at < given.size();) {
    const auto length = static_cast<std::uint32_t>(utf8_length(given.substr(at)));
    const std::uint32_t end = at + (length == 0 ? 1 : length);
    text.append(length == 0 ? "\uFFFD" : given.substr(at, length), {at, end});
    at = end;
  }
  return text;
}

void TracedText::append(const TracedText& other, Span part) {
  bytes.append(part.of(other.bytes));
  origins.insert(origins.end(), other.origins.data() + part.begin, other.origins.data() + part.end);
}

TracedText& Rewriter::skip(Span part) {
  if (copied_ == 0) out_.origins.reserve(text_.bytes.size() * 3 / 2);
  out_.append(text_, {copied_, part.begin});
  copied_ = part.end;
  return out_;
}

void Rewriter::finish() {
  if (copied_ == 0 && out_.bytes.empty()) return;
  out_.append(text_, {copied_, text_.bytes.size()});
  text_ = std::move(out_);
}

std::size_t after_white_space(std::string_view text, std::size_t at) {
  while (at < text.size()) {
    const Character next = character_at(text, at);
    if (!is_white_space(next.code)) break;
    at = next.span.end;
  }
  return at;
}

std::size_t before_white_space(std::string_view text, std::size_t at) {
  while (at > 0) {
    const Character previous = character_before(text, at);
    if (!is_white_space(previous.code)) break;
    at = previous.span.begin;
  }
  return at;
}

bool is_word_character(char32_t c) {
  const auto category = utf8proc_category(static_cast<utf8proc_int32_t>(c));
  return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NL) ||
         category == UTF8PROC_CATEGORY_PC || c == 0x200C || c == 0x200D;
}

}  // namespace ecluse::inference
