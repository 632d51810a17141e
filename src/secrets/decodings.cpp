#include "secrets/decodings.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstdint>
#include <string>
#include <utility>

#include "base/byte_vectors.h"

namespace ecluse::secrets {
namespace {

// ---- Escapes: one line at a time, since no value spans two.

// Appends what the escape at the start of `rest` stands for. Returns its length, or 0 if none.
using EscapeReader = std::size_t (*)(std::string_view rest, std::string& out);

// Reads exactly `count` digits.
bool read_number(std::string_view digits, std::size_t count, int base, std::uint32_t& number) {
  const char* end = digits.data() + std::min(count, digits.size());
  return count > 0 && digits.size() >= count &&
         std::from_chars(digits.data(), end, number, base).ptr == end;
}

std::size_t read_backslash(std::string_view rest, std::string& out) {
  if (rest.size() < 2) return 0;
  std::uint32_t code = 0;
  if (rest[1] == 'x' && read_number(rest.substr(2), 2, 16, code)) {
    out += static_cast<char>(code);
    return 4;
  }
  if (rest[1] == 'u' && read_number(rest.substr(2), 4, 16, code)) {
    std::uint32_t low = 0;
    const bool paired = code >> 10 == 0xD800 >> 10 && rest.substr(6).starts_with("\\u") &&
                        read_number(rest.substr(8), 4, 16, low);
    append_utf8(paired ? 0x10000 + ((code & 0x3FF) << 10 | (low & 0x3FF)) : code, out);
    return paired ? 12 : 6;
  }
  const std::size_t letter = std::string_view("nrt").find(rest[1]);
  if (letter == std::string_view::npos && is_alnum(rest[1])) return 0;
  out += letter == std::string_view::npos ? rest[1] : "\n\r\t"[letter];
  return 2;
}

std::size_t read_percent(std::string_view rest, std::string& out) {
  std::uint32_t code = 0;
  if (rest[0] != '%' || !read_number(rest.substr(1), 2, 16, code)) return 0;
  out += static_cast<char>(code);
  return 3;
}

std::size_t read_form(std::string_view rest, std::string& out) {
  if (rest[0] != '+') return read_percent(rest, out);
  out += ' ';
  return 1;
}

std::size_t read_entity(std::string_view rest, std::string& out) {
  constexpr std::array<std::string_view, 5> kNamed = {"&amp;", "&lt;", "&gt;", "&quot;", "&apos;"};
  for (std::size_t i = 0; i < kNamed.size(); ++i) {
    if (!rest.starts_with(kNamed[i])) continue;
    out += "&<>\"'"[i];
    return kNamed[i].size();
  }
  const std::size_t end = rest.substr(0, 10).find(';');
  if (!rest.starts_with("&#") || end == std::string_view::npos) return 0;
  const std::size_t begin = rest[2] == 'x' ? 3 : 2;
  std::uint32_t code = 0;
  if (!read_number(rest.substr(begin), end - begin, begin == 3 ? 16 : 10, code)) return 0;
  append_utf8(code & 0x1FFFFF, out);
  return end + 1;
}

// UTF-16 that was printed as if it were UTF-8.
std::size_t read_nul(std::string_view /*rest*/, std::string& /*out*/) { return 1; }

class Unescaped final : public Decoding {
 public:
  // Lines that hold `trigger` are read; `also` starts an escape too.
  static void visit_all(std::string_view text, char trigger, char also, EscapeReader read,
                        std::size_t shortest, const DecodingVisitor& visit) {
    Unescaped line;
    for (std::size_t at = 0; (at = text.find(trigger, at)) != std::string_view::npos;) {
      const Span span{text.rfind('\n', at) + 1, std::min(text.find('\n', at), text.size())};
      line.decode(text, span, trigger, also, read);
      if (line.marks_.size() > 1 && line.bytes_.size() >= shortest) visit(line);
      at = span.end;
    }
  }

  [[nodiscard]] std::string_view bytes() const override { return bytes_; }

  [[nodiscard]] std::vector<Span> origin(Span decoded) const override {
    return {{source_of(decoded.begin).begin, source_of(decoded.end - 1).end}};
  }

 private:
  struct Mark {
    Span decoded;
    Span source;
  };

  void decode(std::string_view text, Span line, char trigger, char also, EscapeReader read) {
    bytes_.clear();
    marks_.assign(1, {{0, 0}, {line.begin, line.begin}});
    std::size_t copied = line.begin;
    const auto copy_up_to = [&](std::size_t end) { bytes_ += Span{copied, end}.of(text); };
    for (std::size_t at = line.begin; at < line.end; ++at) {
      if (text[at] != trigger && text[at] != also) continue;
      copy_up_to(at);
      const std::size_t before = bytes_.size();
      copied = at + read(Span{at, line.end}.of(text), bytes_);
      if (copied == at) continue;
      marks_.push_back({{before, bytes_.size()}, {at, copied}});
      at = copied - 1;
    }
    copy_up_to(line.end);
  }

