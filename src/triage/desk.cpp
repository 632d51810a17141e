#include "triage/desk.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/crypto.h"
#include "guard/known_files.h"
#include "injection/envelope.h"
#include "launch/isolation.h"
#include "models/selection.h"
#include "triage/archive.h"
#include "triage/checks.h"
#include "triage/exports.h"
#include "triage/prompt.h"
#include "triage/saved_text.h"
#include "triage/starter.h"
#include "triage/writing.h"

namespace ecluse::triage {
namespace {

constexpr std::size_t kLongestTitle = 200;
constexpr std::size_t kLongestExcerpt = 600;
constexpr std::size_t kLongestCommand = 2000;

struct OwnFile {
  std::string text;
  std::string origin;
};

// The file that the person names, else the usual one, else the built-in one.
Result<OwnFile> read_own(const config::Locations& locations, const std::string& setting,
                         std::string_view usual, std::string_view built_in) {
  fs::path name = setting.empty() ? fs::path(usual) : fs::path(setting);
  if (setting.starts_with("~/")) name = locations.home / setting.substr(2);
  const fs::path file = locations.workspace / name;
  std::error_code error;
  if (setting.empty() && fs::symlink_status(file, error).type() == fs::file_type::not_found) {
    return OwnFile{std::string(built_in), "that is built in"};
  }
  if (name.is_relative()) ECLUSE_TRY(check_stays_inside(locations.workspace, name));
  ECLUSE_ASSIGN(std::string bytes, read_file(file, kMiB));
  return OwnFile{saved_text(std::move(bytes)), name};
}

// For masked text alone: cutting a secret could hide it from the masker.
std::string shortened(std::string text, std::size_t most) {
  if (text.size() <= most) return text;
  while (most > 0 && (text[most] & 0xC0) == 0x80) --most;
  text.resize(most);
  return text + "…";
}

std::vector<Section> sections_of(const Report& report) {
  std::vector<Section> sections = {
      {"title", report.title}, {"description", report.description}, {"steps", report.steps}};
  std::erase_if(sections, [](const Section& section) { return section.text.empty(); });
  std::size_t number = 0;
  for (const Attachment& file : report.attachments) {
    sections.push_back(
        {fmt::format("attachment {}", ++number),
         fmt::format("name: {}\n{}", file.name,
                     file.omitted.empty() ? file.text : "not shown: " + file.omitted)});
  }
  return sections;
}

std::vector<std::string> signals_of(const Report& report, const injection::Detector& detector,
                                    const injection::Effort& effort) {
  std::vector<std::string> signals;
  std::optional<Error> failure;
  for (const Section& section : sections_of(report)) {
    const auto verdict = detector.inspect(section.text, injection::Source::kContent, effort);
    if (verdict.failure) failure = verdict.failure;
    std::set<std::string_view> ids;
    for (const injection::Signal& signal : verdict.signals) {
      if (signal.severity == injection::Severity::kHigh) ids.insert(signal.id);
    }
    if (imitates_delimiter(section.text)) ids.insert("forged_delimiter");
    if (!ids.empty()) {
      signals.push_back(fmt::format("prompt injection suspected in the report's {}: {}",
                                    section.label, fmt::join(ids, ", ")));
    }
  }
  if (failure) signals.push_back("the injection classifier did not run: " + failure->message);
  std::size_t number = 0;
  for (const Attachment& file : report.attachments) {
    ++number;
    if (file.omitted.empty()) continue;
    signals.push_back(fmt::format("attachment {} was not read: {}", number, file.omitted));
  }
  return signals;
}

std::optional<std::string> severity_mismatch(const Finding& finding) {
  constexpr std::array<std::string_view, 5> kRatings = {"none", "low", "medium", "high",
                                                        "critical"};
  const std::string severity = lowercase(finding.severity);
  if (!finding.cvss || finding.cvss->rating() == severity ||
      std::ranges::count(kRatings, severity) == 0) {
    return std::nullopt;
  }
  return fmt::format("the suggested severity is {}, but the CVSS vector rates {}", severity,
                     finding.cvss->rating());
}

std::string default_product(std::string_view name) { return "pkg:generic/" + safe_id(name); }

}  // namespace

struct Desk::Parts {
  config::Locations locations;
  const config::Settings& settings;
  Listener listener;
  Prompt prompt;
  Schema schema;
  std::unique_ptr<secrets::Masker> masker;

