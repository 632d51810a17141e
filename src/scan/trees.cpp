#include "scan/trees.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <set>
#include <tuple>

#include "injection/rules_files.h"
#include "paths/protected_files.h"
#include "scan/walk.h"
#include "scan/workers.h"
#include "terminal/progress.h"

namespace ecluse::scan {
namespace {

// Opening a pipe or a terminal must not wait, even if it took a file's place a moment ago.
constexpr int kReadFlags = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;

bool lies_in(const fs::path& path, const fs::path& folder) {
  return (path / "").native().starts_with((folder / "").native());
}

// The target as the workspace calls it. A folder's name ends in a slash, and the root's is empty.
std::string workspace_name(const Target& target, const fs::path& workspace) {
  if (target.real.empty()) return "-";
  const std::string path = target.is_folder ? target.real / "" : target.real;
  return lies_in(target.real, workspace) ? path.substr((workspace / "").native().size()) : path;
}

std::string shown_name(const Target& target) {
  std::string_view name = target.named;
  while (name.starts_with("./") && !name.starts_with(".//")) name.remove_prefix(2);
  if (!target.is_folder) return std::string(name);
  return name == "." ? fs::path() : fs::path(name) / "";
}

bool has_protected_name(const Target& target) {
  return Input::file(fs::path(target.named).filename()).is_protected;
}

// A target, and a batch of the files under it if it is a folder.
struct Job {
  const Target* target;
  FileBatch batch;
};

// What rules files import or link to is rules too, whatever its name. The paths are canonical.
std::set<std::string> rules_under(std::span<const Target> targets) {
  std::set<std::string> files;
  std::error_code ignored;
  for (const Target& target : targets) {
    if (!target.is_folder) continue;
    for (const fs::path& file : injection::find_rules_files(target.real, {}, {})) {
      files.insert(fs::canonical(file, ignored));
    }
  }
  return files;
}

class JobScanner {
 public:
  JobScanner(const Search& search, const fs::path& workspace, const std::set<std::string>& rules,
             terminal::Progress& progress, Report& report)
      : content_(search),
        workspace_(&workspace),
        rules_(&rules),
        in_repository_(config::git_root(workspace).has_value()),
        progress_(&progress),
        report_(&report) {}

  void scan(const Job& job) {
    note(job.target->is_folder ? scan_batch(*job.target, job.batch) : scan_named(*job.target));
  }

 private:
  void note(const Result<>& result) {
    if (!result) report_->errors.push_back(result.error().message);
  }

  // In `scan ~/.ssh`, only the path as it was typed shows what the files are.
  [[nodiscard]] Input input_for(std::string shown, const std::string& workspace_path,
                                Input::Form form) const {
    Input input = Input::file(workspace_path);
    input.path = std::move(shown);
    input.form = form;
    input.is_rules |= injection::is_rules_file(input.path);
    if (!in_repository_ && input.path != workspace_path) {
      input.is_protected |= paths::ProtectedFiles::classify_name(input.path).has_value();
    }
    return input;
  }

  Result<> scan_open_file(int file, const Input& input) {
    const Read read = [&](char* buffer, std::size_t size) {
      Result<std::size_t> got = read_some(file, buffer, size, input.path);
      progress_->advance(0, got.value_or(0));
      return got;
    };
    Result<> scanned = content_.scan(input, read, *report_);
    progress_->advance(1, 0);
    return scanned;
  }

  Result<> scan_named(const Target& target) {
    Input input =
        input_for(shown_name(target), workspace_name(target, *workspace_), Input::Form::kNamedFile);
    if (target.named == "-") return scan_open_file(STDIN_FILENO, input);
    // It may be a link, with a name of its own.
    input.is_protected |= has_protected_name(target);
    input.is_rules |= rules_->contains(target.real);
    const Fd file(::open(target.named.c_str(), kReadFlags));
    if (!file || ::fcntl(file.get(), F_SETFL, 0) != 0) return fail_errno("read", target.named);
    const std::size_t bytes_before = report_->bytes;
    ECLUSE_TRY(scan_open_file(file.get(), input));
    if (target.real.empty() && report_->bytes == bytes_before) {
      return fail("cannot read {}: it is a pipe that nothing was written to", target.named);
    }
    return {};
  }

