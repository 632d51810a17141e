#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"
#include "base/json.h"
#include "paths/protected_files.h"
#include "tools/patch.h"

// What a tool call means, whichever agent declared the tool.
namespace ecluse::tools {

enum class Action : std::uint8_t {
  kRead,     // Reads or searches files.
  kWrite,    // Writes or edits files, and says what with.
  kShell,    // Runs a command or a script.
  kFetch,    // Reaches the web.
  kNote,     // Only says something: a to-do list, a plan, a question, a task for a sub-agent.
  kUnknown,  // Anything else, MCP tools included.
  kPatch,    // Applies a patch that can be read, and does nothing else.
};

// One piece of text that a call puts into a file.
struct Change {
  json::Value before;  // The string to find and replace. Missing when there is none.
  json::Value after;
};

struct Call {
  Action action = Action::kUnknown;
  fs::path target;              // kWrite: the file, absolute.
  std::vector<Change> changes;  // kWrite.
  json::Value command;          // kShell: the command line, if it is one string.
  json::Value script;           // kShell: JavaScript that calls the agent's other tools.
  std::optional<Patch> patch;   // kPatch.
  json::Value patch_string;     // kPatch: what its text is.

  // The files that a write or a patch starts from.
  [[nodiscard]] std::vector<fs::path> targets() const;
};

struct Context {
  const paths::ProtectedFiles& files;
  // Where the agent's shell may be: a relative path is tried from each. The first is the likeliest.
  std::vector<fs::path> folders;
  // The agent's own folder, for tools that no `cd` moves. If empty, the first of those above.
  fs::path agent_folder;
};

// `input` is the call's arguments. The result points into it.
Call understand(std::string_view tool, json::Value input, const Context& context);

// A protected file that a call would read or change.
struct ProtectedUse {
  std::string path;       // As the call names it, or as a glob or a search would reach it.
  std::string_view what;  // As in "an environment file".
  bool changes = false;
  bool by_patch = false;
};

struct Review {
  std::optional<ProtectedUse> protected_use;
  bool searches_folder = false;     // Its output may hold lines of any file there.
  bool skips_commit_hooks = false;  // --no-verify and its equivalents.
  // Splices of the command's text that take AI attribution out of a commit, a tag, a pull request
  // or release notes.
  std::vector<Splice> attribution;
  // A file that the command takes such a message from, if it holds attribution. No splice can
  // mend that.
  std::optional<std::string> attribution_file;
  // Where the command leaves the shell, if it moves it.
  std::optional<fs::path> new_folder;
};

Review review(std::string_view tool, json::Value input, const Context& context);

}  // namespace ecluse::tools
