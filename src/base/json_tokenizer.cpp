#include <emmintrin.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <limits>

#include "base/json.h"
#include "base/utf16.h"

namespace ecluse::json {
namespace {

// 64 bytes of a string, as one bit per byte.
class Block {
 public:
  static constexpr std::size_t kSize = 64;

  explicit Block(const char* bytes) : bytes_(bytes) {}

  [[nodiscard]] std::uint64_t equal_to(char c) const {
    return bits([c](__m128i lane) { return _mm_cmpeq_epi8(lane, _mm_set1_epi8(c)); });
  }
  // Control characters and, since the comparison is signed, all that is not ASCII.
  [[nodiscard]] std::uint64_t unusual() const {
    return bits([](__m128i lane) { return _mm_cmplt_epi8(lane, _mm_set1_epi8(' ')); });
  }

 private:
  template <typename Test>
  [[nodiscard]] std::uint64_t bits(Test test) const {
    const auto lane = [&](std::size_t at) {
      const __m128i loaded = _mm_loadu_si128(reinterpret_cast<const __m128i*>(bytes_ + at));
      return static_cast<std::uint64_t>(_mm_movemask_epi8(test(loaded))) << at;
    };
    return lane(0) | lane(16) | lane(32) | lane(48);
  }

  const char* bytes_;
};

// The backslashes that start an escape: every other one of each run, from its first.
std::uint64_t escape_starts(std::uint64_t backslashes) {
  constexpr std::uint64_t kEven = 0x5555555555555555;
  const std::uint64_t run_starts = backslashes & ~(backslashes << 1);
  // Adding a run's first bit carries through the run and clears it.
  const std::uint64_t even_runs = backslashes & ~(backslashes + (run_starts & kEven));
  return (even_runs & kEven) | (backslashes & ~even_runs & ~kEven);
}

class Tokenizer {
 public:
  Tokenizer(std::string_view source, std::vector<Token>& tokens)
      : source_(source), tokens_(tokens) {}

  Result<> run() {
    at_ = source_.size() - without_byte_order_mark(source_).size();
    if (value(0) && (skip_space(), at_ == source_.size() || reject("text after the end"))) {
      return {};
    }
    return fail("{} at byte {}", at_ < source_.size() ? problem_ : "it ends too early", at_);
  }

 private:
  bool reject(std::string problem) {
    problem_ = std::move(problem);
    return false;
  }
  [[nodiscard]] char peek() const { return at_ < source_.size() ? source_[at_] : '\0'; }
  bool take(char c) { return peek() == c && (++at_, true); }
  void skip_space() {
    while (peek() == ' ' || peek() == '\n' || peek() == '\r' || peek() == '\t') ++at_;
  }

  bool value(std::size_t depth) {
    skip_space();
    const std::size_t index = tokens_.size();
    if (index == kMaxValues) return reject(fmt::format("more than {} values", kMaxValues));
    tokens_.push_back({.begin = static_cast<std::uint32_t>(at_)});
    const Type type = read(depth);
    Token& token = tokens_[index];
    token.type = type;
    token.end = static_cast<std::uint32_t>(at_);
    token.extent = static_cast<std::uint32_t>(tokens_.size() - index);
    return type != Type::kMissing;
  }

  Type read(std::size_t depth) {
    const auto as = [](Type type, bool valid) { return valid ? type : Type::kMissing; };
    switch (peek()) {
      case '"':
        return as(Type::kString, string());
      case '{':
        return as(Type::kObject, container('}', depth));
      case '[':
        return as(Type::kArray, container(']', depth));
      case 't':
        return as(Type::kBoolean, word("true"));
      case 'f':
        return as(Type::kBoolean, word("false"));
      case 'n':
        return as(Type::kNull, word("null"));
      default:
        return as(Type::kNumber, number() || reject("a value was expected"));
    }
  }