  [[nodiscard]] Span source_of(std::size_t offset) const {
    const Mark& mark = *std::prev(std::ranges::upper_bound(
        marks_, offset, {}, [](const Mark& each) { return each.decoded.begin; }));
    if (offset < mark.decoded.end) return mark.source;
    const std::size_t source = mark.source.end + (offset - mark.decoded.end);
    return {source, source + 1};
  }

  std::string bytes_;
  std::vector<Mark> marks_;
};

// ---- Base64 and hex: runs of symbols, which may be wrapped or spaced.

constexpr std::uint8_t kNoSymbol = 0xFF;
using Symbols = std::array<std::uint8_t, 256>;

constexpr Symbols make_symbols(std::string_view alphabet, std::string_view second_alphabet) {
  Symbols symbols{};
  symbols.fill(kNoSymbol);
  for (std::size_t i = 0; i < alphabet.size(); ++i) {
    symbols[static_cast<unsigned char>(alphabet[i])] = static_cast<std::uint8_t>(i);
    symbols[static_cast<unsigned char>(second_alphabet[i])] = static_cast<std::uint8_t>(i);
  }
  return symbols;
}

// Where a run goes on after a line break, past indentation and a line number; else `at`.
std::size_t after_line_break(std::string_view text, std::size_t at) {
  std::size_t next = text.substr(at).starts_with("\r\n") ? at + 1 : at;
  if (next == text.size() || text[next] != '\n') return at;
  const auto skip = [&](std::size_t from, auto test) {
    while (from < text.size() && test(text[from])) ++from;
    return from;
  };
  const auto is_blank = [](char c) { return c == ' ' || c == '\t'; };
  next = skip(next + 1, is_blank);
  const std::size_t after_number = skip(next, is_digit);
  return text.substr(after_number).starts_with('\t') ? skip(after_number, is_blank) : next;
}

struct Base64 {
  static constexpr std::size_t kBits = 6;
  static constexpr std::size_t kAlignments = 4;
  static constexpr std::size_t kShortestPiece = 8;
  static constexpr Symbols kSymbols =
      make_symbols("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/",
                   "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_");

  static Bytes are_symbols(Bytes bytes) {
    return are_letters(bytes) | between(bytes, '0', '9') | among(bytes, "+/-_");
  }
  // Names such as read_some_value are most of the runs in source code, and never base64.
  static Bytes are_telling(Bytes bytes) {
    return between(bytes, 'A', 'Z') | between(bytes, '0', '9');
  }
  static std::size_t resume(std::string_view text, Span piece) {
    return after_line_break(text, piece.end);
  }
};

struct Hex {
  static constexpr std::size_t kBits = 4;
  static constexpr std::size_t kAlignments = 2;
  static constexpr std::size_t kShortestPiece = 2;
  static constexpr Symbols kSymbols = make_symbols("0123456789abcdef", "0123456789ABCDEF");

  static Bytes are_symbols(Bytes bytes) {
    return between(bytes | 0x20, 'a', 'f') | between(bytes, '0', '9');
  }
  // Printable text has a digit in the first half of each byte.
  static Bytes are_telling(Bytes bytes) { return between(bytes, '0', '9'); }
  static std::size_t resume(std::string_view text, Span piece) {
    const std::string_view rest = text.substr(piece.end);
    for (const std::string_view gap : {", 0x", ",0x", " 0x", " ", ":", "-"}) {
      if (piece.size() % 2 == 0 && rest.starts_with(gap)) return piece.end + gap.size();
    }
    return after_line_break(text, piece.end);
  }
};

template <typename Code>
class Run final : public Decoding {
 public:
  static void visit_all(std::string_view text, std::size_t shortest, const DecodingVisitor& visit) {
    Run run(text);
    for (std::size_t at = run.find_start(0); at < text.size(); at = run.find_start(at)) {
      at = run.collect(at);
      if (run.symbols_ * Code::kBits / 8 < shortest) continue;
      // The run may start with characters that are not part of the encoded data.
      for (std::size_t skipped = 0; skipped < Code::kAlignments; ++skipped) {
        run.decode(skipped);
        visit(run);
      }
    }
  }

  [[nodiscard]] std::string_view bytes() const override { return bytes_; }

