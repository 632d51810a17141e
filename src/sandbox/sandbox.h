#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/process.h"
#include "sandbox/channel.h"
#include "sandbox/inside.h"
#include "sandbox/layout.h"
#include "sandbox/leader.h"
#include "sandbox/mounter.h"
#include "sandbox/tree.h"

namespace ecluse::sandbox {

// This program's own file.
fs::path own_program();

// A set of namespaces made by bubblewrap, with a process of ours as the first in it.
class Sandbox final : public Inside {
 public:
  // Returns while bubblewrap is still at work. Call it on the main thread, before any secret is
  // read: the sandbox dies with the thread that started it.
  static Result<std::unique_ptr<Sandbox>> start(Layout layout, bool allow_user_namespaces);
  // Call it before all else. Its error says how to fix this machine.
  Result<> wait_until_ready();
  ~Sandbox() override;

  Result<Fd> listen(std::uint16_t port) override;
  Result<Fd> connect(std::uint16_t port) override;
  Result<Fd> listen_at(const fs::path& path) override;

  Leader& leader() { return *leader_; }
  [[nodiscard]] const Layout& layout() const { return layout_; }
  // The files as the agent sees them. They last while `mount_namespace` is open.
  [[nodiscard]] const Tree& files() const { return files_; }
  [[nodiscard]] const Fd& mount_namespace() const { return mount_namespace_; }
  // Readable once every process inside is gone.
  [[nodiscard]] const Fd& process() const { return process_; }

  // The rest is for one thread at a time. What is mounted on cannot be moved or removed.

  // Makes a new read-only file, and gives its path.
  Result<fs::path> store(const std::string& name, std::string_view text, mode_t mode = 0600);
  // Makes it read-only.
  Result<> seal(const fs::path& path);
  // Keeps the folders above it from being renamed.
  Result<> pin_parents(const fs::path& path);
  // Puts an empty folder, or a file that cannot be opened, over it.
  Result<> hide(const fs::path& path);
  // The same for good, unless it is missing, a symlink, or has been given a harmless copy.
  Result<> hide_if_bare(const fs::path& path);
  // Puts over the folder a read-only likeness of it, in which the `absent` paths do not exist.
  Result<> show_without(const fs::path& folder, const std::set<fs::path>& absent);
  // Puts a read-only file with this text over it.
  Result<> cover(const fs::path& path, std::string_view text);
  // Puts a symlink to `target` over a file, or the folder `target` over a folder.
  Result<> redirect(const fs::path& path, const fs::path& target);
  // Gives the agent this text as the file: a cover if it sees the real one, else a file of its own.
  Result<> provide(const fs::path& path, std::string_view text);
  // Where the files that were given a `cover` are now: a folder above one can be renamed.
  [[nodiscard]] std::vector<fs::path> covered() const;
  // The files in writable folders over which `provide` has put another text.
  [[nodiscard]] const std::set<fs::path>& provided() const { return provided_; }

 private:
  Sandbox(Layout layout, Mounter mounter)
      : layout_(std::move(layout)), mounter_(std::move(mounter)) {}

  Result<> seal_what_root_owns();
  Result<> mirror(const fs::path& folder, const fs::path& likeness,
                  const std::set<fs::path>& absent);
  Result<> cover(const fs::path& path, std::string_view text, std::string_view prefix);

  Layout layout_;
  Mounter mounter_;
  pid_t bubblewrap_ = -1;
  Fd errors_;
  Channel requests_;  // Until it is the leader's.
  std::unique_ptr<Leader> leader_;
  Tree files_;
  Tree store_;  // The writable side of kStoreFolder.
  Fd mount_namespace_;
  Fd process_;
  std::set<fs::path> provided_;
  std::map<fs::path, std::uint64_t> pinned_;  // With their inodes.
  std::size_t stored_ = 0;
};

}  // namespace ecluse::sandbox