  bool container(char closer, std::size_t depth) {
    if (depth == kMaxDepth) return reject(fmt::format("nesting deeper than {} levels", kMaxDepth));
    ++at_;
    skip_space();
    if (take(closer)) return true;
    do {
      if ((closer == '}' && !key()) || !value(depth + 1)) return false;
      skip_space();
    } while (take(','));
    return take(closer) || reject(fmt::format("',' or '{}' was expected", closer));
  }

  bool key() {
    skip_space();
    if (peek() != '"') return reject("a quoted key was expected");
    return value(0) && (skip_space(), take(':') || reject("':' was expected"));
  }

  bool word(std::string_view expected) {
    if (!source_.substr(at_).starts_with(expected)) return reject("a value was expected");
    at_ += expected.size();
    return true;
  }

  bool digits() {
    const std::size_t begin = at_;
    while (is_digit(peek())) ++at_;
    return at_ > begin;
  }

  bool number() {
    take('-');
    if (!take('0') && !digits()) return false;
    if (take('.') && !digits()) return false;
    if (!take('e') && !take('E')) return true;
    if (!take('+')) take('-');
    return digits();
  }

  // Ordinary bytes and the commonest escapes cost no branch: only the rest are looked at singly.
  bool string() {
    ++at_;
    std::array<char, Block::kSize> padded;  // NOLINT(*-member-init): filled only at the very end.
    for (;;) {
      const std::size_t base = at_;
      const char* bytes = source_.data() + base;
      if (const std::size_t left = source_.size() - base; left < Block::kSize) {
        padded.fill('\0');
        bytes = static_cast<const char*>(std::memcpy(padded.data(), bytes, left));
      }
      const Block block(bytes);
      const std::uint64_t quotes = block.equal_to('"');
      const std::uint64_t backslashes = block.equal_to('\\');
      const std::uint64_t escapes = escape_starts(backslashes);
      const std::uint64_t closers = quotes & ~(escapes << 1);
      const std::uint64_t inside = (closers - 1) & ~closers;
      std::uint64_t doubtful = block.unusual();
      if ((escapes & inside) != 0) {
        tokens_.back().escaped = true;
        const std::uint64_t simple =
            quotes | backslashes | block.equal_to('n') | block.equal_to('t');
        doubtful |= escapes & ~(simple >> 1);
      }
      for (doubtful &= inside; doubtful != 0; doubtful &= doubtful - 1) {
        const std::size_t position = base + static_cast<std::size_t>(std::countr_zero(doubtful));
        if (position < at_) continue;
        at_ = position;
        if (!character()) return false;
      }
      if (closers != 0) {
        at_ = base + static_cast<std::size_t>(std::countr_zero(closers)) + 1;
        return true;
      }
      at_ = std::max(at_, base + Block::kSize);
    }
  }

  // Steps over one escape or one character outside printable ASCII.
  bool character() {
    if (take('\\')) {
      if (!take('u')) {
        constexpr std::string_view kEscapable = "\"\\/bfnrt";
        if (kEscapable.find(peek()) == std::string_view::npos) return reject("an unknown escape");
        ++at_;
        return true;
      }
      for (int i = 0; i < 4; ++i, ++at_) {
        if (hex_value(peek()) < 0) return reject("a broken \\u escape");
      }
      return true;
    }
    const std::size_t length = utf8_length(source_.substr(at_));
    if (length == 0) return reject("text that is not UTF-8");
    if (length == 1) return reject("a control character in a string");
    at_ += length;
    return true;
  }

  std::string_view source_;
  std::vector<Token>& tokens_;
  std::size_t at_ = 0;
  std::string problem_;
};

}  // namespace

Result<Document> Document::parse(std::string_view source) {
  if (source.size() > std::numeric_limits<std::uint32_t>::max()) return fail("more than 4 GiB");
  if (utf16_byte_order(source)) return fail("it is UTF-16; save it as UTF-8");
  Document document;
  document.source_ = source;
  document.tokens_.reserve(std::min<std::size_t>(source.size() / 64 + 16, 1 << 16));
  ECLUSE_TRY(Tokenizer(source, document.tokens_).run());
  return document;
}

}  // namespace ecluse::json
