#include "sandbox/leftovers.h"

#include <fcntl.h>

#include <algorithm>
#include <ctime>
#include <set>

#include "base/text.h"
#include "paths/listing.h"
#include "sandbox/git_files.h"

namespace ecluse::sandbox {
namespace {

constexpr std::string_view kNames[] = {".env",
                                       ".envrc",
                                       ".autoenv",
                                       "mise.toml",
                                       ".mise.toml",
                                       ".pre-commit-config.yaml",
                                       "lefthook.yml",
                                       ".lefthook.yml",
                                       ".gitmodules",
                                       ".gitlab-ci.yml",
                                       ".mcp.json",
                                       "opencode.json",
                                       "opencode.jsonc",
                                       "tui.json",
                                       "tui.jsonc",
                                       "CLAUDE.md",
                                       "CLAUDE.local.md",
                                       "AGENTS.md",
                                       "GEMINI.md",
                                       ".nvim.lua",
                                       ".exrc",
                                       ".dir-locals.el",
                                       ".npmrc",
                                       ".yarnrc.yml",
                                       ".pnpmfile.cjs",
                                       ".devcontainer.json",
                                       ".ecluse-baseline",
                                       "git-rebase-todo"};
constexpr std::string_view kFolders[] = {"/.husky/",
                                         "/.githooks/",
                                         "/.vscode/",
                                         "/.devcontainer/",
                                         "/.idea/runConfigurations/",
                                         "/.github/workflows/",
                                         "/.cargo/",
                                         "/.cursor/",
                                         "/.codex/",
                                         "/.gemini/",
                                         "/.opencode/",
                                         "/.grok/",
                                         "/.kiro/",
                                         "/.agents/",
                                         "/.claude/commands/",
                                         "/.claude/agents/",
                                         "/.claude/skills/",
                                         "/.claude/rules/",
                                         "/.claude/hooks/",
                                         "/.claude/settings"};

class Rescue {
 public:
  Rescue(const Tree& inside, const fs::path& home, const fs::path& aside, std::int64_t since)
      : inside_(inside), home_(home), aside_(aside), since_(since) {}

  void search_home() {
    // These are the state of tools, also where a symlink leads to a folder of dotfiles.
    const auto is_state = [](const fs::path& entry) {
      return entry.filename().native().starts_with('.') || entry.filename() == "go";
    };
    const std::vector<fs::path> entries = inside_.list(home_);
    for (const fs::path& entry : entries) {
      if (is_state(entry) && S_ISLNK(inside_.stamp(entry).mode)) state_.insert(real_path(entry));
    }
    for (const fs::path& entry : entries) is_state(entry) ? search(entry) : keep(entry);
  }

  // For worktrees of a repository that outlasts the run.
  void search(const fs::path& folder, int depth = 0) {
    constexpr int kDeepest = 8;
    const Stamp stamp = inside_.stamp(folder);
    if (!S_ISDIR(stamp.mode) || stamp.is_mount || depth > kDeepest) return;
    if (const auto pointer = inside_.read(folder / ".git")) {
      if (outside_.stamp(pointed_to_by(folder / ".git", *pointer) / "gitdir")) keep(folder);
      return;
    }
    for (const fs::path& entry : inside_.list(folder)) search(entry, depth + 1);
  }

  [[nodiscard]] const std::vector<std::string>& lines() const { return lines_; }

 private:
  void keep(const fs::path& entry) {
    const fs::path kept = is_within(entry, home_)
                              ? aside_ / "home" / entry.lexically_relative(home_)
                              : aside_ / "temporary" / entry.relative_path();
    const auto count = copy_out(entry, kept);
    if (!count) {
      lines_.push_back(
          fmt::format("Work outside the workspace was lost: {}.", count.error().message));
    } else if (*count > 0) {
      lines_.push_back(
          fmt::format("What the agent wrote at {} was only in the sandbox. It is kept as {}.",
                      entry.native(), kept.native()));
    }
  }

  // Gives the count of files and symlinks.
  Result<std::size_t> copy_out(const fs::path& path, const fs::path& destination) const {
    const Stamp stamp = inside_.stamp(path);
    if (stamp.is_mount || state_.contains(path)) return 0;
    if (S_ISDIR(stamp.mode)) {
      std::size_t count = 0;
      inside_.unlock(path);
      for (const fs::path& entry : inside_.list(path)) {
        ECLUSE_ASSIGN(const auto more, copy_out(entry, destination / entry.filename()));
        count += more;
      }
      return count;
    }
    // Our copies of the person's files can be from the clock's same tick.
    const bool is_ours =
        stamp.changed < since_ || (stamp.changed == since_ && outside_.stamp(path));
    if (is_ours || !(S_ISREG(stamp.mode) || S_ISLNK(stamp.mode))) return 0;
    const Fd parent = inside_.open(path.parent_path(), O_PATH);
    std::error_code error;
    fs::create_directories(destination.parent_path(), error);
    fs::copy(path_of(parent) / path.filename(), destination,
             fs::copy_options::copy_symlinks | fs::copy_options::skip_existing, error);
    if (error) return fail("cannot keep {}: {}", path.native(), error.message());
    return 1;
  }

  const Tree& inside_;
  const Tree outside_ = Tree::of_this_process();
  const fs::path& home_;
  const fs::path& aside_;
  std::int64_t since_;
  std::set<fs::path> state_;
  std::vector<std::string> lines_;
};

}  // namespace

bool AutoRunFiles::includes(std::string_view path) const {
  const std::string_view inner = path.substr(workspace_.native().size());
  const auto holds = [&](std::string_view folder) { return contains(inner, folder); };
  return std::ranges::count(kNames, paths::file_name(path)) > 0 ||
         (contains(inner, "/.") && std::ranges::any_of(kFolders, holds));
}

void AutoRunFiles::observe(const std::string& path) {
  if (includes(path)) before_.try_emplace(path);
}

void AutoRunFiles::remember_present() {
  // `git rebase --continue` runs its exec lines.
  observe(workspace_ / ".git/rebase-merge/git-rebase-todo");
  const Tree tree = Tree::of_this_process();
  for (auto& [path, stamp] : before_) stamp = tree.stamp(path);
}

std::vector<std::string> AutoRunFiles::changed() const {
  const Tree tree = Tree::of_this_process();
  std::vector<std::string> names;
  for (const auto& [path, before] : before_) {
    const Stamp now = tree.stamp(path);
    if (now && now != before && !S_ISDIR(now.mode))
      names.push_back(path.lexically_relative(workspace_));
  }
  return names;
}

std::int64_t file_time_now() {
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME_COARSE, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

std::vector<std::string> rescue_home(const Tree& inside, const fs::path& home,
                                     const fs::path& aside, std::int64_t since) {
  Rescue rescue(inside, home, aside, since);
  if (inside.stamp(home).is_mount && home != "/") rescue.search_home();
  for (const char* folder : {"/tmp", "/var/tmp"}) {
    for (const fs::path& entry : inside.list(folder)) rescue.search(entry);
  }
  return rescue.lines();
}

}  // namespace ecluse::sandbox
