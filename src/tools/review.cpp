#include <algorithm>

#include "tools/call.h"
#include "tools/catalogue.h"
#include "tools/scripts/inline_code.h"
#include "tools/scripts/powershell.h"
#include "tools/shell/shell.h"

namespace ecluse::tools {
namespace {

using shell::TracedText;

constexpr std::string_view kFilterArguments = "glob include include_pattern";

void review_search(Probe& probe, const Tool& tool, json::Value input) {
  Filters filters;
  for (std::string list : texts_of(input, kFilterArguments)) {
    // Claude Code takes several globs in one string.
    if (!contains(list, "{")) std::ranges::replace(list, ',', ' ');
    for (const std::string_view filter : split(list, ' ')) {
      if (!filter.empty() && probe.spend(Probe::kStep)) filters.add(filter);
    }
  }
  std::vector<std::string> places = texts_of(input, tool.subject);
  if (places.empty()) places.emplace_back();
  for (const std::string& place : places) {
    probe.check_search(place.empty() ? "." : probe.expand_home(trim(place)), filters);
  }
}

void review_command(Probe& probe, Kind kind, json::Value command, bool can_splice) {
  shell::Shell shell(probe);
  shell::Stream input;
  TracedText output;
  std::string text = command.text();
  if (command.is_array()) {
    std::vector<shell::Argument> arguments;
    for (const json::Value word : command.elements()) {
      arguments.push_back({TracedText(word.text())});
      text.append(arguments.back().view()).append(" ");
    }
    shell.run_command(arguments, {input, output});
  } else if (kind == Kind::kCode) {
    check_inline_code(shell, text);
  } else {
    TracedText script = can_splice ? TracedText::of_command(text) : TracedText(text);
    if (kind == Kind::kPowerShell) {
      run_powershell(shell, script);
    } else {
      shell.run_script(std::move(script), {input, output});
    }
  }
  shell.finish(text);
}

void review_shell(Probe& probe, const Tool& tool, json::Value input) {
  const std::vector<std::string> folders = texts_of(input, kFolderArguments);
  std::vector<fs::path> start = probe.folders();
  if (!folders.empty()) start = {probe.absolute(probe.expand_home(folders.back()))};
  const std::vector<json::Value> commands =
      input.is_string() ? std::vector{input} : values_of(input, tool.subject);
  for (const json::Value command : commands) {
    probe.folders() = start;
    review_command(probe, tool.kind, command, command == commands.back());
  }
  if (folders.empty() && probe.folders().front() != start.front()) {
    probe.review().new_folder = probe.folders().front();
  }
}

// A tool that we do not know is judged by the names of its arguments.
void review_other(Probe& probe, std::string_view tool, json::Value input) {
  const std::string_view verb = tool.substr(contains(tool, "__") ? tool.rfind("__") : 0);
  if (has_word(verb, "list_dir directory_tree file_info")) return;
  const bool changes = has_word(verb, "write edit delete remove move create replace append");
  json::for_each_string(input, [&](json::Value value, json::Value key) {
    // Each element of a list comes with its key, however long that is.
    constexpr std::size_t kLongestKey = 256;
    const std::string name = key.span().size() < kLongestKey ? key.text() : "path";
    if (is_in(name, "command cmd")) {
      const std::vector<fs::path> folders = probe.folders();
      review_command(probe, Kind::kBash, value, false);
      probe.folders() = folders;
    } else if (has_word(name, "path file uri url source src dest target attachment")) {
      const std::string path = probe.expand_home(value.text());
      probe.check_word(path,
                       changes && !probe.is_folder(path) ? Access::kChange : Access::kMention);
    }
  });
}

}  // namespace

Review review(std::string_view tool, json::Value input, const Context& context) {
  const Tool& row = find_tool(tool, input);
  Probe probe(context);
  switch (kind_of(row, input)) {
    case Kind::kRead:
      for (const std::string& path : texts_of(input, row.subject)) {
        if (tool == "read_many_files") probe.check_search(".", {.include = {path}});
        if (!probe.is_folder(probe.expand_home(path)))
          probe.check_either_way(probe.expand_home(trim(path)), Access::kShow);
      }
      break;
    case Kind::kWrite:
      for (const std::string& path : texts_of(input, row.subject)) {
        probe.check_either_way(probe.expand_home(trim(path)), Access::kChange);
      }
      if (names_two_files(input)) review_other(probe, tool, input);
      break;
    case Kind::kSearch:
      review_search(probe, row, input);
      break;
    case Kind::kPatch:
      probe.folders() = {start_of({}, context)};
      json::for_each_string(input,
                            [&](json::Value text, json::Value) { probe.check_patch(text.text()); });
      break;
    case Kind::kBash:
    case Kind::kPowerShell:
    case Kind::kCode:
      if (is_in(tool, kCodexShells) || tool == "exec") {
        probe.folders() = {start_of({}, context)};
        review_shell(probe, row, input);
        probe.review().new_folder.reset();
      } else {
        review_shell(probe, row, input);
      }
      break;
    case Kind::kFetch:
    case Kind::kOther:
      review_other(probe, tool, input);
      break;
    default:
      break;
  }
  return std::move(probe.review());
}

}  // namespace ecluse::tools