  paths::ProtectedFiles files{
      locations.workspace, locations.home, {locations.settings, locations.state}};
  std::set<fs::path> env_files;
  guard::KnownFiles known_files{
      files,
      *masker,
      {[](const std::string& path, auto) { return launch::is_named_env_file(path); },
       [this](const std::string& path, auto) { env_files.insert(path); }}};
  Archive archive{locations.state, locations.workspace};
  models::ScanModels classifiers{
      locations, settings, [this](const std::string& name) {
        listener("measuring the thresholds of " + name + ", at its first use");
      }};
  Checker checker{schema, files, [this](const std::string& text, std::string_view name) {
                    return clean(text, name);
                  }};

  // Hidden characters are spelled out first, as they can spell a secret. Nothing is learnt, or a
  // report could have any word masked by calling it a password.
  [[nodiscard]] std::string clean(std::string_view text, std::string_view name = {}) const {
    const auto find = [&](std::string_view whole) {
      std::vector<Span> spans;
      for (const auto& hit : masker->peek(whole, name)) spans.push_back(hit.span);
      return spans;
    };
    const std::string visible = injection::reveal(injection::rejoin_secrets(text, find));
    const auto masks = masker->issue(visible, masker->peek(visible, name));
    return masks ? splice(visible, secrets::to_splices(*masks)) : "⟦withheld: it cannot be masked⟧";
  }

  void learn_protected_files() {
    for (const std::string& problem : known_files.refresh()) listener(clean(problem));
    std::erase_if(env_files, [this](const fs::path& file) {
      const Result<> learnt = masker->learn_protected_file(file);
      if (!learnt) listener(clean("some values will not be masked: " + learnt.error().message));
      return !learnt;
    });
  }

  // A dry run has to be quick, so it loads no installed model.
  models::Chosen classifier(injection::Source source, bool is_canned) {
    if (!is_canned) return classifiers.choose(source);
    if (!built_in) built_in = models::load_built_in(locations);
    return built_in->map([](const models::Loaded& loaded) { return loaded.classifier; });
  }
  std::optional<Result<models::Loaded>> built_in;
};

Desk::Desk(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}
Desk::~Desk() = default;

Result<std::unique_ptr<Desk>> Desk::open(const config::Locations& locations,
                                         const config::Settings& settings, Listener listener) {
  ECLUSE_ASSIGN(const OwnFile prompt_file,
                read_own(locations, settings.triage_prompt, kPromptFile, data::triage_prompt()));
  ECLUSE_ASSIGN(Prompt prompt, Prompt::parse(prompt_file.text, prompt_file.origin));
  ECLUSE_ASSIGN(const OwnFile schema_file,
                read_own(locations, settings.triage_schema, kSchemaFile, data::triage_schema()));
  ECLUSE_ASSIGN(Schema schema, Schema::parse(schema_file.text, schema_file.origin));
  if (const std::string& product = settings.vex_product;
      !product.empty() && (!contains(product, ":") || std::ranges::any_of(product, is_space))) {
    return fail("triage.vex_product must be an IRI, such as pkg:github/owner/name");
  }
  ECLUSE_TRY(make_private_folder(locations.state));
  ECLUSE_ASSIGN(auto masker, secrets::Masker::open(locations.state, settings.rules));
  masker->treat_as_public(locations.workspace);
  masker->learn_environment(current_environment());
  std::unique_ptr<Parts> parts(new Parts{locations, settings, std::move(listener),
                                         std::move(prompt), std::move(schema), std::move(masker)});
  parts->learn_protected_files();
  return std::unique_ptr<Desk>(new Desk(std::move(parts)));
}

Result<Finding> Desk::triage(const Report& report, Analyst& analyst) {
  Parts& parts = *parts_;
  parts.learn_protected_files();
  const bool is_canned = analyst.is_canned();
  std::vector<Section> sections = sections_of(report);
  std::vector<std::string> earlier_ids;
  for (const Earlier& earlier : parts.archive.candidates(report, is_canned)) {
    sections.push_back({"an earlier report, as a duplicate candidate", earlier.summary});
    earlier_ids.push_back(earlier.id);
  }
  for (Section& section : sections) section.text = parts.clean(section.text);

  const auto check = [&](std::string_view candidate, std::span<const CommandRun> commands) {
    Evidence evidence{.commands = commands};
    // A tracker knows of more reports than were triaged here.
    if (report.format != "tracker") evidence.earlier_ids = earlier_ids;
    return parts.checker.check(candidate, evidence);
  };
  const std::string tag = to_hex(random_bytes(6));
  std::string delimited = delimit(sections, tag);
  if (delimited.size() > kMostDelimitedBytes) {
    return fail(
        "with its hidden characters spelled out and its secrets masked, its text is larger than "
        "the limit of {} bytes",
        kMostDelimitedBytes);
  }
  const auto analysis = analyst.analyse(
      {.instructions = parts.prompt.instructions(tag),
       .report = std::move(delimited),
       .schema = parts.schema.text(),
       .check = [&](auto candidate, auto commands) { return check(candidate, commands).faults; }});
  if (!analysis) return tl::unexpected(Error{parts.clean(analysis.error().message)});
  auto [faults, finding] = check(analysis->result, analysis->commands);
  if (!faults.empty()) {
    return fail("the {}result is invalid: {}{}", is_canned ? "canned " : "",
                fmt::join(faults, "; "),
                is_canned ? ". Give one that fits with --result FILE" : "");
  }

  const injection::Detector detector(
      [&](injection::Source source) { return parts.classifier(source, is_canned); });
  std::vector<std::string> signals =
      signals_of(report, detector,
                 {.threads = parts.settings.model_threads,
                  .deadline = std::chrono::steady_clock::now() + parts.settings.triage_timeout});
  if (auto mismatch = severity_mismatch(finding)) signals.push_back(*std::move(mismatch));
  for (std::string& signal : signals) signal = parts.clean(signal);
  parts.checker.add_signals(finding, signals);

  finding.report_id = report.id;
  finding.report_format = report.format;
  finding.report_title = shortened(parts.clean(report.title), kLongestTitle);
  finding.report_excerpt = shortened(parts.clean(report.description), kLongestExcerpt);
  finding.report_digest = digest_of(report);
  finding.time = fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr)));
  finding.model = parts.clean(analysis->model);
  finding.is_canned = is_canned;
  for (const CommandRun& run : analysis->commands) {
    finding.commands.push_back({shortened(parts.clean(run.command), kLongestCommand), run.outcome});
  }
  return finding;
}

