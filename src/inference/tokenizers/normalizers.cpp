#include <sodium.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>

#include "inference/tokenizers/steps.h"

namespace ecluse::inference {
namespace {

using Code = utf8proc_int32_t;

utf8proc_category_t category_of(char32_t c) { return utf8proc_category(static_cast<Code>(c)); }

std::string utf8(char32_t c) {
  std::string bytes;
  append_utf8(c, bytes);
  return bytes;
}

// `change(character, rewriter)` is called for each character.
template <typename Change>
Normalizer by_character(Change change) {
  return [change](TracedText& text) {
    Rewriter rewriter(text);
    for_each_character(text.bytes, [&](Character each) { change(each, rewriter); });
    rewriter.finish();
  };
}

// Unicode's normal forms. utf8proc's own whole-text routine loses the offsets, and orders a run of
// marks in quadratic time.
struct NormalForm {
  bool compatibility;
  bool composed;

  struct Part {
    Code code;
    int combining_class;
    TracedText::Origin origin;
  };

  void operator()(TracedText& text) const {
    const std::string_view bytes = text.bytes;
    const auto is_ascii = [&](std::size_t at) { return (bytes[at] & 0x80) == 0; };
    Rewriter rewriter(text);
    std::vector<Part> parts;
    std::string encoded;
    for (std::size_t at = 0; at < bytes.size(); ++at) {
      if (is_ascii(at)) continue;
      // The letter before may take a mark.
      const std::size_t begin = at > 0 ? at - 1 : at;
      while (at < bytes.size() && !is_ascii(at)) ++at;
      decompose(text, {begin, at}, parts);
      order_marks(parts);
      if (composed) compose(parts);
      TracedText& out = rewriter.skip({begin, at});
      for (const Part& part : parts) {
        encoded.clear();
        append_utf8(static_cast<char32_t>(part.code), encoded);
        out.append(encoded, part.origin);
      }
    }
    rewriter.finish();
  }

  void decompose(const TracedText& text, Span run, std::vector<Part>& parts) const {
    const auto options =
        static_cast<utf8proc_option_t>(UTF8PROC_DECOMPOSE | (compatibility ? UTF8PROC_COMPAT : 0));
    parts.clear();
    std::array<Code, 18> codes{};  // Unicode promises that no decomposition is longer.
    for_each_character(run.of(text.bytes), [&](Character each) {
      const auto count = utf8proc_decompose_char(static_cast<Code>(each.code), codes.data(),
                                                 codes.size(), options, nullptr);
      for (const Code code : std::span(codes).first(static_cast<std::size_t>(count))) {
        parts.push_back({code, utf8proc_get_property(code)->combining_class,
                         text.origins[run.begin + each.span.begin]});
      }
    });
  }

  static void order_marks(std::vector<Part>& parts) {
    for (auto begin = parts.begin(); begin != parts.end();) {
      const auto end = std::ranges::find(begin, parts.end(), 0, &Part::combining_class);
      if (end - begin > 1) {
        const TracedText::Origin all{begin->origin.begin, (end - 1)->origin.end};
        std::ranges::stable_sort(begin, end, {}, &Part::combining_class);
        for (auto mark = begin; mark != end; ++mark) mark->origin = all;
      }
      begin = end == begin ? end + 1 : end;
    }
  }

