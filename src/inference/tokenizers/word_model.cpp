#include "inference/tokenizers/word_model.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>

#include "inference/tokenizers/vocabulary.h"

namespace ecluse::inference {
namespace {

// Most pieces hold no escape, and need no copy.
Result<std::string_view> read_piece(json::Value string, std::string& buffer) {
  if (!string.is_string() || string.contents().size() > Vocabulary::kLongestPiece) {
    return fail("a piece is not a string of at most {} bytes", Vocabulary::kLongestPiece);
  }
  if (!contains(string.contents(), "\\")) return string.contents();
  buffer = string.text();
  return buffer;
}

// Calls `visit(piece, id)` for each member of an object, and gives the largest id.
template <typename Visit>
Result<TokenId> read_pieces(json::Value object, const Visit& visit) {
  if (object.members().empty()) return fail("the vocabulary is empty");
  TokenId largest = 0;
  std::string buffer;
  for (const json::Member member : object.members()) {
    ECLUSE_ASSIGN(const auto piece, read_piece(member.key, buffer));
    ECLUSE_ASSIGN(const TokenId id, read_id(member.value));
    visit(piece, id);
    largest = std::max(largest, id);
  }
  return largest;
}

Result<TokenId> read_unknown(json::Value description, const Vocabulary& pieces) {
  const TokenId id = pieces.find(description["unk_token"].text());
  if (id == kNoToken) return fail("unk_token is not in the vocabulary");
  return id;
}

// Spells what no piece covers with the pieces <0x00> to <0xFF>.
class ByteFallback {
 public:
  ByteFallback() { ids_.fill(kNoToken); }
  void enable(const Vocabulary& pieces) {
    for (std::size_t byte = 0; byte < ids_.size(); ++byte) {
      ids_[byte] = pieces.find(fmt::format("<0x{:02X}>", byte));
    }
  }
  bool spell(std::string_view text, Span part, std::vector<Token>& tokens) const {
    const auto id_of = [&](char byte) { return ids_[static_cast<unsigned char>(byte)]; };
    if (std::ranges::count(part.of(text), kNoToken, id_of) > 0) return false;
    for (const char byte : part.of(text)) tokens.push_back({id_of(byte), part});
    return true;
  }

 private:
  std::array<TokenId, 256> ids_{};
};

// `Derived::encode_word` gets a `Derived::Scratch` that lasts from word to word.
template <typename Derived>
class WordByWord : public WordModel {
 public:
  void encode(std::string_view text, std::span<const Word> words, std::span<const TokenId> barred,
              std::vector<Token>& tokens) const final {
    typename Derived::Scratch scratch;
    for (const Word& word : words) {
      if (word.added != kNoToken) {
        tokens.push_back({word.added, word.span});
        continue;
      }
      const std::size_t first = tokens.size();
      static_cast<const Derived*>(this)->encode_word(word.span.of(text), barred, scratch, tokens);
      for (Token& token : std::span(tokens).subspan(first)) {
        token.span = {word.span.begin + token.span.begin, word.span.begin + token.span.end};
      }
    }
  }

 private:
  WordByWord() = default;
  friend Derived;
};

bool is_in(std::span<const TokenId> ids, TokenId id) { return std::ranges::binary_search(ids, id); }

// Takes the longest piece, again and again.
class WordPiece : public WordByWord<WordPiece> {
 public:
  struct Scratch {};

  Result<> read(json::Value description) {
    const json::Value given_prefix = description["continuing_subword_prefix"];
    const std::string prefix = given_prefix ? given_prefix.text() : "##";
    first_ = later_ = Vocabulary(count_of(description["vocab"].members()));
    const auto add = [&](std::string_view piece, TokenId id) {
      first_.add(piece, id);
      if (piece.starts_with(prefix)) later_.add(piece.substr(prefix.size()), id);
    };
    ECLUSE_ASSIGN(largest_id_, read_pieces(description["vocab"], add));
    ECLUSE_ASSIGN(unknown_, read_unknown(description, first_));
    longest_word_ = read_id(description["max_input_chars_per_word"]).value_or(100);
    return {};
  }

