#include "guard/named_files.h"

#include <algorithm>
#include <set>

namespace ecluse::guard {
namespace {

class Finder {
 public:
  explicit Finder(const tools::Context& context) : context_(context) {}

  void try_word(std::string_view word) {
    constexpr std::size_t kLongestPath = 1024;
    if (done() || word.empty() || word.size() > kLongestPath || !tried_.emplace(word).second)
      return;
    for (const fs::path& folder : context_.folders) {
      const fs::path file = (folder / word).lexically_normal();
      std::error_code absent;
      if (!fs::is_regular_file(file, absent)) continue;
      if (!context_.files.classify(file)) found_.push_back(file);
      return;
    }
  }
  [[nodiscard]] bool done() const { return tried_.size() >= 64 || found_.size() >= 8; }
  std::vector<fs::path> take() { return std::move(found_); }

 private:
  const tools::Context& context_;
  std::set<std::string> tried_;
  std::vector<fs::path> found_;
};

}  // namespace

std::vector<fs::path> files_named_in_call(json::Value input, const tools::Context& context) {
  Finder finder(context);
  json::for_each_string(input, [&](json::Value string, json::Value name) {
    if (contains(lowercase(name.contents()), "path")) return finder.try_word(string.text());
    if (!name.is("command") && !name.is("cmd") && !name.is("input")) return;
    const std::string text = string.text();
    for (std::size_t begin = 0, end = 0; begin < text.size() && !finder.done(); begin = end + 1) {
      end = std::min(text.find_first_of(" \t\n'\"<>|;&()=`", begin), text.size());
      finder.try_word(Span{begin, end}.of(text));
    }
  });
  return finder.take();
}

std::vector<QuotedOutput> quoted_outputs(std::string_view result) {
  std::vector<QuotedOutput> outputs;
  if (!result.starts_with('{') && !result.starts_with('[')) return outputs;
  const auto document = json::Document::parse(result);
  if (!document) return outputs;
  json::for_each_string(document->root(), [&](json::Value string, json::Value /*name*/) {
    if (contains(string.contents(), "\\n"))
      outputs.push_back({string.span().begin + 1, string.contents()});
  });
  return outputs;
}

std::vector<fs::path> files_with_key_lines(std::string_view output, const tools::Context& context) {
  constexpr std::size_t kShortestKeyLine = 60;
  const auto is_base64 = [](char c) { return is_alnum(c) || c == '+' || c == '/' || c == '='; };
  Finder finder(context);
  const auto try_lines = [&](std::string_view text) {
    for (const std::string_view line : split(text, '\n')) {
      if (line.size() > kShortestKeyLine && contains(line, ":") &&
          std::ranges::search_n(line, kShortestKeyLine, true, {}, is_base64)) {
        finder.try_word(line.substr(0, line.find(':')));
      }
    }
  };
  try_lines(output);
  for (const QuotedOutput& each : quoted_outputs(output)) try_lines(json::unescape(each.contents));
  return finder.take();
}

}  // namespace ecluse::guard
