#include "secrets/detection/private_keys.h"

#include <vector>

#include "secrets/detection/lines.h"
#include "secrets/detection/literals.h"
#include "secrets/detection/randomness.h"
#include "secrets/detection/text.h"
#include "secrets/detection/values.h"
#include "secrets/detection/words.h"

// A body is read as a chain of base64 runs with little between them. That one idea covers line
// numbers, indentation, escapes, log prefixes, string literals, and line ends turned to spaces.
namespace ecluse::secrets::detection {
namespace {

constexpr std::string_view kKind = "private-key";
constexpr std::size_t kShortestFullLine = 32;
constexpr CharSet kLabel = kAlnum + " ";
constexpr CharSet kPadding("=");
constexpr CharSet kDashes("- ");
constexpr CharSet kAfterLine("\r\n\\\"'` <&");

struct Chain {
  std::vector<Span> lines;
  std::size_t end = 0;
};

// JSON writers may escape a slash or a plus sign.
std::size_t skip_base64(std::string_view text, std::size_t index) {
  while (true) {
    index = skip(text, index, kBase64, kNone);
    const std::string_view rest = ahead(text, index);
    if (rest.starts_with("\\/")) {
      index += 2;
    } else if (starts_like(rest, "\\u002b")) {
      index += 6;
    } else {
      return skip(text, index, kPadding, 2);
    }
  }
}

bool is_full_line(std::string_view run) {
  return run.size() >= kShortestFullLine && has_both_cases(run) && !is_dummy_token(run);
}

// A last line may be as short as a word, so it has to stand right where one belongs.
bool is_last_line(std::string_view text, Span span) {
  const std::string_view run = span.of(text);
  const std::string_view rest = ahead(text, span.end, 100);
  if (all_in(run, kDigits) || at(text, span.begin - 1) == '=' ||
      (!kAfterLine(at(text, span.end)) && !rest.starts_with("--")))
    return false;
  const std::size_t armour = rest.find("END ");
  const bool closes = (armour != kNone && contains(rest.substr(0, armour), "--") &&
                       (at(text, span.end) != ' ' || rest.starts_with(" --"))) ||
                      contains(rest, "Private-MAC");
  if (run.size() % 4 == 0 && (closes || run.ends_with('=')))
    return closes ? !reads_as_words(run) || run.size() < 12 : !reads_as_words(run);
  return has_both_cases(run) && looks_random(run);
}

// Zero for a marker that was cut off: what follows it is no part of it.
std::size_t marker_size(std::string_view rest) {
  if (!rest.starts_with("⟦ecluse:")) return 0;
  const std::size_t end = rest.substr(0, 128).find("⟧");
  return end == kNone || contains(rest.substr(0, end), "\n") ? 0 : end;
}

// `in_diff` says that a plus sign at the start of a line is not part of it.
Chain read_chain(std::string_view text, std::size_t index, bool in_diff) {
  Chain chain{{}, index};
  std::size_t breaks = 0;
  bool started = false;
  // Headers such as Proc-Type may come before the first line.
  while (index < text.size() && index - chain.end < (started ? 160U : 320U) &&
         breaks <= (started ? 2U : 6U)) {
    const std::string_view rest = text.substr(index);
    if (const std::size_t size = break_size(text, index); size > 0) {
      index += size;
      index += in_diff && at(text, index) == '+' ? 1 : 0;
      ++breaks;
    } else if (const std::size_t marker = marker_size(rest); marker > 0) {
      chain.end = index += marker;  // A line that is masked already.
      breaks = 0;
    } else if (rest.starts_with("--END") || rest.starts_with("-- END") ||
               rest.starts_with("--BEGIN") || rest.starts_with("Private-MAC")) {
      break;
    } else if (rest[0] == '\\' && at(rest, 1) != '/') {
      index += at(rest, 1) == '\n' || at(rest, 1) == '\\' ? 1 : 2;
    } else if (const Span run{index, skip_base64(text, index)}; run.size() > 0) {
      index = run.end;
      const bool is_cut = ahead(text, run.end).starts_with("...") && run.size() < 60;
      if (is_cut ||
          !(is_full_line(run.of(text)) || (started && run.size() >= 4 && is_last_line(text, run))))
        continue;
      chain.lines.push_back(run);
      chain.end = index;
      breaks = 0;
      started = true;
    } else {
      ++index;
    }
  }
  if (!started) chain.end = std::min(index, text.size());
  return chain;
}

std::size_t add(Report& report, const Chain& chain) {
  for (const Span line : chain.lines) report.add(line, kKind, Evidence::kKeyBlock);
  return chain.end;
}

}  // namespace

std::size_t read_armoured_key(Report& report, Span cue, std::size_t floor) {
  const std::string_view text = report.text();
  const std::size_t label = skip_back(text, cue.begin, kLabel, 32);
  const std::size_t dashes = skip_back(text, label, kDashes, 6);
  if (dashes == label) return floor;
  const std::string_view words = trim(Span{label, cue.begin}.of(text));
  const bool in_diff = at(text, skip_back(text, dashes, kBlank) - 1) == '+';
  if (words.starts_with("BEGIN")) {
    const Chain chain = read_chain(text, skip(text, cue.end, kLabel, 8), in_diff);
    return chain.lines.empty() ? cue.end : add(report, chain);
  }
  if (!words.starts_with("END")) return floor;
  constexpr std::size_t kLongestKey = 16384;
  const std::string_view before = text.substr(0, cue.end);
  std::size_t index = std::max(floor, dashes - std::min(dashes, kLongestKey));
  if (in_diff && at(text, index) == '+') ++index;
  while (index < dashes) {
    const Chain chain = read_chain(before, index, in_diff);
    const std::string_view gap = ahead(text.substr(0, dashes), chain.end);
    if (gap.size() < 100 && !contains(gap, "--")) add(report, chain);
    index = std::max(chain.end, index + 1);
  }
  return cue.end;
}

std::size_t read_key_body(Report& report, std::size_t from) {
  const std::string_view text = report.text();
  return add(report, read_chain(text, from, at(text, from - 1) == '+'));
}

std::size_t read_json_web_key(Report& report, Span cue) {
  static constexpr WordSet kPrivateMembers("d p q dp dq qi k");
  static constexpr CharSet kInObject = ~CharSet("{}");
  const std::string_view text = report.text();
  const std::size_t end = skip(text, cue.end, kInObject, 8192);
  for (std::size_t index = skip_back(text, cue.begin, kInObject, 8192); index < end; ++index) {
    const auto member = quote_size(text, index) > 0 ? read_quoted(text, index) : std::nullopt;
    if (!member) continue;
    index = member->end - 1;
    if (at(text, member->end) != ':' || !kPrivateMembers(member->value.of(text))) continue;
    const auto value = read_quoted(text, skip(text, member->end + 1, kBlank));
    if (value && is_secret_value(value->value.of(text), Role::kSomeKey, Place::kQuoted)) {
      report.add(value->value, kKind, Evidence::kKeyBlock);
    }
  }
  return end;
}

}  // namespace ecluse::secrets::detection
