#pragma once

#include <toml++/toml.h>

#include <algorithm>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "base/utf16.h"

// Parses TOML that may be hostile. No error quotes it: the file can be a link to a secret.
namespace ecluse::config {

inline constexpr std::size_t kLargestToml = kMiB;

// Where the string or comment that starts at `at` ends. If none starts there, the next byte.
inline std::size_t after_literal(std::string_view text, std::size_t at) {
  const char first = text[at];
  if (first == '#') return std::min(text.find('\n', at), text.size());
  if (first != '"' && first != '\'') return at + 1;
  const std::string triple(3, first);
  const std::string_view quotes =
      std::string_view(triple).substr(text.substr(at).starts_with(triple) ? 0 : 2);
  for (at += quotes.size(); at < text.size(); at += first == '"' && text[at] == '\\' ? 2 : 1) {
    if (!text.substr(at).starts_with(quotes)) continue;
    // A long string may end in quotes of its own.
    return quotes == triple ? std::min(text.find_first_not_of(first, at), text.size()) : at + 1;
  }
  return text.size();
}

// toml++ recurses once for each part of a dotted name, with no limit of its own.
inline Result<> check_names(std::string_view text, const fs::path& file) {
  constexpr int kMostParts = 16;
  int parts = 1;
  for (std::size_t at = 0; at < text.size(); at = after_literal(text, at)) {
    if (text[at] == '\n' || text[at] == '=') parts = 1;
    if (text[at] == '.' && ++parts > kMostParts) {
      return fail("{}:{}: a name has more than the limit of {} parts", file.native(),
                  std::ranges::count(text.substr(0, at), '\n') + 1, kMostParts);
    }
  }
  return {};
}

// The parser's own words, up to where it starts to quote the file, and the usual cure.
inline std::string explain(std::string_view description) {
  const std::size_t saw = description.find(", saw");
  const std::size_t end = saw != std::string_view::npos ? saw : description.find('\'');
  const std::string_view words = trim(description.substr(0, end));
  const std::string_view cure =
      contains(words, "escape sequence") || contains(words, "unicode scalar")
          ? ". Put text with a backslash in 'single quotes'"
      : contains(words, "value type") || contains(words, "parsing boolean") ||
              contains(words, "parsing floating-point")
          ? R"(. Text needs straight "quotes", and true and false are in lower case)"
          : "";
  return fmt::format("not valid TOML ({}){}", words, cure);
}

inline Result<toml::table> parse_toml(std::string bytes, const fs::path& file) {
  const std::string text = to_utf8(std::move(bytes));
  ECLUSE_TRY(check_names(text, file));
  try {
    return toml::parse(text, file.native());
  } catch (const toml::parse_error& error) {
    return fail("{}:{}:{}: {}", file.native(), error.source().begin.line,
                error.source().begin.column, explain(error.description()));
  }
}

}  // namespace ecluse::config
