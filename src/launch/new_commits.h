#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/settings.h"
#include "sandbox/tree.h"
#include "scan/git.h"

namespace ecluse::launch {

// What a run added to the workspace's repository. The agent can skip the commit gate's hooks.
class NewCommits {
 public:
  // Before the agent starts, which may be the one to make the repository.
  static std::optional<NewCommits> start(const fs::path& workspace, const fs::path& git_folder);

  // Nothing if there was no repository at the start.
  [[nodiscard]] const std::optional<scan::Git>& git() const { return git_; }
  // As `git show-ref` listed them then.
  [[nodiscard]] const std::string& refs_before() const { return refs_before_; }
  // The folders that were staged as submodules, in which `git status` would run git.
  [[nodiscard]] std::vector<fs::path> submodules() const;
  // A sentence for each secret in the new commits.
  [[nodiscard]] Result<std::vector<std::string>> scan(const config::Settings& settings) const;

 private:
  [[nodiscard]] std::optional<scan::Git> git_now() const;

  fs::path workspace_;
  std::optional<scan::Git> git_;
  fs::path index_;
  sandbox::Stamp index_before_;
  std::string refs_before_;
};

}  // namespace ecluse::launch
