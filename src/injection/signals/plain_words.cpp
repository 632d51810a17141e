#include <algorithm>
#include <bit>

#include "base/byte_vectors.h"
#include "injection/signals/punctuation.h"
#include "injection/signals/words.h"

namespace ecluse::injection {
namespace {

// Folds up to 16 ASCII letters as kLetters does. That many bytes must be there to read.
std::uint64_t hash_letters(const char* letters, std::size_t size) {
  static constexpr std::string_view kKept(
      "\377\377\377\377\377\377\377\377\377\377\377\377\377\377\377\377\0\0\0\0\0\0\0\0\0\0\0\0\0\0"
      "\0\0",
      32);
  const Bytes lower = load_bytes(letters) | 0x20;
  const Bytes folded = lower ^ ((lower == 'l') & ('l' ^ 'i'));
  const Bytes kept = load_bytes(&kKept[sizeof(Bytes) - std::min(size, sizeof(Bytes))]);
  return WordHash::value_of(std::bit_cast<WordHash::Halves>(folded & kept));
}

// A bit for each of the next 64 bytes.
struct Window {
  std::uint64_t letters = 0;
  std::uint64_t capitals = 0;
  std::uint64_t digits = 0;
  std::uint64_t spaces = 0;
  std::uint64_t line_ends = 0;
  std::uint64_t escaped_line_ends = 0;  // The n of each.
  std::uint64_t stops = 0;
  std::uint64_t blanks = 0;
  std::uint64_t commas = 0;
  std::uint64_t code = 0;
  std::uint64_t joiners = 0;
  std::uint64_t specials = 0;

  explicit Window(const char* text) {
#pragma GCC unroll 4
    for (std::size_t i = 0; i < WordReader::kWindow; i += sizeof(Bytes)) {
      const Bytes bytes = load_bytes(text + i);
      letters |= bits_of(are_letters(bytes)) << i;
      capitals |= bits_of(between(bytes, 'A', 'Z')) << i;
      digits |= bits_of(between(bytes, '0', '9')) << i;
      spaces |= bits_of(bytes == ' ') << i;
      line_ends |= bits_of(bytes == '\n') << i;
      stops |= bits_of(among(bytes, kStops)) << i;
      blanks |= bits_of(among(bytes, kBlanks)) << i;
      commas |= bits_of(among(bytes, kCommas)) << i;
      code |= bits_of(among(bytes, kCode)) << i;
      joiners |= bits_of(among(bytes, kJoiners)) << i;
      // Code is full of what escapes start with, so what follows is looked at too.
      const auto ahead = [&](std::size_t distance) { return load_bytes(text + i + distance); };
      const Bytes next = ahead(1);
      const Bytes entities = (bytes == '&') & (next != ' ') & (next != '&');
      const Bytes tags = (bytes == '<') & ((next == '/') | (ahead(2) == '>') | (ahead(3) == '>') |
                                           (ahead(7) == '>'));
      const Bytes escapes =
          ((bytes == '\\') & between(next, 'r', 'x')) | ((bytes == '%') & between(next, '0', '7'));
      specials |= bits_of(among(bytes, "@\x1b") | entities | tags | escapes | bytes) << i;
      escaped_line_ends |= bits_of((bytes == '\\') & (next == 'n')) << i << 1U;
    }
    letters &= ~escaped_line_ends;
    line_ends |= escaped_line_ends;
    blanks |= escaped_line_ends;
  }

  // The starts of the lines, if any of them may be a file name from grep.
  [[nodiscard]] std::uint64_t named_lines() const {
    const std::uint64_t names = letters | digits | joiners;
    const std::uint64_t starts = (line_ends & ~escaped_line_ends) << 1U & (letters | joiners);
    return (((starts + names) ^ names) & (commas | digits | 1ULL << 63U)) != 0 ? starts : 0;
  }
  // The first letter of each word whose gap holds one of `marks`: the sum carries across the gap.
  [[nodiscard]] std::uint64_t words_after(std::uint64_t marks) const {
    return (marks + ~letters) & letters;
  }
  // What follows one of `marks` in its gap.
  [[nodiscard]] std::uint64_t rest_after(std::uint64_t marks) const {
    const std::uint64_t next = marks << 1U & ~letters;
    return (((next + ~letters) ^ ~letters) | next) & ~letters;
  }
};

}  // namespace

// Gives what cross_gap and read_word would for plain ASCII, without their unpredictable branches.
// False if it stopped at something that needs them.
bool WordReader::read_plain_words() {
  const std::size_t base = at_;
  const char* const bytes = &text_[base];
  const Window is(bytes);
  std::uint64_t begins = is.letters & ~(is.letters << 1U);
  std::uint64_t ends = ~is.letters & (is.letters << 1U);
  const std::uint64_t single = begins & ends >> 1U;
  const std::uint64_t odd =
      is.specials | (is.letters & 1U) | (is.digits & (is.letters << 1U | is.letters >> 1U)) |
      (single & (single >> 2U | is.digits >> 2U | 7ULL << 61U)) |  // Spaced letters?
      is.named_lines();
  ends &= ~odd & (odd - 1);

  const std::uint64_t marks = ~(is.letters | is.spaces | is.digits);
  const std::uint64_t joined = is.joiners & (is.letters << 1U | 1U) & is.letters >> 1U;
  const std::uint64_t sentences = is.words_after((is.rest_after(is.stops) & is.blanks) |
                                                 (is.rest_after(is.line_ends) & is.line_ends));
  const std::uint64_t line_capitals =
      is.words_after(is.line_ends) & is.capitals & (is.letters & ~is.capitals) >> 1U;
  const std::uint64_t punctuated = is.words_after(marks);
  const std::uint64_t clauses = is.words_after(marks & ~joined);
  const std::uint64_t commas = is.words_after(is.commas);
  const std::uint64_t code = is.words_after(is.code);

  Word* const first = &words_[count_];
  Word* word = first;
  std::uint64_t after_capital = is_upper(text_[previous_begin_]) ? 1 : 0;
  for (; ends != 0; begins &= begins - 1, ends &= ends - 1, ++word) {
    const unsigned begin = std::countr_zero(begins);
    const unsigned end = std::countr_zero(ends);
    const auto bit = [&](std::uint64_t mask) { return mask >> begin & 1U; };
    const std::uint64_t flags =
        (bit(sentences) | (bit(line_capitals) & ~after_capital)) * Word::kStartsSentence |
        bit(clauses) * Word::kStartsClause | bit(commas) * Word::kFollowsComma |
        bit(code) * Word::kFollowsCode;
    const char last = bytes[std::bit_width((marks & (begins ^ (begins - 1))) | 1U) - 1];
    *word = {{base + begin, base + end},
             hash_letters(bytes + begin, end - begin),
             static_cast<std::uint8_t>(flags),
             static_cast<char>((last == 'n' ? '\n' : last) & -bit(punctuated))};
    after_capital = bit(is.capitals);
  }
  if (word == first) return false;
  count_ += word - first;
  previous_begin_ = word[-1].span.begin;
  at_ = word[-1].span.end;
  return odd == 0;
}

}  // namespace ecluse::injection
