#include "config/editing.h"

#include <gtest/gtest.h>

#include <thread>

#include "base/text.h"
#include "support/test_folder.h"

namespace ecluse::config {
namespace {

constexpr std::string_view kSetting = "egress.allow";

class Editing : public ::testing::Test {
 protected:
  std::string text() { return read_file(file).value(); }
  void given(std::string_view content) { home.write("settings/config.toml", content); }
  Result<bool> add(std::string_view value, Scope scope = Scope::kEverywhere) {
    return add_to_list(locations, scope, kSetting, value);
  }

  testing::TestFolder home;
  const Locations locations{.workspace = home.path() / "my \"shop\" é",
                            .home = home.path(),
                            .settings = home.path() / "settings"};
  const fs::path file = locations.settings / "config.toml";
};

struct Change {
  std::string_view before, after;
};

TEST_F(Editing, SetsAValueAndKeepsTheRest) {
  const Change cases[] = {
      {"# mine", "# mine\n\n[injection]\nrules_model = \"n\"\n"},
      {"[injection] # a\r\n", "[injection] # a\r\nrules_model = \"n\"\r\n"},
      {"injection.rules_model = '''é'''  # why", "injection.rules_model = \"n\"  # why"},
      {"injection = { rules_model = 'n' }", "injection = { rules_model = 'n' }"},
  };
  for (const auto& [before, after] : cases) {
    given(before);
    EXPECT_EQ(
        set_value(locations, Scope::kEverywhere, "injection.rules_model", std::string("n")).value(),
        before != after);
    EXPECT_EQ(text(), after);
  }
  given("[models]\nthreads = 0x2 # few\n");
  EXPECT_TRUE(set_value(locations, Scope::kEverywhere, "models.threads", 12).value());
  EXPECT_FALSE(set_value(locations, Scope::kEverywhere, "models.threads", true));
  EXPECT_FALSE(set_value(locations, Scope::kEverywhere, "models.threads.more", 1));
  EXPECT_EQ(text(), "[models]\nthreads = 12 # few\n");
}

TEST_F(Editing, AddsInTheFormThatTheFileHas) {
  const Change cases[] = {
      {"", "[egress]\nallow = [\"n\"]\n"},
      {"# mine", "# mine\n\n[egress]\nallow = [\"n\"]\n"},
      {"[egress]", "[egress]\nallow = [\"n\"]\n"},
      {"[egress] # a\noffer = false\n", "[egress] # a\nallow = [\"n\"]\noffer = false\n"},
      {"[egress]\nallow = []  # a", "[egress]\nallow = [\"n\"]  # a"},
      {"[egress]\nallow = ['é', '''b''' ] # ]\n", "[egress]\nallow = ['é', '''b''', \"n\" ] # ]\n"},
      {"[egress]\nallow = [\n  'a', # why\n]\n",
       "[egress]\nallow = [\n  'a', # why\n  \"n\",\n]\n"},
      {"[egress]\r\nallow = [\r\n\t'a' # why\r\n]",
       "[egress]\r\nallow = [\r\n\t'a', # why\r\n\t\"n\",\r\n]"},
      {"[egress]\nallow = [\n  'a']\n", "[egress]\nallow = [\n  'a', \"n\"]\n"},
      {"\xEF\xBB\xBF"
       "egress.allow = ['a']",
       "\xEF\xBB\xBF"
       "egress.allow = ['a', \"n\"]"},
      {"egress.offer = false\n", "egress.allow = [\"n\"]\negress.offer = false\n"},
      {"egress = { offer = false }\n", "egress = { allow = [\"n\"], offer = false }\n"},
      {"egress = {}\n", "egress = { allow = [\"n\"] }\n"},
  };
  for (const auto& [before, after] : cases) {
    given(before);
    EXPECT_EQ(add("n").value_or(false), true) << before;
    EXPECT_EQ(add("n").value_or(true), false) << before;
    EXPECT_EQ(text(), after);
  }
}

TEST_F(Editing, RemovesTheValueAndNothingElse) {
  const Change cases[] = {
      {"['n']", "[]"},
      {"['n', 'a']", "['a']"},
      {"['a', 'n'] # n", "['a'] # n"},
      {"['a', \"n\", 'b', 'n',]", "['a', 'b', ]"},
      {"[\n  'a',\n  'n',\n  'b',\n]", "[\n  'a',\n  'b',\n]"},
      {"[\r\n  'a',\r\n  'n'\r\n]", "[\r\n  'a',\r\n]"},
      {"[\n  'n', # why\n  'a',\n]", "[\n  # why\n  'a',\n]"},
      {"[\n  'n'\n  , 'a'\n]", "[\n  \n   'a'\n]"},
  };
  for (const auto& [before, after] : cases) {
    given(fmt::format("egress.allow = {}", before));
    EXPECT_TRUE(remove_from_list(locations, Scope::kEverywhere, kSetting, "n").value_or(false));
    EXPECT_EQ(text(), fmt::format("egress.allow = {}", after));
    EXPECT_FALSE(remove_from_list(locations, Scope::kEverywhere, kSetting, "n").value());
  }
}

TEST_F(Editing, KeepsEachWorkspaceToItself) {
  for (const std::string_view before :
       {"", "[workspace.'~/'.egress]\nallow = ['outer']\n", "[workspace.'~/my \"shop\" é/']\n",
        "[workspace]\n'~/my \"shop\" é'.git.strip_attribution = false\n", "workspace = {}"}) {
    given(before);
    ASSERT_TRUE(add("here", Scope::kWorkspace).value_or(false)) << before;
    ASSERT_TRUE(add("anywhere").value());
    EXPECT_EQ(read_list(locations, Scope::kWorkspace, kSetting).value(),
              std::vector<std::string>{"here"});
    Locations other = locations;
    other.workspace = home.path() / "other";
    EXPECT_TRUE(read_list(other, Scope::kWorkspace, kSetting).value().empty());
  }
}

TEST_F(Editing, LeavesABrokenFileAlone) {
  for (const std::string_view broken : {"[egress\n", "[egress]\nallow = 'a'\n", "[egres]\na = 1"}) {
    given(broken);
    EXPECT_TRUE(contains(add("n").error().message, "config.toml:"));
    EXPECT_EQ(text(), broken);
  }
}

TEST_F(Editing, NeverWritesAFileThatCouldNotBeRead) {
  const std::string full = '#' + std::string(kMiB - 1, '.');
  given(full);
  EXPECT_TRUE(contains(add("a.example").error().message, "larger than the limit"));
  EXPECT_TRUE(text() == full);
}

TEST_F(Editing, FollowsALinkAndKeepsTheMode) {
  const fs::path real = home.write("dotfiles/ecluse.toml", "# mine\n");
  fs::permissions(real, static_cast<fs::perms>(0640));
  fs::create_directories(locations.settings);
  fs::create_symlink(real, file);
  ASSERT_TRUE(add("n").value());
  EXPECT_TRUE(fs::is_symlink(file));
  EXPECT_TRUE(contains(read_file(real).value(), "\"n\""));
  EXPECT_EQ(fs::status(real).permissions(), static_cast<fs::perms>(0640));
}

TEST_F(Editing, LosesNoneOfManyEditsAtOnce) {
  {
    std::vector<std::jthread> writers(8);
    for (int number = 0; std::jthread & writer : writers) {
      writer = std::jthread([this, value = std::to_string(++number)] { add(value).value(); });
    }
  }
  EXPECT_EQ(read_list(locations, Scope::kEverywhere, kSetting).value().size(), 8);
}

}  // namespace
}  // namespace ecluse::config
