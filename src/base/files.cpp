#include "base/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <csignal>
#include <cstdlib>

namespace ecluse {
namespace {

// A template for a passing file or folder, which names the process that owns it. What a killed
// process left under the same `stem` is removed.
std::string passing_name(const fs::path& stem) {
  struct stat status{};
  ::stat("/proc/self/ns/pid", &status);  // A process's number means nothing in another namespace.
  const fs::path prefix = fmt::format("{}ecluse-{:x}-", stem.native(), status.st_ino);
  const std::string start = prefix.filename();
  std::error_code error;
  fs::directory_iterator entry(fs::absolute(prefix, error).parent_path(), error);
  for (; entry != fs::directory_iterator(); entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (!name.starts_with(start)) continue;
    pid_t owner = 0;
    std::from_chars(name.data() + start.size(), name.data() + name.size(), owner);
    if (owner > 0 && ::kill(owner, 0) != 0 && errno == ESRCH &&
        ::lstat(entry->path().c_str(), &status) == 0 && status.st_uid == ::geteuid()) {
      fs::remove_all(entry->path(), error);
    }
  }
  return fmt::format("{}{}-XXXXXX", prefix.native(), ::getpid());
}

}  // namespace

void Fd::close() {
  if (fd_ >= 0) ::close(std::exchange(fd_, -1));
}

Result<std::string> read_file(const fs::path& path, std::size_t limit) {
  const Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) != 0) return fail_errno("read", path.native());
  if (!S_ISREG(status.st_mode)) return fail("cannot read {}: not a regular file", path.native());

  constexpr std::size_t kPage = 4096;
  std::string bytes;
  std::size_t size = 0;
  // The file may grow meanwhile. Those under /proc report no size, and some allow only one read.
  for (auto expected = static_cast<std::size_t>(status.st_size); expected <= limit;
       expected = std::max(expected, size)) {
    if (size == bytes.size())
      bytes.resize(size > 0 ? size * 2 : expected > 0 ? expected + 1 : kPage);
    ECLUSE_ASSIGN(const auto got,
                  read_some(file.get(), bytes.data() + size, bytes.size() - size, path.native()));
    if (got == 0) {
      bytes.resize(size);
      return bytes;
    }
    size += got;
  }
  return fail("cannot read {}: it is larger than the limit of {} bytes", path.native(), limit);
}

Result<std::size_t> read_some(int fd, char* buffer, std::size_t size, std::string_view name) {
  const ssize_t got = TEMP_FAILURE_RETRY(::read(fd, buffer, size));
  if (got < 0) return fail_errno("read", name);
  return static_cast<std::size_t>(got);
}

Result<> write_all(int fd, std::string_view bytes, std::string_view name) {
  while (!bytes.empty()) {
    const ssize_t wrote = TEMP_FAILURE_RETRY(::write(fd, bytes.data(), bytes.size()));
    if (wrote < 0) return fail_errno("write", name);
    bytes.remove_prefix(static_cast<std::size_t>(wrote));
  }
  return {};
}

Result<> write_file(const fs::path& path, std::string_view bytes, mode_t mode) {
  std::string draft = passing_name(path.native() + '.');
  const Fd file(::mkostemp(draft.data(), O_CLOEXEC));
  if (!file) return fail_errno("write", path.native());
  Result<> written = write_all(file.get(), bytes, path.native());
  if (written && (::fchmod(file.get(), mode) != 0 || ::fsync(file.get()) != 0 ||
                  ::rename(draft.c_str(), path.c_str()) != 0)) {
    written = fail_errno("write", path.native());
  }
  if (!written) ::unlink(draft.c_str());
  return written;
}

Result<> make_private_folder(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  if (error) return fail("cannot create {}: {}", path.native(), error.message());
  if (::mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) {
    return fail_errno("create", path.native());
  }
  return {};
}

Result<TemporaryFolder> TemporaryFolder::create() {
  std::error_code error;
  const fs::path parent = fs::canonical(fs::temp_directory_path(error), error);
  if (error) return fail("cannot use the temporary folder: {}; check TMPDIR", error.message());
  std::string path = passing_name(parent / "");
  if (::mkdtemp(path.data()) == nullptr) return fail_errno("create", path);
  return TemporaryFolder(path);
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  if (!path_.empty()) fs::remove_all(path_, ignored);
}

}  // namespace ecluse
