// Scans of a workspace, and the injection tester.

#include <algorithm>
#include <cmath>
#include <ranges>

#include "console/api.h"
#include "models/selection.h"
#include "scan/history.h"
#include "scan/output.h"
#include "scan/passages.h"
#include "scan/trees.h"

namespace ecluse::console {
namespace {

constexpr std::size_t kMostListed = 500;

Result<scan::Report> find_secrets(const scan::Search& search, const fs::path& workspace,
                                  const scan::Allowances& allowances, bool in_history) {
  if (!in_history) {
    const scan::Target all{".", workspace, true};
    return scan::scan_targets(search, {&all, 1}, workspace, true);
  }
  ECLUSE_ASSIGN(const scan::Git git, scan::Git::open(workspace));
  return scan::scan_whole_history(search, git, allowances);
}

Result<Json> scan_workspace(const config::Locations& where, bool in_history, Task& task,
                            const std::stop_token& stop) {
  ECLUSE_ASSIGN(const auto settings, config::Settings::load(where));
  ECLUSE_ASSIGN(const auto allowances,
                scan::Allowances::load(settings, where.workspace / scan::kBaselineFile));
  ECLUSE_ASSIGN(auto detector, secrets::Detector::create(settings.rules));
  const scan::Search search{
      .detector = std::move(detector),
      .on_progress = std::bind_front(&Task::advance, &task, in_history ? "objects" : "files"),
      .is_cancelled = [&] { return stop.stop_requested(); }};
  ECLUSE_ASSIGN(scan::Report report, find_secrets(search, where.workspace, allowances, in_history));
  if (stop.stop_requested()) return fail("cancelled");
  allowances.apply(report);
  // A file's name can hold a secret too.
  const auto shown = [&](const std::string& text) { return scan::shown(text, search.detector); };
  const auto finding_json = [&](const scan::Finding& finding) {
    return object({{"path", shown(finding.path)},
                   {"line", finding.start.line},
                   {"kind", finding.kind},
                   {"commit", finding.commit},
                   {"in_protected_file", finding.in_protected_file}});
  };
  return object(
      {{"summary", scan::summary(report)},
       {"total", report.findings.size()},
       {"findings", array_of(std::views::take(report.findings, kMostListed), finding_json)},
       {"errors", array_of(std::views::take(report.errors, kMostListed), shown)},
       {"warnings", array_of(report.warnings, shown)}});
}

// The model that a run would use now. If the built-in one stands in, `notes` says why.
// For "none", it has neither name nor classifier.
Result<models::Loaded> model_for(const config::Locations& where, const config::Settings& settings,
                                 injection::Source source, std::vector<std::string>& notes) {
  const std::string name = models::switched_on(settings, source);
  if (name == models::kNone) return models::Loaded();
  Result<models::Loaded> model = models::load_by_name(where, settings, name);
  if (name == models::kBuiltIn || (model && model->has_thresholds())) return model;
  notes.push_back(fmt::format("The built-in model stood in for {}: {}.", name,
                              model ? "it has no thresholds yet" : model.error().message));
  return models::load_built_in(where);
}

Json score_json(std::optional<float> score) {
  return score && std::isfinite(*score) ? to_json(*score) : Json();
}

// The text comes back only in passages, which are masked.
std::pair<Json, Json> signals_and_passages(const injection::Verdict& verdict, std::string_view text,
                                           const secrets::Detector& detector) {
  const auto passage_of = scan::passages_of(verdict, text, detector.find(text), detector);
  std::vector<Json> signals;
  std::vector<Json> passages;
  const scan::Passage* last = nullptr;
  std::size_t line = 1;
  for (std::size_t i = 0, at = 0; i < std::min(verdict.signals.size(), kMostListed); ++i) {
    const injection::Signal& signal = verdict.signals[i];
    line += std::ranges::count(Span{at, signal.span.begin}.of(text), '\n');
    at = signal.span.begin;
    signals.push_back(
        object({{"id", signal.id},
                {"severity", signal.severity == injection::Severity::kHigh ? "high" : "low"},
                {"explanation", signal.explanation},
                {"line", line},
                {"score", score_json(signal.score)}}));
    if (!passage_of[i] || passage_of[i].get() == last) continue;
    last = passage_of[i].get();
    passages.push_back(object({{"line", line},
                               {"text", last->text},
                               {"decoded", last->decoded},
                               {"signals", array_of(std::views::keys(last->signals))}}));
  }
  return {array_of(signals), array_of(passages)};
}

}  // namespace

Result<Json> post_scan(const Request& request) {
  ECLUSE_ASSIGN(const config::Locations where, request.locations());
  const bool in_history = request.body["history"].raw() == "true";
  Task& task = request.shared.scan;
  ECLUSE_TRY(task.start(object({{"workspace", where.workspace.native()}, {"history", in_history}}),
                        std::bind_front(scan_workspace, where, in_history, std::ref(task))));
  return task.status();
}

Result<Json> post_inspect(const Request& request) {
  if (!request.body["text"].is_string()) return fail("there is no text to check");
  const std::string text = request.body["text"].text();
  const auto source =
      request.body["source"].is("rules") ? injection::Source::kRules : injection::Source::kContent;
  ECLUSE_ASSIGN(const config::Locations where, request.locations());
  ECLUSE_ASSIGN(const auto settings, config::Settings::load(where));
  ECLUSE_ASSIGN(const auto masking, secrets::Detector::create(settings.rules));

  std::vector<std::string> notes;
  const Result<models::Loaded> model = model_for(where, settings, source, notes);
  const injection::Detector detector([&](injection::Source) {
    return model.map([](const models::Loaded& loaded) { return loaded.classifier; });
  });
  const injection::Verdict verdict = detector.inspect(
      text, source,
      {settings.model_threads, std::chrono::steady_clock::now() + settings.classifier_budget});
  if (verdict.failure) {
    notes.push_back(fmt::format("Only patterns were used: {}.", verdict.failure->message));
  }
  if (verdict.signals.size() > kMostListed) {
    notes.push_back(
        fmt::format("These are the first {} of {} signals.", kMostListed, verdict.signals.size()));
  }
  const auto [signals, passages] = signals_and_passages(verdict, text, masking);
  return object({{"flagged", verdict.flagged()},
                 {"model", model ? model->name : ""},
                 {"score", score_json(verdict.score)},
                 {"threshold", score_json(verdict.threshold)},
                 {"signals", signals},
                 {"passages", passages},
                 {"notes", array_of(notes)}});
}

}  // namespace ecluse::console
