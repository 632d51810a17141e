#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "guard/guard.h"
#include "launch/wary_git.h"
#include "sandbox/plan.h"
#include "sandbox/sandbox.h"
#include "scan/git.h"

namespace ecluse::launch {

// Covers the protected files that hold a secret with copies that hold markers instead.
class StandIns {
 public:
  StandIns(const sandbox::Places& places, std::vector<fs::path> exposed);

  // Before the agent starts. It adds the files that an earlier run covered, under any name.
  std::vector<fs::path> survey(const std::vector<fs::path>& protected_files,
                               std::optional<scan::Git> git, const sandbox::Layout& layout);
  // After that: the folders behind which one of those is out of reach, though not for the agent.
  [[nodiscard]] std::vector<fs::path> closed_folders() const;
  Result<> cover(const fs::path& file, guard::Guard& guard, sandbox::Sandbox& sandbox);
  // The agent can rename a folder, or put a file in git's index, so that the next run would not
  // cover it. This records what is covered now.
  Result<> remember(const sandbox::Sandbox& sandbox);

  [[nodiscard]] std::size_t count() const { return given_.size(); }

 private:
  bool git_has_content_of(const fs::path& file);
  bool is_left_to_git(const fs::path& file);
  [[nodiscard]] std::set<fs::path> read_record() const;

  sandbox::Tree outside_ = sandbox::Tree::of_this_process();
  fs::path record_;  // One for all workspaces, since `git init` makes a new one of any folder.
  WaryGit git_;
  std::vector<fs::path> exposed_;
  std::set<fs::path> present_at_start_;
  std::set<fs::path> tracked_at_start_;
  std::set<fs::path> covered_before_;
  std::set<fs::path> released_;
  std::map<fs::path, std::string> given_;
};

}  // namespace ecluse::launch
