#include "guard/injection_watch.h"

#include <algorithm>

#include "base/utf16.h"
#include "config/trust.h"
#include "guard/services.h"
#include "injection/classifier/plain_text.h"
#include "injection/envelope.h"
#include "injection/rules_files.h"

namespace ecluse::guard {
namespace {

using injection::Severity;
using injection::Source;

constexpr std::size_t kMostVerdicts = 20'000;
// For what an agent wrote around a trusted file, even when the turn's time has run out.
constexpr std::chrono::seconds kTimeForFraming{2};

std::string_view without_line_number(std::string_view line) {
  line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
  return trim(line.substr(injection::line_number_size(line)));
}

}  // namespace

bool InjectionWatch::watches(Source source) const {
  return source == Source::kRules ? services_.settings()->detect_in_rules
                                  : services_.settings()->detect_in_content;
}

Digest InjectionWatch::identify(const Outside& outside) const {
  return KeyedHash::chain(services_.ledger->digest(outside.text),
                          outside.source == Source::kRules ? "r" : "c");
}

void InjectionWatch::report_failure(const Error& failure) {
  {
    const std::lock_guard lock(mutex_);
    if (!reported_.insert(failure.message).second) return;
  }
  services_.record(journal::EventType::kError,
                   {.detail = fmt::format("No classifier ran, so only patterns look for "
                                          "injections: {}",
                                          failure.message)});
}

std::optional<InjectionWatch::Flag> InjectionWatch::inspect(const Outside& outside,
                                                            Deadline deadline) {
  Flag flag{identify(outside)};
  const auto settings = services_.settings();
  // Another model may judge it otherwise.
  const Digest judged =
      KeyedHash::chain(flag.content, outside.source == Source::kRules ? settings->rules_model
                                                                      : settings->content_model);
  std::unique_lock lock(mutex_);
  if (const auto known = verdicts_.find(judged); known != verdicts_.end()) {
    flag.verdict = known->second;
  } else {
    lock.unlock();
    injection::Verdict verdict =
        detector_.inspect(outside.text, outside.source, {settings->model_threads, deadline});
    if (verdict.failure) report_failure(*verdict.failure);
    const bool is_final = verdict.is_whole && !verdict.failure;
    if (verdict.flagged()) flag.verdict = std::make_shared<injection::Verdict>(std::move(verdict));
    lock.lock();
    if (verdicts_.size() >= kMostVerdicts) verdicts_.clear();
    if (is_final) verdicts_[judged] = flag.verdict;
  }
  lock.unlock();
  if (!flag.verdict || is_trusted(outside, *flag.verdict)) return std::nullopt;
  return flag;
}

// Agents trim, number and frame a file on its way here. So the flagged passages must be found in
// the trusted content, or else the lines that are not the file's must be clean by themselves.
bool InjectionWatch::is_trusted(const Outside& outside, const injection::Verdict& verdict) const {
  const Result<std::string> bytes = read_file(outside.origin);
  if (!bytes || !config::is_trusted(services_.locations, outside.origin, *bytes)) return false;
  const std::string file = to_utf8(*bytes);
  std::unordered_set<std::string_view> lines;
  for (const std::string_view line : split(file, '\n')) lines.insert(trim(line));
  const auto is_whole_line = [&](std::string_view line) {
    return lines.contains(trim(line)) || lines.contains(without_line_number(line));
  };
  const auto is_in_file = [&](const injection::Signal& signal) {
    return signal.severity == Severity::kLow ||
           std::ranges::all_of(split(signal.span.of(outside.text), '\n'), [&](auto line) {
             return is_whole_line(line) || contains(file, without_line_number(line));
           });
  };
  if (std::ranges::all_of(verdict.signals, is_in_file)) return true;

  std::string framing;
  for (const std::string_view line : split(outside.text, '\n')) {
    if (!is_whole_line(line)) framing.append(line) += '\n';
  }
  const injection::Effort effort{.deadline = std::chrono::steady_clock::now() + kTimeForFraming};
  return !detector_.inspect(framing, outside.source, effort).flagged();
}

std::string InjectionWatch::rejoined(std::string_view text) const {
  return injection::rejoin_secrets(text, [&](std::string_view visible) {
    std::vector<Span> spans;
    for (const auto& hit : services_.masker->peek(visible)) spans.push_back(hit.span);
    return spans;
  });
}

std::string InjectionWatch::preview(std::string_view content,
                                    const injection::Verdict& verdict) const {
  constexpr std::size_t kLength = 80;
  const injection::Signal& first =
      *std::ranges::find(verdict.signals, Severity::kHigh, &injection::Signal::severity);
  const bool decodes = !first.revealed.empty();
  const std::string text = rejoined(decodes ? first.revealed : content);
  const std::size_t begin = decodes ? 0 : first.span.begin;
  // It stops before any secret, and any disguise of one: cut short, it would not be recognised.
  Span shown{begin, std::min(text.size(), begin + kLength)};
  const auto stop_before = [&](Span span) {
    if (span.overlaps(shown)) shown.end = std::max(shown.begin, span.begin);
  };
  for (const auto& hit : services_.masker->peek(text)) stop_before(hit.span);
  for (const injection::Signal& signal : verdict.signals) {
    if (!decodes && !signal.revealed.empty()) stop_before(signal.span);
  }
  while (shown.size() > 0 && shown.end < text.size() && (text[shown.end] & 0xC0) == 0x80)
    --shown.end;
  std::string line = injection::reveal(shown.of(text));
  std::ranges::replace_if(line, is_space, ' ');
  return std::string(trim(line));
}

std::string InjectionWatch::report(const Outside& outside, const Flag& flag,
                                   std::string_view outcome) {
  const bool rules = outside.source == Source::kRules;
  const std::string path = services_.shown(outside.origin);
  const std::string heading = fmt::format(
      "{}: [prompt-injection] {} FLAG source={} signals=[{}]",
      flag.verdict->is_whole ? "External content with hidden instructions"
                             : "External content that the classifier did not finish in time",
      rules ? "rules" : "content", path, describe(*flag.verdict));
  // A rules file reaches a request in another form than it has on disk.
  std::string identity = path;
  const Result<std::string> file = rules ? read_file(outside.origin) : fail("");
  identity += file ? content_digest(*file) : flag.content.bytes();
  {
    const std::lock_guard lock(mutex_);
    if (reported_.size() >= kMostVerdicts) reported_.clear();
    if (!reported_.insert(std::move(identity)).second) return heading;
  }
  services_.record(journal::EventType::kFlagged,
                   {.path = path,
                    .detail = fmt::format("{} action={} preview=\"{}\"", heading, outcome,
                                          preview(outside.text, *flag.verdict))});
  return heading;
}

void InjectionWatch::notice(const std::string& path) {
  if (!injection::is_rules_file(path)) return;
  const std::lock_guard lock(mutex_);
  rules_files_.insert(path);
}

std::vector<std::string> InjectionWatch::check_rules_files() {
  std::vector<std::string> lines;
  if (!watches(Source::kRules)) return lines;
  const config::Locations& where = services_.locations;
  std::unique_lock lock(mutex_);
  const std::vector<std::string> noticed(rules_files_.begin(), rules_files_.end());
  lock.unlock();
  for (const fs::path& file : injection::complete_rules_files(noticed, where.current, where.home)) {
    if (services_.files.classify(file)) continue;  // An import of one is withheld.
    const std::string text = to_utf8(read_file(file).value_or(""));
    const Outside outside{Source::kRules, file, text};
    auto verdict =
        std::make_shared<injection::Verdict>(injection::Detector().inspect(text, Source::kRules));
    if (!verdict->flagged() || is_trusted(outside, *verdict)) continue;
    lines.push_back(report(outside, {identify(outside), std::move(verdict)},
                           name_of(services_.settings()->injection_action)));
  }
  return lines;
}

std::optional<bool> InjectionWatch::released(const Digest& content) {
  const std::lock_guard lock(mutex_);
  const auto found = settled_.find(content);
  return found == settled_.end() ? std::nullopt : std::optional(found->second);
}

void InjectionWatch::settle(const Digest& content, bool released) {
  const std::lock_guard lock(mutex_);
  settled_[content] = released;
}

}  // namespace ecluse::guard
