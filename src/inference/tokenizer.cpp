#include "inference/tokenizer.h"

#include <algorithm>
#include <bitset>

#include "base/json.h"
#include "inference/tokenizers/steps.h"
#include "inference/tokenizers/vocabulary.h"
#include "inference/tokenizers/word_model.h"

namespace ecluse::inference {
namespace {

struct AddedToken {
  std::string content;
  TokenId id = kNoToken;
  bool special = false;
  bool single_word = false;
  bool takes_space_before = false;
  bool takes_space_after = false;
};

// Tokens that are picked out of the text before it is cut into words.
class AddedTokens {
 public:
  AddedTokens() = default;
  explicit AddedTokens(std::vector<AddedToken> tokens)
      : tokens_(std::move(tokens)), contents_(tokens_.size()) {
    for (TokenId index = 0; const AddedToken& token : tokens_) {
      contents_.add(token.content, index++);
      first_bytes_.set(static_cast<unsigned char>(token.content[0]));
    }
  }

  [[nodiscard]] std::vector<Word> split(std::string_view text, Specials specials) const {
    std::vector<Word> words;
    std::size_t taken = 0;
    for (std::size_t at = 0; at < text.size();) {
      const Token found = first_bytes_[static_cast<unsigned char>(text[at])]
                              ? contents_.longest_prefix(text.substr(at))
                              : Token{.id = kNoToken};
      if (found.id == kNoToken) {
        ++at;
        continue;
      }
      const AddedToken& token = tokens_[static_cast<std::size_t>(found.id)];
      Span span{at, at + found.span.size()};
      at = span.end;
      if (token.special && specials == Specials::kAsText) continue;
      if (token.single_word && touches_a_word(text, span)) continue;
      if (token.takes_space_before && span.begin > taken) {
        span.begin = taken + before_white_space(text.substr(taken), span.begin - taken);
      }
      if (token.takes_space_after) span.end = after_white_space(text, std::max(span.end, taken));
      if (taken < span.begin) words.push_back({{taken, span.begin}});
      words.push_back({span, token.id});
      taken = span.end;
    }
    if (taken < text.size()) words.push_back({{taken, text.size()}});
    return words;
  }

 private:
  static bool touches_a_word(std::string_view text, Span span) {
    return (span.begin > 0 && is_word_character(character_before(text, span.begin).code)) ||
           (span.end < text.size() && is_word_character(character_at(text, span.end).code));
  }

  std::vector<AddedToken> tokens_;
  Vocabulary contents_;  // To indexes in tokens_.
  std::bitset<256> first_bytes_;
};

// At most how many bytes one byte becomes in a normalizer or a pre-tokenizer.
double growth_of(json::Value step) {
  const json::Value type = step["type"];
  const auto size_of = [](json::Value text) { return static_cast<double>(text.text().size()); };
  if (type.is("Sequence")) {
    double growth = 1;
    for (const std::string_view list : {"normalizers", "pretokenizers"}) {
      for (const json::Value each : step[list].elements()) growth *= growth_of(each);
    }
    return growth;
  }
  if (type.is("Replace")) {
    const json::Value pattern = step["pattern"];
    const double shortest = pattern["Regex"] ? 1 : std::max(1.0, size_of(pattern["String"]));
    return std::max(1.0, size_of(step["content"]) / shortest);
  }
  if (type.is("Prepend")) return 1 + size_of(step["prepend"]);
  if (type.is("Metaspace")) return 1 + size_of(step["replacement"]);
  if (type.is("Precompiled")) return kLongestReplacement;
  if (type.is("NFKC") || type.is("NFKD")) return 11;
  if (type.is("NFC") || type.is("NFD") || type.is("BertNormalizer")) return 3;
  if (type.is("ByteLevel")) return 4;
  return type.is("Lowercase") ? 1.5 : 1;
}

class Pipeline final : public Tokenizer {
 public:
  Result<> read(json::Value root) {
    ECLUSE_TRY(add_normalizers(root["normalizer"], normalizers_));
    ECLUSE_TRY(add_pre_tokenizers(root["pre_tokenizer"], pre_tokenizers_));
    constexpr double kMostGrowth = 2048;  // XLM-RoBERTa's steps come to 768.
    if (growth_of(root["normalizer"]) * growth_of(root["pre_tokenizer"]) > kMostGrowth) {
      return fail("its steps could make a text more than {} times as long", kMostGrowth);
    }
    ECLUSE_ASSIGN(model_, WordModel::parse(root["model"]));
    largest_id_ = model_->largest_id();
    ECLUSE_TRY(read_added_tokens(root["added_tokens"]));
    return read_post_processor(root["post_processor"]);
  }

  [[nodiscard]] std::vector<Token> encode(std::string_view given,
                                          Specials specials) const override {
    std::vector<Token> tokens;
    TracedText text = TracedText::from(given);
    const std::vector<Word> stretches = added_as_given_.split(text.bytes, specials);
    for (const Word& stretch : stretches) {
      if (stretch.added != kNoToken) {
        tokens.push_back({stretch.added, given_span(text, stretch.span)});
      } else if (stretches.size() == 1) {
        encode_stretch(text, specials, tokens);
      } else {
        TracedText part;
        part.append(text, stretch.span);
        encode_stretch(part, specials, tokens);
      }
    }
    return tokens;
  }

