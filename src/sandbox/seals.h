#pragma once

#include <chrono>
#include <map>
#include <string>
#include <vector>

#include "sandbox/config_copy.h"
#include "sandbox/git_files.h"
#include "sandbox/plan.h"
#include "sandbox/sandbox.h"
#include "sandbox/sweeper.h"

namespace ecluse::sandbox {

// Keeps the agent from changing the files that would act later, outside the sandbox.
class Seals {
 public:
  Seals(Sandbox& sandbox, Sweeper& sweeper, IsSecret is_secret)
      : sandbox_(sandbox), sweeper_(sweeper), is_secret_(std::move(is_secret)) {}

  // Makes it read-only, or, if it is not there, has the sweeper keep it so.
  Result<> add(const fs::path& path);
  // For an agent's settings in a subfolder. The folders above stay free to move, after which the
  // sweeper takes over.
  Result<> add_loosely(const fs::path& path);
  // The hooks and config of the workspace's repository and its submodules, and the person's own.
  Result<> add_git(const Places& places, const GitConfigFiles& personal);

  // Gives a nested repository the same guard, if its config holds what the agent may not see.
  Result<> add_nested(const fs::path& git_folder);

  // Covers again what the person has replaced from outside, and exchanges git's settings.
  Result<> update();
  [[nodiscard]] std::vector<std::string> remarks() const;
  // The sealed files and folders that git may track.
  [[nodiscard]] std::set<fs::path> in_work_trees() const;

 private:
  struct Repository {
    fs::path folder;
    fs::path work_tree;
    std::optional<Stamp> config;  // As it was last followed.
  };

  struct Sealed {
    std::chrono::steady_clock::time_point last_seen = std::chrono::steady_clock::now();
    std::uint64_t loose_in = 0;  // The inode of its folder, if that is not pinned.
  };

  Result<> add_git_folder(const fs::path& folder, const fs::path& work_tree);
  Result<> follow_config(Repository& repository);
  Result<> follow_worktrees(const Repository& repository);
  [[nodiscard]] bool is_out_of_sight(const fs::path& worktree) const;
  Result<> add_hooks(const fs::path& folder);
  Result<> mount(const fs::path& path);

  Sandbox& sandbox_;
  Sweeper& sweeper_;
  IsSecret is_secret_;
  Tree outside_ = Tree::of_this_process();
  Places places_;
  GitConfigFiles personal_;
  std::vector<Repository> repositories_;
  std::set<fs::path> hooks_folders_;
  std::map<fs::path, Sealed> sealed_;
  std::vector<ConfigCopy> configs_;
  std::size_t copies_ = 0;
};

}  // namespace ecluse::sandbox