  static void compose(std::vector<Part>& parts) {
    constexpr auto kOptions = static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE);
    constexpr Code kSwallowedVowel = 0x11A7;  // utf8proc 2.8 takes it for a final consonant.
    Part* starter = nullptr;
    Part* next = parts.data();
    for (const Part part : parts) {
      if (starter != nullptr && part.code != kSwallowedVowel &&
          (starter == next - 1 || next[-1].combining_class < part.combining_class)) {
        std::array pair{starter->code, part.code};
        if (utf8proc_normalize_utf32(pair.data(), pair.size(), kOptions) == 1) {
          starter->code = pair[0];
          starter->origin.end = part.origin.end;
          continue;
        }
      }
      if (part.combining_class == 0) starter = next;
      *next++ = part;
    }
    parts.resize(static_cast<std::size_t>(next - parts.data()));
  }
};

// SentencePiece's table of replacements: a double-array trie, then the strings that it points to.
class CharacterMap {
 public:
  static Result<CharacterMap> parse(std::string_view base64) {
    std::string bytes(base64.size(), '\0');
    std::size_t size = 0;
    std::uint32_t trie_size = 0;
    const bool decoded = sodium_base642bin(reinterpret_cast<unsigned char*>(bytes.data()),
                                           bytes.size(), base64.data(), base64.size(), nullptr,
                                           &size, nullptr, sodium_base64_VARIANT_ORIGINAL) == 0;
    if (size >= sizeof trie_size) std::memcpy(&trie_size, bytes.data(), sizeof trie_size);
    if (!decoded || trie_size < 4 || trie_size > size - sizeof trie_size) {
      return fail("the Precompiled normalizer's table is broken");
    }
    CharacterMap map;
    map.units_.resize(trie_size / 4);
    std::memcpy(map.units_.data(), bytes.data() + 4, map.units_.size() * 4);
    map.strings_ = bytes.substr(4 + trie_size, size - 4 - trie_size);
    if (TracedText::from(map.strings_).bytes != map.strings_) {
      return fail("the Precompiled normalizer's table is not UTF-8");
    }
    for (const std::string_view replacement : split(map.strings_, '\0')) {
      if (replacement.size() > kLongestReplacement) {
        return fail("the Precompiled normalizer has a replacement of more than {} bytes",
                    kLongestReplacement);
      }
    }
    return map;
  }

  // Like the `tokenizers` library, and unlike SentencePiece, this goes by grapheme.
  void operator()(TracedText& text) const {
    const std::string_view bytes = text.bytes;
    Rewriter rewriter(text);
    const auto replace = [&](Span part) {
      const auto with = find(part.of(bytes));
      if (with) rewriter.replace(part, *with);
      return with.has_value();
    };
    for (Span grapheme; grapheme.end < bytes.size();) {
      grapheme = grapheme_at(bytes, grapheme.end);
      if ((grapheme.size() < 6 && replace(grapheme)) || grapheme.size() == 1) continue;
      for_each_character(grapheme.of(bytes), [&](Character each) {
        replace({grapheme.begin + each.span.begin, grapheme.begin + each.span.end});
      });
    }
    rewriter.finish();
  }

 private:
  static Span grapheme_at(std::string_view text, std::size_t begin) {
    Character last = character_at(text, begin);
    for (Code state = 0; last.span.end < text.size();) {
      const Character next = character_at(text, last.span.end);
      const bool plain = (last.code | next.code) < 0x80 && last.code != '\r';
      if (plain || utf8proc_grapheme_break_stateful(static_cast<Code>(last.code),
                                                    static_cast<Code>(next.code), &state)) {
        break;
      }
      last = next;
    }
    return {begin, last.span.end};
  }

  // The replacement for the shortest start of `key` that has one.
  [[nodiscard]] std::optional<std::string_view> find(std::string_view key) const {
    const auto offset = [](std::uint32_t unit) { return (unit >> 10) << ((unit & 0x200) >> 6); };
    std::size_t node = offset(units_[0]);
    for (const char each : key) {
      const auto byte = static_cast<unsigned char>(each);
      node ^= byte;
      if (byte == 0 || node >= units_.size() || (units_[node] & 0x800000FF) != byte) break;
      const bool has_leaf = (units_[node] & 0x100) != 0;
      node ^= offset(units_[node]);
      if (!has_leaf || node >= units_.size()) continue;
      const std::size_t at = units_[node] & 0x7FFFFFFF;
      if (at >= strings_.size() || continues_character(strings_[at])) break;
      return strings_.c_str() + at;
    }
    return std::nullopt;
  }

