#include "scan/git.h"

#include <utility>

#include "base/text.h"

namespace ecluse::scan {

Git::Git(fs::path top, Environment environment)
    : top_(std::move(top)), environment_(std::move(environment)) {
  environment_["GIT_FLUSH"] = "0";
  environment_["GIT_GRAFT_FILE"] = "/dev/null/none";  // A graft would hide the commits behind it.
}

Result<Git> Git::current() {
  std::error_code error;
  fs::path folder = fs::current_path(error);
  if (error) return fail("cannot use the current folder: {}", error.message());
  return Git(std::move(folder), current_environment()).move_to_top();
}

Result<Git> Git::open(const fs::path& folder) {
  Environment environment = current_environment();
  for (const char* name : {"GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE",
                           "GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES"}) {
    environment.erase(name);
  }
  return Git(folder, std::move(environment)).move_to_top();
}

Result<Git> Git::move_to_top() && {
  ECLUSE_ASSIGN(const std::string up, ask({"rev-parse", "--show-cdup"}));
  top_ = (top_ / up / "").lexically_normal().parent_path();
  return std::move(*this);
}

Command Git::command(std::vector<std::string> arguments) const {
  // A replacement ref would hide the object that is really stored and pushed.
  arguments.insert(arguments.begin(),
                   {"git", "--no-pager", "--no-replace-objects", "-c", "core.fsmonitor="});
  Environment environment = environment_;
  // A partial clone fetches what it lacks, by whatever program its configuration names.
  if (!may_fetch_) {
    environment["GIT_NO_LAZY_FETCH"] = "1";
    environment["GIT_ALLOW_PROTOCOL"] = "none";
  }
  return {.arguments = std::move(arguments), .environment = std::move(environment), .folder = top_};
}

Result<std::string> Git::run(std::vector<std::string> arguments, std::string_view input) const {
  ECLUSE_ASSIGN(Finished finished, run_to_end(command(std::move(arguments)), input));
  if (finished.status != 0) return git_failure(top_, finished.errors);
  return std::move(finished.output);
}

Result<std::string> Git::ask(std::vector<std::string> arguments) const {
  ECLUSE_ASSIGN(Finished finished, run_to_end(command(std::move(arguments))));
  if (finished.status > 1) return git_failure(top_, finished.errors);
  if (finished.output.ends_with('\n')) finished.output.pop_back();
  return std::move(finished.output);
}

Result<bool> Git::is(std::string_view what) const {
  ECLUSE_ASSIGN(const std::string answer, ask({"rev-parse", fmt::format("--is-{}", what)}));
  return answer.starts_with("true");
}

Result<fs::path> Git::path_of(const std::string& name) const {
  ECLUSE_ASSIGN(const std::string path, ask({"rev-parse", "--git-path", name}));
  return top_ / path;
}

std::vector<std::string_view> records(std::string_view list, char terminator) {
  std::vector<std::string_view> items = split(list, terminator);
  if (items.back().empty()) items.pop_back();
  return items;
}

tl::unexpected<Error> git_failure(const fs::path& folder, std::string_view errors) {
  std::string words;
  for (std::string_view line : records(errors, '\n')) {
    if (constexpr std::string_view kPrefix = "fatal: "; line.starts_with(kPrefix)) {
      line.remove_prefix(kPrefix.size());
    }
    if (!trim(line).empty()) words += fmt::format("{}{}", words.empty() ? "" : "; ", trim(line));
  }
  return fail("git failed in {}: {}", folder.native(), words.empty() ? "it gave no cause" : words);
}

Result<std::string> diff(const Git& git, std::string from, const std::string& to) {
  if (from.empty()) {
    ECLUSE_ASSIGN(from, git.ask({"hash-object", "-t", "tree", "--stdin"}));
  }
  if (to.empty()) return git.run({"diff-index", "--cached", "-z", "--no-renames", from, "--"});
  return git.run({"diff-tree", "-r", "-z", "--no-renames", from, to, "--"});
}

std::vector<Change> parse_changes(std::string_view raw) {
  constexpr std::string_view kSubmoduleMode = "160000";
  std::vector<Change> changes;
  std::string_view commit;
  const std::vector<std::string_view> items = records(raw, '\0');
  for (std::size_t i = 0; i + 1 < items.size(); ++i) {
    // An entry has a colon for each parent, then each side's mode, each side's id and a status.
    const std::size_t parents = items[i].find_first_not_of(':');
    if (parents == 0) {
      commit = items[i];
      continue;
    }
    const std::vector<std::string_view> fields = split(items[i].substr(parents), ' ');
    const auto blob_of = [&](std::size_t side) {
      const bool is_file = fields.at(side) != "000000" && fields.at(side) != kSubmoduleMode;
      return is_file ? fields.at(parents + 1 + side) : std::string_view();
    };
    changes.push_back(
        {commit, items[++i], blob_of(0), blob_of(parents), fields.at(parents) == kSubmoduleMode});
  }
  return changes;
}

}  // namespace ecluse::scan