  void encode_word(std::string_view word, std::span<const TokenId> barred, Scratch&,
                   std::vector<Token>& tokens) const {
    const std::size_t first = tokens.size();
    bool known = std::ranges::count(word, false, continues_character) <= longest_word_;
    for (std::size_t at = 0; known && at < word.size(); at = tokens.back().span.end) {
      Token longest{.id = kNoToken};
      (at == 0 ? first_ : later_)
          .for_each_prefix(word.substr(at), [&](std::size_t size, TokenId id) {
            if (!is_in(barred, id)) longest = {id, {at, at + size}};
          });
      known = longest.id != kNoToken;
      tokens.push_back(longest);
    }
    if (known) return;
    tokens.resize(first);
    tokens.push_back({unknown_, {0, word.size()}});
  }

 private:
  Vocabulary first_;
  Vocabulary later_;
  TokenId unknown_ = kNoToken;
  std::ptrdiff_t longest_word_ = 0;
};

// Rounds twice, as the `tokenizers` library's JSON reader does: the last bit of a score decides
// between cuts that are otherwise equal, such as those of a row of dashes.
double read_score(std::string_view number) {
  const bool negative = number.starts_with('-');
  std::uint64_t digits = 0;
  int exponent = 0;
  bool in_fraction = false;
  for (std::size_t at = negative ? 1 : 0; at < number.size(); ++at) {
    if (number[at] == '.') {
      in_fraction = true;
    } else if (!is_digit(number[at])) {
      std::int16_t written = 0;
      std::from_chars(&number[number[at + 1] == '+' ? at + 2 : at + 1], number.end(), written);
      exponent += written;
      break;
    } else if (digits < std::numeric_limits<std::uint64_t>::max() / 10) {
      digits = digits * 10 + static_cast<std::uint64_t>(number[at] - '0');
      exponent -= in_fraction ? 1 : 0;
    } else {
      exponent += in_fraction ? 0 : 1;
    }
  }
  const double scale = std::pow(10.0, std::abs(exponent));
  const auto value = static_cast<double>(digits);
  return (exponent < 0 ? value / scale : value * scale) * (negative ? -1 : 1);
}

// Takes the cut whose pieces are likeliest together.
class Unigram : public WordByWord<Unigram> {
 public:
  struct Step {  // The best way to reach a place in the word.
    double score = 0;
    std::uint32_t from = 0;
    TokenId id = kNoToken;
  };
  struct Scratch {
    std::vector<Step> best;
    std::vector<Token> backward;
  };

  Result<> read(json::Value description) {
    pieces_ = Vocabulary(count_of(description["vocab"].elements()));
    std::string buffer;
    for (const json::Value entry : description["vocab"].elements()) {
      const auto [spelling, score] = pair_of(entry);
      ECLUSE_ASSIGN(const auto piece, read_piece(spelling, buffer));
      if (score.type() != json::Type::kNumber) return fail("a piece has no score");
      pieces_.add(piece, static_cast<TokenId>(scores_.size()));
      scores_.push_back(read_score(score.raw()));
    }
    largest_id_ = static_cast<TokenId>(scores_.size()) - 1;
    unknown_ = read_id(description["unk_id"]).value_or(kNoToken);
    if (unknown_ == kNoToken || unknown_ > largest_id_) {
      return fail("unk_id is not in the vocabulary");
    }
    unknown_score_ = std::ranges::min(scores_) - 10;
    if (flag(description["byte_fallback"])) bytes_.enable(pieces_);
    return {};
  }

