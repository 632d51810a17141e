#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Globs and regular expressions from a tool call, matched at a bounded cost.
namespace ecluse::tools {

// "a{b,c}" gives "ab" and "ac". A backslash quotes. Nothing, past a limit.
std::optional<std::vector<std::string>> expand_braces(std::string_view pattern);

bool has_wildcard(std::string_view pattern);
std::string unquote_pattern(std::string_view pattern);

// With the flags of fnmatch.
bool matches(std::string_view pattern, std::string_view text, int flags = 0);

// As a search tool or an --exclude reads a glob: it may match at any depth, a file or a folder
// above it.
bool filter_matches(std::string_view filter, std::string_view path);

inline constexpr std::size_t kLongestRegex = 200;

// As grep and find take it.
struct Regex {
  std::string_view pattern;
  bool extended = false;
  bool any_case = false;
};

// For each text, whether the expression is found in it. Nothing for one that cannot be followed.
std::optional<std::vector<bool>> regex_finds(const Regex& regex,
                                             const std::vector<std::string_view>& texts);

}  // namespace ecluse::tools