  [[nodiscard]] std::vector<Span> origin(Span decoded) const override {
    const Span wanted{skipped_ + decoded.begin * 8 / Code::kBits,
                      skipped_ + (decoded.end * 8 + Code::kBits - 1) / Code::kBits};
    std::vector<Span> lines;
    auto piece =
        std::prev(std::ranges::upper_bound(pieces_, wanted.begin, {}, &Piece::first_symbol));
    for (; piece != pieces_.end() && piece->first_symbol < wanted.end; ++piece) {
      const std::size_t shift = piece->span.begin - piece->first_symbol;
      const Span part{std::max(piece->span.begin, wanted.begin + shift),
                      std::min(piece->span.end, wanted.end + shift)};
      if (lines.empty() || contains(Span{lines.back().end, part.begin}.of(text_), "\n")) {
        lines.push_back(part);
      }
      lines.back().end = part.end;
    }
    if constexpr (std::is_same_v<Code, Base64>) {
      const std::string_view after = text_.substr(lines.back().end, 2);
      lines.back().end += std::min(after.find_first_not_of('='), after.size());
    }
    return lines;
  }

 private:
  static constexpr std::size_t kBlock = 64;

  struct Piece {
    Span span;
    std::size_t first_symbol;
  };

  explicit Run(std::string_view text) : text_(text) {}

  [[nodiscard]] std::uint8_t symbol(std::size_t at) const {
    return Code::kSymbols[static_cast<unsigned char>(text_[at])];
  }

  // A bit for each of 64 bytes that starts kShortestPiece symbols, a telling one among them.
  static std::uint64_t starts_in(const char* block) {
    std::uint64_t symbols = 0;
    std::uint64_t telling = 0;
    for (std::size_t at = 0; at < kBlock; at += sizeof(Bytes)) {
      symbols |= bits_of(Code::are_symbols(load_bytes(block + at))) << at;
      telling |= bits_of(Code::are_telling(load_bytes(block + at))) << at;
    }
    for (std::size_t reach = 1; reach < Code::kShortestPiece; reach *= 2) {
      symbols &= symbols >> reach;
      telling |= telling >> reach;
    }
    return symbols & telling;
  }

  // The first piece after `from` that may start a run.
  [[nodiscard]] std::size_t find_start(std::size_t from) const {
    for (std::size_t at = from; at < text_.size(); at += kBlock - Code::kShortestPiece) {
      std::uint64_t starts = 0;
      if (at + kBlock <= text_.size()) {
        starts = starts_in(text_.data() + at);
      } else {
        std::array<char, kBlock> last{};
        text_.copy(last.data(), kBlock, at);
        starts = starts_in(last.data());
      }
      if (starts == 0) continue;
      at += static_cast<std::size_t>(std::countr_zero(starts));
      while (at > from && symbol(at - 1) != kNoSymbol) --at;
      return at;
    }
    return text_.size();
  }

  // Returns where the run ends.
  std::size_t collect(std::size_t at) {
    pieces_.clear();
    symbols_ = 0;
    for (;;) {
      Span piece{at, at};
      while (piece.end < text_.size() && symbol(piece.end) != kNoSymbol) ++piece.end;
      if (piece.size() == 0) return at;
      pieces_.push_back({piece, symbols_});
      symbols_ += piece.size();
      at = Code::resume(text_, piece);
    }
  }

  void decode(std::size_t skipped) {
    skipped_ = skipped;
    bytes_.resize(symbols_ * Code::kBits / 8);
    char* out = bytes_.data();
    unsigned pending = 0;
    std::size_t bits = 0;
    for (const Piece& piece : pieces_) {
      for (std::size_t at = piece.span.begin + std::exchange(skipped, 0); at < piece.span.end;
           ++at) {
        pending = pending << Code::kBits | symbol(at);
        if ((bits += Code::kBits) >= 8) *out++ = static_cast<char>(pending >> (bits -= 8));
      }
    }
    bytes_.resize(static_cast<std::size_t>(out - bytes_.data()));
  }

  std::string_view text_;
  std::vector<Piece> pieces_;
  std::size_t symbols_ = 0;
  std::size_t skipped_ = 0;
  std::string bytes_;
};

}  // namespace

void for_each_decoding(std::string_view text, std::size_t shortest, const DecodingVisitor& visit) {
  if (text.size() < shortest) return;
  Unescaped::visit_all(text, '\\', '\\', read_backslash, shortest, visit);
  Unescaped::visit_all(text, '%', '%', read_percent, shortest, visit);
  Unescaped::visit_all(text, '+', '%', read_form, shortest, visit);
  Unescaped::visit_all(text, '&', '&', read_entity, shortest, visit);
  Unescaped::visit_all(text, '\0', '\0', read_nul, shortest, visit);
  Run<Base64>::visit_all(text, shortest, visit);
  Run<Hex>::visit_all(text, shortest, visit);
}

}  // namespace ecluse::secrets
