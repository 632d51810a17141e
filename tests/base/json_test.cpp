#include "base/json.h"

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "support/random.h"

namespace ecluse::json {
namespace {

using testing::Random;

std::string random_contents(Random& random) {
  std::string contents;
  for (std::size_t parts = random.below(40); parts > 0; --parts) {
    contents += random.pick({"a", "word ", "0123456789abcdefghijklmnopqrstuvwxyz", "\\\\",
                             "\\\\\\\\", "\\\"", "\\n", "\\t", "\\/", "\\b", "\\u00e9", "\\u0041",
                             "é", "⟦", "😀", "\\ud83d\\ude00", "n", "u", "\x7f"});
  }
  return contents;
}

std::string random_json(Random& random, int depth = 0) {
  const std::size_t choice = random.below(depth < 4 ? 6 : 4);
  std::string text(random.pick({"", "", " ", "\r\n\t"}));
  if (choice == 0) return text += random.pick({"true", "false", "null", "0", "-1.5e+3", "42"});
  if (choice < 4) return text + '"' + random_contents(random) + '"';
  text += choice == 4 ? '[' : '{';
  for (std::size_t i = 0, count = random.below(5); i < count; ++i) {
    if (i > 0) text += ',';
    if (choice == 5) text += '"' + random_contents(random) + "\" :";
    text += random_json(random, depth + 1);
  }
  return text + (choice == 4 ? ']' : '}');
}

nlohmann::json to_reference(Value value) {
  if (value.is_string()) return value.text();
  nlohmann::json built = value.is_array() ? nlohmann::json::array() : nlohmann::json::object();
  for (const Value element : value.elements()) built.push_back(to_reference(element));
  for (const Member member : value.members()) built[member.key.text()] = to_reference(member.value);
  return value.is_array() || value.is_object() ? built : nlohmann::json::parse(value.raw());
}

TEST(Tokenizer, ReadsWhatAnotherParserReads) {
  Random random(1);
  for (int round = 0; round < 500; ++round) {
    const std::string text = random_json(random);
    const auto document = Document::parse(text);
    ASSERT_TRUE(document) << text << ": " << document.error().message;
    ASSERT_EQ(to_reference(document->root()), nlohmann::json::parse(text)) << text;
  }
}

TEST(Tokenizer, RejectsWhatAnotherParserRejects) {
  Random random(2);
  int rejected = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string text = random_json(random);
    text.replace(
        random.below(text.size()), random.below(2),
        random.pick({"", "\"", "\\", ",", "}", "[", "\n", "\xff", "\xc3", "0", "e", "\\x"}));
    if (contains(text, "\\ud") || contains(text, "\\uD")) continue;  // We keep lone surrogates.
    const bool valid = nlohmann::json::accept(text);
    ASSERT_EQ(Document::parse(text).has_value(), valid) << text;
    rejected += valid ? 0 : 1;
  }
  EXPECT_GT(rejected, 300);
}

TEST(Tokenizer, FindsTheEndAfterAnyRunOfBackslashesAtAnyPlace) {
  for (std::size_t lead = 0; lead < 130; ++lead) {
    for (std::size_t run = 0; run < 70; ++run) {
      const std::string text = '"' + std::string(lead, 'x') + std::string(run, '\\') + '"';
      ASSERT_EQ(Document::parse(text).has_value(), run % 2 == 0) << lead << " " << run;
    }
  }
}

TEST(Tokenizer, NamesTheCause) {
  const std::pair<std::string, std::string_view> cases[] = {
      {"", "ends too early"},
      {R"({"a":"b)", "ends too early"},
      {"{} {}", "text after the end at byte 3"},
      {"\"\xff\"", "not UTF-8"},
      {"\"\xed\xa0\x80\"", "not UTF-8"},
      {"\"\n\"", "control character"},
      {"{a:1}", "quoted key"},
      {std::string("\xFF\xFE{\0}\0", 6), "it is UTF-16"},
      {std::string(100'000, '['), "deeper than 256"},
  };
  for (const auto& [text, cause] : cases) {
    const auto document = Document::parse(text);
    ASSERT_FALSE(document) << cause;
    EXPECT_TRUE(contains(document.error().message, cause)) << document.error().message;
  }
}

TEST(Value, SeesEscapedAndRepeatedKeys) {
  const auto document = Document::parse(
      "\xEF\xBB\xBF"
      R"({"a":"first","\u0061":"last","b":1})");
  EXPECT_EQ(document->root()["a"].text(), "last");
  EXPECT_FALSE(document->root().unique("a"));
  EXPECT_FALSE(document->root()["b"]["c"]["d"]);
  std::string seen;
  for_each_string(document->root(), [&](Value string, Value) { seen += string.text() + ' '; });
  EXPECT_EQ(seen, "a first a last b ");
}

TEST(Escape, KeepsLoneSurrogatesAndReplacesBrokenBytes) {
  EXPECT_EQ(escape(unescape(R"(a\ud83d b\ude00\u0000)")), R"(a\ud83d b\ude00\u0000)");
  EXPECT_EQ(escape("a\xff"), R"(a\ufffd)");
}

TEST(Splicer, ChangesTheTextAsAskedAndNoOtherByte) {
  Random random(3);
  for (int round = 0; round < 2000; ++round) {
    const std::string contents = random_contents(random);
    const std::string text = unescape(contents);
    std::vector<std::size_t> cuts;
    for (std::size_t at = 0; at <= text.size(); ++at) {
      if ((text[at] & 0xC0) != 0x80 && random.below(12) == 0) cuts.push_back(at);
    }
    std::vector<Splice> splices;
    for (std::size_t i = 0; i + 1 < cuts.size(); i += 2) {
      splices.push_back({{cuts[i], cuts[i + 1]}, unescape(random_contents(random))});
    }
    std::vector<Splice> escaped = escape_splices(contents, splices);
    ASSERT_EQ(unescape(splice(contents, escaped)), splice(text, splices)) << contents;
    for (std::size_t i = 0; i < splices.size(); ++i) {
      ASSERT_EQ(unescape(escaped[i].span.of(contents)), splices[i].span.of(text)) << contents;
    }
  }
}

TEST(Splicer, NeverCutsACharacter) {
  for (const std::string_view contents : {"aé€b", R"(a\u00e9\u20acb)"}) {
    const std::vector<Splice> splices{{{2, 4}, "X"}};
    EXPECT_EQ(splice(contents, escape_splices(contents, splices)), "aXb");
  }
}

}  // namespace
}  // namespace ecluse::json
