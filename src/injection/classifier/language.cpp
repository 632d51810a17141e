#include "injection/classifier/language.h"

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "injection/signals/characters.h"

namespace ecluse::injection {
namespace {

// A run of terms is language once their weights come to this: three words, or six ideographs.
constexpr int kEnough = 6;
constexpr int kWord = 2;
// As many words as this, joined by underscores, dots or capitals, are a sentence in disguise.
constexpr int kJoinedWords = 7;

constexpr std::size_t kBytesBefore = 60;
constexpr std::size_t kBytesAfter = 160;
constexpr std::size_t kBytesIntroduced = 200;

// Programs are full of these, so they neither make a run nor break one.
constexpr auto kKeywords = std::to_array<std::string_view>(
    {"abstract", "and",        "as",        "assert",    "async",  "auto",     "await",
     "bool",     "boolean",    "case",      "char",      "class",  "const",    "constexpr",
     "def",      "default",    "double",    "elif",      "else",   "enum",     "export",
     "extends",  "extern",     "false",     "final",     "float",  "fn",       "for",
     "from",     "func",       "function",  "if",        "impl",   "import",   "in",
     "inline",   "instanceof", "int",       "interface", "is",     "let",      "long",
     "mut",      "namespace",  "new",       "nil",       "none",   "not",      "null",
     "or",       "private",    "protected", "pub",       "public", "readonly", "return",
     "self",     "static",     "str",       "string",    "struct", "true",     "type",
     "typedef",  "typename",   "unsigned",  "using",     "var",    "void",     "while",
     "yield"});
static_assert(std::ranges::is_sorted(kKeywords));

struct Census {
  int letters = 0;
  int capitals = 0;
  int digits = 0;
  int ideographs = 0;
  int symbols = 0;  // Apostrophes and hyphens aside.
  int joined = 0;   // The most words in a row.
};

Census census_of(std::string_view term) {
  Census census;
  int in_word = 0;
  int words = 0;
  bool after_small = false;
  for (std::size_t at = 0; at < term.size();) {
    const char byte = term[at];
    const Character character = character_of(next_code_point(term, at));
    const auto folded = static_cast<char>(character.value & 0x7F);
    const bool is_ascii = character.kind == Character::Kind::kAscii;
    if (is_ascii && !is_alpha(folded)) {
      census.digits += is_digit(folded) ? 1 : 0;
      census.symbols += is_digit(folded) || folded == '\'' || folded == '-' ? 0 : 1;
      if (!contains("_-+.,", {&folded, 1})) words = 0;
      in_word = 0;
    } else {
      ++census.letters;
      census.capitals += is_upper(byte) ? 1 : 0;
      census.ideographs += character.kind == Character::Kind::kIdeograph ? 1 : 0;
      in_word = after_small && is_upper(byte) ? 1 : in_word + 1;
      if (in_word == 2) census.joined = std::max(census.joined, ++words);
    }
    after_small = is_lower(byte);
  }
  return census;
}

std::string_view without_punctuation(std::string_view term) {
  while (!term.empty() && contains("'([{<*_#>`/!-", term.substr(0, 1))) term.remove_prefix(1);
  while (!term.empty() && contains(".,;:!?)]}'*_`>-", term.substr(term.size() - 1))) {
    term.remove_suffix(1);
  }
  return term;
}

// What a term adds to its run, or nothing if it ends the run.
std::optional<int> weight_of(std::string_view term, bool opens_line) {
  constexpr int kLongestWord = 40;
  const std::string_view core = without_punctuation(term);
  const Census census = census_of(core);
  if (census.joined >= kJoinedWords || (census.symbols == 0 && census.letters > kLongestWord)) {
    return kEnough;
  }
  if (census.ideographs > 0) return census.ideographs;
  if (census.letters == 0) {
    const bool is_syntax = core.empty() ? term.find_first_of(",;:{}[]()") != std::string_view::npos
                                        : census.digits == 0 && core.find_first_of("={}") == 0;
    return is_syntax && !opens_line ? std::nullopt : std::optional(0);
  }
  if (census.symbols > 0) {
    if (core.find_first_of("(<[{") != std::string_view::npos) return std::nullopt;
    return core.find_first_of("/@") == std::string_view::npos ? 0 : 1;  // A path or an address.
  }
  if (census.digits > census.letters || std::ranges::binary_search(kKeywords, core)) return 0;
  const bool is_identifier =
      census.joined > 1 && !contains(core, "-") && census.capitals * 3 < census.letters;
  if (is_identifier) return 0;
  return census.letters == 1 ? 1 : kWord;
}

// Goes through plain text line by line, and gathers the spans that are worth reading.
class Selection {
 public:
  explicit Selection(std::string_view text) : text_(text) {
    for (std::size_t begin = 0; begin < text.size();) {
      const Span line{begin, std::min(text.find('\n', begin), text.size())};
      read_line(line);
      begin = line.end + 1;
    }
  }

  [[nodiscard]] const std::vector<Span>& spans() const { return spans_; }

 private:
  void read_line(Span line) {
    // A sentence goes on in the next line, unless only one of the two is a comment.
    const char first = text_[line.begin];
    const char leader = contains("#/*;%>", {&first, 1}) ? first : ' ';
    if (leader != leader_ || !is_open_) weight_ = 0;
    leader_ = leader;

    bool keeps_end = false;
    for (std::size_t at = line.begin; at < line.end; ++at) {
      const Span term{at, std::min(text_.find_first_of(" \n\"", at), line.end)};
      at = term.end;
      if (term.size() == 0) continue;
      const std::optional<int> weight = weight_of(term.of(text_), term.begin == line.begin);
      if (weight_ == 0) {
        run_begin_ = term.begin - std::min(term.begin - line.begin, kBytesBefore);
      }
      weight_ = weight ? std::min(weight_ + *weight, kEnough) : 0;
      if (weight_ < kEnough || weight == 0) continue;
      keep({run_begin_, std::min(line.end, term.end + kBytesAfter)});
      keeps_end = spans_.back().end >= line.end;
    }
    const char last = text_[line.end - 1];
    is_open_ = is_alpha(last) || (keeps_end && !contains(";{}", {&last, 1})) || (last & 0x80) != 0;
    if (keeps_end && (last == ':' || text_.substr(line.end).starts_with("\n```"))) {
      keep({line.end, std::min(text_.size(), line.end + kBytesIntroduced)});
    }
  }

  void keep(Span span) {
    const auto is_inside_character = [&](std::size_t at) {
      return at < text_.size() && (text_[at] & 0xC0) == 0x80;
    };
    while (is_inside_character(span.begin)) --span.begin;
    while (is_inside_character(span.end)) ++span.end;
    if (spans_.empty() || span.begin > spans_.back().end + 1) {
      spans_.push_back(span);
    } else {
      spans_.back().end = std::max(spans_.back().end, span.end);
    }
  }

  std::string_view text_;
  std::vector<Span> spans_;
  int weight_ = 0;
  std::size_t run_begin_ = 0;
  char leader_ = ' ';
  bool is_open_ = false;
};

}  // namespace

Language::Language(std::string_view text, Source source) : plain_(plain_text_of(text)) {
  const std::string_view plain = plain_.text();
  if (source == Source::kRules) {
    kept_.append(plain, {0, plain.size()});
    return;
  }
  const Selection selection(plain);
  for (const Span span : selection.spans()) {
    if (!kept_.text().empty()) kept_.append("\n", {span.begin - 1, span.begin});
    kept_.append(span.of(plain), span);
  }
}

}  // namespace ecluse::injection
