#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"

namespace ecluse::inference {

// Well-formed UTF-8 whose every byte knows where it comes from in the caller's text.
struct TracedText {
  struct Origin {
    std::uint32_t begin = 0;
    std::uint32_t end = 0;
  };

  // Each byte that is not UTF-8 becomes U+FFFD.
  static TracedText from(std::string_view given);

  [[nodiscard]] Span whole() const { return {0, bytes.size()}; }
  [[nodiscard]] Origin origin_of(Span part) const {
    return {origins[part.begin].begin, origins[part.end - 1].end};
  }
  void append(std::string_view more, Origin origin) {
    for (const char byte : more) {
      bytes.push_back(byte);
      origins.push_back(origin);
    }
  }
  void append(const TracedText& other, Span part);

  std::string bytes;
  std::vector<Origin> origins;
};

// Replaces parts of a text, from left to right. With nothing to replace, nothing is copied.
class Rewriter {
 public:
  explicit Rewriter(TracedText& text) : text_(text) {}

  void replace(Span part, std::string_view with) { skip(part).append(with, text_.origin_of(part)); }
  // Leaves `part` out, and gives the text to which its replacement may be appended.
  TracedText& skip(Span part);
  void finish();

 private:
  TracedText& text_;
  TracedText out_;
  std::size_t copied_ = 0;
};

struct Character {
  char32_t code = 0;
  Span span;
};

// `text` is well-formed, and a character starts at `at`.
inline Character character_at(std::string_view text, std::size_t at) {
  const auto lead = static_cast<unsigned char>(text[at]);
  if (lead < 0x80) return {lead, {at, at + 1}};
  const std::size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  return {code_point_of(text.substr(at, length)), {at, at + length}};
}

constexpr bool continues_character(char byte) { return (byte & 0xC0) == 0x80; }

inline Character character_before(std::string_view text, std::size_t end) {
  do {
    --end;
  } while (continues_character(text[end]));
  return character_at(text, end);
}

template <typename Visit>
void for_each_character(std::string_view text, const Visit& visit) {
  for (std::size_t at = 0; at < text.size();) {
    const Character each = character_at(text, at);
    visit(each);
    at = each.span.end;
  }
}

// Unicode's White_Space.
constexpr bool is_white_space(char32_t c) {
  if (c < 0x80) return is_space(static_cast<char>(c));
  return c == 0x85 || c == 0xA0 || c == 0x1680 || (c >= 0x2000 && c <= 0x200A) || c == 0x2028 ||
         c == 0x2029 || c == 0x202F || c == 0x205F || c == 0x3000;
}

// Where the white space that starts at `at` ends, and where that which ends at `at` starts.
std::size_t after_white_space(std::string_view text, std::size_t at);
std::size_t before_white_space(std::string_view text, std::size_t at);

// What \w matches.
bool is_word_character(char32_t c);

}  // namespace ecluse::inference