  [[nodiscard]] std::span<const TokenId> opening() const override { return opening_; }
  [[nodiscard]] std::span<const TokenId> closing() const override { return closing_; }
  [[nodiscard]] TokenId largest_id() const override { return largest_id_; }

 private:
  static Span given_span(const TracedText& text, Span part) {
    const TracedText::Origin origin = text.origin_of(part);
    return {origin.begin, origin.end};
  }

  void encode_stretch(TracedText& text, Specials specials, std::vector<Token>& tokens) const {
    for (const Normalizer& normalize : normalizers_) normalize(text);
    std::vector<Word> words = added_when_normalized_.split(text.bytes, specials);
    for (const PreTokenizer& cut : pre_tokenizers_) cut(text, words);
    const std::size_t first = tokens.size();
    // A vocabulary may list the special tokens among its pieces, too.
    const auto barred =
        std::span(special_ids_).first(specials == Specials::kAsText ? special_ids_.size() : 0);
    model_->encode(text.bytes, words, barred, tokens);
    for (Token& token : std::span(tokens).subspan(first)) token.span = given_span(text, token.span);
  }

  Result<TokenId> take_id(json::Value number) {
    ECLUSE_ASSIGN(const TokenId id, read_id(number));
    largest_id_ = std::max(largest_id_, id);
    return id;
  }

  Result<> read_added_tokens(json::Value list) {
    std::vector<AddedToken> as_given;
    std::vector<AddedToken> normalized;
    for (const json::Value entry : list.elements()) {
      ECLUSE_ASSIGN(const TokenId id, take_id(entry["id"]));
      TracedText content = TracedText::from(entry["content"].text());
      const bool is_normalized = flag(entry["normalized"]);
      if (is_normalized && content.bytes.size() <= Vocabulary::kLongestPiece) {
        for (const Normalizer& normalize : normalizers_) normalize(content);
      }
      if (content.bytes.empty()) continue;
      if (content.bytes.size() > Vocabulary::kLongestPiece) {
        return fail("an added token is longer than {} bytes", Vocabulary::kLongestPiece);
      }
      if (flag(entry["special"])) special_ids_.push_back(id);
      (is_normalized ? normalized : as_given)
          .push_back({.content = std::move(content.bytes),
                      .id = id,
                      .special = flag(entry["special"]),
                      .single_word = flag(entry["single_word"]),
                      .takes_space_before = flag(entry["lstrip"]),
                      .takes_space_after = flag(entry["rstrip"])});
    }
    std::ranges::sort(special_ids_);
    added_as_given_ = AddedTokens(std::move(as_given));
    added_when_normalized_ = AddedTokens(std::move(normalized));
    return {};
  }

  Result<> read_post_processor(json::Value description) {
    const json::Value type = description["type"];
    // ByteLevel only trims offsets here.
    if (is_absent(description) || type.is("ByteLevel")) return {};
    if (type.is("TemplateProcessing")) return read_template(description);
    if (type.is("Sequence")) {
      for (const json::Value each : description["processors"].elements()) {
        ECLUSE_TRY(read_post_processor(each));
      }
      return {};
    }
    if (!type.is("BertProcessing") && !type.is("RobertaProcessing")) {
      return unsupported("post-processor", type);
    }
    ECLUSE_ASSIGN(const TokenId first, take_id(pair_of(description["cls"]).second));
    ECLUSE_ASSIGN(const TokenId last, take_id(pair_of(description["sep"]).second));
    opening_.insert(opening_.begin(), first);
    closing_.push_back(last);
    return {};
  }

  Result<> read_template(json::Value description) {
    int texts = 0;
    std::vector<TokenId> before;
    for (const json::Value item : description["single"].elements()) {
      if (item["Sequence"]) {
        ++texts;
        continue;
      }
      const std::string name = item["SpecialToken"]["id"].text();
      const json::Value ids = description["special_tokens"][name]["ids"];
      if (!ids.is_array()) return fail("the template's token \"{}\" has no id", printable(name));
      for (const json::Value number : ids.elements()) {
        ECLUSE_ASSIGN(const TokenId id, take_id(number));
        (texts == 0 ? before : closing_).push_back(id);
      }
    }
    if (texts != 1) return fail("a template that holds the text {} times is not supported", texts);
    opening_.insert(opening_.begin(), before.begin(), before.end());
    return {};
  }

  std::vector<Normalizer> normalizers_;
  std::vector<PreTokenizer> pre_tokenizers_;
  std::unique_ptr<WordModel> model_;
  AddedTokens added_as_given_;
  AddedTokens added_when_normalized_;
  std::vector<TokenId> special_ids_;
  std::vector<TokenId> opening_;
  std::vector<TokenId> closing_;
  TokenId largest_id_ = 0;
};

}  // namespace

Result<std::unique_ptr<Tokenizer>> Tokenizer::parse(std::string_view json) {
  const auto document = json::Document::parse(json);
  if (!document) return fail("it is not JSON: {}", document.error().message);
  auto pipeline = std::make_unique<Pipeline>();
  ECLUSE_TRY(pipeline->read(document->root()));
  return pipeline;
}

}  // namespace ecluse::inference
