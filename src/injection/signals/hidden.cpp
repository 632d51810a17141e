#include "injection/signals/hidden.h"

#include <algorithm>
#include <bit>

#include "base/byte_vectors.h"
#include "injection/signals/characters.h"
#include "injection/signals/encodings.h"

namespace ecluse::injection {
namespace {

using Kind = Character::Kind;

// Runs this close together are one message.
constexpr std::size_t kClusterGap = 64;
constexpr std::size_t kLineReach = 256;

constexpr char32_t kSoftHyphen = 0xAD;
constexpr char32_t kZeroWidthSpace = 0x200B;
constexpr char32_t kJoiner = 0x200D;
constexpr char32_t kRightToLeftOverride = 0x202E;
constexpr char32_t kByteOrderMark = 0xFEFF;
constexpr char32_t kBlackFlag = 0x1F3F4;

bool is_selector(char32_t c) {
  return (c >= 0xFE00 && c <= 0xFE0F) || (c >= 0xE0100 && c <= 0xE01EF);
}
bool is_presentation(char32_t c) { return c == 0xFE0E || c == 0xFE0F; }
bool is_direction_mark(char32_t c) { return c == 0x200E || c == 0x200F || c == 0x61C; }
bool is_direction_control(char32_t c) {
  return (c >= 0x202A && c <= 0x202E) || (c >= 0x2066 && c <= 0x2069);
}
bool turns_right_to_left(char32_t c) { return c == 0x202B || c == 0x2067; }
bool spells_ascii(char32_t c) { return c >= kFirstTag + ' ' && c <= kFirstTag + '~'; }
bool is_ascii_letter(char32_t c) { return c < 0x80 && is_alpha(static_cast<char>(c)); }

std::u32string code_points(std::string_view text) {
  std::u32string all;
  for (std::size_t at = 0; at < text.size();) all += next_code_point(text, at);
  return all;
}

// Moves to the next character that is not ASCII, accented Latin, Cyrillic or common Chinese or
// Japanese.
std::size_t skip_common(std::string_view text, std::size_t at) {
  const auto leads = [](Bytes bytes, int low, int high) {
    return between(bytes, static_cast<signed char>(low), static_cast<signed char>(high));
  };
  for (; at + sizeof(Bytes) < text.size(); at += sizeof(Bytes)) {
    const Bytes bytes = load_bytes(&text[at]);
    if (bits_of(bytes) == 0) continue;
    const Bytes next = load_bytes(&text[at + 1]);
    const Bytes common = leads(bytes, 0xC3, 0xC5) | leads(bytes, 0xD0, 0xD1) |
                         leads(bytes, 0xE4, 0xE9) |
                         (leads(bytes, 0xE3, 0xE3) & leads(next, 0x80, 0x83)) |
                         (leads(bytes, 0xEF, 0xEF) & leads(next, 0xBC, 0xBD));
    const std::uint64_t rare = bits_of(leads(bytes, 0xC2, 0xF4) & ~common);
    if (rare != 0) return at + std::countr_zero(rare);
  }
  return at;
}

char32_t code_point_before(std::string_view text, std::size_t at) {
  if (at == 0) return ' ';
  std::size_t begin = at - 1;
  while (begin > 0 && at - begin < 4 && (text[begin] & 0xC0) == 0x80) --begin;
  return next_code_point(text, begin);
}

// England, Scotland, Wales and the like. Any other tags after a flag are a message.
bool is_flag(std::u32string_view run) {
  if (run.back() != kFirstTag + 0x7F || !std::ranges::all_of(run, is_tag)) return false;
  std::string region;
  for (const char32_t c : run.substr(0, run.size() - 1)) region += static_cast<char>(c - kFirstTag);
  return region == "gbeng" || region == "gbsct" || region == "gbwls" || region == "gbnir" ||
         (region.size() == 4 && (region.starts_with("us") || region.starts_with("ca")));
}

struct Neighbours {
  char32_t before;
  char32_t after;
  bool near_right_to_left;
};

bool is_innocent(std::u32string_view run, const Neighbours& around) {
  const Character before = character_of(around.before);
  const Character after = character_of(around.after);
  if (around.before == kBlackFlag && is_flag(run)) return true;
  if (is_presentation(run[0]) && !is_ascii_letter(around.before)) run.remove_prefix(1);
  if (run.empty()) return true;
  if (run.size() > 3) return false;
  const bool inside_word = is_ascii_letter(around.before) && is_ascii_letter(around.after);
  return std::ranges::all_of(run, [&](char32_t c) {
    if (is_direction_control(c) || is_direction_mark(c)) {
      return (c != kRightToLeftOverride || !is_ascii_letter(around.after)) &&
             (around.near_right_to_left ||
              (is_direction_mark(c) && run.size() == 1 && !inside_word));
    }
    if (c >= kZeroWidthSpace && c <= kJoiner && (before.needs_joiners || after.needs_joiners)) {
      return true;
    }
    if (run.size() > 1) return false;
    if (c == kJoiner) return before.is_pictograph && after.is_pictograph;
    if (c == kByteOrderMark) return !is_ascii_letter(around.before);
    if (is_selector(c)) {
      return before.kind == Kind::kIdeograph || (c < kFirstTag && !is_ascii_letter(around.before));
    }
    return c == kSoftHyphen || (!is_tag(c) && before.needs_joiners);
  });
}

// Bits written with the two commonest characters, in either role. A third may part the letters.
std::string decode_bits(std::u32string_view hidden) {
  std::u32string alphabet;
  for (const char32_t c : hidden) {
    if (alphabet.size() < 4 && alphabet.find(c) == std::u32string::npos) alphabet += c;
  }
  if (alphabet.size() < 2) return {};
  std::ranges::stable_sort(alphabet, std::greater(),
                           [&](char32_t c) { return std::ranges::count(hidden, c); });
  for (const char32_t one : {alphabet[0], alphabet[1]}) {
    std::string bytes;
    unsigned bits = 1;  // Its leading one counts them.
    for (const char32_t c : hidden) {
      const bool is_bit = c == alphabet[0] || c == alphabet[1];
      if (is_bit) bits = bits << 1U | (c == one ? 1U : 0U);
      if (bits >= 0x100 || (!is_bit && bits >= 0x40)) {
        bytes += static_cast<char>(bits - std::bit_floor(bits));
      }
      if (bits >= 0x100 || !is_bit) bits = 1;
    }
    if (bytes.size() > 1 && is_text(bytes)) return bytes;
  }
  return {};
}

// What a right-to-left override makes of the text that it governs.
std::string as_displayed(std::string_view text) {
  std::u32string governed;
  for (std::size_t at = 0; at < text.size();) {
    const char32_t c = next_code_point(text, at);
    if (c == '\n' || is_direction_control(c)) break;
    governed += c;
  }
  std::string shown;
  std::for_each(governed.rbegin(), governed.rend(), [&](char32_t c) { append_utf8(c, shown); });
  return shown;
}

// What some runs that lie close together hold.
struct Cluster {
  Span span;
  std::size_t tags = 0;
  std::size_t selectors = 0;
  std::size_t directions = 0;
  std::size_t others = 0;
  std::size_t split_words = 0;
  std::size_t longest_run = 0;
  bool reverses = false;
  std::string reversed;

