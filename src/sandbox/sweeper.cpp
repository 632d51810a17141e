#include "sandbox/sweeper.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/crypto.h"
#include "paths/listing.h"
#include "sandbox/git_files.h"

namespace ecluse::sandbox {
namespace {

// Each rule starts with its kind.
constexpr const char* kArea = "area ";
constexpr const char* kAbsent = "absent ";
constexpr const char* kExempt = "exempt ";
constexpr const char* kAccepted = "accepted ";
constexpr const char* kEverywhere = "everywhere ";
constexpr const char* kLinkless = "linkless ";
constexpr const char* kKnown = "known ";

constexpr int kDeepest = 8;

}  // namespace

Sweeper::Sweeper(fs::path aside, Rules rules) : aside_(std::move(aside)), rules_(std::move(rules)) {
  for (const std::string& name : ruled(kEverywhere)) guard_everywhere(name);
}

void Sweeper::add_area(const fs::path& folder) { rules_.insert(kArea + folder.native()); }
void Sweeper::keep_absent(const fs::path& path) { add_rule(kAbsent + path.native()); }
void Sweeper::exempt(const fs::path& path) { add_rule(kExempt + path.native()); }

void Sweeper::keep_free_of_links(const fs::path& folder) { add_rule(kLinkless + folder.native()); }

void Sweeper::remove_links(std::int64_t since) const {
  for (const std::string& folder : ruled(kLinkless)) {
    tree_.unlock(folder);
    tree_.walk(folder, [&](const fs::path& entry, paths::EntryType type) {
      if (type == paths::EntryType::kFolder) tree_.unlock(entry);
      if (type == paths::EntryType::kLink && tree_.stamp(entry).changed >= since)
        tree_.remove(entry);
    });
  }
}

void Sweeper::add_rule(std::string rule) {
  if (rules_.insert(std::move(rule)).second) ++revision_;
}

void Sweeper::release(const fs::path& path, bool keeps_absent) {
  ++revision_;
  rules_.erase(kExempt + path.native());
  // In a git folder, the rules for those apply.
  if (keeps_absent && !contains(path.native(), "/.git/")) keep_absent(path);
}

std::set<fs::path> Sweeper::exempted() const {
  const std::vector<std::string> paths = ruled(kExempt);
  return {paths.begin(), paths.end()};
}

void Sweeper::guard_everywhere(const std::string& name) {
  rules_.insert(kEverywhere + name);
  guarded_names_[name.substr(0, name.find('/'))].insert(name);
}

bool Sweeper::is_sign(std::string_view path) const {
  // Git takes any folder with a HEAD and a few other names for a bare repository.
  const std::string_view name = paths::file_name(path);
  return name == ".git" || name == "HEAD" || guarded_names_.contains(name);
}

void Sweeper::observe(const std::string& path) {
  if (!is_sign(path)) return;
  (guarded_names_.contains(paths::file_name(path)) ? signs_of_settings_ : signs_).insert(path);
}

std::string Sweeper::known_rule(const fs::path& path) {
  return kKnown + content_digest(path.filename().native() + '/' + content_of(path));
}

void Sweeper::know(const fs::path& path, int depth) {
  const mode_t mode = tree_.stamp(path).mode;
  if (S_ISLNK(mode) || (S_ISREG(mode) && tree_.read(path))) add_rule(known_rule(path));
  if (!S_ISDIR(mode) || depth >= kDeepest || paths::is_skipped_folder(path.native())) return;
  for (const fs::path& entry : tree_.list(path)) know(entry, depth + 1);
}

bool Sweeper::is_all_known(const fs::path& path, int depth) {
  const Stamp stamp = tree_.stamp(path);
  if (!stamp) return errno == ENOENT;
  if (S_ISREG(stamp.mode)) return stamp.size == 0 || rules_.contains(known_rule(path));
  if (!S_ISDIR(stamp.mode)) return false;
  open_to_read(path);
  return depth < kDeepest &&
         std::ranges::all_of(
             tree_.list(path),
             [&](const fs::path& entry) { return is_all_known(entry, depth + 1); });
}

bool Sweeper::passes_as_copy(const fs::path& path) {
  is_persons_ = [] { return false; };
  return find_strays(path, Copies::kAllowed, 0).empty();
}

// A folder that is merely read-only is left so.
void Sweeper::open_to_read(const fs::path& folder) const {
  constexpr mode_t kReadable = S_IRUSR | S_IXUSR;
  if ((tree_.stamp(folder).mode & kReadable) != kReadable) tree_.unlock(folder);
}

void Sweeper::accept_present() {
  sweep([] { return true; });
}

std::vector<std::string> Sweeper::sweep(std::function<bool()> is_persons) {
  is_persons_ = std::move(is_persons);
  visited_.clear();
  for (const std::string& path : ruled(kAbsent)) check_absent(path, Copies::kUndone);
  std::erase_if(signs_of_settings_, [&](const fs::path& sign) { return !check_settings(sign); });
  for (const std::string& area : ruled(kArea)) check_sign(fs::path(area) / "HEAD");
  std::erase_if(signs_,
                [&](const fs::path& sign) { return !tree_.stamp(sign) && errno == ENOENT; });
  for (const fs::path& sign : signs_) check_sign(sign);
  return std::exchange(undone_, {});
}

std::vector<std::string> Sweeper::ruled(std::string_view kind) const {
  std::vector<std::string> subjects;
  for (auto rule = rules_.lower_bound(std::string(kind));
       rule != rules_.end() && rule->starts_with(kind); ++rule) {
    subjects.push_back(rule->substr(kind.size()));
  }
  return subjects;
}

bool Sweeper::is_in_area(const fs::path& path) const {
  return std::ranges::any_of(ruled(kArea), [&](const auto& area) { return is_within(path, area); });
}

bool Sweeper::is_accepted(const fs::path& path, std::string_view content,
                          const std::function<bool()>& is_known) {
  std::string rule =
      fmt::format("{}{} {} {}", kAccepted, path.native().size(), path.native(), to_hex(content));
  if (rules_.contains(rule)) return true;
  if (!is_persons_() && !(is_known && is_known())) return false;
  add_rule(std::move(rule));
  return true;
}

bool Sweeper::needs_look(const fs::path& path) {
  const Stamp stamp = tree_.stamp(path);
  if (!stamp || rules_.contains(kExempt + path.native())) return false;
  // A second change within one tick of the clock would leave the same stamp.
  constexpr std::int64_t kSettledSeconds = 2;
  if (stamp.changed / 1'000'000'000 + kSettledSeconds >= ::time(nullptr)) return true;
  return std::exchange(looked_at_[path], stamp) != stamp;
}

std::string Sweeper::content_of(const fs::path& path) {
  std::error_code not_a_link;
  const fs::path target = fs::read_symlink(path, not_a_link);
  return not_a_link ? "file " + tree_.read(path).value_or("?") : "link " + target.native();
}

// False once the sign is gone.
bool Sweeper::check_settings(const fs::path& sign) {
  if (!tree_.stamp(sign) && errno != EACCES) return false;
  for (const std::string& name : guarded_names_.at(sign.filename())) {
    const fs::path path = sign.parent_path() / name;
    if (!rules_.contains(kAbsent + path.native()) && !rules_.contains(kExempt + path.native())) {
      check_absent(path, Copies::kAllowed);
    }
  }
  return true;
}

void Sweeper::check_absent(const fs::path& path, Copies copies) {
  // With a symlink or a closed folder on the way, the error is another.
  if (!tree_.open(path, O_PATH) && errno == ENOENT) {
    appeared_.erase(path);
    return;
  }
  fs::path step;
  for (const fs::path& name : path) {
    step /= name;
    const Stamp stamp = tree_.stamp(step);
    if (!stamp || (copies == Copies::kAllowed && rules_.contains(kExempt + step.native()))) {
      appeared_.erase(path);
      return;
    }
    if (!is_in_area(step)) continue;
    if (step == path || S_ISLNK(stamp.mode)) {
      // The agent may hold open what was there while it ran, so a mount would not guard that.
      if (appeared_.insert(path).second && is_persons_()) {
        rules_.erase(kAbsent + path.native());
        if (copies == Copies::kUndone) appeared_.erase(path);
        ++revision_;
        adopted_.push_back({path, copies == Copies::kAllowed});
      } else {
        for (const fs::path& stray : find_strays(step, copies, 0, path.lexically_relative(step))) {
          if (set_aside(stray, "appeared")) withheld_.insert(stray);
        }
      }
      return;
    }
    open_to_read(step);
  }
}

std::vector<fs::path> Sweeper::find_strays(const fs::path& path, Copies copies, int depth,
                                           const fs::path& rest) {
  struct stat status{};
  if (::fstat(tree_.open(path, O_PATH).get(), &status) != 0) return {};
  // A folder in the place of a settings file would stop the program that reads it.
  if (S_ISDIR(status.st_mode) && depth < kDeepest && (depth > 0 || !path.has_extension())) {
    open_to_read(path);
    std::vector<fs::path> strays;
    for (const fs::path& entry : tree_.list(path))
      std::ranges::move(find_strays(entry, copies, depth + 1), std::back_inserter(strays));
    return strays;
  }
  const auto is_copy = [&] {
    return copies == Copies::kAllowed && rules_.contains(known_rule(path));
  };
  // Through a second name, a later run could change it.
  if (S_ISREG(status.st_mode) && status.st_nlink <= 1) {
    // It is empty while git writes it.
    const auto text = tree_.read(path);
    const auto is_known = [&] { return was_committed_ && was_committed_(path, *text); };
    if (text && (text->empty() || is_copy() || is_accepted(path, "file " + *text, is_known)))
      return {};
  }
  // In its new place, a copy of a symlink leads to another file.
  if (S_ISLNK(status.st_mode) && depth < kDeepest && is_copy()) {
    const fs::path target = real_path_for_all(rest == "." ? path : path / rest);
    if (is_in_area(target) && is_all_known(target)) return {};
  }
  return {path};
}

void Sweeper::check_sign(const fs::path& path) {
  const Stamp stamp = tree_.stamp(path);
  const fs::path parent = path.parent_path();
  if (!stamp) return;
  if (path.filename() == "HEAD") {
    if (tree_.stamp(parent / "objects") || tree_.stamp(parent / "commondir"))
      check_git_folder(parent);
    return;
  }
  std::error_code ignored;
  const fs::path real = real_path_for_all(path);
  const fs::path folder =
      fs::is_directory(real, ignored) ? real : pointed_to_by(path, tree_.read(real).value_or(""));
  if (is_in_area(folder)) {
    check_git_folder(folder);
  } else if (!folder.empty() && !rules_.contains(kExempt + path.native()) &&
             !is_accepted(folder, "git folder")) {
    // The agent also writes in places that are not swept, such as its package caches.
    set_aside(path, "was pointed out of the workspace");
  }
}

void Sweeper::check_git_folder(const fs::path& folder) {
  if (!is_in_area(folder) || !visited_.insert(folder).second) return;
  if (S_ISLNK(tree_.stamp(folder).mode)) {
    check_unchanged(folder);
    return;
  }
  tree_.unlock(folder);
  check_common_folder(folder);
  for (const char* name : {"config", "config.worktree"}) check_config(folder / name);
  for (const char* name : {"hooks", "info"}) {
    if (!S_ISDIR(tree_.stamp(folder / name).mode)) check_unchanged(folder / name);
  }
  check_unchanged(folder / "info/attributes");
  if (!rules_.contains(kExempt + (folder / "hooks").native())) {
    tree_.unlock(folder / "hooks");
    for (const fs::path& hook : tree_.list(folder / "hooks")) {
      if (hook.extension() != ".sample") check_unchanged(hook);
    }
  }
  for (const fs::path& inner : inner_git_folders(tree_, folder)) check_git_folder(inner);
}

// This file says where a git folder's config and hooks are. Only a linked worktree has one.
void Sweeper::check_common_folder(const fs::path& folder) {
  const fs::path file = folder / "commondir";
  if (folder.parent_path().filename() != "worktrees") {
    check_unchanged(file);
    return;
  }
  const fs::path common = folder.parent_path().parent_path();
  check_git_folder(common);
  if (!needs_look(file)) return;
  // It is empty while git writes it.
  const std::string content = content_of(file);
  if (content == "file " || content == "file ../..\n" || is_accepted(file, content)) return;
  if (set_aside(file, "was changed")) std::ignore = tree_.write(file, "../..\n", 0644);
}

void Sweeper::check_config(const fs::path& file) {
  if (!needs_look(file)) return;
  const auto text = tree_.read(file);
  const auto settings = text ? parse_git_config(*text) : std::nullopt;
  if (!settings) {
    if (tree_.stamp(file) && !is_accepted(file, content_of(file))) set_aside(file, "was changed");
    return;
  }
  std::vector<GitSetting> removed;
  std::set<std::string> keys;
  for (const GitSetting& setting : *settings) {
    const std::string value = setting.value.value_or("");
    const bool is_submodules =
        setting.key == "core.worktree" && is_in_area(real_path_for_all(file.parent_path() / value));
    if (setting.is_harmless() || is_submodules || is_accepted(file, setting.key + '\n' + value))
      continue;
    removed.push_back(setting);
    keys.insert(setting.pattern());
  }
  if (!removed.empty() && set_aside(file, fmt::format("got {}", fmt::join(keys, ", ")))) {
    std::ignore = tree_.write(file, edit_git_config(*text, removed, {}), 0644);
  }
}

void Sweeper::check_unchanged(const fs::path& path) {
  if (needs_look(path) && !is_accepted(path, content_of(path))) set_aside(path, "was written");
}

bool Sweeper::set_aside(const fs::path& path, std::string_view what) {
  const fs::path kept =
      aside_ / fmt::format("{}-{}", to_hex(random_bytes(3)), path.filename().native());
  const Result<> moved = tree_.move_out(path, kept);
  if (moved) {
    undone_.push_back(
        fmt::format("Undone: {} {} during the run, and would act outside the sandbox. "
                    "If you want it, it is kept as {}.",
                    path.native(), what, kept.native()));
  } else if (looked_at_.erase(path); tree_.stamp(path)) {
    undone_.push_back(fmt::format("Check {}: it {} during the run, and could not be undone ({}).",
                                  path.native(), what, moved.error().message));
  }
  return moved.has_value();
}

}  // namespace ecluse::sandbox
