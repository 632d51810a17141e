#include "scan/output.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/json.h"
#include "base/text.h"
#include "sarif/log.h"
#include "scan/fingerprint.h"

namespace ecluse::scan {
namespace {

struct Noun {
  std::string_view one;
  std::string_view many;
};

// In the order of Skipped.
constexpr std::array<Noun, static_cast<std::size_t>(Skipped::kKinds)> kSkipped{{
    {"ignored path", "ignored paths"},
    {"binary file", "binary files"},
    {"symbolic link", "symbolic links"},
    {"pipe, socket or device", "pipes, sockets or devices"},
    {".git folder", ".git folders"},
    {"submodule change", "submodule changes"},
    {"file that vanished", "files that vanished"},
    {"LFS file that was never fetched", "LFS files that were never fetched"},
}};

std::string count_of(std::size_t count, Noun noun) {
  return fmt::format("{} {}", count, count == 1 ? noun.one : noun.many);
}

std::string size_of(std::size_t bytes) {
  if (bytes < 10'000) return count_of(bytes, {"byte", "bytes"});
  if (bytes < 10'000'000) return fmt::format("{} kB", bytes / 1000);
  return fmt::format("{} MB", bytes / 1'000'000);
}

std::string describe(const Finding& finding) {
  std::string words(finding.kind);
  if (finding.in_protected_file) words += " in a protected file";
  if (!finding.commit.empty()) {
    words += fmt::format(", from {} {}", finding.path == kTagMessagePath ? "tag" : "commit",
                         finding.commit.substr(0, 12));
  }
  return words;
}

sarif::Rule rule_for(std::string_view kind) {
  return {.id = fmt::format("secret/{}", kind),
          .title = fmt::format("Secret: {}", kind),
          .description = fmt::format("A secret of the kind {} is written in clear.", kind),
          .help =
              "Revoke the secret, and read its replacement from the environment or a secret "
              "store. If it is no secret, add the comment ecluse:allow to its line.",
          .security_severity = 8.0};
}

// In the order of Detector.
constexpr auto kDetectorNames = std::to_array<std::string_view>({"secret", "injection", "rules"});

std::string_view detector_of(const Finding& finding) {
  return kDetectorNames[static_cast<std::size_t>(finding.detector)];
}

std::string_view title_of(const Finding& finding) {
  return finding.detector == Detector::kRules ? "prompt injection in a rules file"
                                              : "prompt injection";
}

sarif::Rule injection_rule_for(const Finding& finding) {
  return {.id = fmt::format("{}/{}", detector_of(finding), finding.kind),
          .title = fmt::format("Suspected {}: {}", title_of(finding), finding.kind),
          .description = "The text looks planted there to direct an AI agent that reads it.",
          .help = "Find out who wrote the passage, and remove it before an agent works here.",
          .security_severity = 7.0};
}

// Each secret, and the first signal of each flagged passage.
std::vector<const Finding*> leading_findings(const Report& report) {
  std::vector<const Finding*> leading;
  std::set<const Passage*> seen;
  for (const Finding& finding : report.findings) {
    if (finding.is_high() && (!finding.passage || seen.insert(finding.passage.get()).second)) {
      leading.push_back(&finding);
    }
  }
  return leading;
}

// Each line gets a bar, so that the passage cannot pass for a part of the report.
std::string quoted(std::string_view text) {
  std::string lines;
  for (const std::string_view line : split(text, '\n')) lines += fmt::format("  | {}\n", line);
  return lines;
}

std::string explain(const Passage& passage) {
  std::string out = quoted(passage.text);
  if (!passage.decoded.empty()) out += "  It hides:\n" + quoted(passage.decoded);
  for (const auto& [id, explanation] : passage.signals) {
    out += fmt::format("  {}: {}\n", id, explanation);
  }
  return out;
}

// "2 secrets and no injections".
std::string tally(const Report& report) {
  const std::vector<const Finding*> leading = leading_findings(report);
  const auto secrets =
      static_cast<std::size_t>(std::ranges::count(leading, Detector::kSecret, &Finding::detector));
  std::vector<std::string> parts;
  const auto add = [&](std::size_t count, Noun noun) {
    const bool is_clean = count == 0 && report.errors.empty();
    parts.push_back(is_clean ? fmt::format("{} {}", parts.empty() ? "No" : "no", noun.many)
                             : count_of(count, noun));
  };
  if (report.sought_secrets) add(secrets, {"secret", "secrets"});
  if (report.sought_injections) add(leading.size() - secrets, {"injection", "injections"});
  return fmt::format("{}", fmt::join(parts, " and "));
}

}  // namespace

std::string as_text(const Report& report, Names names) {
  std::string out;
  for (const Finding* finding : leading_findings(report)) {
    out += fmt::format("{}:{}:{}: {} [{}]\n", printable(names.masked(finding->path)),
                       finding->start.line, finding->start.column,
                       finding->passage ? std::string(title_of(*finding)) : describe(*finding),
                       fingerprint(*finding));
    if (finding->passage) out += explain(*finding->passage);
  }
  return out;
}

std::string as_json_lines(const Report& report, Names names) {
  std::string out;
  for (const Finding& finding : report.findings) {
    out += fmt::format(
        R"({{"path":{},"line":{},"column":{},"start":{},"end":{},"detector":"{}","kind":{},)"
        R"("severity":"{}","fingerprint":"{}")",
        json::quote(names.masked(finding.path)), finding.start.line, finding.start.column,
        finding.start.offset, finding.end.offset, detector_of(finding), json::quote(finding.kind),
        finding.is_high() ? "high" : "low", fingerprint(finding));
    const auto add = [&](std::string_view name, std::string_view value) {
      if (!value.empty()) out += fmt::format(R"(,"{}":{})", name, json::quote(value));
    };
    add("commit", finding.commit);
    add("explanation", finding.explanation);
    if (finding.passage) {
      add("passage", finding.passage->text);
      add("decoded", finding.passage->decoded);
    }
    out += "}\n";
  }
  return out;
}

std::string as_sarif(const Report& report, Names names) {
  sarif::Log log;
  for (const std::string& error : report.errors) log.errors.push_back(names.masked(error));
  std::map<std::string, sarif::Rule> rules;
  for (const Finding* finding : leading_findings(report)) {
    const sarif::Rule rule =
        finding->passage ? injection_rule_for(*finding) : rule_for(finding->kind);
    rules.emplace(rule.id, rule);
    std::string message = finding->passage ? fmt::format("Suspected {}.", title_of(*finding))
                                           : fmt::format("Secret: {}.", describe(*finding));
    // Viewers render links in a message, so the passage itself stays out of it.
    if (finding->passage) {
      for (const auto& [id, explanation] : finding->passage->signals)
        message += fmt::format(" {}", explanation);
    }
    log.alerts.push_back({.rule_id = rule.id,
                          .message = std::move(message),
                          .path = names.masked(finding->workspace_path),
                          .region = {finding->start.line, finding->start.column, finding->end.line,
                                     finding->end.column},
                          .fingerprint = fingerprint(*finding)});
  }
  for (auto& [id, rule] : rules) log.rules.push_back(std::move(rule));
  return sarif::to_json(log);
}

std::size_t count_alerts(const Report& report) { return leading_findings(report).size(); }

std::string summary(const Report& report) {
  std::string line = tally(report);
  if (!report.errors.empty()) {
    line = fmt::format("Incomplete, with {}: {}",
                       count_of(report.errors.size(), {"error", "errors"}), line);
  }
  line += " in " + count_of(report.files, {"file", "files"});
  if (report.messages > 0) line += " and " + count_of(report.messages, {"message", "messages"});
  line += fmt::format(" ({}).", size_of(report.bytes));
  if (const auto low = std::ranges::count(report.findings, false, &Finding::is_high)) {
    line += fmt::format(" Low signals: {}.", low);
  }
  if (report.allowed > 0) line += fmt::format(" Allowed: {}.", report.allowed);

  std::vector<std::string> skipped;
  for (std::size_t why = 0; why < kSkipped.size(); ++why) {
    if (report.skipped[why] > 0) skipped.push_back(count_of(report.skipped[why], kSkipped[why]));
  }
  if (!skipped.empty()) line += fmt::format(" Skipped: {}.", fmt::join(skipped, "; "));
  return line;
}

}  // namespace ecluse::scan