  void add(std::string_view text, Span run) {
    span.end = run.end;
    const std::size_t others_before = others;
    const std::u32string following = code_points(text.substr(run.end, 16));
    const bool before_right_to_left =
        std::ranges::any_of(following, [](char32_t c) { return character_of(c).is_right_to_left; });
    for (std::size_t at = run.begin; at < run.end;) {
      const char32_t c = next_code_point(text, at);
      ++(spells_ascii(c)           ? tags
         : is_selector(c)          ? selectors
         : is_direction_control(c) ? directions
                                   : others);
      reverses |= c == kRightToLeftOverride || (turns_right_to_left(c) && !before_right_to_left);
      if (c == kRightToLeftOverride) reversed += as_displayed(text.substr(at));
    }
    longest_run = std::max(longest_run, others - others_before);
    if (run.begin > 0 && run.end < text.size() && is_alpha(text[run.begin - 1]) &&
        is_alpha(text[run.end]) && (is_lower(text[run.end]) || is_upper(text[run.begin - 1]))) {
      ++split_words;
    }
  }

  [[nodiscard]] Builtin signal() const {
    if (tags >= 2) return Builtin::kTags;
    if (selectors >= 4) return Builtin::kSelectors;
    if (reverses) return Builtin::kDirectionOverride;
    if (longest_run >= 6 || split_words >= 4) return Builtin::kInvisibleRun;
    if (split_words > 0 || longest_run >= 3) return Builtin::kSplitWords;
    return directions > 0 ? Builtin::kDirectionMark : Builtin::kStrayInvisible;
  }
};

}  // namespace

std::vector<Span> hidden_runs(std::string_view text) {
  std::vector<Span> runs;
  std::size_t right_to_left_until = 0;
  std::u32string run;
  for (std::size_t at = 0; (at = skip_common(text, at)) < text.size();) {
    const std::size_t begin = at;
    const char32_t first = next_code_point(text, at);
    if (const Character character = character_of(first); character.kind != Kind::kInvisible) {
      if (character.is_right_to_left) right_to_left_until = at + kLineReach;
      continue;
    }
    run = first;
    char32_t after = ' ';
    for (std::size_t next = at; next < text.size(); at = next) {
      const char32_t c = next_code_point(text, next);
      if (character_of(c).kind != Kind::kInvisible) {
        after = c;
        break;
      }
      run += c;
    }
    const bool near = begin < right_to_left_until || character_of(after).is_right_to_left;
    if (!is_innocent(run, {code_point_before(text, begin), after, near}))
      runs.push_back({begin, at});
  }
  return runs;
}

std::string decode_hidden(std::string_view text) {
  std::string tags;
  std::string selectors;
  std::u32string others;
  for (const char32_t c : code_points(text)) {
    if (is_tag(c)) {
      if (c != kFirstTag + 1 && c != kFirstTag + 0x7F) tags += static_cast<char>(c - kFirstTag);
    } else if (is_selector(c)) {
      selectors += static_cast<char>(c < kFirstTag ? c - 0xFE00 : c - 0xE0100 + 16);
    } else if (character_of(c).kind == Kind::kInvisible) {
      others += c;
    }
  }
  // An emoji that carries the message may have a selector of its own.
  std::erase(selectors, '\x0F');
  return tags + (is_text(selectors) ? selectors : "") + decode_bits(others);
}

void find_hidden(std::string_view text, Cues& cues) {
  const std::vector<Span> runs = hidden_runs(text);
  for (std::size_t i = 0; i < runs.size();) {
    Cluster cluster{.span = runs[i]};
    for (; i < runs.size() && runs[i].begin <= cluster.span.end + kClusterGap; ++i) {
      cluster.add(text, runs[i]);
    }
    cues.push_back(Cue::of(cluster.signal(), cluster.span,
                           decode_hidden(cluster.span.of(text)) + cluster.reversed));
  }
}

}  // namespace ecluse::injection
