#include <unistd.h>

#include <set>

#include "base/announce.h"
#include "base/crypto.h"
#include "base/locked_memory.h"
#include "base/text.h"
#include "cli/commands.h"
#include "config/spelling.h"
#include "triage/agent.h"
#include "triage/desk.h"
#include "triage/exports.h"
#include "triage/saved_text.h"
#include "triage/starter.h"
#include "triage/tracker.h"
#include "triage/writing.h"

namespace ecluse::cli {
namespace {

using triage::Analyst;
using triage::Desk;
using triage::Report;

struct Arguments {
  std::vector<std::string> words;
  std::string repository;
  std::string out;
  std::string result;
  std::string format = "text";
  bool dry_run = false;
  bool batch = false;
  bool from_tracker = false;
};

Result<> print(std::string_view text) { return write_all(STDOUT_FILENO, text, "standard output"); }

Result<config::Locations> locate(const Arguments& arguments) {
  ECLUSE_ASSIGN(config::Locations locations, config::Locations::discover());
  if (arguments.repository.empty()) return locations;
  std::error_code error;
  locations.workspace = fs::canonical(fs::path(arguments.repository) / "", error);
  if (error) return fail("cannot use the repository {}: {}", arguments.repository, error.message());
  locations.current = locations.workspace;
  return locations;
}

Result<int> init(const config::Locations& locations) {
  ECLUSE_ASSIGN(const auto started, triage::write_starter_files(locations.workspace));
  std::string text;
  for (const triage::Started& file : started) {
    text += fmt::format("{} {}\n", file.is_new ? "wrote" : "kept ", file.path);
  }
  ECLUSE_TRY(print(text + "\nNext, from the repository's root:\n"
                          "  ecluse triage examples/sample-report --dry-run\n"));
  return 0;
}

Result<int> validate(Desk& desk, const std::string& file) {
  ECLUSE_ASSIGN(std::string bytes, read_file(file, 4 * kMiB));
  const triage::Faults faults = desk.validate(triage::saved_text(std::move(bytes)));
  for (const std::string& fault : faults) announce(fmt::format("{}: {}", file, fault));
  if (!faults.empty()) return 1;
  ECLUSE_TRY(print(printable(file) + " is valid\n"));
  return 0;
}

// What the agent and the tracker need.
struct Means {
  const config::Locations& locations;
  const config::Settings& settings;
  keychain::Keys stored;
};

Result<std::unique_ptr<Analyst>> choose_analyst(const Arguments& arguments, Desk& desk,
                                                Means& means) {
  if (!arguments.dry_run) {
    means.stored =
        keychain::Keychain(means.locations.state, means.settings.key_helper, announce).load();
    if (const auto warning = means.stored.warning()) announce(*warning);
    for (const auto& [name, value] : means.stored.values()) desk.learn_key(name, value);
    ECLUSE_ASSIGN(triage::Model model, triage::Model::choose(means.settings, means.stored));
    return triage::IsolatedAgent::create(
        {means.locations, means.settings, means.stored, std::move(model)});
  }
  std::string result = desk.canned_result();
  if (!arguments.result.empty()) {
    ECLUSE_ASSIGN(result, read_file(arguments.result, kMiB));
  }
  return std::make_unique<triage::CannedAnalyst>(triage::saved_text(std::move(result)));
}

class Run {
 public:
  Run(const Arguments& arguments, Desk& desk, Analyst& analyst)
      : arguments_(arguments), desk_(desk), analyst_(analyst) {}

  Result<int> one(Report report) {
    name(report, "");
    ECLUSE_TRY(triage_and_print(report, out_folder(""), true));
    return 0;
  }

  Result<int> one(triage::Tracker& tracker) {
    tracker_ = &tracker;
    return tracker.read().and_then([this](Report report) { return one(std::move(report)); });
  }

  Result<int> batch(const std::vector<fs::path>& paths) {
    std::size_t failed = 0;
    for (const fs::path& path : paths) {
      std::error_code ignored;
      if (fs::equivalent(path, arguments_.out, ignored)) continue;
      if (const Result<> done = next_of_batch(path); !done) {
        announce(desk_.mask(done.error().message));
        ++failed;
      }
    }
    if (failed == 0) return 0;
    return fail("{} of the reports got no result; the same command tries just those again", failed);
  }

 private:
  [[nodiscard]] std::optional<fs::path> out_folder(const std::string& inner) const {
    if (arguments_.out.empty()) return std::nullopt;
    return inner.empty() ? fs::path(arguments_.out) : fs::path(arguments_.out) / inner;
  }

  // An id names a folder, so it must hold no secret, and no report may claim another's.
  void name(Report& report, const std::string& file_name) {
    if (desk_.mask(report.id) != report.id) report.id = content_digest(report.id).substr(0, 12);
    while (!ids_.insert(lowercase(report.id)).second) {
      report.id = triage::safe_id(report.id + '-' + content_digest(file_name).substr(0, 8));
    }
  }

