#include "launch/checkouts.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/crypto.h"
#include "base/text.h"

namespace ecluse::launch {
namespace {

constexpr std::string_view kTags = "-t";
constexpr std::string_view kStages = "--stage";

// The agent chooses names, and the person pastes our commands.
std::string for_shell(std::string_view name) {
  std::string word = name.starts_with('-') ? "./" : "";
  for (const char c : name) {
    if (!is_alnum(c) && static_cast<unsigned char>(c) < 0x80 &&
        !contains("/._-", std::string_view(&c, 1)))
      word += '\\';
    word += c;
  }
  return word;
}

}  // namespace

void Checkouts::start(const scan::Git& git, std::string refs) {
  git_ = WaryGit(git);
  index_before_ = outside_.stamp(places_.git_folder / "index");
  commits_before_ = std::move(refs);
}

// Git trusts its object files, which the agent can write.
std::string Checkouts::read_object(const std::string& type, const std::string& id) {
  const std::string content = git_.run({"cat-file", type, id}).value_or("");
  return git_.id_of(type, content) == id ? content : "";
}

std::string Checkouts::find_blob(const std::string& commit, const fs::path& name) {
  constexpr std::string_view kLabel = "tree ";
  const std::string header = read_object("commit", commit);
  if (!header.starts_with(kLabel)) return "";
  std::string id = header.substr(kLabel.size(), commit.size());
  const std::size_t id_size = commit.size() / 2;
  for (const fs::path& step : name) {
    const std::string tree = read_object("tree", std::exchange(id, ""));
    // Each entry is a mode, a space, a name, a zero byte and an id.
    for (std::string_view rest = tree; id.empty();) {
      const std::size_t space = rest.find(' ');
      const std::size_t end = rest.find('\0');
      if (space >= end || end >= rest.size() || rest.size() - end <= id_size) return "";
      if (rest.substr(space + 1, end - space - 1) == step.native())
        id = to_hex(rest.substr(end + 1, id_size));
      rest.remove_prefix(end + 1 + id_size);
    }
  }
  return id;
}

bool Checkouts::was_committed(const fs::path& file, std::string_view text) {
  if (commits_before_.empty() || !sandbox::is_within(file, places_.workspace)) return false;
  const fs::path name =
      file.lexically_relative(config::git_root(file.parent_path()).value_or(places_.workspace));
  std::vector<std::string> commits;
  std::string questions;
  for (const std::string_view line : scan::records(commits_before_, '\n')) {
    commits.emplace_back(line.substr(0, line.find(' ')));
    questions += fmt::format("{}:{}\n", commits.back(), name.native());
  }
  const std::string id = git_.id_of("blob", text);
  const std::string answers =
      git_.run({"cat-file", "--batch-check=%(objectname)"}, questions).value_or("");
  const std::vector<std::string_view> ids = scan::records(answers, '\n');
  const auto at = static_cast<std::size_t>(std::ranges::find(ids, id) - ids.begin());
  return !id.empty() && at < std::min(ids.size(), commits.size()) &&
         find_blob(commits[at], name) == id;
}

std::vector<std::string> Checkouts::list_index(std::string_view option,
                                               const std::set<fs::path>& files) {
  std::set<std::string, std::less<>> names;
  for (const fs::path& file : files) {
    if (sandbox::is_within(file, places_.workspace))
      names.insert(file.lexically_relative(places_.workspace));
  }
  if (names.empty()) return {};
  // Git would match each entry against each name, and a command line holds only so many.
  constexpr std::size_t kMostNames = 100;
  std::vector<std::string> arguments = {"--literal-pathspecs", "ls-files", "-z",
                                        std::string(option), "--"};
  if (names.size() <= kMostNames) arguments.insert(arguments.end(), names.begin(), names.end());
  const std::string list = git_.run(std::move(arguments)).value_or("");
  const std::string_view lead = option == kTags ? " " : option == kStages ? "\t" : "";
  std::vector<std::string> entries;
  for (const std::string_view entry : scan::records(list, '\0')) {
    std::string_view name = entry.substr(entry.find(lead) + lead.size());
    while (!names.contains(name) && contains(name, "/")) name = name.substr(0, name.rfind('/'));
    if (names.contains(name)) entries.emplace_back(entry);
  }
  return entries;
}

void Checkouts::keep_in_index(const std::set<fs::path>& withheld) {
  if (withheld.empty() || places_.git_folder.empty()) return;
  std::pair now(outside_.stamp(places_.git_folder / "index"), withheld);
  std::erase_if(now.second, [&](const fs::path& file) { return bool(outside_.stamp(file)); });
  if (now == last_kept_) return;
  std::vector<std::string> names;
  for (const std::string& entry : list_index(kTags, now.second)) {
    if (entry.starts_with("H ")) names.push_back(entry.substr(2));
  }
  if (!names.empty() && mark_skipped(names)) {
    skipped_.insert(names.begin(), names.end());
  } else if (outside_.stamp(places_.git_folder / "index.lock")) {
    return;
  }
  last_kept_ = std::move(now);
}

// To write an index, git runs hooks and filters. So it gets a copy, in an empty repository.
Result<> Checkouts::mark_skipped(const std::vector<std::string>& names) {
  ECLUSE_ASSIGN(const TemporaryFolder scratch, TemporaryFolder::create());
  const fs::path index = places_.git_folder / "index";
  const fs::path copy = scratch.path() / ".git/index";
  ECLUSE_TRY(make_private_folder(scratch.path() / ".git/objects"));
  ECLUSE_TRY(make_private_folder(scratch.path() / ".git/refs"));
  ECLUSE_TRY(write_file(scratch.path() / ".git/HEAD", "ref: refs/heads/main\n"));
  if (constexpr std::size_t kLongId = 64; git_.id_of("blob", "").size() == kLongId) {
    ECLUSE_TRY(
        write_file(scratch.path() / ".git/config",
                   "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"));
  }
  for (const fs::path& part : outside_.list(places_.git_folder)) {
    if (part.stem() != "sharedindex") continue;
    ECLUSE_TRY(
        write_file(scratch.path() / ".git" / part.filename(), outside_.read(part).value_or("")));
  }
  const Fd folder = outside_.open(places_.git_folder, O_PATH | O_DIRECTORY);
  const Fd lock =
      outside_.open(places_.git_folder / "index.lock", O_WRONLY | O_CREAT | O_EXCL, 0644);
  if (!lock) return fail_errno("lock", index.native());
  const auto replace = [&]() -> Result<> {
    ECLUSE_ASSIGN(const std::string before, outside_.read(index));
    ECLUSE_TRY(write_file(copy, before));
    // A sparse index is made whole, from the objects.
    Command command{
        .arguments = {"timeout", "5", "git", "update-index", "--no-split-index", "--skip-worktree",
                      "--"},
        .environment = Environment{{"GIT_CONFIG_NOSYSTEM", "1"},
                                   {"GIT_DIR", ".git"},
                                   {"GIT_OBJECT_DIRECTORY", places_.common_git_folder / "objects"},
                                   {"PATH", environment_variable("PATH").value_or("")}},
        .folder = scratch.path()};
    command.arguments.insert(command.arguments.end(), names.begin(), names.end());
    ECLUSE_ASSIGN(const Finished finished, run_to_end(std::move(command)));
    if (finished.status != 0) return scan::git_failure(places_.workspace, finished.errors);
    ECLUSE_ASSIGN(const std::string after, read_file(copy));
    ECLUSE_TRY(write_all(lock.get(), after, index.native()));
    // By the index's time, git knows which files may have changed unseen.
    struct stat old{};
    ::fstatat(folder.get(), "index", &old, AT_SYMLINK_NOFOLLOW);
    ::futimens(lock.get(), std::array{old.st_atim, old.st_mtim}.data());
    if (::renameat(folder.get(), "index.lock", folder.get(), "index") == 0) return {};
    return fail_errno("replace", index.native());
  };
  return replace().or_else(
      [&](const Error&) { outside_.remove(places_.git_folder / "index.lock"); });
}

std::vector<std::string> Checkouts::remarks(const std::set<fs::path>& sealed,
                                            const std::vector<fs::path>& covered) {
  std::vector<std::string> lines;
  lines.reserve(skipped_.size());
  for (const std::string& name : skipped_) {
    lines.push_back(fmt::format(
        "Git tracks {0}, which was set aside. Read it with `git show :{0}`, and bring it back with "
        "`git update-index --no-skip-worktree {0}; git checkout -- {0}`.",
        for_shell(name)));
  }
  if (outside_.stamp(places_.git_folder / "index") == index_before_) return lines;
  for (const std::string& entry : list_index(kStages, sealed)) {
    const std::string name = entry.substr(entry.find('\t') + 1);
    const auto text = outside_.read(places_.workspace / name);
    if (!text || contains(entry, git_.id_of("blob", *text)) || !git_.has_blob(".", *text)) continue;
    lines.push_back(fmt::format(
        "Git could not update the read-only {0}. Before you commit, read `git diff -R {0}` and run "
        "`git checkout -- {0}`.",
        for_shell(name)));
  }
  for (const std::string& name : list_index("--cached", {covered.begin(), covered.end()})) {
    lines.push_back(fmt::format(
        "Git now tracks {0}, which had a stand-in. Copy the file before a checkout overwrites it, "
        "and run `git rm --cached {0}`.",
        for_shell(name)));
  }
  return lines;
}

}  // namespace ecluse::launch
