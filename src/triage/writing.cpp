#include "triage/writing.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

namespace ecluse::triage {
namespace {

Result<> stage_and_commit(const fs::path& out, const fs::path& stage, std::span<const Export> files,
                          const std::function<Result<>()>& before_commit) {
  std::error_code error;
  for (const Export& file : files) {
    if (fs::is_directory(fs::symlink_status(out / file.name, error))) {
      return fail("cannot write {}: it is a folder", (out / file.name).native());
    }
    if (file.is_precious) {
      ECLUSE_TRY(write_file(stage / file.name, file.content));
    } else {
      ECLUSE_TRY(create_file(stage / file.name, file.content));
    }
  }
  ECLUSE_TRY(before_commit());
  fs::remove(out / files.back().name, error);
  for (const Export& file : files) {
    if (!error) fs::rename(stage / file.name, out / file.name, error);
  }
  if (error) return fail("cannot write in {}: {}", out.native(), error.message());
  return {};
}

}  // namespace

Result<bool> create_file(const fs::path& path, std::string_view content) {
  const Fd file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!file && errno == EEXIST) return false;
  if (!file) return fail_errno("create", path.native());
  const Result<> written = write_all(file.get(), content, path.native());
  if (!written) ::unlink(path.c_str());
  return written.map([] { return true; });
}

Result<> check_writable(const fs::path& out) {
  std::error_code ignored;
  fs::path nearest = fs::absolute(out, ignored);
  while (nearest.has_relative_path() && !fs::exists(nearest, ignored))
    nearest = nearest.parent_path();
  if (::access((nearest / "").c_str(), W_OK | X_OK) != 0)
    return fail_errno("write in", out.native());
  return {};
}

Result<> write_together(const fs::path& out, std::span<const Export> files,
                        const std::function<Result<>()>& before_commit) {
  std::error_code error;
  const bool is_new = fs::create_directories(out, error);
  if (error) return fail("cannot create {}: {}", out.native(), error.message());
  std::string stage = out / ".triage-XXXXXX";
  if (::mkdtemp(stage.data()) == nullptr) return fail_errno("write in", out.native());
  Result<> written = stage_and_commit(out, stage, files, before_commit);
  fs::remove_all(stage, error);
  if (!written && is_new) fs::remove(out, error);
  return written;
}

}  // namespace ecluse::triage
