#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tools/names.h"
#include "tools/probe.h"

// The agents' tools, and how their arguments are read.
namespace ecluse::tools {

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
inline constexpr std::string_view kCodexShells = "exec_command shell shell_command local_shell";

inline constexpr Tool kTools[] = {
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
inline constexpr Tool kOtherTool{"", Kind::kOther};

inline constexpr std::string_view kFolderArguments =
    "workdir working_dir dir_path directory cwd Cwd";

// Every value of those names. Where a name is repeated, the agent may take any of them.
inline std::vector<json::Value> values_of(json::Value object, std::string_view names) {
  std::vector<json::Value> values;
  for (const json::Member member : object.members()) {
    if (is_in(member.key.text(), names)) values.push_back(member.value);
  }
  return values;
}

inline std::vector<std::string> texts_of(json::Value object, std::string_view names) {
  std::vector<std::string> texts;
  for (const json::Value value : values_of(object, names)) {
    json::for_each_string(value,
                          [&](json::Value text, json::Value) { texts.push_back(text.text()); });
  }
  return texts;
}

inline const Tool& find_tool(std::string_view name, json::Value input) {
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

inline Kind kind_of(const Tool& tool, json::Value input) {
  if (tool.kind != Kind::kEditor) return tool.kind;
  return input.unique("command").is("view") ? Kind::kRead : Kind::kWrite;
}

inline bool has_word(std::string_view name, std::string_view words) {
  const std::string lower = lowercase(name);
  return std::ranges::any_of(split(words, ' '), [&](auto word) { return contains(lower, word); });
}

// Agents share tools' names but not their arguments, and each ignores those that it does not know.
// So of two that name a file, either may count.
inline bool names_two_files(json::Value input) {
  int count = 0;
  for (const json::Member member : input.members())
    count += member.value.is_string() && has_word(member.key.text(), "path targetfile") ? 1 : 0;
  return count > 1;
}

// Where a call's relative paths start, for a tool that keeps no folder of its own.
inline fs::path start_of(json::Value input, const Context& context) {
  const Probe probe(context);
  const fs::path own = context.agent_folder.empty() ? probe.absolute("") : context.agent_folder;
  const std::vector<std::string> given = texts_of(input, kFolderArguments);
  return given.empty() ? own : own / probe.expand_home(given.back());
}

}  // namespace ecluse::tools
