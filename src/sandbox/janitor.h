#pragma once

#include "paths/watcher.h"
#include "sandbox/channel.h"
#include "sandbox/plan.h"
#include "sandbox/sandbox.h"
#include "sandbox/sweeper.h"

namespace ecluse::sandbox {

// What a sandbox does not follow is open to the agent, so only memory sets its limits.
inline paths::WatchLimits whole_workspace() { return {.folders = 2'000'000, .names = SIZE_MAX}; }

// For the last sweep: has the watcher catch up, also in folders that the agent has closed to it.
void follow_closed_folders(paths::Watcher& watcher, std::set<fs::path> left_closed);

// A process that does the last sweep, and rescues work from the home folder, if this one is killed.
class Janitor {
 public:
  static Result<Janitor> start(const Places& places, const fs::path& aside);

  // Call it before the agent starts, and when the rules change.
  Result<> instruct(const Sandbox& sandbox, const Sweeper::Rules& rules,
                    std::int64_t started) const;
  // It keeps these open until this process has ended. The last to close a mount namespace or an
  // inotify descriptor waits some 20 ms for the kernel, which the person need not.
  void dismiss(std::span<const int> slow_to_close) const;

 private:
  Companion process_;
};

}  // namespace ecluse::sandbox
