#include "scan/remote.h"

#include <algorithm>
#include <ranges>

#include "base/text.h"

namespace ecluse::scan {

Result<Range> parse_push(const std::string& remote, std::string_view updates) {
  const auto is_null = [](std::string_view id) {
    return id.find_first_not_of('0') == std::string_view::npos;
  };
  Range range{.known_remote = remote};
  for (const auto piece : std::views::split(updates, '\n')) {
    const std::string_view line(piece.begin(), piece.end());
    if (line.empty()) continue;
    // The first field is what the person typed, such as HEAD@{1 day ago}, spaces and all.
    const std::vector<std::string_view> fields = split(line, ' ');
    if (fields.size() < 4) return fail("the input is not what git gives to a pre-push hook");
    const auto last = std::span(fields).last<3>();
    if (!is_null(last[0])) range.tips.push_back({std::string(last[0]), std::string(last[1])});
    if (!is_null(last[2])) range.known_ids.emplace_back(last[2]);
  }
  return range;
}

Result<Remote> Remote::open(const Git& git, const std::string& name, std::string address) {
  const std::string prefix = fmt::format("refs/remotes/{}/", name);
  ECLUSE_ASSIGN(const std::string refs,
                git.run({"for-each-ref", "--format=%(objectname) %(refname)", prefix}));
  Remote remote(git, std::move(address));
  for (const std::string_view line : records(refs, '\n')) {
    const std::vector<std::string_view> fields = split(line, ' ');
    if (!fields.back().starts_with(prefix)) continue;
    remote.tracked_.emplace(fmt::format("refs/heads/{}", fields.back().substr(prefix.size())),
                            fields.front());
  }
  return remote;
}

bool Remote::contradicts(const Range& pushed) const {
  return pushed.known_ids.empty() && std::ranges::any_of(pushed.tips, [&](const Range::Tip& tip) {
           return tracked_.contains(tip.name);
         });
}

Result<Range> Remote::ask_about(Range pushed) const {
  ECLUSE_ASSIGN(const std::string refs,
                git_->run({"ls-remote", "--heads", "--tags", "--", address_}));
  pushed.known_remote.clear();
  for (const std::string_view line : records(refs, '\n')) {
    const std::vector<std::string_view> fields = split(line, '\t');
    pushed.known_ids.emplace_back(fields.front());
    // The branch may have moved on to a commit that is not here.
    const auto earlier = tracked_.find(fields.back());
    if (earlier != tracked_.end()) pushed.known_ids.push_back(earlier->second);
  }
  return pushed;
}

}  // namespace ecluse::scan
