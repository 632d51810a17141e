#pragma once

#include <cstdint>

#include "sandbox/channel.h"

namespace ecluse::sandbox {

enum class Access : std::uint8_t { kRead, kWrite };

// Mounts in a running sandbox, from a process that joins its mount namespace but stays out of the
// agent's sight. A mount takes constant time, where bubblewrap's takes longer with each.
class Mounter {
 public:
  static Result<Mounter> start();

  // `hidden` is an empty folder that is about to be covered, and `empty` one that stays so.
  Result<> join(const Fd& mount_namespace, const fs::path& hidden, const fs::path& empty) const;
  // Both paths are the sandbox's. A symlink on the way is an error; one at the end is not followed.
  Result<> bind(const fs::path& source, const fs::path& target, Access access) const;
  // Makes each read-only.
  Result<> seal(const std::vector<fs::path>& paths) const;
  // Keeps a folder from being moved or removed. Unlike a mount on it, it lets files move in and
  // out.
  Result<> pin(const fs::path& folder) const;

  [[nodiscard]] pid_t pid() const { return process_.pid(); }

 private:
  Companion process_;
};

}  // namespace ecluse::sandbox
