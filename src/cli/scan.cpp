#include <unistd.h>

#include <algorithm>
#include <memory>

#include "base/text.h"
#include "cli/commands.h"
#include "config/settings.h"
#include "models/selection.h"
#include "sarif/log.h"
#include "scan/allowances.h"
#include "scan/changes.h"
#include "scan/estimate.h"
#include "scan/history.h"
#include "scan/output.h"
#include "scan/trees.h"

namespace ecluse::cli {
namespace {

struct Options {
  std::vector<std::string> paths;
  bool staged = false;
  bool history = false;
  std::string only;
  std::string format = "text";
  std::string baseline;
  bool write_baseline = false;
  bool no_ignore = false;
  bool no_allow = false;
};

Result<> check(const Options& options) {
  if (options.only == "injection" && options.history) {
    return fail("--history looks for secrets only: an agent reads the files, so scan those");
  }
  if (options.staged && options.history) return fail("choose one of --staged and --history");
  if (std::ranges::count(options.paths, "-") > 1) return fail("name standard input only once");
  if (options.no_allow && (options.write_baseline || !options.baseline.empty())) {
    return fail("--no-allow uses no baseline, so it cannot go with --baseline or --write-baseline");
  }
  if (!options.baseline.empty() && !options.write_baseline &&
      ::access(options.baseline.c_str(), R_OK) != 0) {
    return fail_errno("read the baseline", options.baseline);
  }
  return {};
}

// A repository is not trusted, so its link must not lead to a write elsewhere.
Result<> check_inside(const fs::path& baseline, const fs::path& workspace) {
  std::error_code ignored;
  const fs::path file = fs::weakly_canonical(baseline, ignored);
  if (file.native().starts_with((workspace / "").native())) return {};
  return fail("{} leads out of the workspace; to write there, name it with --baseline",
              baseline.native());
}

Result<std::vector<scan::Target>> resolve_targets(const Options& options) {
  std::vector<scan::Target> targets;
  for (const std::string& path :
       options.paths.empty() ? std::vector<std::string>{"."} : options.paths) {
    ECLUSE_ASSIGN(scan::Target target, scan::Target::resolve(path));
    targets.push_back(std::move(target));
  }
  if ((options.staged || options.history) && (targets.size() > 1 || !targets[0].is_folder)) {
    return fail("--staged and --history scan a whole repository: name its folder, or nothing");
  }
  return targets;
}

// For an error from before the person's own rules are read.
Error without_secrets(const Error& error) {
  const auto detector = secrets::Detector::create();
  return detector ? Error{scan::Names(*detector).masked(error.message)} : detector.error();
}

Result<scan::Report> scan_repository(const Options& options, const scan::Target& folder,
                                     const scan::Search& search,
                                     const scan::Allowances& allowances) {
  ECLUSE_ASSIGN(const scan::Git git,
                options.paths.empty() ? scan::Git::current() : scan::Git::open(folder.real));
  if (options.staged) {
    ECLUSE_ASSIGN(const bool inside, git.is("inside-work-tree"));
    if (!inside) return fail("{} is no work tree, so nothing is staged", git.top().native());
    return scan::scan_staged(search, git);
  }
  return scan::scan_whole_history(search, git, allowances);
}

Result<> print(const scan::Report& report, std::string_view format, scan::Names names) {
  const auto render = format == "jsonl"   ? scan::as_json_lines
                      : format == "sarif" ? scan::as_sarif
                                          : scan::as_text;
  ECLUSE_TRY(write_all(STDOUT_FILENO, render(report, names), "standard output"));
  std::string remarks;
  for (const auto* lines : {&report.warnings, &report.errors}) {
    for (const std::string& line : *lines) {
      remarks += fmt::format("ecluse: {}\n", printable(names.masked(line)));
    }
  }
  if (format == "sarif" && scan::count_alerts(report) > sarif::kMaxResults) {
    remarks += fmt::format("ecluse: SARIF lists the first {} findings; jsonl lists them all\n",
                           sarif::kMaxResults);
  }
  return write_all(STDERR_FILENO, remarks + scan::summary(report) + '\n', "standard error");
}

Result<int> run(const Options& options) {
  ECLUSE_TRY(check(options));
  ECLUSE_ASSIGN(const auto targets, resolve_targets(options).map_error(without_secrets));
  ECLUSE_ASSIGN(config::Locations locations, config::Locations::discover());
  locations.workspace = scan::workspace_of(targets, locations);
  ECLUSE_ASSIGN(const auto settings, config::Settings::load(locations));
  const fs::path baseline = options.baseline.empty() ? locations.workspace / scan::kBaselineFile
                                                     : fs::path(options.baseline);
  if (options.write_baseline && options.baseline.empty()) {
    ECLUSE_TRY(check_inside(baseline, locations.workspace));
  }
  ECLUSE_ASSIGN(scan::Allowances allowances,
                options.no_allow ? scan::Allowances() : scan::Allowances::load(settings, baseline));
  if (!options.baseline.empty()) ECLUSE_TRY(allowances.accept_injections(baseline));
  ECLUSE_ASSIGN(auto detector, secrets::Detector::create(settings.rules));
  scan::Search search{.detector = std::move(detector), .for_secrets = options.only != "injection"};
  models::ScanModels models(locations, settings, [](const std::string& name) {
    fmt::print(stderr, "ecluse: measuring the thresholds of {}, at its first use\n",
               printable(name));
  });
  if (options.only != "secrets" && !options.history) {
    // A classifier is thousands of times slower than the rest, so by default it reads only rules.
    search.for_injections.emplace([&](injection::Source source) {
      if (source == injection::Source::kRules || options.only == "injection") {
        return models.choose(source);
      }
      return Result<std::shared_ptr<const injection::Classifier>>();
    });
    search.model_threads = settings.model_threads;
  }
  std::optional<scan::Estimate> estimate;
  if (options.only == "injection") {
    search.on_progress = std::bind_front(&scan::Estimate::advance, &estimate.emplace());
  }

  ECLUSE_ASSIGN(scan::Report report,
                options.staged || options.history
                    ? scan_repository(options, targets[0], search, allowances)
                    : scan::scan_targets(search, targets, locations.workspace, !options.no_ignore));
  estimate.reset();
  report.sought_secrets = search.for_secrets;
  report.sought_injections = search.for_injections.has_value();
  allowances.apply(report);
  report.add({.warnings = settings.warnings});
  report.add({.errors = models.errors, .warnings = models.notes});
  ECLUSE_TRY(print(report, options.format, scan::Names(search.detector)));
  if (!report.errors.empty()) {
    if (options.write_baseline) return fail("the baseline was not written");
    return kErrorStatus;
  }
  if (!options.write_baseline) return scan::count_alerts(report) == 0 ? 0 : 1;
  ECLUSE_TRY(scan::add_to_baseline(baseline, report.findings, search.detector));
  fmt::print(stderr, "{} now allows all that was found.\n", printable(baseline.native()));
  if (options.baseline.empty() && std::ranges::any_of(report.findings, [](const auto& one) {
        return one.passage != nullptr;
      })) {
    fmt::print(stderr,
               "Its injections are allowed only in a scan that names it with --baseline.\n");
  }
  return 0;
}

}  // namespace

void declare_scan(Parser ecluse) {
  const auto options = std::make_shared<Options>();
  Parser command = ecluse.command(
      "scan", "Find secrets and prompt injections. Exits with 0 if clean, 1 if not, 2 on error");
  command.option("[PATH...]", options->paths,
                 "Files and folders, or - for standard input (default: .)");
  command.flag("--staged", options->staged, "Scan what the next commit would add");
  command.flag("--history", options->history, "Scan every commit and tag of the repository");
  command.choice("--only", options->only, {"secrets", "injection"}, "Look for just one of the two");
  command.choice("--format", options->format, {"text", "jsonl", "sarif"}, "How to print findings");
  command.option("--baseline FILE", options->baseline,
                 "The file of accepted findings (default: .ecluse-baseline in the workspace)");
  command.flag("--write-baseline", options->write_baseline, "Accept all that this scan finds");
  command.flag("--no-ignore", options->no_ignore, "Scan what git ignores too");
  command.flag("--no-allow", options->no_allow, "Report allowed and accepted findings too");
  command.action([options] { return run(*options); });
}

}  // namespace ecluse::cli
