#include "scan/history.h"

#include <algorithm>
#include <deque>
#include <map>
#include <unordered_map>

#include "scan/objects.h"

namespace ecluse::scan {
namespace {

// One time that an object came to a path.
struct Arrival {
  std::size_t order;
  std::string_view commit;
  std::string_view path;
};

// The objects of a range, each with its arrivals from the oldest on.
class Inventory {
 public:
  explicit Inventory(const Git& git) : git_(&git) {}

  Result<> list(const Range& range) {
    ECLUSE_ASSIGN(ObjectReader reader, ObjectReader::start(*git_));
    std::string revisions;
    for (const Range::Tip& tip : range.tips) {
      ECLUSE_ASSIGN(const Peeled target, peel(reader, tip.id));
      if (target.type == "commit") {
        revisions += target.id + '\n';
      } else {
        ECLUSE_TRY(add_without_commit(target, tip.name));
      }
    }
    for (const std::string& id : range.known_ids) revisions += fmt::format("^{}\n", id);
    ECLUSE_TRY(add_commits(revisions, range.known_remote));
    for (const std::string_view tag : tags_) {
      add(tag, Input::message(kTagMessagePath), tag, kTagMessagePath);
    }
    return {};
  }

  std::vector<ObjectScan>& objects() { return objects_; }
  [[nodiscard]] const std::vector<Arrival>& arrivals(std::size_t object) const {
    return arrivals_[object];
  }
  Report take_skipped() { return std::move(skipped_); }

 private:
  struct Peeled {
    std::string id;
    std::string type;
  };

  std::string_view keep(std::string text) { return texts_.emplace_back(std::move(text)); }

  // Follows tags, which may be nested, to what they name.
  Result<Peeled> peel(ObjectReader& reader, std::string id) {
    while (true) {
      ECLUSE_TRY(reader.ask(id + '\n'));
      ECLUSE_ASSIGN(std::string type, reader.next());
      if (type != "tag") return Peeled{std::move(id), std::move(type)};
      tags_.push_back(keep(id));
      ECLUSE_ASSIGN(const std::string first_line, reader.read_line());
      id = first_line.substr(first_line.find(' ') + 1);
    }
  }

  // A ref may name a blob or a tree directly.
  Result<> add_without_commit(const Peeled& target, const std::string& ref) {
    if (target.type == "blob") {
      add(keep(target.id), Input::file(ref), "", keep(ref));
      return {};
    }
    ECLUSE_ASSIGN(std::string raw, diff(*git_, "", target.id));
    for (const Change& change : parse_changes(keep(std::move(raw)))) add(change);
    return {};
  }

  Result<> add_commits(const std::string& revisions, const std::string& known_remote) {
    std::vector<std::string> listing = {"rev-list", "--date-order", "--reverse", "--ignore-missing",
                                        "--stdin"};
    if (!known_remote.empty())
      listing.insert(listing.end(), {"--not", "--remotes=" + known_remote});
    ECLUSE_ASSIGN(std::string listed, git_->run(listing, revisions));
    const std::string_view commits = keep(std::move(listed));
    // With -c, a merge lists only the files that differ from all its parents.
    ECLUSE_ASSIGN(std::string raw, git_->run({"diff-tree", "--stdin", "--root", "-r", "-c", "--raw",
                                              "-z", "--no-renames"},
                                             commits));
    const std::vector<Change> changes = parse_changes(keep(std::move(raw)));
    auto change = changes.begin();
    for (const std::string_view commit : records(commits, '\n')) {
      add(commit, Input::message(kCommitMessagePath), commit, kCommitMessagePath);
      for (; change != changes.end() && change->commit == commit; ++change) add(*change);
    }
    if (change != changes.end()) return fail("git listed the changes in an unexpected form");
    return {};
  }

  void add(const Change& change) {
    if (change.is_submodule) skipped_.skip(Skipped::kSubmodule);
    if (change.new_blob.empty()) return;
    add(change.new_blob, Input::file(std::string(change.path)), change.commit, change.path);
  }

