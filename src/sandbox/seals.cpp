#include "sandbox/seals.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "sandbox/git_view.h"

namespace ecluse::sandbox {

using Clock = std::chrono::steady_clock;

Result<> Seals::add(const fs::path& path) {
  // Most are missing from a folder that the agent cannot change, with no symlink on the way.
  if (!outside_.open(path, O_PATH) && errno == ENOENT &&
      !sandbox_.layout().can_change(path.lexically_normal()) && !contains(path.native(), "..")) {
    return {};
  }
  fs::path step;
  for (auto name = path.begin(); name != path.end(); ++name) {
    if (name->empty() || *name == ".") continue;
    step = *name == ".." ? step.parent_path() : step / *name;
    std::error_code error;
    const fs::path target = fs::read_symlink(step, error);
    if (error) continue;
    if (sandbox_.layout().can_change(step)) {
      sweeper_.know(step);
      ECLUSE_TRY(mount(step));
    }
    if (!fs::exists(step, error) && error) return {};  // A loop of symlinks.
    fs::path rest = step.parent_path() / target;
    while (++name != path.end()) rest /= *name;
    return add(rest);
  }
  if (!sandbox_.layout().can_change(step) || sandbox_.layout().names(step)) return {};
  if (sandbox_.files().stamp(step)) return mount(step);
  if (errno == ENOENT && ::access(step.c_str(), F_OK) != 0) sweeper_.keep_absent(step);
  return {};
}

Result<> Seals::add_loosely(const fs::path& path) {
  sweeper_.know(real_path(path));
  if (!sandbox_.layout().can_change(path) || real_path(path) != path) return add(path);
  // A mount would keep git from removing a linked worktree, and git has its settings.
  if (const auto root = config::git_root(path.parent_path()); root && *root != places_.workspace) {
    const fs::path folder =
        pointed_to_by(*root / ".git", outside_.read(*root / ".git").value_or(""));
    if (folder.parent_path().filename() == "worktrees" && sweeper_.passes_as_copy(path)) return {};
  }
  const Stamp folder = sandbox_.files().stamp(path.parent_path());
  if (!sandbox_.files().stamp(path) ||
      !sealed_.try_emplace(path, Sealed{.loose_in = folder.inode}).second) {
    return {};
  }
  sweeper_.exempt(path);
  return sandbox_.seal(path);
}

Result<> Seals::mount(const fs::path& path) {
  if (!sealed_.try_emplace(path).second) return {};
  sweeper_.exempt(path);
  ECLUSE_TRY(sandbox_.pin_parents(path));
  return sandbox_.seal(path);
}

Result<> Seals::add_git(const Places& places, const GitConfigFiles& personal) {
  places_ = places;
  personal_ = personal;
  for (const auto& [file, settings] : personal.files) {
    ECLUSE_TRY(add(file));
    std::vector<GitSetting> kept = without_credentials(settings, is_secret_);
    const bool is_shown = sandbox_.layout().shows(real_path(file.parent_path()) / file.filename());
    // Not in the repository's config: with an include there, Claude Code runs no `git status`.
    if (!is_shown && file == places.home / ".gitconfig") kept.push_back(git_view_setting());
    if (kept != settings || (!is_shown && !settings.empty())) {
      ECLUSE_TRY(sandbox_.provide(file, write_git_config(kept)));
    }
  }
  const fs::path entry = places.workspace / ".git";
  if (const Stamp stamp = sandbox_.files().stamp(entry); stamp && !S_ISDIR(stamp.mode)) {
    ECLUSE_TRY(mount(entry));
  }
  if (places.git_folder.empty()) return {};
  return add_git_folder(places.common_git_folder, places.workspace);
}

Result<> Seals::add_nested(const fs::path& git_folder) {
  if (std::ranges::count(repositories_, git_folder, &Repository::folder) > 0) return {};
  const auto settings = parse_git_config(outside_.read(git_folder / "config").value_or(""));
  if (!settings || without_credentials(*settings, is_secret_) == *settings) return {};
  return add_git_folder(git_folder,
                        git_folder.filename() == ".git" ? git_folder.parent_path() : git_folder);
}

Result<> Seals::add_git_folder(const fs::path& folder, const fs::path& work_tree) {
  const Tree& files = sandbox_.files();
  const fs::path file = folder / "config";
  if (S_ISREG(files.stamp(file).mode)) {
    sweeper_.exempt(file);
    const fs::path copy = fmt::format("{}/config-{}", kCopiesFolder, ++copies_);
    ECLUSE_TRY(configs_.emplace_back(sandbox_, is_secret_, file, copy).update());
  }
  ECLUSE_TRY(follow_config(repositories_.emplace_back(Repository{folder, work_tree, {}})));
  // The sweeper sees to these where they are missing, and lets git make its empty folders.
  if (files.stamp(folder / "hooks")) ECLUSE_TRY(add_hooks(folder / "hooks"));
  if (files.stamp(folder / "info/attributes")) ECLUSE_TRY(add(folder / "info/attributes"));

  for (const fs::path& inner : inner_git_folders(files, folder)) {
    if (inner == places_.git_folder) {
      for (const char* name : {"commondir", "gitdir"}) ECLUSE_TRY(add(inner / name));
    } else if (inner.parent_path().filename() == "worktrees") {
      if (!is_out_of_sight(inner)) continue;
      ECLUSE_TRY(mount(inner));
      sweeper_.exempt(inner / "config.worktree");
    } else if (S_ISDIR(files.stamp(inner).mode)) {
      GitConfigFiles own;
      own.add(inner / "config", places_.home);
      const std::vector<fs::path> trees = own.paths("core.worktree", inner, places_.home);
      const fs::path tree = trees.empty() ? inner : real_path(trees.back());
      if (S_ISREG(files.stamp(tree / ".git").mode)) ECLUSE_TRY(add(tree / ".git"));
      ECLUSE_TRY(add_git_folder(inner, tree));
    }
  }
  return {};
}

// Seals the files and hooks that the config names, and does so again once the person changes it.
Result<> Seals::follow_config(Repository& repository) {
  const fs::path file = repository.folder / "config";
  const Stamp stamp = outside_.stamp(file);
  if (std::exchange(repository.config, stamp) == stamp) return {};
  GitConfigFiles config = personal_;
  config.add(file, places_.home);
  if (repository.folder == places_.common_git_folder) {
    config.add(places_.git_folder / "config.worktree", places_.home);
  }
  for (const auto& [included, settings] : config.files) {
    const bool is_watched =
        included.filename() == "config.worktree" || (included == file && !S_ISLNK(stamp.mode));
    if (!is_watched && !personal_.files.contains(included)) ECLUSE_TRY(add(included));
  }
  for (const fs::path& hooks : config.paths("core.hookspath", repository.work_tree, places_.home)) {
    ECLUSE_TRY(add_hooks(hooks));
  }
  return {};
}

// Such a worktree looks deleted inside, and git would prune its index and HEAD.
bool Seals::is_out_of_sight(const fs::path& worktree) const {
  const fs::path file = worktree / "gitdir";
  const fs::path entry = pointed_to_by(file, outside_.read(file).value_or(""));
  return !sandbox_.layout().can_change(entry) &&
         pointed_to_by(entry, outside_.read(entry).value_or("")) == worktree;
}

Result<> Seals::follow_worktrees(const Repository& repository) {
  for (const fs::path& worktree : outside_.list(repository.folder / "worktrees")) {
    if (worktree != places_.git_folder && !sealed_.contains(worktree) &&
        is_out_of_sight(worktree)) {
      ECLUSE_TRY(mount(worktree));
    }
  }
  return {};
}

Result<> Seals::add_hooks(const fs::path& folder) {
  if (!hooks_folders_.insert(folder).second) return {};
  const Tree& files = sandbox_.files();
  const fs::path real = real_path(folder);
  const std::vector<fs::path> hooks = files.list(real);
  if (sandbox_.layout().can_change(real) &&
      trim(files.read(real / ".gitignore").value_or("")) == "*") {
    // husky writes this folder anew on each install, which fails if it cannot.
    const fs::path copy = fmt::format("{}/hooks-{}", kCopiesFolder, ++copies_);
    for (const fs::path& hook : hooks) {
      if (const auto text = files.read(hook)) {
        ECLUSE_TRY(
            files.write(copy / hook.filename(), *text, files.stamp(hook).mode & ACCESSPERMS));
      }
    }
    ECLUSE_TRY(add(folder));
    return sandbox_.redirect(real, copy);
  }
  ECLUSE_TRY(add(folder));
  for (const fs::path& hook : hooks) {
    if (S_ISLNK(files.stamp(hook).mode)) ECLUSE_TRY(add(hook));
  }
  return {};
}

Result<> Seals::update() {
  // An editor may move the old file away before it writes the new one.
  constexpr std::chrono::seconds kLongestSave(2);
  Result<> outcome;
  const auto keep_failure = [&](Result<> result) {
    if (!result) outcome = std::move(result);
  };
  const Tree& files = sandbox_.files();
  for (auto entry = sealed_.begin(); entry != sealed_.end();) {
    const fs::path& path = entry->first;
    auto& [last_seen, loose_in] = entry->second;
    const Stamp stamp = files.stamp(path);
    // In the same folder, only the person can have replaced it.
    const bool has_moved = loose_in != 0 && files.stamp(path.parent_path()).inode != loose_in;
    if (has_moved ||
        (!stamp && Clock::now() - last_seen > kLongestSave && ::access(path.c_str(), F_OK) != 0)) {
      sweeper_.release(path, loose_in == 0);
      entry = sealed_.erase(entry);
      continue;
    }
    if (stamp) last_seen = Clock::now();
    if (stamp && !stamp.is_mount) {
      if (loose_in == 0) keep_failure(sandbox_.pin_parents(path));
      keep_failure(sandbox_.seal(path));
      sweeper_.know(path);
    }
    ++entry;
  }
  for (ConfigCopy& config : configs_) keep_failure(config.update());
  for (Repository& repository : repositories_) {
    keep_failure(follow_config(repository));
    keep_failure(follow_worktrees(repository));
  }
  return outcome;
}

std::set<fs::path> Seals::in_work_trees() const {
  std::set<fs::path> paths;
  for (const auto& [path, sealed] : sealed_) {
    if (is_within(path, places_.workspace) && !contains((path / "").native(), "/.git/"))
      paths.insert(path);
  }
  return paths;
}

std::vector<std::string> Seals::remarks() const {
  std::vector<std::string> lines;
  for (const ConfigCopy& config : configs_) {
    for (std::string& line : config.remarks()) lines.push_back(std::move(line));
  }
  return lines;
}

}  // namespace ecluse::sandbox
