#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <string_view>

#include "base/files.h"
#include "base/text.h"
#include "scan/git.h"

// For a file that Git LFS keeps, git has only a pointer. The content is pushed all the same.
namespace ecluse::scan {

class LfsStore {
 public:
  static constexpr std::size_t kLongestPointer = 1024;

  explicit LfsStore(const Git& git) : git_(&git) {}

  // The id that a blob points to. Empty if it is no pointer.
  static std::string_view id_in(std::string_view blob) {
    constexpr std::string_view kKey = "\noid sha256:";
    constexpr std::size_t kDigits = 64;
    if (!blob.starts_with("version https://git-lfs.github.com/spec/v1\n")) return {};
    const std::size_t at = blob.find(kKey);
    if (at == std::string_view::npos) return {};
    const std::string_view id = blob.substr(at + kKey.size(), kDigits);
    const bool is_hex = std::ranges::all_of(id, [](char c) { return hex_value(c) >= 0; });
    return is_hex && id.size() == kDigits ? id : std::string_view();
  }

  // No file, if that content is not in this clone.
  Result<Fd> open(std::string_view id) {
    if (folder_.empty()) {
      ECLUSE_ASSIGN(const std::string common, git_->ask({"rev-parse", "--git-common-dir"}));
      ECLUSE_ASSIGN(const std::string storage,
                    git_->ask({"config", "--default", "lfs", "lfs.storage"}));
      folder_ = git_->top() / common / storage / "objects";
    }
    const fs::path path = folder_ / id.substr(0, 2) / id.substr(2, 2) / id;
    Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
    if (!file && errno == ENOENT) return file;
    struct stat status{};
    if (!file || ::fstat(file.get(), &status) != 0) return fail_errno("read", path.native());
    if (!S_ISREG(status.st_mode)) return fail("cannot read {}: not a regular file", path.native());
    return file;
  }

 private:
  const Git* git_;
  fs::path folder_;
};

}  // namespace ecluse::scan
