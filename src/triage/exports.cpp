#include "triage/exports.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>

#include "base/crypto.h"
#include "base/text.h"
#include "sarif/log.h"
#include "triage/checks.h"
#include "triage/json_text.h"

namespace ecluse::triage {
namespace {

using json::quote;

std::string_view name_of(Reproduction reproduction) {
  constexpr std::array kNames = {"reproduced", "not_reproduced", "could_not_run"};
  return kNames.at(static_cast<std::size_t>(reproduction));
}

std::string_view in_words(Reproduction reproduction) {
  constexpr std::array kWords = {"reproduced", "did not reproduce", "could not run"};
  return kWords.at(static_cast<std::size_t>(reproduction));
}

std::string_view in_words(CommandRun::Outcome outcome) {
  constexpr std::array kWords = {"succeeded", "failed", "could not run"};
  return kWords.at(static_cast<std::size_t>(outcome));
}

std::string score_of(const Cvss& cvss) {
  return fmt::format("{}.{}", cvss.score / 10, cvss.score % 10);
}

std::string describe(const Cvss& cvss) {
  return fmt::format("{} ({}), {}", score_of(cvss), cvss.rating(), cvss.vector);
}

std::string describe(const Location& location) {
  return location.path + (location.line > 0 ? fmt::format(":{}", location.line) : "") +
         (location.function.empty() ? "" : ", in " + location.function);
}

std::string labelled(const Finding& finding, std::string_view text) {
  return finding.is_canned ? fmt::format("{} {}", kCannedLabel, text) : std::string(text);
}

std::string or_else(const std::string& text, std::string_view otherwise) {
  return trim(text).empty() ? std::string(otherwise) : text;
}

// Text that Markdown shows as it is, on one line: no HTML, link, image, mention or structure.
std::string markdown_text(std::string_view text) {
  static const std::array<std::pair<RE2, const char*>, 7> kEscapes = {{
      {R"([\\`*_\[\]#|~$])", R"(\\\0)"},
      {"&", "&amp;"},
      {"<", "&lt;"},
      {">", "&gt;"},
      {"@", "@&#8203;"},
      {"(?i)(www)([.])|(:)(/)", R"(\1\3\\\2\4)"},
      {R"(^()([-+=:])|^(\d+)([.)](?: |$)))", R"(\1\3\\\2\4)"},
  }};
  std::string out = printable(text);
  for (const auto& [pattern, rewrite] : kEscapes) RE2::GlobalReplace(&out, pattern, rewrite);
  const std::size_t indent = std::min(out.find_first_not_of(' '), out.size());
  std::string kept;
  for (std::size_t i = 0; i < indent; ++i) kept += "&nbsp;";
  return kept + out.substr(indent);
}

// SARIF's plain text has links of the form [text](target), and placeholders in braces.
std::string sarif_text(std::string_view text) {
  std::string out;
  for (const char c : text) {
    if (c == '[' || c == ']' || c == '\\') out += '\\';
    if (c == '{' || c == '}') out += c;
    if (c == '<') {
      out += "&lt;";
    } else {
      out += c;
    }
  }
  return out;
}

// How the readable forms write each kind of line.
struct Style {
  std::string (*escape)(std::string_view);
  std::string_view title;
  std::string_view heading;
  std::string_view prose;
  std::string_view line_break;
};

std::string render(const Finding& finding, const Style& style) {
  std::string out = fmt::format("{}Triage of {}\n\n", style.title, style.escape(finding.report_id));
  if (finding.is_canned) out += fmt::format("{}\n\n", kCannedLabel);
  const auto item = [&](std::string_view label, const std::string& text) {
    if (!text.empty()) out += fmt::format("- {}{}\n", label, style.escape(text));
  };
  const auto heading = [&](bool is_needed, std::string_view text) {
    if (is_needed) out += fmt::format("\n{}{}\n\n", style.heading, text);
  };
  const auto prose = [&](std::string_view name, std::string_view text) {
    if (trim(text).empty()) return;
    heading(true, name);
    for (const std::string_view line : split(trim(text), '\n')) {
      std::string spaced;
      for (const char c : line) spaced += c == '\t' ? "    " : std::string(1, c);
      out += fmt::format("{}{}{}\n", style.prose, style.escape(spaced),
                         line.empty() ? "" : style.line_break);
    }
  };
  item("Report: ", finding.report_title);
  item("Reproduction: ", std::string(in_words(finding.reproduction)));
  item("Exploitability: ", finding.exploitability);
  item("Suggested severity: ", finding.severity);
  if (finding.cvss) item("CVSS, scored by ecluse: ", describe(*finding.cvss));
  item("Duplicate of: ", finding.duplicate_of);
  item("Model: ", finding.model);
  heading(!finding.signals.empty(), "Signals");
  for (const std::string& signal : finding.signals) item("", signal);
  heading(!finding.locations.empty(), "Affected locations");
  for (const Location& location : finding.locations) item("", describe(location));
  prose("Reasoning", finding.reasoning);
  prose("Suggested remediation", finding.remediation);
  heading(!finding.commands.empty(), "Commands");
  for (const CommandRun& run : finding.commands) {
    item(fmt::format("{}: ", in_words(run.outcome)), run.command);
  }
  return out;
}

double security_severity(const Finding& finding) {
  if (finding.cvss) return std::max(finding.cvss->score, 1) / 10.0;
  const std::string word = lowercase(finding.severity);
  if (word == "critical") return 9.0;
  if (word == "high") return 7.0;
  return word == "medium" || word == "moderate" ? 4.0 : 0.1;
}

}  // namespace

std::string_view name_of(CommandRun::Outcome outcome) {
  constexpr std::array kNames = {"succeeded", "failed", "could_not_run"};
  return kNames.at(static_cast<std::size_t>(outcome));
}

std::string for_tracker(const Finding& finding) {
  using enum json::Type;
  const json::Document document = json::Document::parse(finding.result).value();
  std::vector<std::string> members;
  const auto copy = [&](std::string_view key, std::initializer_list<json::Type> types) {
    const json::Value value = document.root()[key];
    if (std::ranges::count(types, value.type()) > 0) {
      members.push_back(fmt::format("{}:{}", quote(key), value.raw()));
    }
  };
  copy("reproduced", {kBoolean, kNull, kString});
  copy("exploitability", {kString});
  copy("suggested_severity", {kString});
  copy("suggested_cvss_vector", {kString, kNull});
  copy("duplicate_of_report_id", {kString, kNumber, kNull});
  copy("suggested_remediation", {kString});
  copy("reasoning", {kString});
  std::vector<std::string> locations;
  locations.reserve(finding.locations.size());
  for (const Location& at : finding.locations) {
    locations.push_back(
        fmt::format(R"({{"path":{}{}{}}})", quote(at.path),
                    at.line > 0 ? fmt::format(R"(,"line":{})", at.line) : "",
                    at.function.empty() ? "" : R"(,"function":)" + quote(at.function)));
  }
  members.push_back(fmt::format(R"("affected_locations":[{}])", fmt::join(locations, ",")));
  members.push_back(R"("signals":)" + quoted_list(finding.signals));
  return fmt::format("{{{}}}", fmt::join(members, ","));
}

std::string to_json(const Finding& finding) {
  std::vector<std::string> commands;
  commands.reserve(finding.commands.size());
  for (const CommandRun& run : finding.commands) {
    commands.push_back(fmt::format(R"({{"command":{},"outcome":"{}"}})", quote(run.command),
                                   name_of(run.outcome)));
  }
  const std::string cvss =
      finding.cvss
          ? fmt::format(R"({{"vector":{},"score":{},"rating":"{}"}})", quote(finding.cvss->vector),
                        score_of(*finding.cvss), finding.cvss->rating())
          : "null";
  const std::string own = fmt::format(
      R"({{"version":1,"canned":{},"time":{},"model":{},"report":{{"id":{},"format":{},"title":{},)"
      R"("excerpt":{},"digest":{}}},"reproduction":"{}","cvss":{},"signals":{},"commands":[{}]}})",
      finding.is_canned, quote(finding.time), quote(finding.model), quote(finding.report_id),
      quote(finding.report_format), quote(finding.report_title), quote(finding.report_excerpt),
      quote(finding.report_digest), name_of(finding.reproduction), cvss,
      quoted_list(finding.signals), fmt::join(commands, ","));
  return indented(with_member(finding.result, kOwnMember, own));
}

std::string to_markdown(const Finding& finding) {
  return render(finding, {markdown_text, "# ", "## ", "> ", "  "});
}

std::string to_text(const Finding& finding) {
  return render(finding, {printable, "", "", "  ", ""});
}

std::string to_line(const Finding& finding) {
  return printable(
      fmt::format("{}: {}{}{}{}", finding.report_id, in_words(finding.reproduction),
                  finding.severity.empty() ? "" : ", severity " + finding.severity,
                  finding.duplicate_of.empty() ? "" : ", duplicate of " + finding.duplicate_of,
                  finding.is_canned ? " (dry run: a canned result)" : ""));
}

// One rule for each report, since GitHub takes the severity from the rule.
std::string to_sarif(const Finding& finding) {
  const std::string rule_id =
      (finding.is_canned ? "triage-dry-run/" : "triage/") + finding.report_id;
  const std::string title = sarif_text(or_else(finding.report_title, finding.report_id));
  const std::string verdict = labelled(
      finding, fmt::format("Report {}: {}.{}", finding.report_id, in_words(finding.reproduction),
                           finding.cvss ? " CVSS " + describe(*finding.cvss) : ""));
  sarif::Log log;
  log.rules.push_back({.id = rule_id,
                       .title = labelled(finding, title),
                       .description = verdict,
                       .help = sarif_text(or_else(finding.remediation, "No fix was suggested.")),
                       .security_severity = security_severity(finding)});
  for (const Location& at : finding.locations) {
    const std::size_t line = std::max<std::size_t>(at.line, 1);
    log.alerts.push_back(
        {.rule_id = rule_id,
         .message = fmt::format("{}\n{}\n{}", verdict, title, sarif_text(finding.reasoning)),
         .path = at.path,
         .region = {.start_line = line, .end_line = line + 1},
         .fingerprint = content_digest(fmt::format("{}\n{}\n{}", rule_id, at.path, at.function))
                            .substr(0, 16)});
  }
  return sarif::to_json(log);
}

// Failing to reproduce proves nothing, so the status is never not_affected.
std::string to_openvex(const Finding& finding, std::string_view author, std::string_view product) {
  const bool is_affected = finding.reproduction == Reproduction::kReproduced;
  const std::string action =
      R"(,"action_statement":)" + quote(or_else(finding.remediation, "No fix is known yet."));
  const std::string notes =
      labelled(finding, fmt::format("Automated triage: {}.{}", in_words(finding.reproduction),
                                    finding.cvss ? " CVSS " + describe(*finding.cvss) : ""));
  return indented(fmt::format(
      R"({{"@context":"https://openvex.dev/ns/v0.2.0","@id":"urn:ecluse:triage:{}","author":{},)"
      R"("timestamp":{},"version":1,"tooling":"ecluse","statements":[{{"vulnerability":{{"name":{},)"
      R"("description":{}}},"products":[{{"@id":{}}}],"status":"{}","status_notes":{}{}}}]}})",
      content_digest(to_json(finding)).substr(0, 32), quote(author), quote(finding.time),
      quote(finding.report_id), quote(finding.report_title), quote(product),
      is_affected ? "affected" : "under_investigation", quote(notes), is_affected ? action : ""));
}

}  // namespace ecluse::triage
