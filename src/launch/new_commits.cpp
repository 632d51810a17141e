#include "launch/new_commits.h"

#include <set>

#include "sandbox/git_files.h"
#include "scan/changes.h"

namespace ecluse::launch {
namespace {

constexpr std::string_view kHead = " HEAD";

// Lines of "ID NAME", with HEAD first. A tag has a second line, for its commit.
Result<std::string> list_refs(const scan::Git& git) {
  return git.ask({"show-ref", "--head", "--dereference"});
}

std::string id_in(std::string_view line) { return std::string(line.substr(0, line.find(' '))); }

}  // namespace

std::optional<NewCommits> NewCommits::start(const fs::path& workspace, const fs::path& git_folder) {
  NewCommits commits;
  commits.workspace_ = workspace;
  if (git_folder.empty()) return commits;
  auto git = scan::Git::open(workspace);
  if (!git) return std::nullopt;
  commits.index_ = git_folder / "index";
  commits.index_before_ = sandbox::Tree::of_this_process().stamp(commits.index_);
  commits.refs_before_ = list_refs(*git).value_or("");
  commits.git_ = *std::move(git);
  return commits;
}

std::optional<scan::Git> NewCommits::git_now() const {
  if (git_) return git_;
  // A git folder elsewhere has not been swept.
  if (!sandbox::is_within(sandbox::find_git_folders(workspace_).first, workspace_))
    return std::nullopt;
  auto git = scan::Git::open(workspace_);
  return git ? std::optional(*std::move(git)) : std::nullopt;
}

std::vector<fs::path> NewCommits::submodules() const {
  std::vector<fs::path> folders;
  if (git_ && sandbox::Tree::of_this_process().stamp(index_) == index_before_) return folders;
  const std::optional<scan::Git> git = git_now();
  if (!git) return folders;
  const std::string_view first = split(refs_before_, '\n').front();
  const std::string raw =
      scan::diff(*git, first.ends_with(kHead) ? id_in(first) : "", "").value_or("");
  for (const scan::Change& change : scan::parse_changes(raw)) {
    if (change.is_submodule) folders.push_back(git->top() / change.path);
  }
  return folders;
}

Result<std::vector<std::string>> NewCommits::scan(const config::Settings& settings) const {
  std::vector<std::string> lines;
  const std::optional<scan::Git> git = git_now();
  if (!git) return lines;
  ECLUSE_ASSIGN(const std::string refs, list_refs(*git));
  scan::Range range;
  for (const std::string_view line : scan::records(refs_before_, '\n')) {
    range.known_ids.push_back(id_in(line));
  }
  const std::set<std::string> known(range.known_ids.begin(), range.known_ids.end());
  for (const std::string_view line : scan::records(refs, '\n')) {
    // What was only fetched is not the agent's work.
    if (contains(line, " refs/remotes/") || line.ends_with("^{}") || known.contains(id_in(line)))
      continue;
    range.tips.push_back({id_in(line), std::string(line.substr(line.find(' ') + 1))});
  }
  if (range.tips.empty()) return lines;

  // With no baseline, which the agent could have written.
  ECLUSE_ASSIGN(auto detector, secrets::Detector::create(settings.rules));
  ECLUSE_ASSIGN(const scan::Allowances allowances, scan::Allowances::load(settings, ""));
  ECLUSE_ASSIGN(const scan::Report report,
                scan::scan_pushed({std::move(detector)}, *git, range, allowances));
  if (!report.errors.empty()) return fail("{}", report.errors.front());
  for (const scan::Finding& finding : report.findings) {
    lines.push_back(
        fmt::format("The new commit {} holds a secret: {} in {}:{}. Take it out before you push.",
                    finding.commit.substr(0, 12), finding.kind, finding.path, finding.start.line));
  }
  return lines;
}

}  // namespace ecluse::launch
