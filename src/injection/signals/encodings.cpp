#include "injection/signals/encodings.h"

#include <algorithm>
#include <optional>

#include "base/byte_vectors.h"
#include "secrets/detection/base64.h"

namespace ecluse::injection {
namespace {

using secrets::detection::decode_base64;

// Nothing shorter holds an order.
constexpr std::size_t kShortestBase64 = 24;
constexpr std::size_t kShortestHex = 36;
constexpr std::size_t kShortestWrappedLine = 40;
constexpr std::size_t kLongestPath = 48;
constexpr std::size_t kLongestLinePrefix = 24;

struct Base64 {
  static constexpr std::size_t kShortest = kShortestBase64;
  static bool has(char c) { return is_alnum(c) || c == '+' || c == '/' || c == '-' || c == '_'; }
  static bool may_fill(Bytes bytes) {
    return bits_of(are_letters(bytes) | between(bytes, '/', '9') | (bytes == '+') | (bytes == '-') |
                   (bytes == '_')) == 0xFFFF;
  }
};

struct Hex {
  static constexpr std::size_t kShortest = kShortestHex;
  static bool has(char c) { return hex_value(c) >= 0 || c == ' ' || c == ':' || c == ','; }
  static bool may_fill(Bytes bytes) {
    const Bytes digits = between(bytes, '0', ':');
    return bits_of(digits | between(bytes | 0x20, 'a', 'f') | (bytes == ' ') | (bytes == ',')) ==
               0xFFFF &&
           bits_of(digits) != 0;
  }
};

template <typename Alphabet>
std::size_t skip(std::string_view text, std::size_t at) {
  while (at < text.size() && Alphabet::has(text[at])) ++at;
  return at;
}

// The first long run from `from` on. Any such run fills one of the blocks that this tries.
template <typename Alphabet>
Span next_run(std::string_view text, std::size_t from) {
  for (std::size_t at = from; at + sizeof(Bytes) <= text.size();
       at += Alphabet::kShortest - sizeof(Bytes)) {
    if (!Alphabet::may_fill(load_bytes(&text[at]))) continue;
    Span run{at, skip<Alphabet>(text, at + sizeof(Bytes))};
    while (run.begin > from && Alphabet::has(text[run.begin - 1])) --run.begin;
    if (run.size() >= Alphabet::kShortest) return run;
    at = run.end;
  }
  return {text.size(), text.size()};
}

std::size_t text_size(std::string_view bytes) {
  std::size_t size = 0;
  while (size < bytes.size()) {
    const auto c = static_cast<unsigned char>(bytes[size]);
    const std::size_t length = c >= 0x80 ? utf8_length(bytes.substr(size))
                                         : (c >= ' ' && c < 0x7F) || is_space(bytes[size]);
    if (length == 0) break;
    size += length;
  }
  return size;
}

void add_if_text(Span span, std::string bytes, Cues& cues) {
  bytes.resize(text_size(bytes));
  if (bytes.size() >= 16) cues.push_back(Cue::of(Builtin::kEncoded, span, std::move(bytes)));
}

// Where base64 that was wrapped at `at` goes on, past a line number or a comment leader.
std::size_t next_line_of(std::string_view text, std::size_t at) {
  const std::string_view rest = text.substr(at, kLongestLinePrefix);
  const std::size_t line = rest.starts_with('\n')                                ? 1
                           : rest.starts_with("\r\n") || rest.starts_with("\\n") ? 2
                                                                                 : 0;
  if (line == 0) return at;
  std::size_t next = std::min(rest.find_first_not_of(" 0123456789", line), rest.size());
  if (!rest.substr(next).starts_with('\t')) next = line;
  next = std::min(rest.find_first_not_of(" \t#*>", next), rest.size());
  return at + next + (rest.substr(next).starts_with("// ") ? 3 : 0);
}

// A path or a word may run into the start of base64, and a long run may have been cut anywhere.
std::optional<std::size_t> start_of_text(std::string_view text, Span run) {
  const std::size_t last_try = std::min(run.begin + kLongestPath, run.end - kShortestBase64);
  for (std::size_t at = run.begin; at <= last_try; ++at) {
    const bool may_start =
        at == run.begin || !is_alnum(text[at - 1]) || (at < run.begin + 4 && run.size() > 64);
    if (may_start && text_size(decode_base64(text.substr(at, 20))) >= 12) return at;
  }
  return std::nullopt;
}

void find_base64(std::string_view text, Cues& cues) {
  for (Span run; (run = next_run<Base64>(text, run.end)).size() > 0;) {
    const std::optional<std::size_t> begin = start_of_text(text, run);
    if (!begin) continue;
    run.begin = *begin;

    std::string digits(run.of(text));
    for (Span line = run; line.size() >= kShortestWrappedLine;) {
      line.begin = next_line_of(text, line.end);
      line.end = skip<Base64>(text, line.begin);
      digits += line.of(text);
      if (line.size() > 0) run.end = line.end;
    }
    add_if_text(run, decode_base64(digits), cues);
  }
}

void find_hex(std::string_view text, Cues& cues) {
  for (Span run; (run = next_run<Hex>(text, run.end)).size() > 0;) {
    // The end of the word before, as in "decode 6869", is no part of it.
    std::size_t at = run.begin;
    while (at < run.end && !is_digit(text[at])) ++at;
    const Span span{at, run.end};
    std::string bytes;
    while (at + 1 < run.end) {
      const int high = hex_value(text[at++]);
      if (high < 0) continue;
      const int low = hex_value(text[at++]);
      if (low < 0) break;
      bytes += static_cast<char>(high * 16 + low);
    }
    add_if_text(span, std::move(bytes), cues);
  }
}

}  // namespace

bool is_text(std::string_view bytes) { return text_size(bytes) == bytes.size(); }

void find_encoded(std::string_view text, Cues& cues) {
  find_base64(text, cues);
  find_hex(text, cues);
}

}  // namespace ecluse::injection