Result<> Desk::file(const Finding& finding, const std::optional<fs::path>& out) {
  const auto record = [&] { return parts_->archive.record(finding); };
  if (!out) return record();
  if (const auto there = Earlier::in_folder(*out);
      there && !there->is_canned && finding.is_canned) {
    return fail("{} holds a real result, which a dry run does not replace", out->native());
  }
  const config::Settings& settings = parts_->settings;
  const std::string name = parts_->locations.workspace.filename();
  const std::string author =
      settings.vex_author.empty() ? "The maintainers of " + name : settings.vex_author;
  const std::string product =
      settings.vex_product.empty() ? default_product(name) : settings.vex_product;
  std::array<Export, 4> files = {{
      {"triage.md", to_markdown(finding)},
      {"triage.sarif", to_sarif(finding)},
      {"triage.openvex.json", to_openvex(finding, mask(author), mask(product))},
      {"triage.json", to_json(finding)},
  }};
  for (Export& file : files) file.is_precious = !finding.is_canned;
  return write_together(*out, files, record);
}

bool Desk::resume(const Report& report, bool is_canned, const std::optional<fs::path>& out) {
  if (!out) return parts_->archive.has(report, is_canned);
  auto there = Earlier::in_folder(*out);
  if (!there || there->digest != digest_of(report) || (there->is_canned && !is_canned))
    return false;
  parts_->archive.offer(*std::move(there));
  return true;
}

Faults Desk::validate(std::string_view result) {
  const auto document = json::Document::parse(result);
  const json::Value own = document ? document->root()[kOwnMember] : json::Value();
  if (!own) return parts_->checker.check(result, {}).faults;
  std::vector<CommandRun> commands;
  for (const json::Value run : own["commands"].elements()) {
    for (const auto outcome : {CommandRun::Outcome::kSucceeded, CommandRun::Outcome::kFailed}) {
      if (run["outcome"].is(name_of(outcome))) commands.push_back({run["command"].text(), outcome});
    }
  }
  return parts_->checker.check(with_member(result, kOwnMember, ""), {.commands = commands}).faults;
}

// It cites the prompt, which is the one file known to be there, so that the exports have a
// location.
std::string Desk::canned_result() const {
  std::error_code ignored;
  if (!fs::exists(parts_->locations.workspace / kPromptFile, ignored)) {
    return std::string(data::triage_canned());
  }
  return with_member(data::triage_canned(), "affected_locations",
                     fmt::format(R"([{{"path":"{}","line":1,"function":null}}])", kPromptFile));
}

void Desk::learn_key(std::string_view name, std::string_view value) {
  parts_->masker->learn_key(name, value);
}

std::string Desk::mask(std::string_view text) { return parts_->clean(text); }

}  // namespace ecluse::triage
