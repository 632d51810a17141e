#include "sandbox/tree.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/crypto.h"
#include "paths/protected_files.h"

namespace ecluse::sandbox {

Tree Tree::of_this_process() { return Tree(Fd(::open("/", O_PATH | O_CLOEXEC))); }

Fd Tree::open(const fs::path& path, int flags, mode_t mode) const {
  open_how how{.flags = static_cast<unsigned>(flags | O_CLOEXEC | O_NOFOLLOW),
               .mode = mode,
               .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS};
  return Fd(static_cast<int>(::syscall(SYS_openat2, fd(), path.c_str(), &how, sizeof how)));
}

Stamp Tree::stamp(const fs::path& path) const {
  const Fd file = open(path, O_PATH);
  struct statx status{};
  if (!file || ::statx(file.get(), "", AT_EMPTY_PATH, STATX_BASIC_STATS, &status) != 0) return {};
  return {.inode = status.stx_ino,
          .size = status.stx_size,
          .changed = status.stx_ctime.tv_sec * 1'000'000'000 + status.stx_ctime.tv_nsec,
          .mode = status.stx_mode,
          .is_mount = (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0};
}

Result<std::string> Tree::read(const fs::path& path) const {
  const Fd file = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
  if (!file) return fail_errno("read", path.native());
  return read_file(path_of(file)).map_error([&](const Error&) {
    return Error{fmt::format("cannot read {}: it is no regular file, or too large", path.native())};
  });
}

std::vector<fs::path> Tree::list(const fs::path& folder) const {
  std::vector<fs::path> entries;
  paths::list_names(open(folder, O_RDONLY | O_DIRECTORY), [&](std::string_view name, auto) {
    entries.push_back(folder / name);
    return true;
  });
  return entries;
}

void Tree::walk(const fs::path& folder,
                const std::function<void(const fs::path&, paths::EntryType)>& visit) const {
  for (std::vector<fs::path> left = {folder}; !left.empty();) {
    const fs::path next = std::move(left.back());
    left.pop_back();
    paths::list_names(open(next, O_RDONLY | O_DIRECTORY), [&](std::string_view name, auto type) {
      fs::path entry = next / name;
      visit(entry, type);
      if (type == paths::EntryType::kFolder) left.push_back(std::move(entry));
      return true;
    });
  }
}

Result<> Tree::write(const fs::path& path, std::string_view text, mode_t mode) const {
  ECLUSE_TRY(make_folder(path.parent_path()));
  const Fd file = open(path, O_WRONLY | O_CREAT | O_NONBLOCK | O_NOCTTY, mode);
  if (!file) return fail_errno("write", path.native());
  ECLUSE_TRY(write_all(file.get(), text, path.native()));
  if (::ftruncate(file.get(), static_cast<off_t>(text.size())) != 0) {
    return fail_errno("write", path.native());
  }
  return {};
}

Result<> Tree::make_folder(const fs::path& path) const {
  if (open(path, O_PATH | O_DIRECTORY)) return {};
  if (errno != ENOENT || !path.has_relative_path()) return fail_errno("create", path.native());
  ECLUSE_TRY(make_folder(path.parent_path()));
  const Fd parent = open(path.parent_path(), O_PATH);
  if (::mkdirat(parent.get(), path.filename().c_str(), 0700) != 0 && errno != EEXIST) {
    return fail_errno("create", path.native());
  }
  return {};
}

Result<> Tree::make_link(const fs::path& path, const fs::path& target) const {
  const Fd parent = open(path.parent_path(), O_PATH);
  if (::symlinkat(target.c_str(), parent.get(), path.filename().c_str()) != 0) {
    return fail_errno("create", path.native());
  }
  return {};
}

void Tree::remove(const fs::path& path) const {
  ::unlinkat(open(path.parent_path(), O_PATH).get(), path.filename().c_str(), 0);
}

Result<> Tree::move_out(const fs::path& path, const fs::path& destination) const {
  unlock(path.parent_path());
  unlock(path);
  const Fd parent = open(path.parent_path(), O_PATH | O_DIRECTORY);
  const fs::path source = path_of(parent) / path.filename();
  std::error_code error;
  fs::create_directories(destination.parent_path(), error);
  if (::rename(source.c_str(), destination.c_str()) == 0) return {};

  // On another file system, the new name makes it harmless even if it cannot be copied.
  const fs::path renamed = source.native() + ".undone-" + to_hex(random_bytes(4));
  if (::rename(source.c_str(), renamed.c_str()) != 0) return fail_errno("move", path.native());
  fs::copy(renamed, destination, fs::copy_options::recursive | fs::copy_options::copy_symlinks,
           error);
  if (!error) fs::remove_all(renamed, error);
  if (!error) return {};
  return fail("{} was only renamed to {}: {}", path.native(), renamed.filename().native(),
              error.message());
}

void Tree::unlock(const fs::path& folder) const {
  const Fd opened = open(folder, O_PATH | O_DIRECTORY);
  struct stat status{};
  if (opened && ::fstat(opened.get(), &status) == 0 && (status.st_mode & S_IRWXU) != S_IRWXU) {
    ::chmod(path_of(opened).c_str(), (status.st_mode & ALLPERMS) | S_IRWXU);
  }
}

fs::path path_of(const Fd& file) { return fmt::format("/proc/self/fd/{}", file.get()); }

bool is_within(const fs::path& path, const fs::path& folder) {
  const std::string& text = path.native();
  const std::string& start = folder.native();
  return !start.empty() && text.starts_with(start) &&
         (text.size() == start.size() || text[start.size()] == '/' || start.ends_with('/'));
}

fs::path real_path(const fs::path& path) { return paths::resolve(path, "/"); }

fs::path real_path_for_all(const fs::path& path) {
  open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_MAGICLINKS};
  const Fd file(static_cast<int>(::syscall(SYS_openat2, AT_FDCWD, path.c_str(), &how, sizeof how)));
  return !file && errno == ELOOP ? "/proc" : real_path(path);
}

}  // namespace ecluse::sandbox
