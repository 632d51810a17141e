#pragma once

#include <map>
#include <set>
#include <utility>
#include <vector>

#include "sandbox/git_config.h"
#include "sandbox/tree.h"

// Where git keeps things, found without running it.
namespace ecluse::sandbox {

// Where a file such as `.git` or `commondir` points, resolved. Empty if it names nothing.
fs::path pointed_to_by(const fs::path& file, std::string_view text);

// The workspace's git folder and its common one. Both are empty unless the folder lies in the
// workspace or points back at it, since an agent can write a `.git` file that names any repository.
std::pair<fs::path, fs::path> find_git_folders(const fs::path& workspace);

// The git folders under `folder`'s modules/ and worktrees/, and any symlink that stands for one.
std::vector<fs::path> inner_git_folders(const Tree& tree, const fs::path& folder);

// The git folder of the repository at `root`.
fs::path git_folder_of(const fs::path& root);

// Whether that repository's index surely has none of these names. Git would read all of a large
// one.
bool is_none_indexed(const fs::path& root, const std::set<std::string, std::less<>>& names);

// Config files with all that they may include, whatever the condition.
struct GitConfigFiles {
  // The system's and the person's own.
  static GitConfigFiles of_person(const fs::path& home);
  void add(const fs::path& file, const fs::path& home);
  // Each path that the key is given anywhere. A relative one starts at `base`.
  [[nodiscard]] std::vector<fs::path> paths(std::string_view key, const fs::path& base,
                                            const fs::path& home) const;

  std::map<fs::path, std::vector<GitSetting>> files;  // A missing one has no settings.
};

}  // namespace ecluse::sandbox
