#include "launch/stand_ins.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>

#include "sandbox/git_files.h"

namespace ecluse::launch {
namespace {

// If git fails, none counts as tracked, and so each is covered.
std::set<fs::path> tracked_among(const std::set<fs::path>& files,
                                 const std::optional<scan::Git>& opened) {
  std::map<fs::path, std::set<std::string, std::less<>>> by_repository;
  for (const fs::path& file : files) {
    if (const auto root = config::git_root(file.parent_path())) {
      by_repository[*root].insert(file.lexically_relative(*root));
    }
  }
  std::set<fs::path> tracked;
  for (const auto& [root, names] : by_repository) {
    if (sandbox::is_none_indexed(root, names)) continue;
    const std::string index =
        (opened && opened->top() == root ? *opened : scan::Git::open(root))
            .and_then([](const scan::Git& git) { return git.run({"ls-files", "-z"}); })
            .value_or("");
    for (const std::string_view name : scan::records(index, '\0')) {
      if (names.contains(name)) tracked.insert(root / name);
    }
  }
  return tracked;
}

// By errno, after a failure to reach a file.
bool may_still_be_there() { return errno == EACCES || errno == ENAMETOOLONG; }

bool is_same_file(sandbox::Stamp one, const sandbox::Stamp& other) {
  one.is_mount = other.is_mount;
  return one == other;
}

}  // namespace

StandIns::StandIns(const sandbox::Places& places, std::vector<fs::path> exposed)
    : record_(places.records.parent_path() / "covered"), exposed_(std::move(exposed)) {}

std::set<fs::path> StandIns::read_record() const {
  const std::string text = read_file(record_).value_or("");
  const std::vector<std::string_view> names = scan::records(text, '\0');
  return {names.begin(), names.end()};
}

std::vector<fs::path> StandIns::survey(const std::vector<fs::path>& protected_files,
                                       std::optional<scan::Git> git,
                                       const sandbox::Layout& layout) {
  covered_before_ = read_record();
  std::erase_if(covered_before_, [&](const fs::path& file) { return !layout.shows(file); });
  present_at_start_ = covered_before_;
  for (const fs::path& file : protected_files) present_at_start_.insert(sandbox::real_path(file));
  tracked_at_start_ = tracked_among(present_at_start_, git);
  git_ = WaryGit(std::move(git));
  std::set<fs::path> all = covered_before_;
  all.insert(protected_files.begin(), protected_files.end());
  return {all.begin(), all.end()};
}

std::vector<fs::path> StandIns::closed_folders() const {
  std::vector<fs::path> folders;
  for (const fs::path& file : covered_before_) {
    fs::path path = file;
    while (!outside_.stamp(path) && may_still_be_there()) path = path.parent_path();
    if (path != file) folders.push_back(std::move(path));
  }
  return folders;
}

// Then the agent can read it anyway, and cannot have put it there without knowing it.
bool StandIns::git_has_content_of(const fs::path& file) {
  return outside_.read(file)
      .map([&](const std::string& text) { return git_.has_blob(file.parent_path(), text); })
      .value_or(false);
}

// Git would commit a tracked file's stand-in, and could not check the file out.
bool StandIns::is_left_to_git(const fs::path& file) {
  if (given_.contains(file)) return false;
  if (!present_at_start_.contains(file)) return git_has_content_of(file);
  return tracked_at_start_.contains(file) &&
         (!covered_before_.contains(file) || released_.contains(file) || git_has_content_of(file));
}

Result<> StandIns::cover(const fs::path& file, guard::Guard& guard, sandbox::Sandbox& sandbox) {
  const fs::path real = sandbox::real_path(file);
  const auto exposes = [&](const fs::path& path) { return sandbox::is_within(real, path); };
  if (std::ranges::any_of(exposed_, exposes) || !sandbox.layout().shows(real)) return {};

  // The agent's symlinks, old or just made, must not get it a copy of a file that it cannot see.
  const sandbox::Tree folder(outside_.open(real.parent_path(), O_PATH | O_DIRECTORY));
  const fs::path name = "/" / real.filename();
  const sandbox::Stamp stamp = folder.stamp(name);
  const sandbox::Stamp seen = sandbox.files().stamp(real);
  const bool is_covered = seen.is_mount && given_.contains(real);
  if (!S_ISREG(stamp.mode) || !(is_covered || is_same_file(seen, stamp))) return {};
  const Fd place = folder.open("/", O_PATH);
  auto stand_in = guard.stand_in(sandbox::path_of(place) / real.filename());
  // Then the watcher gives it again.
  if (folder.stamp(name) != stamp) return {};

  if (stand_in && !*stand_in && !is_covered) return {};
  if (is_left_to_git(real)) {
    released_.insert(real);
    return {};
  }
  // What is too large to inspect is shown empty.
  std::string text = !stand_in ? "" : *stand_in ? **stand_in : folder.read(name).value_or("");
  if (stand_in && !*stand_in && folder.stamp(name) != stamp) return {};
  if (is_covered && given_[real] == text) return {};
  ECLUSE_TRY(sandbox.cover(real, text));
  given_[real] = std::move(text);
  return {};
}

Result<> StandIns::remember(const sandbox::Sandbox& sandbox) {
  if (given_.empty() && released_.empty()) return {};
  const Fd lock = outside_.open(record_.parent_path(), O_RDONLY | O_DIRECTORY);
  ::flock(lock.get(), LOCK_EX);
  const std::set<fs::path> before = read_record();
  std::set<fs::path> files = before;
  std::erase_if(files, [&](auto& file) {
    return released_.contains(file) ||
           (sandbox.layout().shows(file) && !outside_.stamp(file) && !may_still_be_there());
  });
  for (fs::path& file : sandbox.covered()) files.insert(std::move(file));
  if (files == before) return {};
  std::string text;
  for (const fs::path& file : files) text.append(file.native()).push_back('\0');

  return write_file(record_, text, 0600);
}

}  // namespace ecluse::launch