  Result<> scan_batch(const Target& target, const FileBatch& batch) {
    const std::string shown = shown_name(target) + batch.folder;
    const std::string in_workspace = workspace_name(target, *workspace_) + batch.folder;
    const fs::path path = target.real / batch.folder;
    const Fd folder(::open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    if (!folder) return fail_errno("read", path.native());
    for (const std::string& name : batch.names) {
      Input input = input_for(shown + name, in_workspace + name, Input::Form::kFile);
      input.is_ignored = batch.is_ignored;
      input.is_rules |= !rules_->empty() && rules_->contains(path / name);
      const Fd file(::openat(folder.get(), name.c_str(), kReadFlags | O_NOFOLLOW));
      if (file) {
        note(scan_open_file(file.get(), input));
      } else if (errno == ENOENT) {
        report_->skip(Skipped::kVanished);
      } else {
        note(fail_errno("read", input.path));
      }
    }
    return {};
  }

  ContentScanner content_;
  const fs::path* workspace_;
  const std::set<std::string>* rules_;
  bool in_repository_;
  terminal::Progress* progress_;
  Report* report_;
};

// Threads finish in any order.
void put_in_order(Report& report) {
  const auto place = [](const Finding& one) {
    return std::tie(one.path, one.start.offset, one.kind);
  };
  std::ranges::sort(report.findings, {}, place);
  std::ranges::sort(report.errors);
}

}  // namespace

Result<Target> Target::resolve(const std::string& named) {
  if (named == "-") return Target{named};
  struct stat status{};
  if (::stat(named.c_str(), &status) != 0) return fail_errno("read", named);
  if (S_ISFIFO(status.st_mode)) return Target{named};
  if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)) {
    return fail("cannot read {}: it is a device or a socket; name - to read standard input", named);
  }
  std::error_code error;
  fs::path real = fs::canonical(named, error);
  if (error) return fail("cannot read {}: {}", named, error.message());
  return Target{named, std::move(real), S_ISDIR(status.st_mode)};
}

fs::path workspace_of(std::span<const Target> targets, const config::Locations& locations) {
  fs::path common;
  for (const Target& target : targets) {
    if (target.real.empty()) continue;
    if (common.empty()) common = target.is_folder ? target.real : target.real.parent_path();
    while (!lies_in(target.real, common)) common = common.parent_path();
  }
  if (common.empty()) return locations.workspace;
  const bool inside = lies_in(common, locations.workspace);
  return config::git_root(common).value_or(inside ? locations.workspace : common);
}

Report scan_targets(const Search& search, std::span<const Target> targets,
                    const fs::path& workspace, bool honour_ignores) {
  const Ignoring ignoring = !honour_ignores         ? Ignoring::kNothing
                            : search.for_injections ? Ignoring::kWarily
                                                    : Ignoring::kAsGit;
  const std::set<std::string> rules =
      search.for_injections ? rules_under(targets) : std::set<std::string>();
  Report report;
  std::vector<Job> jobs;
  std::size_t files = 0;
  // Targets may overlap. Each file then belongs to the innermost one.
  std::set<std::string> named;
  for (const Target& target : targets) named.insert(target.real);
  std::set<std::pair<fs::path, bool>> seen;
  for (const Target& target : targets) {
    const bool is_protected = !target.is_folder && has_protected_name(target);
    if (!target.real.empty() && !seen.emplace(target.real, is_protected).second) continue;
    if (!target.is_folder) {
      jobs.push_back({&target, {}});
      ++files;
      continue;
    }
    for (FileBatch& batch : walk(target.real, ignoring, report, named)) {
      files += batch.names.size();
      jobs.push_back({&target, std::move(batch)});
    }
  }

  terminal::Progress progress("files", files, search.on_progress);
  std::atomic<std::size_t> next = 0;
  report.add(run_workers(workers_for(jobs.size()), [&](std::size_t /*index*/, Report& part) {
    JobScanner scanner(search, workspace, rules, progress, part);
    for (std::size_t i = next++; i < jobs.size() && !search.is_cancelled(); i = next++) {
      scanner.scan(jobs[i]);
    }
  }));
  put_in_order(report);
  return report;
}

}  // namespace ecluse::scan
