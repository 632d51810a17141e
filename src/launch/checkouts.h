#pragma once

#include <set>
#include <string>
#include <vector>

#include "launch/wary_git.h"
#include "sandbox/plan.h"
#include "sandbox/tree.h"

namespace ecluse::launch {

// Keeps a checkout or merge during a run, on either side, from losing a tracked file that the
// agent may not write.
class Checkouts {
 public:
  // The places must outlive it.
  explicit Checkouts(const sandbox::Places& places) : places_(places) {}

  // Before the agent starts. `refs` are as `git show-ref` lists them.
  void start(const scan::Git& git, std::string refs);

  // Whether a branch or tag, as it was before the run, has this text at this place of a worktree.
  bool was_committed(const fs::path& file, std::string_view text);
  // Keeps git from taking the tracked ones among these missing files for deleted.
  void keep_in_index(const std::set<fs::path>& withheld);
  // Once the agent is gone: a sentence for each file that is not as git's index has it.
  std::vector<std::string> remarks(const std::set<fs::path>& sealed,
                                   const std::vector<fs::path>& covered);

 private:
  std::string read_object(const std::string& type, const std::string& id);
  std::string find_blob(const std::string& commit, const fs::path& name);
  std::vector<std::string> list_index(std::string_view option, const std::set<fs::path>& files);
  Result<> mark_skipped(const std::vector<std::string>& names);

  const sandbox::Places& places_;
  sandbox::Tree outside_ = sandbox::Tree::of_this_process();
  WaryGit git_;
  std::string commits_before_;
  sandbox::Stamp index_before_;
  std::pair<sandbox::Stamp, std::set<fs::path>> last_kept_;
  std::set<std::string> skipped_;
};

}  // namespace ecluse::launch
