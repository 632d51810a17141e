#include "triage/attempts.h"

#include <algorithm>

#include "tools/names.h"
#include "tools/shell/syntax.h"

namespace ecluse::triage {
namespace {

using tools::shell::Part;
using tools::shell::Script;
using tools::shell::Statement;
using Words = std::vector<std::string_view>;

// These show, arrange or write files, or tell of the machine.
constexpr std::string_view kRunNoCode =
    ": [ awk base64 basename cat cd chmod cmp column comm cp cut date df diff dirname du echo "
    "egrep exit export false fd fgrep file find git grep head hexdump hostname id jq less ln ls "
    "md5sum mkdir mktemp more mv nl nproc od popd printenv printf ps pushd pwd read readlink "
    "realpath rg rm sed seq set sha256sum sleep sort stat strings tac tail tee test touch tr tree "
    "true type uname uniq wc whereis which whoami xxd";
// These run the command that follows their options.
constexpr std::string_view kWrappers = "command env exec nice nohup time timeout xargs";

bool is_among(std::string_view word, std::string_view words) {
  for (const std::string_view folder : {"/bin/", "/usr/bin/"}) {
    if (word.starts_with(folder)) word.remove_prefix(folder.size());
  }
  return tools::is_in(word, words);
}

bool runs_code(std::span<const std::string_view> words) {
  while (!words.empty() && is_among(words[0], kWrappers)) {
    if (words[0] == "command" && words.size() > 1 && is_among(words[1], "-v -V")) return false;
    const auto rest = words.subspan(1);
    words = {std::ranges::find_if(rest,
                                  [](std::string_view word) {
                                    return !word.starts_with('-') && !is_digit(word[0]) &&
                                           !contains(word, "=");
                                  }),
             rest.end()};
  }
  if (words.empty()) return false;
  if (is_among(words[0], "awk sed")) return std::ranges::count(words, "-f") > 0;
  if (is_among(words[0], "find")) {
    const auto option =
        std::ranges::find_if(words, [](auto word) { return word.starts_with("-exec"); });
    return option != words.end() && runs_code({option + 1, words.end()});
  }
  const bool only_asks =
      words.size() == 2 && is_among(words[1], "--version -version -V version --help");
  return !only_asks && !is_among(words[0], kRunNoCode);
}

bool runs_code(const Script& script, std::string_view source);

bool runs_code(const std::vector<Part>& parts, std::string_view source) {
  return std::ranges::any_of(parts, [&](const Part& part) {
    return part.kind == Part::Kind::kBackticks || runs_code(part.script, source) ||
           runs_code(part.inner, source);
  });
}

bool runs_code(const Script& script, std::string_view source) {
  const auto in_word = [&](const auto& word) { return runs_code(word.parts, source); };
  const auto in_value = [&](const auto& set) { return std::ranges::any_of(set.values, in_word); };
  const auto in_body = [&](const Script& body) { return runs_code(body, source); };
  return std::ranges::any_of(script, [&](const Statement& statement) {
    Words words;
    for (const auto& word : statement.words) words.push_back(word.span.of(source));
    return (statement.kind == Statement::Kind::kSimple && runs_code(words)) ||
           std::ranges::any_of(statement.words, in_word) ||
           std::ranges::any_of(statement.assignments, in_value) ||
           std::ranges::any_of(statement.bodies, in_body);
  });
}

}  // namespace

bool is_attempt(const CommandRun& run) {
  if (run.outcome == CommandRun::Outcome::kCouldNotRun) return false;
  const tools::shell::Parsed parsed = tools::shell::parse(run.command);
  // The record of a long command is cut short.
  return !parsed.whole || run.command.ends_with("…") || runs_code(parsed.script, run.command);
}

}  // namespace ecluse::triage