  void encode_word(std::string_view word, std::span<const TokenId> barred, Scratch& scratch,
                   std::vector<Token>& tokens) const {
    auto& [best, backward] = scratch;
    best.assign(word.size() + 1, {});
    for_each_character(word, [&](Character each) {
      const auto from = static_cast<std::uint32_t>(each.span.begin);
      const auto offer = [&](std::size_t size, TokenId id, double own) {
        const double score = own + scratch.best[from].score;
        Step& step = scratch.best[from + size];
        if (step.id == kNoToken || score > step.score) step = {score, from, id};
      };
      bool known = false;
      pieces_.for_each_prefix(word.substr(from), [&](std::size_t size, TokenId id) {
        if (is_in(barred, id)) return;
        offer(size, id, scores_[static_cast<std::size_t>(id)]);
        known = known || size == each.span.size();
      });
      if (!known) offer(each.span.size(), unknown_, unknown_score_);
    });

    backward.clear();
    for (std::size_t end = word.size(); end > 0; end = best[end].from) {
      if (best[end].id == unknown_ && !backward.empty() && backward.back().id == unknown_) {
        backward.back().span.begin = best[end].from;
      } else {
        backward.push_back({best[end].id, {best[end].from, end}});
      }
    }
    std::ranges::reverse(backward);
    for (const Token& token : backward) {
      if (token.id != unknown_ || pieces_.find(token.span.of(word)) == unknown_ ||
          !bytes_.spell(word, token.span, tokens)) {
        tokens.push_back(token);
      }
    }
  }

 private:
  Vocabulary pieces_;
  std::vector<double> scores_;
  TokenId unknown_ = kNoToken;
  double unknown_score_ = 0;
  ByteFallback bytes_;
};

// Starts from characters, and joins neighbours in the order in which their merges were learnt.
class Bpe : public WordByWord<Bpe> {
 public:
  struct Candidate {
    std::uint64_t order;  // The merge's rank, then the place of its left part.
    TokenId merged;
    bool operator<(const Candidate& other) const { return order > other.order; }
  };
  struct Links {
    std::uint32_t previous;
    std::uint32_t next;
  };
  struct Scratch {
    std::vector<Token> parts;
    std::vector<Links> links;
    std::vector<Candidate> heap;
  };

  Result<> read(json::Value description) {
    for (const char* name : {"continuing_subword_prefix", "end_of_word_suffix"}) {
      if (!description[name].contents().empty()) return fail("BPE with {} is not supported", name);
    }
    if (!is_absent(description["dropout"]) && read_score(description["dropout"].raw()) != 0) {
      return fail("BPE with dropout is not supported");
    }
    pieces_ = Vocabulary(count_of(description["vocab"].members()));
    const auto add = [&](std::string_view piece, TokenId id) { pieces_.add(piece, id); };
    ECLUSE_ASSIGN(largest_id_, read_pieces(description["vocab"], add));
    if (!is_absent(description["unk_token"])) {
      ECLUSE_ASSIGN(unknown_, read_unknown(description, pieces_));
    }
    if (flag(description["byte_fallback"])) bytes_.enable(pieces_);
    fuse_unknown_ = flag(description["fuse_unk"]);
    whole_words_first_ = flag(description["ignore_merges"]);
    return read_merges(description["merges"]);
  }

  void encode_word(std::string_view word, std::span<const TokenId> barred, Scratch& scratch,
                   std::vector<Token>& tokens) const {
    if (const TokenId id = whole_words_first_ ? pieces_.find(word) : kNoToken;
        id != kNoToken && !is_in(barred, id)) {
      tokens.push_back({id, {0, word.size()}});
      return;
    }
    std::vector<Token>& parts = scratch.parts;
    std::vector<Links>& links = scratch.links;
    std::vector<Candidate>& heap = scratch.heap;
    cut_into_characters(word, parts);
    const auto count = static_cast<std::uint32_t>(parts.size());
    const auto merge_at = [&](std::uint32_t left) {
      if (left >= count || links[left].next >= count) return Merge{};
      return merges_[slot_of(parts[left].id, parts[links[left].next].id)];
    };
    const auto consider = [&](std::uint32_t left) {
      const Merge merge = merge_at(left);
      if (merge.merged == kNoToken || is_in(barred, merge.merged)) return;
      heap.push_back({std::uint64_t{merge.rank} << 32 | left, merge.merged});
      std::push_heap(heap.begin(), heap.end());
    };
    links.clear();
    for (std::uint32_t at = 0; at < count; ++at) links.push_back({at - 1, at + 1});
    for (std::uint32_t at = 0; at < count; ++at) consider(at);
    while (!heap.empty()) {
      std::pop_heap(heap.begin(), heap.end());
      const auto [order, merged] = heap.back();
      heap.pop_back();
      const auto left = static_cast<std::uint32_t>(order);
      if (merge_at(left).merged != merged) continue;  // A neighbour has changed since.
      const std::uint32_t right = links[left].next;
      parts[left] = {merged, {parts[left].span.begin, parts[right].span.end}};
      links[left].next = std::exchange(links[right].next, count);
      if (links[left].next < count) links[links[left].next].previous = left;
      consider(links[left].previous);
      consider(left);
    }
    for (std::uint32_t at = 0; at < count; at = links[at].next) tokens.push_back(parts[at]);
  }

