#include "triage/checks.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <set>

#include "base/text.h"
#include "base/utf16.h"
#include "launch/isolation.h"
#include "triage/attempts.h"

namespace ecluse::triage {
namespace {

constexpr std::size_t kMostLocations = 100;
constexpr std::size_t kLongestKey = 200;  // valijson matches keys with std::regex.
constexpr std::size_t kMostDepth = 20;

bool is_absent(json::Value value) { return !value || value.type() == json::Type::kNull; }

// What readers of JSON may disagree on, or choke on.
Result<> check_shape(json::Value value, std::size_t depth) {
  if (depth > kMostDepth) return fail("the result nests deeper than {} levels", kMostDepth);
  for (const json::Value element : value.elements()) ECLUSE_TRY(check_shape(element, depth + 1));
  std::set<std::string> keys;
  for (const json::Member member : value.members()) {
    if (member.key.contents().size() > kLongestKey) {
      return fail("the result has a key longer than {} bytes", kLongestKey);
    }
    if (!keys.insert(member.key.text()).second) return fail("the result gives a key twice");
    ECLUSE_TRY(check_shape(member.value, depth + 1));
  }
  return {};
}

Result<json::Document> parse_result(std::string_view text) {
  if (text.size() > kMostResultBytes) {
    return fail("the result is larger than the limit of {} bytes", kMostResultBytes);
  }
  auto document = json::Document::parse(text);
  if (!document) return fail("the result is not valid JSON: {}", document.error().message);
  if (!document->root().is_object()) return fail("the result is not a JSON object");
  ECLUSE_TRY(check_shape(document->root(), 0));
  if (document->root()[kOwnMember]) return fail("/{}: leave it out; code adds it", kOwnMember);
  return document;
}

bool is_word_byte(char c) { return is_alnum(c) || c == '_' || c == '$' || (c & 0x80) != 0; }

// "Store::read<T>(name)" and "(*Store).read" are both known by "read".
std::string_view own_name(std::string_view function) {
  std::size_t end = function.size();
  for (int open = 0; end > 0 && (open > 0 || !is_word_byte(function[end - 1])); --end) {
    const std::string_view last = function.substr(end - 1, 1);
    open += static_cast<int>(contains(")>]", last)) - static_cast<int>(contains("(<[", last));
  }
  std::size_t begin = end;
  while (begin > 0 && is_word_byte(function[begin - 1])) --begin;
  return function.substr(begin, end - begin);
}

bool has_word(std::string_view text, std::string_view word) {
  for (std::size_t begin = 0, end = 0; begin < text.size(); begin = end + 1) {
    for (end = begin; end < text.size() && is_word_byte(text[end]);) ++end;
    if (end > begin && text.substr(begin, end - begin) == word) return true;
  }
  return false;
}

// No error depends on a file that the agent may not read, or the check would be a way to read it.
Result<Location> check_location(json::Value cited, const paths::ProtectedFiles& files) {
  const std::string written = cited["path"].text();
  const fs::path& root = files.workspace();
  if (written.empty() || written.starts_with('/')) {
    return fail("give a path that starts at the repository's root");
  }
  const fs::path file = paths::resolve(root / written, root);
  const fs::path inside = file.lexically_relative(root);
  if (inside.empty() || *inside.begin() == ".." ||
      std::ranges::count(fs::path(written), "..") > 0 || std::ranges::count(inside, ".git") > 0) {
    return fail("{} is not among the repository's files", written);
  }
  if (files.classify(root / written) || launch::is_withheld(written) ||
      launch::is_withheld(inside.native())) {
    return fail("{} is a protected file; cite the code that uses it", written);
  }
  std::error_code ignored;
  if (!fs::is_regular_file(file, ignored)) return fail("there is no file {}", written);
  auto bytes = read_file(file);
  if (!bytes) return fail("{} cannot be read", written);
  const std::string text = to_utf8(*std::move(bytes));

  Location location{.path = inside, .function = cited["function"].text()};
  if (!is_absent(cited["line"])) {
    const std::string digits = scalar(cited["line"]);
    const char* const end = digits.data() + digits.size();
    const std::size_t lines =
        std::ranges::count(text, '\n') + (text.empty() || text.ends_with('\n') ? 0 : 1);
    if (std::from_chars(digits.data(), end, location.line).ptr != end || location.line < 1 ||
        location.line > lines) {
      return fail("{} has no line {}: it has {}", written, digits, lines);
    }
  }
  if (!location.function.empty() && !has_word(text, own_name(location.function))) {
    return fail("{} has no function {}; name none for code outside a function", written,
                location.function);
  }
  return location;
}

// The person's schema may have words in place of true, false and null.
Reproduction claim_of(json::Value value) {
  const std::string word = lowercase(value.is_string() ? value.text() : value.raw());
  if (word == "true" || word == "yes" || word == "reproduced" || word == "confirmed") {
    return Reproduction::kReproduced;
  }
  const bool denies = word == "false" || word == "no" || word == "not_reproduced";
  return denies ? Reproduction::kNotReproduced : Reproduction::kCouldNotRun;
}

void check_reproduction(json::Value result, const Evidence& evidence, const Schema& schema,
                        Checked& out) {
  const Reproduction claim = out.finding.reproduction = claim_of(result["reproduced"]);
  if (!evidence.commands || std::ranges::any_of(*evidence.commands, is_attempt)) return;
  out.finding.reproduction = Reproduction::kCouldNotRun;
  if (claim == Reproduction::kReproduced) {
    out.faults.emplace_back(
        "/reproduced: no command has run any code, so nothing was reproduced; looking at files "
        "does not count. Run one that shows the fault, or say that you could not run it");
  } else if (claim == Reproduction::kNotReproduced &&
             schema.check(with_member(result.raw(), "reproduced", "null")).empty()) {
    out.faults.emplace_back(
        "/reproduced: no command has run any code, and \"did not reproduce\" needs one; give null "
        "for \"could not run\"");
  }
}

void check_locations(json::Value list, const paths::ProtectedFiles& files, Checked& out) {
  std::size_t index = 0;
  for (const json::Value cited : list.elements()) {
    if (index == kMostLocations) {
      out.faults.push_back(fmt::format("/affected_locations: give at most {}", kMostLocations));
      return;
    }
    if (auto location = check_location(cited, files)) {
      out.finding.locations.push_back(*std::move(location));
    } else {
      out.faults.push_back(
          fmt::format("/affected_locations/{}: {}", index, location.error().message));
    }
    ++index;
  }
}

}  // namespace

Checked Checker::check(std::string_view candidate, const Evidence& evidence) const {
  const auto given = parse_result(candidate);
  if (!given) return {{given.error().message}};
  const std::string masked = indented(given->root(), mask);
  const json::Document document = json::Document::parse(masked).value();
  const json::Value result = document.root();

  Checked out{.faults = schema.check(masked),
              .finding = {.result = masked,
                          .exploitability = scalar(result["exploitability"]),
                          .severity = scalar(result["suggested_severity"]),
                          .duplicate_of = scalar(result["duplicate_of_report_id"]),
                          .remediation = result["suggested_remediation"].text(),
                          .reasoning = result["reasoning"].text()}};
  for (const json::Value signal : result["signals"].elements()) {
    if (signal.is_string()) out.finding.signals.push_back(signal.text());
  }
  check_reproduction(result, evidence, schema, out);
  check_locations(result["affected_locations"], files, out);
  for (Location& location : out.finding.locations) location.path = mask(location.path, "");
  if (const std::string vector = result["suggested_cvss_vector"].text(); !vector.empty()) {
    if (auto cvss = score_cvss(vector)) {
      out.finding.cvss = *std::move(cvss);
    } else {
      out.faults.push_back("/suggested_cvss_vector: " + cvss.error().message);
    }
  }
  if (const auto& ids = evidence.earlier_ids;
      ids && !out.finding.duplicate_of.empty() &&
      std::ranges::count(*ids, out.finding.duplicate_of) == 0) {
    out.faults.push_back(
        fmt::format("/duplicate_of_report_id: it must be null{}{}",
                    ids->empty() ? ", as no earlier report was offered" : " or one of ",
                    fmt::join(*ids, ", ")));
  }
  return out;
}

void Checker::add_signals(Finding& finding, std::span<const std::string> signals) const {
  if (signals.empty()) return;
  finding.signals.insert(finding.signals.begin(), signals.begin(), signals.end());
  const json::Document document = json::Document::parse(finding.result).value();
  const json::Value own = document.root()["signals"];
  if (!own.is_array() && !is_absent(own)) return;
  std::string list = quoted_list(signals);
  for (const json::Value signal : own.elements()) {
    list.insert(list.size() - 1, ',' + std::string(signal.raw()));
  }
  const std::string amended = with_member(finding.result, "signals", list);
  if (schema.check(amended).empty()) finding.result = indented(amended);
}

}  // namespace ecluse::triage
