#include <re2/re2.h>
#include <utf8proc.h>

#include <array>
#include <memory>

#include "inference/tokenizers/steps.h"

namespace ecluse::inference {
namespace {

// What becomes of the matches at which a word is split.
enum class Matches : std::uint8_t { kRemoved, kIsolated, kWithPrevious, kWithNext, kContiguous };

Result<Matches> read_behavior(json::Value name) {
  if (name.is("Removed")) return Matches::kRemoved;
  if (name.is("Isolated")) return Matches::kIsolated;
  if (name.is("MergedWithPrevious")) return Matches::kWithPrevious;
  if (name.is("MergedWithNext")) return Matches::kWithNext;
  if (name.is("Contiguous")) return Matches::kContiguous;
  return unsupported("split behavior", name);
}

PreTokenizer split_at(Finder find, Matches behavior, bool invert = false) {
  return [=, find = std::move(find)](TracedText& text, std::vector<Word>& words) {
    std::vector<Word> out;
    std::vector<Span> matches;
    for (const Word& word : words) {
      if (word.added != kNoToken) {
        out.push_back(word);
        continue;
      }
      std::size_t at = word.span.begin;
      bool after_match = false;
      const auto take = [&](std::size_t end, bool is_match) {
        if (end == at) return;
        const bool joins = (behavior == Matches::kWithPrevious && is_match && !after_match) ||
                           (behavior == Matches::kWithNext && !is_match && after_match) ||
                           (behavior == Matches::kContiguous && is_match == after_match);
        if (joins && at != word.span.begin) {
          out.back().span.end = end;
        } else if (behavior != Matches::kRemoved || !is_match) {
          out.push_back({{at, end}});
        }
        at = end;
        after_match = is_match;
      };
      matches.clear();
      find(word.span.of(text.bytes), matches);
      for (const Span match : matches) {
        take(word.span.begin + match.begin, invert);
        take(word.span.begin + match.end, !invert);
      }
      take(word.span.end, invert);
    }
    words = std::move(out);
  };
}

// `write(text, word, out)` appends each word's new form.
template <typename Write>
PreTokenizer rewrite_words(const Write& write) {
  return [write](TracedText& text, std::vector<Word>& words) {
    TracedText out;
    out.origins.reserve(text.bytes.size() * 3 / 2);
    for (Word& word : words) {
      const std::size_t begin = out.bytes.size();
      if (word.added == kNoToken) {
        write(text, word.span, out);
      } else {
        out.append(text, word.span);
      }
      word.span = {begin, out.bytes.size()};
    }
    text = std::move(out);
  };
}

template <bool (*Test)(char32_t)>
void find_characters(std::string_view text, std::vector<Span>& matches) {
  for_each_character(text, [&](Character each) {
    if (Test(each.code)) matches.push_back(each.span);
  });
}

Finder find_literal(std::string literal) {
  return [literal = std::move(literal)](std::string_view text, std::vector<Span>& matches) {
    for (std::size_t at = 0; (at = text.find(literal, at)) != std::string_view::npos;) {
      matches.push_back({at, at + literal.size()});
      at += literal.size();
    }
  };
}

bool is_punctuation(char32_t c) {
  if (c < 0x80) return c > ' ' && c < 0x7F && !is_alnum(static_cast<char>(c));
  const auto category = utf8proc_category(static_cast<utf8proc_int32_t>(c));
  return category >= UTF8PROC_CATEGORY_PC && category <= UTF8PROC_CATEGORY_PO;
}

enum class Kind : std::uint8_t { kLetter, kNumber, kSpace, kOther };

Kind kind_of(char32_t c) {
  if (is_white_space(c)) return Kind::kSpace;
  if (c < 0x80 && is_alpha(static_cast<char>(c))) return Kind::kLetter;
  const auto category = utf8proc_category(static_cast<utf8proc_int32_t>(c));
  if (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LO) return Kind::kLetter;
  if (category >= UTF8PROC_CATEGORY_ND && category <= UTF8PROC_CATEGORY_NO) return Kind::kNumber;
  return Kind::kOther;
}

// GPT-2's words: an English ending, or a run of one kind with the space before it. A run of white
// space leaves its last character to what follows.
std::size_t end_of_gpt2_word(std::string_view text, std::size_t begin) {
  if (text[begin] == '\'') {
    for (const std::string_view ending : {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"}) {
      if (text.substr(begin).starts_with(ending)) return begin + ending.size();
    }
  }
  const bool after_space = text[begin] == ' ' && begin + 1 < text.size();
  Character last = character_at(text, after_space ? begin + 1 : begin);
  const Kind kind = kind_of(last.code);
  while (last.span.end < text.size()) {
    const Character next = character_at(text, last.span.end);
    if (kind_of(next.code) != kind) {
      return kind == Kind::kSpace && last.span.begin > begin ? last.span.begin : last.span.end;
    }
    last = next;
  }
  return text.size();
}

void find_gpt2_words(std::string_view text, std::vector<Span>& matches) {
  for (std::size_t at = 0; at < text.size(); at = matches.back().end) {
    matches.push_back({at, end_of_gpt2_word(text, at)});
  }
}

void add_byte_level(json::Value description, std::vector<PreTokenizer>& steps) {
  if (flag(description["add_prefix_space"], true)) {
    steps.push_back(rewrite_words([](const TracedText& text, Span word, TracedText& out) {
      if (text.bytes[word.begin] != ' ') out.append(" ", text.origins[word.begin]);
      out.append(text, word);
    }));
  }
  if (flag(description["use_regex"], true)) {
    steps.push_back(split_at(find_gpt2_words, Matches::kIsolated));
  }
  // A byte that Latin-1 prints stands for itself, and the others are numbered from U+0100.
  std::vector<std::string> spellings(256);
  for (char32_t byte = 0, spare = 0x100; byte < spellings.size(); ++byte) {
    const bool prints = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    append_utf8(prints ? byte : spare++, spellings[byte]);
  }
  steps.push_back(rewrite_words([spellings](const TracedText& text, Span word, TracedText& out) {
    for (std::size_t at = word.begin; at < word.end; ++at) {
      out.append(spellings[static_cast<unsigned char>(text.bytes[at])], text.origins[at]);
    }
  }));
}

Result<> add_metaspace(json::Value description, std::vector<PreTokenizer>& steps) {
  const std::string mark = description["replacement"].text();
  if (mark.empty() || utf8_length(mark) != mark.size()) {
    return fail("Metaspace's replacement is not one character");
  }
  const json::Value scheme = description["prepend_scheme"];
  const bool never = scheme.is("never") || !flag(description["add_prefix_space"], true);
  const bool only_first = scheme.is("first");
  steps.push_back(rewrite_words([=](const TracedText& text, Span word, TracedText& out) {
    const std::string_view bytes = word.of(text.bytes);
    const TracedText::Origin first = text.origins[word.begin];
    if (!never && (!only_first || first.begin == 0) && bytes[0] != ' ' &&
        !bytes.starts_with(mark)) {
      out.append(mark, first);
    }
    for (std::size_t at = 0; at < bytes.size(); ++at) {
      out.append(bytes[at] == ' ' ? mark : bytes.substr(at, 1), text.origins[word.begin + at]);
    }
  }));
  if (flag(description["split"], true)) {
    steps.push_back(split_at(find_literal(mark), Matches::kWithNext));
  }
  return {};
}

// In Oniguruma, for which the patterns are written, \s and \d go beyond ASCII. RE2 rejects what
// else it lacks, such as looking ahead, and is made to reject what it would read differently.
std::string for_re2(std::string_view pattern) {
  constexpr std::string_view kSpaces = R"(\t-\r\x{85}\p{Z})";
  std::string out = "(?m)";
  bool in_class = false;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    if (pattern[at] != '\\' || at + 1 == pattern.size()) {
      in_class = pattern[at] == '[' || (in_class && pattern[at] != ']');
      out += pattern[at];
      continue;
    }
    const char escaped = pattern[++at];
    if (escaped == 's') {
      out += in_class ? std::string(kSpaces) : fmt::format("[{}]", kSpaces);
    } else if (escaped == 'S' && !in_class) {
      out += fmt::format("[^{}]", kSpaces);
    } else if (to_lower(escaped) == 'd') {
      out += escaped == 'd' ? "\\p{Nd}" : "\\P{Nd}";
    } else {
      out += {'\\', contains("SwWbBC", {&escaped, 1}) ? 'y' : escaped};
    }
  }
  return out;
}

}  // namespace

Result<Finder> make_finder(json::Value pattern) {
  if (!pattern["Regex"]) {
    std::string literal = TracedText::from(pattern["String"].text()).bytes;
    if (literal.empty()) return fail("a pattern is empty");
    return find_literal(std::move(literal));
  }
  const auto regex = std::make_shared<const RE2>(for_re2(pattern["Regex"].text()), RE2::Quiet);
  if (!regex->ok() || RE2::FullMatch("", *regex)) return unsupported("pattern", pattern["Regex"]);
  return [regex](std::string_view text, std::vector<Span>& matches) {
    const re2::StringPiece whole(text.data(), text.size());
    re2::StringPiece match;
    for (std::size_t at = 0;
         regex->Match(whole, at, text.size(), RE2::UNANCHORED, &match, 1) && !match.empty();) {
      const auto begin = static_cast<std::size_t>(match.data() - text.data());
      at = begin + match.size();
      matches.push_back({begin, at});
    }
  };
}

Result<> add_pre_tokenizers(json::Value description, std::vector<PreTokenizer>& steps) {
  if (is_absent(description)) return {};
  const json::Value type = description["type"];
  if (type.is("Sequence")) {
    for (const json::Value each : description["pretokenizers"].elements()) {
      ECLUSE_TRY(add_pre_tokenizers(each, steps));
    }
  } else if (type.is("WhitespaceSplit") || type.is("Whitespace") || type.is("BertPreTokenizer")) {
    steps.push_back(split_at(find_characters<is_white_space>, Matches::kRemoved));
    if (type.is("Whitespace")) {
      steps.push_back(split_at(find_characters<is_word_character>, Matches::kContiguous));
    } else if (type.is("BertPreTokenizer")) {
      steps.push_back(split_at(find_characters<is_punctuation>, Matches::kIsolated));
    }
  } else if (type.is("Split")) {
    ECLUSE_ASSIGN(auto find, make_finder(description["pattern"]));
    ECLUSE_ASSIGN(const Matches behavior, read_behavior(description["behavior"]));
    steps.push_back(split_at(std::move(find), behavior, flag(description["invert"])));
  } else if (type.is("ByteLevel")) {
    add_byte_level(description, steps);
  } else if (type.is("Metaspace")) {
    return add_metaspace(description, steps);
  } else {
    return unsupported("pre-tokenizer", type);
  }
  return {};
}

}  // namespace ecluse::inference