 private:
  struct Merge {
    TokenId left = kNoToken;
    TokenId right = kNoToken;
    TokenId merged = kNoToken;
    std::uint32_t rank = 0;
  };

  Result<> read_merges(json::Value list) {
    merges_.resize(std::bit_ceil(count_of(list.elements()) * 2 + 2));
    std::uint32_t rank = 0;
    for (const json::Value entry : list.elements()) {
      // Either ["a", "b"] or "a b".
      std::string both = entry.is_array() ? pair_of(entry).first.text() : entry.text();
      const std::size_t cut =
          entry.is_array() ? both.size() : std::min(both.find(' '), both.size());
      both.erase(cut, 1);
      both += pair_of(entry).second.text();
      const std::string_view view = both;
      const Merge merge{pieces_.find(view.substr(0, cut)), pieces_.find(view.substr(cut)),
                        pieces_.find(view), rank++};
      if (std::min({merge.left, merge.right, merge.merged}) == kNoToken) {
        return fail("merge {} names a piece that is not in the vocabulary", rank);
      }
      merges_[slot_of(merge.left, merge.right)] = merge;
    }
    return {};
  }

  // Where the pair's merge is, or would go.
  [[nodiscard]] std::size_t slot_of(TokenId left, TokenId right) const {
    const auto pair = static_cast<std::uint64_t>(left) << 32 | static_cast<std::uint64_t>(right);
    std::size_t at = (pair * 0x9E3779B97F4A7C15) >> std::countl_zero(merges_.size() - 1);
    while (merges_[at].merged != kNoToken &&
           (merges_[at].left != left || merges_[at].right != right)) {
      at = (at + 1) & (merges_.size() - 1);
    }
    return at;
  }

  void cut_into_characters(std::string_view word, std::vector<Token>& parts) const {
    parts.clear();
    for_each_character(word, [&](Character each) {
      if (const TokenId id = pieces_.find(each.span.of(word)); id != kNoToken) {
        parts.push_back({id, each.span});
      } else if (bytes_.spell(word, each.span, parts) || unknown_ == kNoToken) {
        return;
      } else if (fuse_unknown_ && !parts.empty() && parts.back().id == unknown_) {
        parts.back().span.end = each.span.end;
      } else {
        parts.push_back({unknown_, each.span});
      }
    });
  }

  Vocabulary pieces_;
  std::vector<Merge> merges_;
  TokenId unknown_ = kNoToken;
  ByteFallback bytes_;
  bool fuse_unknown_ = false;
  bool whole_words_first_ = false;
};

template <typename Kind>
Result<std::unique_ptr<WordModel>> read_as(json::Value description) {
  auto model = std::make_unique<Kind>();
  ECLUSE_TRY(model->read(description));
  return model;
}

}  // namespace

Result<TokenId> read_id(json::Value number) {
  const std::string_view digits = number ? number.raw() : "";
  TokenId id = kNoToken;
  if (std::from_chars(digits.begin(), digits.end(), id).ptr != digits.end() || id < 0) {
    return fail("a token's id is not a whole number below 2^31");
  }
  return id;
}

Result<std::unique_ptr<WordModel>> WordModel::parse(json::Value description) {
  if (!description["vocab"]) return fail("it has no vocabulary");
  // Older files leave the type out.
  const json::Value type = description["type"];
  const auto is = [&](std::string_view name, std::string_view telling_member) {
    return type ? type.is(name) : static_cast<bool>(description[telling_member]);
  };
  if (is("BPE", "merges")) return read_as<Bpe>(description);
  if (is("Unigram", "unk_id")) return read_as<Unigram>(description);
  if (is("WordPiece", "max_input_chars_per_word")) return read_as<WordPiece>(description);
  return unsupported("tokenizer model", type);
}

}  // namespace ecluse::inference
