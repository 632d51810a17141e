#include "scan/gate.h"

#include <algorithm>
#include <memory>

#include "base/text.h"
#include "config/saving.h"
#include "scan/changes.h"
#include "scan/draft.h"
#include "scan/output.h"
#include "scan/remote.h"
#include "secrets/marker.h"
#include "secrets/marker_book.h"
#include "tools/attribution.h"

namespace ecluse::scan {
namespace {

// With `git commit -v`, it holds the whole diff.
constexpr std::size_t kLargestDraft = 1024 * kMiB;

Result<decltype(Search::find_markers)> issued_marker_finder(const fs::path& state) {
  if (!secrets::MarkerBook::exists(state)) return nullptr;
  ECLUSE_ASSIGN(const std::shared_ptr<secrets::MarkerBook> book, secrets::MarkerBook::open(state));
  return [book](std::string_view text) {
    std::vector<Span> issued;
    for (const secrets::MarkerShape& shape : secrets::find_marker_shapes(text)) {
      // If the book cannot say, the marker may be one of ours.
      if (book->issued(shape.number).value_or(true)) issued.push_back(shape.span);
    }
    return issued;
  };
}

// Each fix is said once, however many findings it is for.
Verdict verdict_on(const Report& report, const Search& search, std::string_view act,
                   std::string_view next_step) {
  if (report.findings.empty()) return {};
  const auto any = [&](const auto& test) { return std::ranges::any_of(report.findings, test); };
  std::string words = fmt::format("ecluse: {} is refused, since it adds:\n", act);
  for (const std::string lines = as_text(report, Names(search.detector));
       const std::string_view line : records(lines, '\n')) {
    words += fmt::format("  {}\n", line);
  }
  if (any([](const Finding& one) { return one.kind == kMarkerKind; })) {
    words +=
        "A marker stands where a real value was. Put a reference to that value in its place.\n";
  }
  if (any([](const Finding& one) { return one.in_protected_file; })) {
    words +=
        "Keep a protected file out of git: run git rm --cached FILE, and add it to .gitignore.\n";
  }
  if (any([](const Finding& one) { return one.kind != kMarkerKind && !one.in_protected_file; })) {
    words += "Take the secret out. Code can read it from the environment or an ignored file.\n";
  }
  words += fmt::format(
      "{}\nIf it is no secret, put ecluse:allow in a comment on its line, or add its "
      "[fingerprint] to {}.\n",
      next_step, kBaselineFile);
  return {false, words};
}

Result<Verdict> check_author(const Git& git) {
  ECLUSE_ASSIGN(const std::string dated, git.run({"var", "GIT_AUTHOR_IDENT"}));
  const std::string author = dated.substr(0, dated.rfind('>') + 1);
  if (!tools::is_ai_identity(author)) return Verdict();
  return Verdict{
      false,
      fmt::format("ecluse: this commit is refused, since its author is an AI: {}\n"
                  "The author is the person. Put their name and address in git config user.name "
                  "and user.email,\ndrop --author and GIT_AUTHOR_*, and give --reset-author when "
                  "amending.\nTo allow it, set strip_attribution = false under [git] in your {}.\n",
                  printable(author), config::kPersonalSettingsFile)};
}

// Commits that any remote has are published already, and rewriting them would do harm.
Result<Verdict> check_attribution(const Git& git, const Range& pushed) {
  std::string revisions;
  for (const Range::Tip& tip : pushed.tips) revisions += tip.id + '\n';
  for (const std::string& id : pushed.known_ids) revisions += fmt::format("^{}\n", id);
  ECLUSE_ASSIGN(const std::string listed,
                git.run({"rev-list", "--format=%x00%h %an <%ae>%n%B%x00", "--encoding=UTF-8",
                         "--ignore-missing", "--stdin", "--not", "--remotes"},
                        revisions));
  const std::vector<std::string_view> parts = split(listed, '\0');
  std::string commits;
  for (std::size_t i = 1; i < parts.size(); i += 2) {
    const std::string_view heading = parts[i].substr(0, parts[i].find('\n'));
    const std::string_view id = heading.substr(0, heading.find(' '));
    if (tools::is_ai_identity(heading.substr(id.size()))) {
      commits += fmt::format("  commit {}, as its author\n", id);
    } else if (!tools::find_attribution(parts[i].substr(heading.size())).empty()) {
      commits += fmt::format("  commit {}, in its message\n", id);
    }
  }
  if (commits.empty()) return Verdict();
  return Verdict{
      false,
      fmt::format("ecluse: this push is refused, since it credits an AI in:\n{}"
                  "Reword each (git commit --amend, git rebase -i), and the gate takes the lines "
                  "out. For an author, add --reset-author.\n"
                  "To allow it, set strip_attribution = false under [git] in your {}.\n",
                  commits, config::kPersonalSettingsFile)};
}

}  // namespace

Gate::Gate(Git git, config::Settings settings, Allowances allowances, Search search)
    : git_(std::move(git)),
      settings_(std::move(settings)),
      allowances_(std::move(allowances)),
      search_(std::move(search)) {}

Result<Gate> Gate::open() {
  ECLUSE_ASSIGN(Git git, Git::current());
  git.allow_fetching();
  ECLUSE_ASSIGN(config::Locations locations, config::Locations::discover());
  locations.workspace = git.top();
  ECLUSE_ASSIGN(auto settings, config::Settings::load(locations));
  ECLUSE_ASSIGN(auto allowances, Allowances::load(settings, git.top() / kBaselineFile));
  ECLUSE_ASSIGN(auto detector, secrets::Detector::create(settings.rules));
  ECLUSE_ASSIGN(auto find_markers, issued_marker_finder(locations.state));
  return Gate(std::move(git), std::move(settings), std::move(allowances),
              {std::move(detector), std::move(find_markers)});
}

Result<Verdict> Gate::check_staged() const {
  ECLUSE_ASSIGN(Report report, scan_staged(search_, git_));
  allowances_.apply(report);
  Verdict verdict =
      verdict_on(report, search_, "this commit", "Then stage the change and commit again.");
  for (const std::string& warning : settings_.warnings) {
    verdict.words += fmt::format("ecluse: {}\n", printable(warning));
  }
  return verdict;
}

Result<Verdict> Gate::check_message(const fs::path& file) const {
  ECLUSE_ASSIGN(const std::string draft, read_file(file, kLargestDraft));
  ECLUSE_ASSIGN(const std::string message, kept_of_draft(git_, draft));
  Report report;
  ECLUSE_TRY(
      ContentScanner(search_).scan_text(Input::message(kCommitMessagePath), message, report));
  allowances_.apply(report);
  Verdict verdict = verdict_on(
      report, search_, "this commit's message",
      fmt::format("Then commit again. The message is kept in {}.", printable(file.native())));
  if (!verdict.passes || !settings_.strip_attribution) return verdict;

  ECLUSE_ASSIGN(verdict, check_author(git_));
  std::vector<Splice> removals;
  for (const Span span : tools::find_attribution(std::string_view(draft).substr(0, message.size())))
    removals.push_back({span, ""});
  if (!verdict.passes || removals.empty()) return verdict;
  ECLUSE_TRY(config::save_over(file, splice(draft, removals), 0644, kLargestDraft));
  return Verdict{true, "ecluse: took the AI attribution out of the message\n"};
}

// Asking the remote what it has takes a connection, so that is done only if the remote-tracking
// branches are plainly wrong, or before a refusal: they tell nothing of a URL or of a new fork.
Result<Verdict> Gate::check_push(const Range& pushed, const std::string& address) const {
  if (pushed.tips.empty()) return Verdict();
  if (address.empty()) return check_range(pushed);
  ECLUSE_ASSIGN(const Remote remote, Remote::open(git_, pushed.known_remote, address));
  if (!remote.contradicts(pushed)) {
    ECLUSE_ASSIGN(Verdict verdict, check_range(pushed));
    if (verdict.passes) return verdict;
  }
  return check_range(remote.ask_about(pushed).value_or(pushed));
}

Result<Verdict> Gate::check_range(const Range& pushed) const {
  ECLUSE_ASSIGN(const Report report, scan_pushed(search_, git_, pushed, allowances_));
  if (report.findings.empty() && settings_.strip_attribution) {
    return check_attribution(git_, pushed);
  }
  return verdict_on(report, search_, "this push",
                    "A later commit leaves it in history: rewrite the commit (git commit --amend, "
                    "git rebase -i) or the tag.\nIf the remote has that commit already, fetch "
                    "from it and push again.");
}

}  // namespace ecluse::scan
