#include "sandbox/git_view.h"

#include <fmt/core.h>

namespace ecluse::sandbox {
namespace {

// What the index has stays. A file that it does not have cannot be added, even by force.
constexpr const char* kCleanReplaced =
    "git cat-file blob :0:%f 2>/dev/null || "
    "{ echo ecluse: %f is a stand-in, and cannot be committed. >&2; false; }";
// A text that git already has is what a checkout could not replace. A new one is the person's.
constexpr const char* kCleanSealed =
    "{ git cat-file -e $(git hash-object --no-filters -- %f) && git cat-file blob :0:%f; } "
    "2>/dev/null || cat";

struct Rules {
  std::string ignored;
  std::string attributes;
};

// A pattern for just this path. Attribute lines have no escape for a blank.
std::string pattern_of(const fs::path& path) {
  std::string pattern;
  for (const char c : path.native()) {
    if (c == '*' || c == '?' || c == '[' || c == '\\') pattern += '\\';
    pattern += c == ' ' || c == '\t' || c == '\r' || c == '\n' ? '?' : c;
  }
  return pattern;
}

}  // namespace

Result<> GitView::update(Sandbox& sandbox, const std::set<fs::path>& replaced,
                         const std::set<fs::path>& sealed) {
  std::map<fs::path, Rules> by_root;
  for (const auto* paths : {&sealed, &replaced}) {
    for (const fs::path& path : *paths) {
      // The agent may yet make a repository of the workspace.
      const fs::path root = config::git_root(path.parent_path()).value_or(places_.workspace);
      if (!is_within(path, root)) continue;
      const std::string pattern = pattern_of(path.lexically_relative(root));
      Rules& rules = by_root[root];
      if (paths == &sealed) {
        rules.attributes +=
            fmt::format("/{0} filter=ecluse-sealed\n/{0}/** filter=ecluse-sealed\n", pattern);
      } else {
        rules.ignored += fmt::format("/{}\n", pattern);
        rules.attributes += fmt::format("/{} filter=ecluse-stand-in\n", pattern);
      }
    }
  }
  if (by_root.empty() && stored_.empty()) return {};

  std::vector<GitSetting> settings = {{"filter.ecluse-stand-in.clean", kCleanReplaced},
                                      {"filter.ecluse-stand-in.smudge", "cat"},
                                      {"filter.ecluse-stand-in.required", "true"},
                                      {"filter.ecluse-sealed.clean", kCleanSealed}};
  for (const auto& [root, rules] : by_root) {
    const std::string name = fmt::format("git/{}", settings.size());
    std::vector<GitSetting> files;
    for (const auto& [key, kind, text] :
         {std::tuple("core.excludesfile", "ignore", &rules.ignored),
          std::tuple("core.attributesfile", "attributes", &rules.attributes)}) {
      if (text->empty()) continue;
      ECLUSE_ASSIGN(const std::string file,
                    store(sandbox, name + kind, own_rules(sandbox, root, key, kind) + *text));
      files.push_back({key, file});
    }
    ECLUSE_ASSIGN(const std::string file, store(sandbox, name, write_git_config(files)));
    settings.push_back(
        {fmt::format("includeif.gitdir:{}.path", pattern_of(git_folder_of(root))), file});
  }
  ECLUSE_TRY(store(sandbox, kGitViewFile, write_git_config(settings)));
  return {};
}

Result<std::string> GitView::store(Sandbox& sandbox, const std::string& name,
                                   const std::string& text) {
  if (stored_[name] != text) ECLUSE_TRY(sandbox.store(name, text));
  stored_[name] = text;
  return fmt::format("{}/{}", kStoreFolder, name);
}

// Git reads one such file, so ours starts with the person's.
std::string GitView::own_rules(const Sandbox& sandbox, const fs::path& root, const char* key,
                               const char* usual_name) const {
  GitConfigFiles local;
  local.add((root == places_.workspace && !places_.git_folder.empty() ? places_.common_git_folder
                                                                      : git_folder_of(root)) /
                "config",
            places_.home);
  std::vector<fs::path> files = local.paths(key, root, places_.home);
  if (files.empty()) files = personal_.paths(key, root, places_.home);
  if (files.empty()) {
    const fs::path folder =
        environment_variable("XDG_CONFIG_HOME").value_or(places_.home / ".config");
    files = {folder / "git" / usual_name};
  }
  std::string text;
  for (const fs::path& file : files) {
    const fs::path real = real_path(file);
    if (sandbox.layout().shows(real)) text += sandbox.files().read(real).value_or("") + '\n';
  }
  return text;
}

}  // namespace ecluse::sandbox