  Result<> next_of_batch(const fs::path& path) {
    ECLUSE_ASSIGN(Report report, triage::read_report(path));
    name(report, path.filename());
    const auto out = out_folder(report.id);
    if (!desk_.resume(report, analyst_.is_canned(), out))
      return triage_and_print(report, out, false);
    announce(report.id + ": done earlier");
    return {};
  }

  Result<> triage_and_print(const Report& report, const std::optional<fs::path>& out,
                            bool is_alone) {
    const auto finding = desk_.triage(report, analyst_);
    if (!finding) return fail("{}: {}", report.id, finding.error().message);
    ECLUSE_TRY(desk_.file(*finding, out));
    ECLUSE_TRY(show(*finding, out, is_alone));
    return tracker_ != nullptr ? tracker_->write(*finding) : Result<>();
  }

  [[nodiscard]] Result<> show(const triage::Finding& finding, const std::optional<fs::path>& out,
                              bool is_alone) const {
    if (arguments_.format == "json") return print(triage::to_json(finding));
    if (out) return print(fmt::format("{}; see {}\n", to_line(finding), printable(out->native())));
    return print(to_text(finding) + (is_alone ? "" : "\n"));
  }

  const Arguments& arguments_;
  Desk& desk_;
  Analyst& analyst_;
  triage::Tracker* tracker_ = nullptr;
  std::set<std::string> ids_;
};

Result<int> triage_reports(const Arguments& arguments, Desk& desk, Means& means) {
  const fs::path path = arguments.words[0];
  if (!arguments.out.empty()) ECLUSE_TRY(triage::check_writable(arguments.out));
  if (arguments.from_tracker) {
    ECLUSE_ASSIGN(const auto analyst, choose_analyst(arguments, desk, means));
    ECLUSE_ASSIGN(const auto tracker, triage::Tracker::connect(means.settings, means.stored, path));
    return Run(arguments, desk, *analyst).one(*tracker);
  }
  constexpr std::array<std::string_view, 2> kVerbs = {"init", "validate"};
  if (const auto meant = config::likely_meant(path.native(), kVerbs);
      meant && ::access(path.c_str(), F_OK) != 0) {
    return fail("there is no report {}. Did you mean `ecluse triage {}`?", path.native(), *meant);
  }
  ECLUSE_ASSIGN(const auto batch, triage::list_batch(path, arguments.batch));
  std::optional<Report> alone;
  if (batch.empty()) {
    ECLUSE_ASSIGN(alone, triage::read_report(path));
  }
  ECLUSE_ASSIGN(const auto analyst, choose_analyst(arguments, desk, means));
  Run run(arguments, desk, *analyst);
  return alone ? run.one(*std::move(alone)) : run.batch(batch);
}

Result<int> dispatch(const Arguments& arguments) {
  const std::vector<std::string>& words = arguments.words;
  if (words.empty() || words.size() != (words[0] == "validate" ? 2 : 1)) {
    return fail(
        "give one of: ecluse triage REPORT, ecluse triage init, ecluse triage validate FILE");
  }
  if (!arguments.result.empty() && !arguments.dry_run) return fail("--result needs --dry-run");
  if (arguments.from_tracker && (arguments.dry_run || arguments.batch)) {
    return fail("--tracker takes one report's id, and goes with neither --dry-run nor --batch");
  }
  ECLUSE_ASSIGN(const config::Locations locations, locate(arguments));
  if (words[0] == "init") return init(locations);
  harden_process();
  ECLUSE_ASSIGN(const config::Settings settings, config::Settings::load(locations));
  for (const std::string& warning : settings.warnings) announce(warning);
  ECLUSE_ASSIGN(const auto desk, Desk::open(locations, settings, announce));
  Means means{locations, settings};
  return (words[0] == "validate" ? validate(*desk, words[1])
                                 : triage_reports(arguments, *desk, means))
      .map_error([&](const Error& error) { return Error{desk->mask(error.message)}; });
}

}  // namespace

void declare_triage(Parser ecluse) {
  const auto arguments = std::make_shared<Arguments>();
  Parser command = ecluse.command(
      "triage", "Have an isolated agent check a vulnerability report against the code");
  command.option("REPORT | init | validate FILE", arguments->words,
                 "A report or a folder of them; or `init`, to write a prompt, a schema and "
                 "examples; or `validate FILE`, to check a result");
  command.option("--repo DIR", arguments->repository, "The repository, if not the current one");
  command.option("--out DIR", arguments->out,
                 "A folder for the result as JSON, Markdown, SARIF and OpenVEX");
  command.choice("--format", arguments->format, {"text", "json"}, "How to print the result");
  command.flag("--batch", arguments->batch, "Take each entry of the folder as a report");
  command.flag("--tracker", arguments->from_tracker,
               "Take REPORT as an id at the tracker, which also gets the result");
  command.flag("--dry-run", arguments->dry_run, "Use a canned result: no key, agent or network");
  command.option("--result FILE", arguments->result,
                 "The dry run's canned result, in place of the built-in one");
  command.action([arguments] { return dispatch(*arguments); });
}

}  // namespace ecluse::cli
