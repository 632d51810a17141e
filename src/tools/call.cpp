#include "tools/call.h"

#include <algorithm>
#include <set>

#include "tools/names.h"
#include "tools/probe.h"
#include "tools/scripts/inline_code.h"
#include "tools/scripts/powershell.h"
#include "tools/shell/shell.h"

namespace ecluse::tools {
namespace {

using shell::TracedText;

enum class Kind : std::uint8_t {
  kRead,
  kSearch,
  kList,
  kWrite,
  kEditor,  // Reads or writes, as its `command` says.
  kPatch,
  kBash,
  kPowerShell,
  kCode,
  kFetch,
  kNote,
  kOther,
};

// Each field but `kind` is a list of names, parted by spaces.
struct Tool {
  std::string_view names;
  Kind kind;
  std::string_view subject;  // The argument with the file, the folder to search or the command.
  std::string_view before;   // kWrite: the text to replace.
  std::string_view after;    // kWrite: the new text.
};

// Each call of these starts afresh in the agent's folder, and Codex itself applies a patch in one.
constexpr std::string_view kCodexShells = "exec_command shell shell_command local_shell";

constexpr Tool kTools[] = {
    // Claude Code.
    {"Read NotebookRead", Kind::kRead, "file_path notebook_path"},
    {"Write", Kind::kWrite, "file_path", "", "content"},
    {"Edit MultiEdit", Kind::kWrite, "file_path", "old_string", "new_string"},
    {"NotebookEdit", Kind::kWrite, "notebook_path", "", "new_source"},
    {"Grep", Kind::kSearch, "path"},
    {"Glob LS", Kind::kList},
    {"Bash Monitor", Kind::kBash, "command"},
    {"PowerShell", Kind::kPowerShell, "command"},
    {"Workflow", Kind::kCode, "script"},
    {"WebFetch WebSearch", Kind::kFetch},
    {"TodoWrite TodoRead Task TaskCreate TaskUpdate TaskGet TaskList TaskOutput TaskStop Agent "
     "AskUserQuestion EnterPlanMode ExitPlanMode SendMessage Skill ToolSearch BashOutput KillShell",
     Kind::kNote},
    // Anthropic's API, and OpenCode's shell.
    {"str_replace_based_edit_tool str_replace_editor", Kind::kEditor, "path", "old_str",
     "new_str file_text insert_text"},
    {"bash", Kind::kBash, "command"},
    // Gemini CLI.
    {"read_file", Kind::kRead, "file_path absolute_path path target_file"},
    {"read_many_files", Kind::kRead, "paths include"},
    {"write_file", Kind::kWrite, "file_path", "", "content"},
    {"replace", Kind::kWrite, "file_path", "old_string", "new_string"},
    {"grep_search search_file_content", Kind::kSearch, "dir_path path SearchPath"},
    {"glob list_directory", Kind::kList},
    {"run_shell_command", Kind::kBash, "command"},
    {"web_fetch google_web_search", Kind::kFetch},
    {"write_todos ask_user enter_plan_mode exit_plan_mode", Kind::kNote},
    // OpenCode, and Grok Build's write.
    {"read", Kind::kRead, "filePath"},
    {"write", Kind::kWrite, "filePath file_path", "", "content"},
    {"edit multiedit", Kind::kWrite, "filePath", "oldString", "newString"},
    {"grep", Kind::kSearch, "path"},
    {"list", Kind::kList},
    {"webfetch websearch", Kind::kFetch},
    {"todowrite todoread task question skill", Kind::kNote},
    // Kiro. Its fs_read is judged by its arguments' names.
    {"fs_write", Kind::kWrite, "path", "old_str", "new_str file_text"},
    {"execute_bash execute_cmd", Kind::kBash, "command"},
    {"todo_list thinking introspect", Kind::kNote},
    // Antigravity.
    {"view_file", Kind::kRead, "AbsolutePath"},
    {"write_to_file", Kind::kWrite, "TargetFile", "", "CodeContent"},
    {"replace_file_content multi_replace_file_content", Kind::kWrite, "TargetFile", "TargetContent",
     "ReplacementContent"},
    {"run_command", Kind::kBash, "CommandLine command"},
    // Grok Build.
    {"search_replace", Kind::kWrite, "file_path", "old_string", "new_string"},
    {"run_terminal_cmd run_terminal_command", Kind::kBash, "command"},
    // Codex.
    {"view_image", Kind::kRead, "path"},
    {kCodexShells, Kind::kBash, "cmd command"},
    {"write_stdin", Kind::kBash, "chars"},
    {"exec", Kind::kCode, "input code"},
    {"apply_patch", Kind::kPatch, "input patchText patch command"},
    {"web_search", Kind::kFetch},
    {"update_plan request_user_input request_user_input_async send_message_to_user_async "
     "spawn_agent followup_task send_message send_input message_user__request_user_input "
     "goals__create_goal goals__update_goal",
     Kind::kNote},
};
constexpr Tool kOtherTool{"", Kind::kOther};

constexpr std::string_view kFolderArguments = "workdir working_dir dir_path directory cwd Cwd";
constexpr std::string_view kFilterArguments = "glob include include_pattern";

// Every value of those names. Where a name is repeated, the agent may take any of them.
std::vector<json::Value> values_of(json::Value object, std::string_view names) {
  std::vector<json::Value> values;
  for (const json::Member member : object.members()) {
    if (is_in(member.key.text(), names)) values.push_back(member.value);
  }
  return values;
}

std::vector<std::string> texts_of(json::Value object, std::string_view names) {
  std::vector<std::string> texts;
  for (const json::Value value : values_of(object, names)) {
    json::for_each_string(value,
                          [&](json::Value text, json::Value) { texts.push_back(text.text()); });
  }
  return texts;
}

const Tool& find_tool(std::string_view name, json::Value input) {
  const auto* tool =
      std::ranges::find_if(kTools, [&](const Tool& each) { return is_in(name, each.names); });
  if (tool == std::end(kTools)) return kOtherTool;
  // Another agent's tool of the same name may take other arguments.
  const bool needs_subject =
      !tool->subject.empty() && tool->kind != Kind::kSearch && tool->kind != Kind::kPatch;
  const bool differs =
      needs_subject && input.is_object() && values_of(input, tool->subject).empty();
  return differs && tool->kind != Kind::kBash && tool->kind != Kind::kCode ? kOtherTool : *tool;
}

Kind kind_of(const Tool& tool, json::Value input) {
  if (tool.kind != Kind::kEditor) return tool.kind;
  return input.unique("command").is("view") ? Kind::kRead : Kind::kWrite;
}

bool has_duplicate_keys(json::Value value) {
  std::set<std::string> keys;
  for (const json::Member member : value.members()) {
    if (!keys.insert(member.key.text()).second || has_duplicate_keys(member.value)) return true;
  }
  for (const json::Value element : value.elements()) {
    if (has_duplicate_keys(element)) return true;
  }
  return false;
}

void add_changes(const Tool& tool, json::Value edit, std::vector<Change>& changes) {
  const json::Value before = tool.before.empty() ? json::Value() : edit[tool.before];
  for (const json::Value after : values_of(edit, tool.after)) {
    if (after.is_string()) changes.push_back({before.is_string() ? before : json::Value(), after});
  }
}

// A secret may be restored into the target, so there must be no doubt about which file that is.
std::optional<fs::path> without_doubt(const fs::path& path) {
  // Agents shorten "link/../file" as text, and the kernel does not.
  fs::path shortened = path.lexically_normal();
  if (contains(path.native(), {"\0", 1}) ||
      (contains(path.native(), "..") &&
       paths::resolve(shortened, "/") != paths::resolve(path, "/"))) {
    return std::nullopt;
  }
  return shortened;
}

bool has_word(std::string_view name, std::string_view words) {
  const std::string lower = lowercase(name);
  return std::ranges::any_of(split(words, ' '), [&](auto word) { return contains(lower, word); });
}

// Agents share tools' names but not their arguments, and each ignores those that it does not know.
// So of two that name a file, either may count.
bool names_two_files(json::Value input) {
  int count = 0;
  for (const json::Member member : input.members())
    count += member.value.is_string() && has_word(member.key.text(), "path targetfile") ? 1 : 0;
  return count > 1;
}

Call understand_write(const Tool& tool, json::Value input, const Context& context) {
  const std::vector<json::Value> paths = values_of(input, tool.subject);
  if (paths.empty() || names_two_files(input)) return {};
  const std::string path = paths.front().text();
  if (path.empty() || trim(path) != path || has_duplicate_keys(input)) return {};
  const Probe probe(context);
  const std::optional<fs::path> target = without_doubt(probe.absolute(probe.expand_home(path)));
  if (!target) return {};
  Call call{.action = Action::kWrite, .target = *target};
  add_changes(tool, input, call.changes);
  for (const json::Value edits : values_of(input, "edits ReplacementChunks")) {
    for (const json::Value edit : edits.elements()) add_changes(tool, edit, call.changes);
  }
  return call;
}

// Where a call's relative paths start, for a tool that keeps no folder of its own.
fs::path start_of(json::Value input, const Context& context) {
  const Probe probe(context);
  const fs::path own = context.agent_folder.empty() ? probe.absolute("") : context.agent_folder;
  const std::vector<std::string> given = texts_of(input, kFolderArguments);
  return given.empty() ? own : own / probe.expand_home(given.back());
}

// The string of a Codex shell call that may be a patch, and whether it is a command line.
std::pair<json::Value, bool> patch_in_command(json::Value command) {
  std::vector<json::Value> words;
  for (const json::Value word : command.elements()) words.push_back(word);
  if (words.size() == 2 && is_in(words[0].text(), "apply_patch applypatch"))
    return {words[1], false};
  const bool is_script = words.size() == 3 && is_in(words[0].text(), "bash sh zsh") &&
                         is_in(words[1].text(), "-c -lc");
  return {is_script ? words[2] : command, true};
}

std::optional<Call> understand_patch(const Tool& tool, json::Value input, const Context& context) {
  const std::vector<json::Value> values =
      input.is_string() ? std::vector{input} : values_of(input, tool.subject);
  if (values.size() != 1 || has_duplicate_keys(input) || input["shell"]) return std::nullopt;
  // Codex ignores any other name for the folder and expands no tilde, so it would patch other files
  // than were judged.
  if (values_of(input, kFolderArguments).size() > values_of(input, "workdir").size() ||
      input["workdir"].text().starts_with('~')) {
    return std::nullopt;
  }
  const auto [string, is_command] =
      tool.kind == Kind::kPatch ? std::pair(values[0], false) : patch_in_command(values[0]);
  Call call{.action = Action::kPatch,
            .patch = is_command ? Patch::parse_command(string.text()) : Patch::parse(string.text()),
            .patch_string = string};
  if (!call.patch) return std::nullopt;
  const fs::path folder =
      start_of(tool.kind == Kind::kPatch ? json::Value() : input, context) / call.patch->folder;
  for (FilePatch& file : call.patch->files) {
    for (const auto& [name, path] :
         {std::pair(file.name, &file.target), std::pair(file.new_name, &file.destination)}) {
      if (name.size() == 0) continue;
      const auto found = without_doubt(folder / name.of(call.patch->text));
      if (!found || call.patch->text[name.begin] == '~') return std::nullopt;
      *path = *found;
    }
  }
  return call;
}

void check_file(Probe& probe, std::string_view named, Access access) {
  const std::string path = probe.expand_home(trim(named));
  probe.check(path, access);
  if (contains(path, "..")) probe.check(fs::path(path).lexically_normal().native(), access);
}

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
    const std::string name = key.text();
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

std::vector<fs::path> Call::targets() const {
  if (action == Action::kWrite) return {target};
  std::vector<fs::path> files;
  if (patch) std::ranges::transform(patch->files, std::back_inserter(files), &FilePatch::target);
  return files;
}

Call understand(std::string_view tool, json::Value input, const Context& context) {
  const Tool& row = find_tool(tool, input);
  switch (kind_of(row, input)) {
    case Kind::kRead:
    case Kind::kSearch:
    case Kind::kList:
      return {.action = Action::kRead};
    case Kind::kWrite:
      return understand_write(row, input, context);
    case Kind::kPatch:
      return understand_patch(row, input, context).value_or(Call());
    case Kind::kBash:
    case Kind::kPowerShell: {
      if (auto call =
              is_in(tool, kCodexShells) ? understand_patch(row, input, context) : std::nullopt)
        return *std::move(call);
      const std::vector<json::Value> commands = values_of(input, row.subject);
      const bool is_text = !commands.empty() && commands.back().is_string();
      return {.action = Action::kShell, .command = is_text ? commands.back() : json::Value()};
    }
    case Kind::kCode:
      return {.action = Action::kShell,
              .script = tool == "exec" && input["input"].is_string() ? input.unique("input")
                                                                     : json::Value()};
    case Kind::kFetch:
      return {.action = Action::kFetch};
    case Kind::kNote:
      return {.action = Action::kNote};
    default:
      return {};
  }
}

Review review(std::string_view tool, json::Value input, const Context& context) {
  const Tool& row = find_tool(tool, input);
  Probe probe(context);
  switch (kind_of(row, input)) {
    case Kind::kRead:
      for (const std::string& path : texts_of(input, row.subject)) {
        if (tool == "read_many_files") probe.check_search(".", {.include = {path}});
        if (!probe.is_folder(probe.expand_home(path))) check_file(probe, path, Access::kShow);
      }
      break;
    case Kind::kWrite:
      for (const std::string& path : texts_of(input, row.subject)) {
        check_file(probe, path, Access::kChange);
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
