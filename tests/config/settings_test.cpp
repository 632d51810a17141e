#include "config/settings.h"

#include <gtest/gtest.h>

#include "base/text.h"
#include "support/test_folder.h"

namespace ecluse::config {
namespace {

Result<Settings> load(std::string_view personal, std::string_view repository = "") {
  testing::TestFolder home;
  home.write("settings/config.toml", personal);
  home.write("work/shop/.ecluse.toml", repository);
  return Settings::load({.workspace = home.path() / "work/shop",
                         .home = home.path(),
                         .settings = home.path() / "settings"});
}

TEST(Settings, AbsentFilesGiveTheDefaults) {
  const testing::TestFolder empty;
  const Settings settings =
      Settings::load({.workspace = empty.path(), .settings = empty.path() / "none"}).value();
  EXPECT_TRUE(settings.strip_attribution);
  EXPECT_EQ(settings.max_body_bytes, 128 * kMiB);
}

TEST(Settings, AreReadFromAFileAsWindowsSavesIt) {
  const std::string text =
      "[gateway]\r\nmax_body_mb = 3\r\n\r\nupstream_timeout_seconds = 7\r\n"
      "[[secrets.rule]]\r\nid = 'acme'\r\npattern = 'acme_\\w+'\r\nkeywords = ['acme_']";
  std::string utf16 = "\xFF\xFE";
  for (const char c : text) utf16 += {c, '\0'};
  for (const std::string& saved : {text, "\xEF\xBB\xBF" + text, utf16}) {
    const Settings settings = load(saved).value();
    EXPECT_EQ(settings.max_body_bytes, 3 * kMiB);
    EXPECT_EQ(settings.upstream_timeout.count(), 7);
    ASSERT_EQ(settings.rules.size(), 1);
    EXPECT_EQ(settings.rules[0].pattern, "acme_\\w+");
    EXPECT_TRUE(settings.rules[0].origin.ends_with("config.toml:5"));
  }
}

TEST(Settings, TheInnermostWorkspaceSectionWins) {
  const Settings settings = load(R"(
    workspace."~/work/shop/".gateway.max_body_mb = 3
    workspace."~/work".gateway = { max_body_mb = 2, upstream_timeout_seconds = 9 }
    workspace."~/work/sh".git.strip_attribution = false
    gateway.max_body_mb = 1)")
                                .value();
  EXPECT_EQ(settings.max_body_bytes, 3 * kMiB);
  EXPECT_EQ(settings.upstream_timeout.count(), 9);
  EXPECT_TRUE(settings.strip_attribution);
}

TEST(Settings, ARepositoryAddsAndTightensButCannotLoosen) {
  const Settings loosened =
      load("scan.allow_paths = ['a']",
           "scan.allow_paths = ['b']\ngit.strip_attribution = false\ngateway.max_body_mb = 1")
          .value();
  EXPECT_EQ(loosened.allowed_paths, (std::vector<std::string>{"a", "b"}));
  EXPECT_TRUE(loosened.strip_attribution);
  EXPECT_EQ(loosened.max_body_bytes, 128 * kMiB);
  EXPECT_EQ(loosened.warnings.size(), 2);

  EXPECT_FALSE(load("git.strip_attribution = false")->strip_attribution);
  EXPECT_TRUE(
      load("git.strip_attribution = false", "git.strip_attribution = true")->strip_attribution);
  EXPECT_FALSE(load("", "workspace.'/'.git.strip_attribution = false"));
}

TEST(Settings, ANameOfManyPartsDoesNotExhaustTheStack) {
  for (const int parts : {5000, 100'000}) {
    std::string name;
    for (int i = 0; i < parts; ++i) name += "a.";
    EXPECT_FALSE(load("", name + "b = 1"));
  }
}

TEST(Settings, OnlyTheDotsOfANameCountAgainstIt) {
  const std::string dots(40, '.');
  for (const std::string_view text : {R"("\"@")", R"('@\')", "'''\n'@''''", R"("""\"""@""""")"}) {
    std::string paths = fmt::format("scan.allow_paths = [{}] # ' {}\n", text, dots);
    paths.replace(paths.find('@'), 1, dots);
    EXPECT_TRUE(load(paths)) << paths;
    std::string name = "b";
    for (int i = 0; i < 16; ++i) name += ".'='";
    EXPECT_TRUE(contains(load(paths + name + " = 1").error().message, "16 parts")) << paths;
  }
}

TEST(Settings, AnErrorNamesLineAndCauseAndQuotesNothing) {
  const struct {
    std::string_view text, want;
  } cases[] = {
      {"[git]\nstrip_atribution = true",
       ":2: unknown setting; did you mean git.strip_attribution?"},
      {"[gatway]\nmax_body_mb = 1", ":2: unknown setting; did you mean gateway.max_body_mb?"},
      {"[egres]", "did you mean egress?"},
      {"[workspaces.'/plum'.git]", "did you mean workspace?"},
      {"injection.action = plum", "Text needs straight"},
      {R"(sandbox.read = ["C:\Users\plum"])", "in 'single quotes'"},
      {"max_body_mb = 1", "did you mean gateway.max_body_mb?"},
      {"[[secrets.rules]]\nid = 'plum'", "did you mean secrets.rule?"},
      {"plumplumplum = 1", ":1: unknown setting; the known ones are agent."},
      {"git = 'plum'", "git must be a section"},
      {"git.strip_attribution = 'plum'", "must be true or false"},
      {"audit.endpoint = 'plum:4318'", "must be a URL"},
      {"audit.endpoint = 'https://me:plum@otel.example'", "with no login"},
      {"audit.headers = ['plum']", "must be a table"},
      {"[workspace.'/w']\njournal.keep_days = 1", "set outside [workspace]"},
      {"gateway.max_body_mb = 0", "from 1 to 2047"},
      {"gateway.max_body_mb = 1.5", "a whole number"},
      {"scan.allow_paths = 'plum'", "must be a list"},
      {"scan.allow_paths = [\n1]", ":2: each item of scan.allow_paths must be text"},
      {"[secrets.rule]\nid = 'plum'", "each under [[secrets.rule]]"},
      {"[[secrets.rule]]\nid = 'plum'", ":1: a rule needs an id and a pattern"},
      {"[[secrets.rule]]\npatern = 'plum'", ":2: unknown setting; did you mean pattern?"},
      {"[workspace.plum.git]", "a full path"},
      {"[workspace.'/elsewhere'.git]\nstrip_attribution = 1", ":2: git.strip_attribution must"},
      {"\nkey = plum", ":2:7: not valid TOML"},
      {"key = trplum", "not valid TOML"},
      {"plum = 1\nplum = 2", "cannot redefine"},
  };
  for (const auto& [text, want] : cases) {
    const auto loaded = load(text);
    ASSERT_FALSE(loaded) << text;
    EXPECT_TRUE(contains(loaded.error().message, want)) << loaded.error().message;
    EXPECT_FALSE(contains(loaded.error().message, "plum")) << loaded.error().message;
  }
}

}  // namespace
}  // namespace ecluse::config
