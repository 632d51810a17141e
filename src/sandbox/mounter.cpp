#include "sandbox/mounter.h"

#include <fcntl.h>
#include <linux/mount.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "sandbox/tree.h"

#ifdef __SANITIZE_THREAD__
#include <sanitizer/common_interface_defs.h>

#include <thread>
#endif

namespace ecluse::sandbox {
namespace {

constexpr const char* kPin = "pin";
constexpr const char* kRead = "read";
constexpr const char* kWrite = "write";

Result<> enter(const Fd& mounts) {
  // Whoever made a user namespace has every capability in it.
  const Fd owner(::ioctl(mounts.get(), NS_GET_USERNS));
  if (!owner || ::setns(owner.get(), CLONE_NEWUSER) != 0 ||
      ::setns(mounts.get(), CLONE_NEWNS) != 0) {
    return fail_errno("join", "the sandbox's namespaces");
  }
  return {};
}

// Gives the new mount. If it fails, errno says why.
Fd attach(const Fd& source, const Fd& target, bool read_only, unsigned depth = AT_RECURSIVE) {
  if (!source || !target) return {};
  const unsigned flags = AT_EMPTY_PATH | depth;
  Fd copy(static_cast<int>(
      ::syscall(SYS_open_tree, source.get(), "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | flags)));
  mount_attr attributes{.attr_set = read_only ? MOUNT_ATTR_RDONLY : 0U};
  if (!copy ||
      ::syscall(SYS_mount_setattr, copy.get(), "", flags, &attributes, sizeof attributes) != 0 ||
      ::syscall(SYS_move_mount, copy.get(), "", target.get(), "",
                MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) != 0) {
    return {};
  }
  return copy;
}

// What runs in the sandbox's mount namespace.
class Inner {
 public:
  Inner(const fs::path& hidden, const fs::path& empty)
      : hidden_(tree_.open(hidden, O_PATH)), empty_(tree_.open(empty, O_PATH)) {}

  // Each order is three words: what to do, the source and the target.
  Result<std::vector<Fd>> obey(const std::vector<std::string>& words) {
    for (std::size_t at = 0; at + 2 < words.size(); at += 3) {
      const std::string& target = words[at + 2];
      const Fd source = tree_.open(words[at + 1], O_PATH);
      if (words[at] == kPin ? pin(source)
                            : attach(source, tree_.open(target, O_PATH), words[at] == kRead)) {
        continue;
      }
      if (errno == ENOSYS) return fail("the sandbox needs Linux 5.12 or later");
      if (errno == ENOSPC) return fail("cannot cover {}: raise fs.mount-max with sysctl", target);
      return fail_errno("cover", target);
    }
    return {};
  }

 private:
  // The kernel keeps a folder in place if it is a mount point anywhere in the namespace. So it
  // becomes one under a second name, which the agent cannot reach.
  Fd pin(const Fd& folder) {
    const std::string name = fmt::format("/{}", ++pins_);
    if (!hidden_.make_folder(name)) return {};
    const Fd place = hidden_.open(name, O_PATH);
    Fd second = attach(folder, place, true, 0);
    // A folder cannot be parted from mounts that the outside has in it.
    if (!second) second = attach(folder, place, true);
    return attach(empty_, second, true);
  }

  Tree tree_ = Tree::of_this_process();
  Tree hidden_;
  Fd empty_;
  std::size_t pins_ = 0;
};

void serve(const Channel& channel) {
#ifdef __SANITIZE_THREAD__
  // A process with two threads cannot join a user namespace. The sanitizer ends its own on request,
  // but only once the program has started one too.
  while (::unshare(CLONE_THREAD) != 0 && errno == EINVAL) {
    std::thread([] {}).join();
    __sanitizer_sandbox_on_notify(nullptr);
    ::usleep(1000);
  }
#endif
  const auto first = channel.receive();
  if (!first) return;
  const Result<> entered = enter(first->files.at(0));
  channel.reply(entered.map([] { return std::vector<Fd>(); }));
  if (!entered) return;
  Inner inner(first->words.at(0), first->words.at(1));
  while (const auto message = channel.receive()) channel.reply(inner.obey(message->words));
}

}  // namespace

Result<Mounter> Mounter::start() {
  Mounter mounter;
  ECLUSE_ASSIGN(mounter.process_, Companion::start(serve));
  return mounter;
}

Result<> Mounter::join(const Fd& mount_namespace, const fs::path& hidden,
                       const fs::path& empty) const {
  ECLUSE_TRY(process_.channel().ask({hidden, empty}, std::array{mount_namespace.get()}));
  return {};
}

Result<> Mounter::bind(const fs::path& source, const fs::path& target, Access access) const {
  ECLUSE_TRY(process_.channel().ask({access == Access::kRead ? kRead : kWrite, source, target}));
  return {};
}

Result<> Mounter::seal(const std::vector<fs::path>& paths) const {
  std::vector<std::string> orders;
  for (const fs::path& path : paths) orders.insert(orders.end(), {kRead, path, path});
  ECLUSE_TRY(process_.channel().ask(orders));
  return {};
}

Result<> Mounter::pin(const fs::path& folder) const {
  ECLUSE_TRY(process_.channel().ask({kPin, folder, folder}));
  return {};
}

}  // namespace ecluse::sandbox
