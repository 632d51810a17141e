#include "tools/patterns.h"

#include <fnmatch.h>
#include <re2/re2.h>

#include <algorithm>
#include <climits>

#include "base/text.h"

namespace ecluse::tools {
namespace {

constexpr std::size_t kLongestPattern = 1024;
constexpr std::size_t kMostAlternatives = 256;

// Where the first closed pair of braces with a comma has its braces and commas.
std::vector<std::size_t> find_alternatives(std::string_view pattern) {
  std::vector<std::vector<std::size_t>> open;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] == '\\') {
      ++i;
    } else if (pattern[i] == '{') {
      open.push_back({i});
    } else if (!open.empty() && (pattern[i] == ',' || pattern[i] == '}')) {
      open.back().push_back(i);
      if (pattern[i] == ',') continue;
      if (open.back().size() > 2) return open.back();
      open.pop_back();
    }
  }
  return {};
}

// In a basic expression, it is the backslash that makes an operator of these.
std::string for_re2(const Regex& regex) {
  std::string out;
  for (std::size_t at = 0; at < regex.pattern.size(); ++at) {
    bool escaped = regex.pattern[at] == '\\' && at + 1 < regex.pattern.size();
    const char c = regex.pattern[escaped ? ++at : at];
    if (!regex.extended && contains("(){}|+?", {&c, 1})) escaped = !escaped;
    if (escaped) out += '\\';
    out += escaped && (c == '<' || c == '>') ? 'b' : c;
  }
  return out;
}

}  // namespace

std::optional<std::vector<std::string>> expand_braces(std::string_view pattern) {
  std::vector<std::string> results;
  std::vector<std::string> waiting = {std::string(pattern)};
  while (!waiting.empty()) {
    std::string next = std::move(waiting.back());
    waiting.pop_back();
    const std::vector<std::size_t> marks = find_alternatives(next);
    if (marks.empty()) {
      results.push_back(std::move(next));
      continue;
    }
    if (next.size() > kLongestPattern) return std::nullopt;
    for (std::size_t i = marks.size() - 1; i > 0; --i) {
      waiting.push_back(next.substr(0, marks.front())
                            .append(Span{marks[i - 1] + 1, marks[i]}.of(next))
                            .append(next, marks.back() + 1));
    }
    if (results.size() + waiting.size() > kMostAlternatives) return std::nullopt;
  }
  return results;
}

bool has_wildcard(std::string_view pattern) {
  for (std::size_t i = 0; i < pattern.size(); i += pattern[i] == '\\' ? 2 : 1) {
    if (pattern[i] == '*' || pattern[i] == '?') return true;
    if (pattern[i] == '[' && i + 2 < pattern.size()) return true;
  }
  return false;
}

std::string unquote_pattern(std::string_view pattern) {
  std::string text;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] == '\\' && i + 1 < pattern.size()) ++i;
    text += pattern[i];
  }
  return text;
}

bool matches(std::string_view pattern, std::string_view text, int flags) {
  return pattern.size() <= kLongestPattern && text.size() <= PATH_MAX &&
         fnmatch(std::string(pattern).c_str(), std::string(text).c_str(), flags) == 0;
}

bool filter_matches(std::string_view filter, std::string_view path) {
  if (filter.size() > kLongestPattern) return false;
  if (filter.starts_with("./")) filter.remove_prefix(2);
  if (filter.ends_with('/')) filter.remove_suffix(1);
  std::string pattern(filter);
  for (std::size_t at = 0; (at = pattern.find("**/")) != std::string::npos;) {
    pattern.replace(at, 3, at == 0 ? "" : "*");
  }
  const int flags = FNM_LEADING_DIR | FNM_CASEFOLD | (contains(pattern, "/") ? 0 : FNM_PATHNAME);
  while (!matches(pattern, path, flags)) {
    const std::size_t slash = path.find('/');
    if (slash == std::string_view::npos) return false;
    path.remove_prefix(slash + 1);
  }
  return true;
}

// The C library's own compiler takes gigabytes for some patterns of a hundred bytes.
std::optional<std::vector<bool>> regex_finds(const Regex& regex,
                                             const std::vector<std::string_view>& texts) {
  if (regex.pattern.size() > kLongestRegex) return std::nullopt;
  RE2::Options options(RE2::POSIX);
  options.set_encoding(RE2::Options::EncodingLatin1);
  options.set_case_sensitive(!regex.any_case);
  options.set_perl_classes(true);
  options.set_word_boundary(true);
  options.set_max_mem(32 * 1024);
  options.set_log_errors(false);
  const RE2 compiled(for_re2(regex), options);
  if (!compiled.ok()) return std::nullopt;
  std::vector<bool> found;
  found.reserve(texts.size());
  for (const std::string_view text : texts) {
    found.push_back(RE2::PartialMatch(text.substr(0, kLongestPattern), compiled));
  }
  return found;
}

}  // namespace ecluse::tools