  // A blob that had both a protected and an ordinary name is judged as each.
  void add(std::string_view id, Input input, std::string_view commit, std::string_view path) {
    auto& known = input.is_protected ? protected_objects_ : ordinary_objects_;
    const auto [entry, is_new] = known.emplace(id, objects_.size());
    if (is_new) {
      objects_.push_back({std::string(id), std::move(input)});
      arrivals_.emplace_back();
    }
    arrivals_[entry->second].push_back({arrival_count_++, commit, path});
  }

  const Git* git_;
  std::deque<std::string> texts_;  // What the views point into.
  std::vector<std::string_view> tags_;
  std::unordered_map<std::string_view, std::size_t> ordinary_objects_;
  std::unordered_map<std::string_view, std::size_t> protected_objects_;
  std::vector<ObjectScan> objects_;
  std::vector<std::vector<Arrival>> arrivals_;
  std::size_t arrival_count_ = 0;
  Report skipped_;
};

const Arrival& first_not_allowed(const std::vector<Arrival>& arrivals,
                                 const Allowances& allowances) {
  const auto first = std::ranges::find_if(
      arrivals, [&](const Arrival& arrival) { return !allowances.allow_path(arrival.path); });
  return first != arrivals.end() ? *first : arrivals.front();
}

// Each later version of a file holds its old secrets again.
void add_first_sightings(Inventory& inventory, const Allowances& allowances, Report& report) {
  std::map<std::size_t, std::pair<const Arrival*, ObjectScan*>> oldest_first;
  for (std::size_t i = 0; i < inventory.objects().size(); ++i) {
    if (inventory.objects()[i].findings.empty()) continue;
    const Arrival& arrival = first_not_allowed(inventory.arrivals(i), allowances);
    oldest_first[arrival.order] = {&arrival, &inventory.objects()[i]};
  }
  using Sighting = std::tuple<std::string_view, decltype(Digest::words), bool>;
  std::map<Sighting, const ObjectScan*> first_holder;
  for (const auto& [order, found] : oldest_first) {
    const auto [arrival, object] = found;
    for (Finding& finding : object->findings) {
      const Sighting sighting{arrival->path, finding.value.words, finding.allowed_inline};
      const bool is_first = first_holder.emplace(sighting, object).first->second == object;
      if (!is_first && object->input.form != Input::Form::kMessage) continue;
      finding.path = finding.workspace_path = arrival->path;
      finding.commit = arrival->commit;
      report.findings.push_back(std::move(finding));
    }
  }
}

}  // namespace

Result<Range> whole_history(const Git& git) {
  Range range;
  ECLUSE_ASSIGN(const std::string refs,
                git.run({"for-each-ref", "--format=%(objectname) %(refname)"}));
  for (const std::string_view line : records(refs, '\n')) {
    const std::vector<std::string_view> fields = split(line, ' ');
    range.tips.push_back({std::string(fields.front()), std::string(fields.back())});
  }
  // These two add detached HEADs, and the stashes below the top one.
  ECLUSE_ASSIGN(const std::string heads, git.run({"rev-list", "--no-walk", "--all"}));
  ECLUSE_ASSIGN(const std::string stashes,
                git.run({"rev-list", "--walk-reflogs", "--glob=refs/stas[h]", "--"}));
  for (const std::string both = heads + stashes; const std::string_view id : records(both, '\n')) {
    range.tips.push_back({std::string(id), ""});
  }
  return range;
}

Result<Report> scan_history(const Search& search, const Git& git, const Range& range,
                            const Allowances& allowances) {
  Inventory inventory(git);
  ECLUSE_TRY(inventory.list(range));
  ECLUSE_ASSIGN(Report report, scan_objects(search, git, inventory.objects()));
  report.add(inventory.take_skipped());
  add_first_sightings(inventory, allowances, report);
  return report;
}

Result<Report> scan_whole_history(const Search& search, const Git& git,
                                  const Allowances& allowances) {
  ECLUSE_ASSIGN(const Range range, whole_history(git));
  ECLUSE_ASSIGN(Report report, scan_history(search, git, range, allowances));
  ECLUSE_ASSIGN(const bool shallow, git.is("shallow-repository"));
  if (shallow) {
    report.warnings.emplace_back(
        "this clone is shallow, so older commits were not scanned; git fetch --unshallow gets "
        "them");
  }
  return report;
}

}  // namespace ecluse::scan
