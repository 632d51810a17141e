#include <gtest/gtest.h>

#include <set>

#include "launch/profile.h"

namespace ecluse::launch {
namespace {

using enum Document::Format;

TEST(Document, ReadsSettingsAsPeopleSaveThem) {
  const struct {
    std::string_view text;
    Document::Format format;
  } cases[] = {
      {R"({"a": {"b": "http://x/*y*/,]"}})", kJson},
      {"\xEF\xBB\xBF// One.\r\n{\"a\": /* \" */ {\"b\": \"http://x/*y*/,]\", // Two.\r\n},}// End",
       kJson},
      {"\xEF\xBB\xBF# One.\r\nday = 2020-01-01\r\n[a]\r\nb = 'http://x/*y*/,]'", kToml},
  };
  for (const auto& [text, format] : cases) {
    const auto document = Document::parse(text, format);
    ASSERT_TRUE(document) << text;
    EXPECT_EQ(document->at("a.b").text(), "http://x/*y*/,]") << text;
  }
}

TEST(Document, RefusesWithoutQuoting) {
  for (const auto format : {kJson, kToml}) {
    for (const std::string& text :
         {std::string("{\"plum41"), std::string("[plum41"), "plum41" + std::string(100'000, '[')}) {
      const auto document = Document::parse(text, format);
      ASSERT_FALSE(document);
      EXPECT_FALSE(contains(document.error().message, "plum41"));
    }
  }
}

TEST(Document, SurvivesBeingWrittenAsToml) {
  const auto first = Document::parse(R"(
    name = "é \"\\ \n \u007F"
    ratio = 1.0
    [projects."/a.b/c d"]
    trusted = true
    [[hooks.before]]
    run = [{ seconds = 5 }, {}]
    [empty])",
                                     kToml);
  ASSERT_TRUE(first);
  const auto second = Document::parse(first->text(kToml), kToml);
  ASSERT_TRUE(second) << first->text(kToml);
  EXPECT_EQ(second->text(), first->text());
  EXPECT_EQ(second->at("ratio").raw(), "1.0");
}

TEST(Document, MergesObjectsInTheirOrderAndReplacesAllElse) {
  Document document = *Document::parse(R"({"z":{"y":1,"x":[1]},"a":1})");
  document.merge(Document::parse(R"({"z":{"x":[2],"w":3}})")->root());
  document.set({"a", "b.c"}, "true");
  EXPECT_EQ(document.text(), R"({"z":{"y":1,"x":[2],"w":3},"a":{"b.c":true}})");
}

TEST(Profile, EveryCaseNamesFactsThatCanHold) {
  ASSERT_TRUE(Profile::all()) << Profile::all().error().message;
  const std::set<std::string> built_in = {"sandbox", "user-namespaces", "has-login", "has-key",
                                          "custom"};
  for (const Profile& profile : *Profile::all()) {
    for (const Case& given : profile.cases) {
      for (const std::string& condition : given.when) {
        const std::string fact = condition.substr(condition.starts_with('!') ? 1 : 0);
        EXPECT_TRUE(built_in.contains(fact) || profile.facts.contains(fact)) << fact;
      }
    }
  }
  EXPECT_FALSE(Profile::parse("one", "[[case]]\nrefuses = 'a'"));
}

TEST(Profile, FindsItsAgentBehindWrappers) {
  const struct {
    std::vector<std::string> command;
    std::string_view found;
  } cases[] = {
      {{"/opt/bin/codex", "exec", "gemini"}, "codex 0"},
      {{"npx", "-y", "@google/gemini-cli@latest"}, "gemini 2"},
      {{"bunx", "opencode-ai@1.19"}, "opencode 1"},
      {{"env", "HOME=/srv/grok", "timeout", "9", "kiro-cli"}, "kiro 4"},
      {{"/home/a/.local/share/claude/versions/2.1"}, "claude 0"},
      {{"agy"}, "antigravity 0"},
      {{"cat", "codex"}, ""},
  };
  for (const auto& [command, wanted] : cases) {
    std::string found;
    for (const Profile& profile : *Profile::all()) {
      if (const auto at = profile.find_in(command))
        found += fmt::format("{} {}", profile.name, *at);
    }
    EXPECT_EQ(found, wanted) << command.back();
  }
}

}  // namespace
}  // namespace ecluse::launch
