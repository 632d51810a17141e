#include "tools/call.h"

#include <algorithm>
#include <climits>
#include <set>

#include "tools/catalogue.h"

namespace ecluse::tools {
namespace {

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
  if (path.native().size() >= PATH_MAX) return std::nullopt;
  // Agents shorten "link/../file" as text, and the kernel does not.
  fs::path shortened = path.lexically_normal();
  if (contains(path.native(), {"\0", 1}) ||
      (contains(path.native(), "..") &&
       paths::resolve(shortened, "/") != paths::resolve(path, "/"))) {
    return std::nullopt;
  }
  return shortened;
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

}  // namespace ecluse::tools
