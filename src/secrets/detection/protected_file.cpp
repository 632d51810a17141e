#include "secrets/detection/protected_file.h"

#include "secrets/detection/base64.h"
#include "secrets/detection/literals.h"
#include "secrets/detection/lookalikes.h"
#include "secrets/detection/randomness.h"
#include "secrets/detection/text.h"
#include "secrets/detection/values.h"
#include "secrets/detection/words.h"

namespace ecluse::secrets::detection {
namespace {

constexpr CharSet kMargin(" \t#;-\xEF\xBB\xBF");
constexpr CharSet kPadded = kBase64 + "=";
constexpr CharSet kPasswordSymbols("!#$%^&*+?~@");
constexpr WordSet kSwitches("true false yes no on off null none nil");
constexpr WordSet kPlaces("host hostname bucket domain endpoint server arn user username name");

// The first long random stretch of letters and digits at or after `from`.
Span random_piece(std::string_view text, std::size_t from, const CharSet& alphabet,
                  std::size_t shortest) {
  while (from < text.size()) {
    const Span piece{from, skip(text, from, alphabet, kNone)};
    if (piece.size() >= shortest && any_in(piece.of(text), kLetters) &&
        looks_random(piece.of(text)))
      return piece;
    from = piece.end + 1;
  }
  return {};
}

// Random, or made like a password, where the name says nothing.
bool is_secret_by_itself(std::string_view value) {
  if (value.size() < 8 || is_reference(value) || is_blanked(value) || is_setting(value) ||
      any_in(value, kSpace) || starts_public_key(value) || any_in(value, CharSet("{[\""))) {
    return false;
  }
  if (is_uuid(value) || (all_in(value, kPadded) && value.size() >= 20)) return looks_random(value);
  if (random_piece(value, 0, kAlnum, 12).size() > 0) return true;
  if (!has_both_cases(value) || !any_in(value, kDigits)) return false;
  return any_in(value, kPasswordSymbols) ||
         (value.size() >= 20 && all_in(value, kToken) && !reads_as_words(value));
}

void read_value(Report& report, std::string_view name, Span span) {
  const std::string_view text = report.text();
  const std::string_view value = span.of(text);
  if (kSwitches(value) || contains(value, "⟦")) return;
  const Meaning meaning = meaning_of(name);
  if (offer(report, span, meaning, Place::kProtected) || names_public_value(name)) return;
  if (const std::size_t scheme = value.find("://"); scheme != kNone) {
    // A webhook's secret is a part of its path.
    const std::size_t path = value.find_first_of("/?", scheme + 3);
    Span piece{0, path == kNone ? span.end : span.begin + path};
    while ((piece = random_piece(text.substr(0, span.end), piece.end, kToken, 20)).size() > 0) {
      if (random_piece(piece.of(text), 0, kAlnum, 16).size() > 0)
        report.add(piece, "secret", Evidence::kGuess);
    }
  } else if (!kPlaces(last_word(name)) && is_secret_by_itself(value)) {
    report.add(span, "secret", Evidence::kGuess);
  }
}

// A quoted value that goes on over several lines. Returns where it ends.
std::size_t read_long_value(Report& report, std::string_view name, std::size_t quote) {
  const std::string_view text = report.text();
  const std::size_t size = ahead(text, quote + 1, 65536).find(text[quote]);
  if (size == kNone) return quote + 1;
  const Span value{quote + 1, quote + 1 + size};
  if (contains(value.of(text), "-----") || contains(value.of(text), "\":")) return quote + 1;
  const bool is_secret = meaning_of(name).role >= Role::kSomeKey;
  for (const std::string_view part : split(value.of(text), '\n')) {
    const std::string_view line = trim(part);
    if (line.empty() || contains(line, "⟦") || !(is_secret || is_secret_by_itself(line))) continue;
    const auto begin = static_cast<std::size_t>(line.data() - text.data());
    report.add({begin, begin + line.size()}, "secret", Evidence::kGuess);
  }
  return value.end;
}

// Reads each `name = value` and `"name": "value"` in the line. Returns where it stopped.
std::size_t read_pairs(Report& report, Span line) {
  const std::string_view text = report.text().substr(0, line.end);
  std::size_t index = line.begin;
  while (index < line.end) {
    const Span name{index, skip(text, index, kName, kNone)};
    const bool quoted_name = kQuote(at(text, name.end));
    const std::size_t sign = skip(text, name.end + (quoted_name ? 1 : 0), kBlank);
    index = name.end + 1;
    if (name.size() == 0 ||
        !(at(text, sign) == '=' ||
          (at(text, sign) == ':' && (quoted_name || kBlank(at(text, sign + 1))))))
      continue;
    const std::size_t begin = skip(text, sign + 1, kBlank);
    const auto quoted = read_quoted(text, begin);
    if (kQuote(at(text, begin)) && (!quoted || quoted->end == quoted->value.end)) {
      return std::max(line.end, read_long_value(report, name.of(text), begin));
    }
    if (quoted) {
      read_value(report, name.of(text), quoted->value);
      index = quoted->end;
    } else if (!quoted_name) {
      const std::string_view rest = ahead(text, begin);
      // In a comment, only what looks like a setting that was switched off counts.
      const std::string_view value =
          trim(rest.substr(0, std::min(rest.find(" #"), rest.find("\t#"))));
      const bool is_remark =
          any_in(value, kBlank) &&
          (at(text, sign) == ':' || contains(Span{line.begin, name.begin}.of(text), " ") ||
           contains(value, "="));
      if (!is_remark && (!value.starts_with('#') || begin == sign + 1))
        read_value(report, name.of(text), {begin, begin + value.size()});
      if (!is_remark || line.size() > 1024) break;
    }
  }
  return line.end;
}

std::size_t start_of(std::string_view text) { return text.starts_with("\xEF\xBB\xBF") ? 3 : 0; }

// .netrc: "password" and a word, anywhere.
void read_netrc(Report& report) {
  const std::string_view text = report.text();
  std::string_view previous;
  for (std::size_t index = start_of(text);
       (index = skip(text, index, kSpace, kNone)) < text.size();) {
    const auto quoted = read_quoted(text, index);
    const Span word = quoted ? quoted->value : Span{index, skip(text, index, kNotSpace, kNone)};
    if (previous == "password")
      offer(report, word, {Role::kPassword, "password"}, Place::kProtected);
    previous = word.of(text);
    index = quoted ? quoted->end : word.end;
  }
}

// One word, which may end in base64's padding; but NAME= is an empty variable.
bool is_lone_value(std::string_view line) {
  static constexpr CharSet kUnpadded = kToken + "+/";
  const std::string_view rest = line.substr(skip(line, 0, kUnpadded, kNone));
  return rest.empty() ||
         (line.size() % 4 == 0 && has_both_cases(line) && (rest == "=" || rest == "=="));
}

// secrets/db_password, master.key.
bool read_bare_value(Report& report, Span line, std::string_view file_name) {
  const std::string_view text = report.text();
  const std::string_view value = line.of(text);
  if (skip(text, line.end, kSpace, kNone) < text.size()) return false;
  const std::size_t name_end = skip(value, 0, kName);
  const std::size_t sign = skip(value, name_end, kBlank);
  const bool is_pair = at(value, sign) == '=' || ahead(value, sign).starts_with(": ");
  if ((is_pair && !is_lone_value(value)) || contains("{[<#", value.substr(0, 1)) ||
      file_name.starts_with(".env") || is_setting(value) || starts_public_key(value) ||
      kSwitches(value))
    return false;
  const Meaning meaning = meaning_of(file_name);
  if (any_in(value, kBlank) && meaning.role != Role::kPassword) return false;
  return offer(report, line,
               {Role::kPassword, meaning.role == Role::kOther ? "secret" : meaning.kind},
               Place::kProtected);
}

}  // namespace

void read_protected_file(Report& report, std::string_view file_name) {
  const std::string_view text = report.text();
  file_name = file_name.substr(file_name.rfind('/') + 1);
  if (contains(text, {"\0", 1})) return;
  if (file_name.ends_with("netrc")) return read_netrc(report);

  bool in_armour = false;  // A private key's lines are found already, and any other is public.
  bool is_first = true;
  for (std::size_t start = start_of(text);
       (start = skip(text, start, kSpace, kNone)) < text.size();) {
    std::size_t end = skip(text, start, kInLine, kNone);
    const Span whole{start, skip_back(text, end, kBlank, kNone)};
    const Span line{std::min(whole.end, skip(text, start, kMargin)), whole.end};
    const std::string_view content = whole.of(text);
    const bool opens = contains(content, "--BEGIN ") || contains(content, "-- BEGIN ") ||
                       content.starts_with("Public-Lines");
    const bool closes = contains(content, "--END ") || contains(content, "-- END ") ||
                        content.starts_with("Private-MAC");
    const bool is_public =
        (in_armour && is_lone_value(content)) || contains(content, " AAAA") || (opens && !closes);
    in_armour = (in_armour || opens) && !closes;
    if (!is_public && !(is_first && read_bare_value(report, whole, file_name))) {
      if (is_lone_value(content)) {
        if (is_secret_by_itself(content)) report.add(whole, "secret", Evidence::kGuess);
      } else {
        end = std::max(end, read_pairs(report, line));
      }
    }
    is_first = false;
    start = end;
  }
}

}  // namespace ecluse::secrets::detection
