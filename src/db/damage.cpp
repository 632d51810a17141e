#include "db/damage.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "base/text.h"

namespace ecluse::db {

Result<Fd> lock_folder(const fs::path& folder, Lock lock) {
  Fd held(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!held ||
      TEMP_FAILURE_RETRY(::flock(held.get(), lock == Lock::kAlone ? LOCK_EX : LOCK_SH)) != 0) {
    return fail_errno("lock", folder.native());
  }
  return held;
}

Result<std::string> set_aside(std::span<const fs::path> files, std::string_view fault,
                              std::string_view loss) {
  const auto failure = [&](std::string_view path) {
    return fail("{}; {}", fault, fail_errno("set it aside in", path).value().message);
  };
  std::string aside = files.front().parent_path() / "damaged-XXXXXX";
  if (::mkdtemp(aside.data()) == nullptr) return failure(aside);
  for (const fs::path& file : files) {
    // A kill must not leave the logs for a new file to find, so they go first.
    for (const char* suffix : {"-shm", "-wal", "-journal", ""}) {
      const fs::path part = file.native() + suffix;
      if (::rename(part.c_str(), (aside / part.filename()).c_str()) != 0 && errno != ENOENT) {
        return failure(aside);
      }
    }
  }
  return fmt::format("{}. ecluse started afresh, and moved the old files to {}. {}", fault, aside,
                     loss);
}

}  // namespace ecluse::db
