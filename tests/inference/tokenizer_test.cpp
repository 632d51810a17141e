// That ids equal the `tokenizers` library's is tested in tests/e2e/test_tokenizers.py.
#include "inference/tokenizer.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <array>

#include "base/files.h"
#include "support/random.h"

namespace ecluse::inference {
namespace {

constexpr std::string_view kUnigram = R"({"type": "Unigram", "unk_id": 0, "vocab":
    [["<unk>", 0], ["<s>", 0], ["▁", -3], ["▁fin", -2], ["é", -4], ["a", -4], ["aa", -5],
     ["<", -6], ["s", -6], [">", -6]]})";
constexpr std::string_view kBpe = R"({"type": "BPE", "unk_token": "?",
    "vocab": {"?": 0, "a": 2, "aa": 3, "aaaa": 4, "Ġ": 5}, "merges": ["a a", ["aa", "aa"]]})";
constexpr std::string_view kWordPiece = R"({"type": "WordPiece", "unk_token": "?",
    "vocab": {"?": 0, "a": 2, "##a": 3, "e": 4}})";
constexpr std::string_view kMetaspace = R"({"type": "Metaspace", "replacement": "▁"})";

std::string described(std::string_view model, std::string_view normalizer = "null",
                      std::string_view pre_tokenizer = "null",
                      std::string_view post_processor = "null") {
  return fmt::format(R"({{"model": {}, "normalizer": {}, "pre_tokenizer": {}, "post_processor": {},
      "added_tokens": [{{"id": 1, "content": "<s>", "special": true, "lstrip": true}}]}})",
                     model, normalizer, pre_tokenizer, post_processor);
}

std::array<std::string, 3> one_of_each_kind() {
  return {
      described(kUnigram, R"({"type": "NFKC"})", kMetaspace),
      described(kBpe, R"({"type": "NFC"})", R"({"type": "ByteLevel"})"),
      described(kWordPiece, R"({"type": "BertNormalizer"})", R"({"type": "BertPreTokenizer"})")};
}

std::string shown(std::string_view text, Specials specials) {
  std::string out;
  for (const Token token :
       Tokenizer::parse(one_of_each_kind()[0]).value()->encode(text, specials)) {
    out += fmt::format("{}[{}]", token.id, token.span.of(text));
  }
  return out;
}

TEST(Tokenizer, GivesSpansInTheTextBeforeNormalizing) {
  EXPECT_EQ(shown("ﬁn e\u0301\xFF\xFE"
                  "a",
                  Specials::kAsTokens),
            "3[ﬁn]2[ ]4[e\u0301]0[\xFF\xFE]5[a]");
}

TEST(Tokenizer, TextCannotSpellASpecialToken) {
  EXPECT_EQ(shown("fin <s>", Specials::kAsTokens), "3[fin]1[ <s>]");
  EXPECT_EQ(shown("fin <s>", Specials::kAsText), "3[fin]2[ ]7[<]8[s]9[>]");
  EXPECT_EQ(shown("fin＜s＞", Specials::kAsText), "3[fin]7[＜]8[s]9[＞]");
}

TEST(Tokenizer, SpansOfAnyBytesAreInOrderAndInside) {
  testing::Random random(1);
  for (const std::string& description : one_of_each_kind()) {
    const auto tokenizer = Tokenizer::parse(description).value();
    for (int round = 0; round < 500; ++round) {
      std::string text;
      for (std::size_t left = random.below(12); left > 0; --left) {
        text += random.pick({"a", "e", " ", "\n", "<s>", "\u0301", "\u0323", "ﷺ", "語", "\xE2\x96",
                             "\x80", "\xED\xA0\x80", "▁", "\u200B", "İ"});
      }
      std::size_t last_begin = 0;
      for (const Token token : tokenizer->encode(text, Specials::kAsTokens)) {
        ASSERT_TRUE(token.id >= 0 && token.id <= tokenizer->largest_id()) << printable(text);
        ASSERT_TRUE(last_begin <= token.span.begin && token.span.begin < token.span.end &&
                    token.span.end <= text.size())
            << printable(text);
        last_begin = token.span.begin;
      }
    }
  }
}

// Quadratic time would take hours here.
TEST(Tokenizer, ReachesTheEndOfOneHugeWord) {
  for (const std::string& description : one_of_each_kind()) {
    const auto tokenizer = Tokenizer::parse(description).value();
    for (const std::string_view unit : {"a", "\u0301\u0323", " ", "<s"}) {
      std::string text;
      while (text.size() < kMiB / 2) text += unit;
      text += "a";
      EXPECT_EQ(tokenizer->encode(text, Specials::kAsText).back().span.end, text.size());
    }
  }
}

TEST(Tokenizer, NamesWhatItRefuses) {
  const std::string doubling =
      R"({"type": "Replace", "pattern": {"String": "a"}, "content": "aa"})";
  const std::string chain = fmt::format(R"({{"type": "Sequence", "normalizers": [{}]}})",
                                        fmt::join(std::vector(40, doubling), ","));
  const std::pair<std::string, std::string_view> cases[] = {
      {described(kBpe).substr(0, 60), "it is not JSON: it ends too early"},
      {"[]", "no vocabulary"},
      {described(kBpe, chain), "times as long"},
      {described(R"({"type": "WordLevel", "vocab": {}})"), "model \"WordLevel\" is not supported"},
      {described(kBpe, R"({"type": "Nmt"})"), "normalizer \"Nmt\" is not supported"},
      {described(kBpe, "null", R"({"type": "Digits"})"), "pre-tokenizer \"Digits\""},
      {described(kBpe, "null", "null", R"({"type": "Other"})"), "post-processor \"Other\""},
      {described(kBpe, "null", "null", R"({"type": "TemplateProcessing"})"), "the text 0 times"},
      {described(kBpe, R"x({"type": "Replace", "pattern": {"Regex": "a(?!b)"}})x"), "a(?!b)"},
      {described(kBpe, R"({"type": "Replace", "pattern": {"Regex": "\\w"}})"), "pattern \"\\w\""},
      {described(kBpe, R"({"type": "Replace", "pattern": {"String": ""}})"), "pattern is empty"},
      {described(kBpe, R"({"type": "Precompiled", "precompiled_charsmap": "/////wAA"})"), "broken"},
      {described(R"({"vocab": {"a": 0}, "merges": ["a b"]})"), "merge 1 names a piece"},
      {described(R"({"vocab": {"a": 0}, "merges": [], "dropout": 0.1})"), "dropout"},
      {described(R"({"vocab": {"a": 4294967296}, "merges": []})"), "not a whole number"},
      {described(R"({"vocab": [["a", 0]], "unk_id": 1})"), "unk_id is not in"},
      {described(R"({"vocab": [["a"]], "unk_id": 0})"), "no score"},
      {described(R"({"type": "WordPiece", "vocab": {"a": 0}})"), "unk_token is not in"},
  };
  for (const auto& [description, cause] : cases) {
    const auto parsed = Tokenizer::parse(description);
    ASSERT_FALSE(parsed) << cause;
    EXPECT_TRUE(contains(parsed.error().message, cause)) << parsed.error().message;
  }
}

}  // namespace
}  // namespace ecluse::inference