  std::vector<std::uint32_t> units_;
  std::string strings_;
};

void lower(Character each, Rewriter& rewriter) {
  const auto lowered = each.code < 0x80
                           ? static_cast<char32_t>(to_lower(static_cast<char>(each.code)))
                           : static_cast<char32_t>(utf8proc_tolower(static_cast<Code>(each.code)));
  if (lowered == each.code) return;
  rewriter.replace(each.span, each.code == U'\u0130' ? "i\u0307" : utf8(lowered));
}

Normalizer without_marks(utf8proc_category_t last) {
  return by_character([last](Character each, Rewriter& rewriter) {
    if (each.code < 0x80) return;
    const auto category = category_of(each.code);
    if (category >= UTF8PROC_CATEGORY_MN && category <= last) rewriter.skip(each.span);
  });
}

void clean_for_bert(Character each, Rewriter& rewriter) {
  const char32_t c = each.code;
  if (c >= ' ' && c < 0x7F) return;
  const bool is_control = category_of(c) >= UTF8PROC_CATEGORY_CC;
  if (c == 0xFFFD || (is_control && c != '\t' && c != '\n' && c != '\r')) {
    rewriter.skip(each.span);
  } else if (is_white_space(c)) {
    rewriter.replace(each.span, " ");
  }
}

void set_ideograph_apart(Character each, Rewriter& rewriter) {
  const auto in = [&](char32_t first, char32_t last) {
    return each.code >= first && each.code <= last;
  };
  if (in(0x3400, 0x4DBF) || in(0x4E00, 0x9FFF) || in(0xF900, 0xFAFF) || in(0x20000, 0x2A6DF) ||
      in(0x2A700, 0x2B81F) || in(0x2B920, 0x2CEAF) || in(0x2F800, 0x2FA1F)) {
    rewriter.replace(each.span, ' ' + utf8(each.code) + ' ');
  }
}

void add_bert(json::Value description, std::vector<Normalizer>& steps) {
  const bool lowercase = flag(description["lowercase"], true);
  if (flag(description["clean_text"], true)) steps.push_back(by_character(clean_for_bert));
  if (flag(description["handle_chinese_chars"], true)) {
    steps.push_back(by_character(set_ideograph_apart));
  }
  if (flag(description["strip_accents"], lowercase)) {
    steps.emplace_back(NormalForm{.compatibility = false, .composed = false});
    steps.push_back(without_marks(UTF8PROC_CATEGORY_MN));
  }
  if (lowercase) steps.push_back(by_character(lower));
}

Normalizer strip(bool left, bool right) {
  return [=](TracedText& text) {
    const std::size_t begin = left ? after_white_space(text.bytes, 0) : 0;
    const std::size_t size = text.bytes.size();
    const std::size_t end = right ? std::max(begin, before_white_space(text.bytes, size)) : size;
    Rewriter rewriter(text);
    if (begin > 0) rewriter.skip({0, begin});
    if (end < size) rewriter.skip({end, size});
    rewriter.finish();
  };
}

// Our texts are well-formed, and JSON's may hold a lone surrogate.
std::string well_formed(json::Value string) { return TracedText::from(string.text()).bytes; }

}  // namespace

Result<> add_normalizers(json::Value description, std::vector<Normalizer>& steps) {
  if (is_absent(description)) return {};
  const std::string type = description["type"].text();
  if (type == "Sequence") {
    for (const json::Value each : description["normalizers"].elements()) {
      ECLUSE_TRY(add_normalizers(each, steps));
    }
  } else if (type == "NFC" || type == "NFD" || type == "NFKC" || type == "NFKD") {
    steps.emplace_back(NormalForm{type.starts_with("NFK"), type.ends_with('C')});
  } else if (type == "BertNormalizer") {
    add_bert(description, steps);
  } else if (type == "Lowercase") {
    steps.push_back(by_character(lower));
  } else if (type == "StripAccents") {
    steps.push_back(without_marks(UTF8PROC_CATEGORY_ME));
  } else if (type == "Strip") {
    steps.push_back(strip(flag(description["strip_left"]), flag(description["strip_right"])));
  } else if (type == "Precompiled") {
    ECLUSE_ASSIGN(auto map, CharacterMap::parse(description["precompiled_charsmap"].text()));
    steps.emplace_back(std::move(map));
  } else if (type == "Prepend") {
    steps.emplace_back([prefix = well_formed(description["prepend"])](TracedText& text) {
      if (text.bytes.empty()) return;
      text.bytes.insert(0, prefix);
      text.origins.insert(text.origins.begin(), prefix.size(), text.origins.front());
    });
  } else if (type == "Replace") {
    ECLUSE_ASSIGN(auto find, make_finder(description["pattern"]));
    steps.emplace_back([find, with = well_formed(description["content"])](TracedText& text) {
      std::vector<Span> matches;
      find(text.bytes, matches);
      Rewriter rewriter(text);
      for (const Span match : matches) rewriter.replace(match, with);
      rewriter.finish();
    });
  } else {
    return unsupported("normalizer", description["type"]);
  }
  return {};
}

}  // namespace ecluse::inference
