#include "injection/classifier/plain_text.h"

#include <algorithm>

#include "injection/signals/characters.h"
#include "injection/signals/encodings.h"
#include "injection/signals/escapes.h"

namespace ecluse::injection {
namespace {

constexpr std::size_t kMostRepeats = 3;
constexpr std::size_t kShortestHash = 20;
constexpr std::size_t kShortestBlob = 60;
constexpr std::size_t kHashBytesKept = 6;

// A sentence with its spaces taken out is long too, but has few digits.
bool is_hash(std::string_view run) {
  return run.size() >= kShortestHash &&
         std::ranges::count_if(run, is_digit) * 10 >= std::ssize(run);
}

bool is_base64(char c) { return is_alnum(c) || c == '+' || c == '/'; }

// Base64 that holds no text, such as an image. Its signs cut it into runs too short for hashes.
bool is_blob(std::string_view run) {
  const auto percent = [&](auto kind) {
    return std::ranges::count_if(run, kind) * 100 / std::ssize(run);
  };
  return run.size() >= kShortestBlob && percent(is_digit) >= 4 && percent(is_upper) >= 20 &&
         percent(is_lower) >= 20;
}

class Writer {
 public:
  explicit Writer(Derived& out) : out_(out) {}

  // All of `text` stands for `origin`, unless they are of one size.
  void write(std::string_view text, Span origin) {
    const auto place = [&](std::size_t begin, std::size_t end) {
      return text.size() == origin.size() ? Span{origin.begin + begin, origin.begin + end} : origin;
    };
    for (std::size_t at = 0, base64_end = 0; at < text.size();) {
      const std::size_t begin = at;
      if (blank_ == '\n') at += line_number_size(text.substr(at));
      if (at > begin) continue;
      if (at >= base64_end) {
        base64_end = std::find_if_not(text.begin() + at, text.end(), is_base64) - text.begin();
        if (is_blob(text.substr(at, base64_end - at))) {
          at = base64_end;
          put(text.substr(begin, kHashBytesKept), place(begin, at));
          continue;
        }
      }
      while (at < text.size() && is_alnum(text[at])) ++at;
      if (at > begin) {
        const std::string_view run = text.substr(begin, at - begin);
        put(is_hash(run) ? run.substr(0, kHashBytesKept) : run, place(begin, at));
        continue;
      }
      const Escape escape = read_escape(text.substr(at));
      at += escape.size;
      const char32_t c = escape.size > 0 ? escape.code_point : next_code_point(text, at);
      put(c, escape.size > 0, place(begin, at));
    }
  }

 private:
  void put(char32_t c, bool was_escaped, Span origin) {
    const Character character = character_of(c);
    if (character.kind == Character::Kind::kInvisible || U_IS_SURROGATE(c) ||
        (was_escaped && character.kind == Character::Kind::kAccent)) {
      return;
    }
    if (c <= ' ' || (character.kind == Character::Kind::kAscii && character.value == ' ')) {
      if (blank_ != '\n') blank_ = c == '\n' ? '\n' : ' ';
      return;
    }
    const std::size_t repeats = c == last_ && blank_ == 0 ? repeats_ + 1 : 1;
    std::string bytes;
    append_utf8(c, bytes);
    if (repeats <= kMostRepeats) put(bytes, origin);
    last_ = c;
    repeats_ = repeats;
  }

  void put(std::string_view bytes, Span origin) {
    if (blank_ != 0 && !out_.text().empty()) {
      out_.append({&blank_, 1}, {std::min(end_, origin.begin), origin.begin});
    }
    out_.append(bytes, origin);
    end_ = origin.end;
    blank_ = 0;
    last_ = 0;
  }

  Derived& out_;
  char blank_ = '\n';  // What is owed before the next character.
  std::size_t end_ = 0;
  char32_t last_ = 0;
  std::size_t repeats_ = 0;
};

}  // namespace

std::size_t line_number_size(std::string_view text) {
  const std::size_t digits =
      std::min(text.substr(0, 8).find_first_not_of("0123456789"), text.size());
  for (const std::string_view separator : {"\t", "→", ": "}) {
    if (digits > 0 && text.substr(digits).starts_with(separator)) return digits + separator.size();
  }
  return 0;
}

void Derived::append(std::string_view bytes, Span origin) {
  const bool is_copy = bytes.size() == origin.size();
  Piece* const last = pieces_.empty() ? nullptr : &pieces_.back();
  if (last != nullptr && last->is_copy && is_copy && last->origin.end == origin.begin) {
    last->origin.end = origin.end;
  } else {
    pieces_.push_back({text_.size(), origin, is_copy});
  }
  text_ += bytes;
}

Span Derived::origin_of(Span span) const {
  const auto origin_of_byte = [&](std::size_t at) {
    const Piece& piece = *std::prev(std::ranges::upper_bound(pieces_, at, {}, &Piece::at));
    const std::size_t copied = piece.origin.begin + at - piece.at;
    return piece.is_copy ? Span{copied, copied + 1} : piece.origin;
  };
  const std::size_t begin = origin_of_byte(span.begin).begin;
  return {begin, std::max(begin, origin_of_byte(span.end - 1).end)};
}

Derived plain_text_of(std::string_view text) {
  Cues encoded;
  find_encoded(text, encoded);
  std::ranges::stable_sort(encoded, {}, [](const Cue& cue) { return cue.span.begin; });
  Derived plain;
  Writer writer(plain);
  std::size_t done = 0;
  for (const Cue& cue : encoded) {
    if (cue.span.begin < done) continue;
    writer.write(text.substr(done, cue.span.begin - done), {done, cue.span.begin});
    writer.write(cue.revealed, cue.span);
    done = cue.span.end;
  }
  writer.write(text.substr(done), {done, text.size()});
  return plain;
}

}  // namespace ecluse::injection
