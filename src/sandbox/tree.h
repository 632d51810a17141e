#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/files.h"
#include "paths/listing.h"

namespace ecluse::sandbox {

// Tells one state of a file from the next. That of a missing file is false.
struct Stamp {
  std::uint64_t inode = 0;
  std::uint64_t size = 0;
  std::int64_t changed = 0;  // In nanoseconds.
  mode_t mode = 0;
  bool is_mount = false;

  explicit operator bool() const { return mode != 0; }
  bool operator==(const Stamp&) const = default;
};

// Files that the agent can swap at any moment. No call follows a symlink, so none can be led to
// another place. Paths are absolute, from the tree's root.
class Tree {
 public:
  Tree() = default;
  explicit Tree(Fd root) : root_(std::move(root)) {}
  static Tree of_this_process();

  [[nodiscard]] Fd open(const fs::path& path, int flags, mode_t mode = 0) const;
  [[nodiscard]] Stamp stamp(const fs::path& path) const;
  [[nodiscard]] Result<std::string> read(const fs::path& path) const;
  [[nodiscard]] std::vector<fs::path> list(const fs::path& folder) const;
  // Calls `visit` for each entry under the folder, at any depth. A folder comes before its own.
  void walk(const fs::path& folder,
            const std::function<void(const fs::path&, paths::EntryType)>& visit) const;

  // In place, so that a mount on the file stays. It makes the folders above.
  Result<> write(const fs::path& path, std::string_view text, mode_t mode = 0600) const;
  Result<> make_folder(const fs::path& path) const;
  Result<> make_link(const fs::path& path, const fs::path& target) const;
  void remove(const fs::path& path) const;
  // Moves a file, link or folder to `destination`, an ordinary path of this process.
  Result<> move_out(const fs::path& path, const fs::path& destination) const;
  // Gives a folder's owner back the right to list and change it.
  void unlock(const fs::path& folder) const;

  [[nodiscard]] int fd() const { return root_.get(); }

 private:
  Fd root_;
};

// A name for an open file, for calls that take no descriptor.
fs::path path_of(const Fd& file);

// Whether `path` is `folder` or lies under it, as written.
bool is_within(const fs::path& path, const fs::path& folder);

// Where an absolute path leads, with no last slash. It need not exist.
fs::path real_path(const fs::path& path);
// The same, but /proc for a path that may lead elsewhere for another process, as /proc/self/cwd
// does.
fs::path real_path_for_all(const fs::path& path);

}  // namespace ecluse::sandbox
