#include <gtest/gtest.h>
#include <poll.h>

#include <fstream>
#include <set>

#include "paths/protected_files.h"
#include "paths/watcher.h"
#include "support/test_folder.h"

namespace ecluse::paths {
namespace {

TEST(ProtectedFiles, NamesFollowTheTable) {
  for (const char* path : {".env",
                           ".env.local",
                           "api/.env.production",
                           ".ENV",
                           ".env.example.bak",
                           "./.env",
                           "a.pem",
                           "tls/a.KEY",
                           "a.p12",
                           "a.pfx",
                           "a.jks",
                           "debug.keystore",
                           "a.ppk",
                           "id_rsa",
                           "id_rsa.pub",
                           "id_ed25519_work",
                           "id_ecdsa",
                           ".ssh/config",
                           ".ssh/tool.py",
                           "x/.aws/credentials",
                           "credentials.json",
                           "Secrets.json",
                           ".npmrc",
                           ".netrc",
                           ".claude/.credentials.json",
                           ".codex/auth.json",
                           ".gemini/oauth_creds.json",
                           ".local/share/opencode/auth.json",
                           "secrets/db",
                           "deploy/Secrets/prod.yaml",
                           "certificates/a.crt",
                           "credentials/a/b.txt",
                           "mocks/../.env",
                           "../mocks/.env",
                           "/mocks/.env",
                           "mymocks/.env",
                           "test/resources/a.pem"}) {
    EXPECT_TRUE(ProtectedFiles::classify_name(path)) << path;
  }
  for (const char* path : {"",
                           ".env.example",
                           ".env.sample",
                           ".env.TEMPLATE",
                           ".env.local.example",
                           ".envrc",
                           "env",
                           "prod.env",
                           ".env/bin/python",
                           "src/env.ts",
                           "monkey",
                           "key",
                           "a.key.ts",
                           "auth.json",
                           ".aws/config",
                           "credentials",
                           "secrets",
                           "secrets.py",
                           "src/secrets/vault.cpp",
                           "src/secrets/CMakeLists.txt",
                           "pkg/credentials/chain.go",
                           "mysecrets/a.txt",
                           "secrets/../a.txt",
                           "mocks/.env",
                           "web/mocks/secrets/a.json",
                           "src/test/resources/a.pem",
                           "api/src/main/resources/mock/credentials.json"}) {
    EXPECT_FALSE(ProtectedFiles::classify_name(path)) << path;
  }
}

TEST(ProtectedFiles, FoldersAboveTheWorkspaceDoNotCount) {
  const ProtectedFiles kept("/srv/secrets/app", "/home/me");
  EXPECT_FALSE(kept.classify("/srv/secrets/app/notes.txt"));
  EXPECT_TRUE(kept.classify("/srv/secrets/app/../db.txt"));
  EXPECT_TRUE(kept.classify("/srv/secrets/application/notes.txt"));
  const ProtectedFiles mocked("/srv/mocks/app/", "/home/me");
  EXPECT_TRUE(mocked.classify("/srv/mocks/app/.env"));
  EXPECT_TRUE(mocked.classify("/srv/mocks/other/.env"));
  EXPECT_FALSE(mocked.classify("/srv/mocks/app/mocks/.env"));
  EXPECT_TRUE(ProtectedFiles("/home/me/.ssh", "/home/me").classify("/home/me/.ssh/deploy"));
  EXPECT_TRUE(ProtectedFiles("/home/me/.aws", "/home/me").classify("/home/me/.aws/credentials"));
}

TEST(ProtectedFiles, LinksAreFollowed) {
  testing::TestFolder folder;
  const fs::path work = folder.path() / "work";
  folder.write("work/plain.txt", "");
  folder.write("work/py/.env/pyvenv.cfg", "");
  folder.write("home/.ssh/keys/deploy", "");
  fs::create_directory(work / "mocks");
  for (const auto& [link, target] : {std::pair{"dangling", ".env.gone"},
                                     {".env", "plain.txt"},
                                     {"chain", ".env"},
                                     {"mocks/out", "../a.pem"},
                                     {"loop", "loop"},
                                     {"keys", "../home/.ssh/keys"},
                                     {"own", "../state"}}) {
    fs::create_symlink(target, work / link);
  }
  const ProtectedFiles files(work, folder.path() / "home", {folder.path() / "state"});
  for (const char* path : {"dangling", ".env", "chain", "mocks/out", "keys", "keys/deploy",
                           "keys/../config", "own/new.toml", "/proc/self/cwd/chain"}) {
    EXPECT_TRUE(files.classify(work / path)) << path;
  }
  EXPECT_TRUE(files.classify("/proc/self/root" + (work / "chain").native()));
  EXPECT_TRUE(files.classify("/proc/self/cwd/deploy", work / "keys"));
  for (const char* path : {"plain.txt", "loop", "py/.env", "py/.env/pyvenv.cfg", "../state2"}) {
    EXPECT_FALSE(files.classify(work / path)) << path;
  }
}

using Names = std::set<std::string>;

// The parameter is how many watches the kernel gives.
class Watching : public ::testing::TestWithParam<std::size_t> {
 protected:
  Watching() { fs::create_directories(at("work")); }

  fs::path at(const char* name) { return folder.path() / name; }
  Names changed(Watcher& from) {
    Names names;
    for (const fs::path& path : from.changed())
      names.insert(path.lexically_relative(folder.path()));
    return names;
  }
  Names changed() { return changed(watcher); }

  testing::TestFolder folder;
  ProtectedFiles files{at("work"), at("home"), {at("work/state")}};
  Watcher watcher{files, {.watches = GetParam()}};
};
INSTANTIATE_TEST_SUITE_P(Watches, Watching, ::testing::Values(0, 2, 1000));

TEST_P(Watching, ReportsAllAtFirstAndThenNothing) {
  const Names wanted = {
      "work/.env",      "work/a/b/tls.key",      "work/secrets/db",      "home/.netrc",
      "home/.ssh/work", "home/.aws/credentials", "home/.codex/auth.json"};
  for (const std::string& name : wanted) folder.write(name, "x");
  for (const char* name : {"work/.env.example", "work/node_modules/p/.env", "work/.git/a.key",
                           "work/py/.env/lib/site-packages/ca.pem", "work/state/marker.key",
                           "work/mocks/.env", "elsewhere/.env", "home/other/.env"}) {
    folder.write(name, "x");
  }
  fs::create_symlink("../elsewhere", at("work/linked"));
  fs::create_symlink("state/marker.key", at("work/own.key"));
  EXPECT_EQ(changed(), wanted);
  EXPECT_EQ(changed(), Names());
  folder.write("work/a/plain.txt", "x");
  EXPECT_EQ(changed(), Names());
  EXPECT_FALSE(watcher.incomplete());
}

TEST_P(Watching, MissesNoRewriteOfTheSameSize) {
  for (const char* name : {"work/.env", "home/.npmrc"}) {
    folder.write(name, "0");
    changed();
    for (int i = 1; i < 10; ++i) {
      std::ofstream(at(name)) << i;
      EXPECT_EQ(changed(), Names{name});
      folder.write(name, "0");  // By rename.
      EXPECT_EQ(changed(), Names{name});
    }
  }
}

TEST_P(Watching, FollowsNewMovedAndReplacedFolders) {
  changed();
  folder.write("work/a/b/.env", "1");
  folder.write("home/.ssh/new", "1");
  EXPECT_EQ(changed(), (Names{"work/a/b/.env", "home/.ssh/new"}));
  fs::rename(at("work/a"), at("work/c"));
  folder.write("work/a/b/x.pem", "1");
  EXPECT_EQ(changed(), (Names{"work/c/b/.env", "work/a/b/x.pem"}));
  std::ofstream(at("work/c/b/.env")) << 2;
  EXPECT_EQ(changed(), Names{"work/c/b/.env"});
  fs::remove_all(at("work/c"));
  folder.write("work/c/b/.env", "3");
  EXPECT_EQ(changed(), Names{"work/c/b/.env"});
  fs::rename(at("work"), at("old"));
  EXPECT_EQ(changed(), Names());
  folder.write("work/.env", "4");
  EXPECT_EQ(changed(), Names{"work/.env"});
}

TEST_P(Watching, FollowsLinkedFiles) {
  fs::create_symlink("../shared/settings", at("work/.env"));
  fs::create_hard_link(folder.write("outside", "1"), at("work/a.key"));
  EXPECT_EQ(changed(), Names{"work/a.key"});
  for (const char* content : {"1", "2"}) {
    folder.write("shared/settings", content);
    EXPECT_EQ(changed(), Names{"work/.env"});
  }
  std::ofstream(at("outside")) << 2;
  EXPECT_EQ(changed(), Names{"work/a.key"});
}

TEST_P(Watching, TwoReadersEachHearAllOnce) {
  Names told;
  Watcher first(files, {.watches = GetParam()},
                {[](const std::string& path, auto) { return path.ends_with(".md"); }, {}});
  Names wanted = {"work/id_rsa.png", "work/.env.js", "work/secrets/a.png"};
  for (int i = 0; i < 100; ++i) wanted.insert(fmt::format("work/{}/.env", i));  // For threads.
  for (const std::string& name : wanted) folder.write(name, "");
  const std::string rules = folder.write("work/7/AGENTS.md", "");
  EXPECT_EQ(changed(first), wanted);
  Watcher second(first, {.tell = [&](const std::string& path, auto) { told.insert(path); }});
  EXPECT_EQ(changed(second), wanted);
  EXPECT_EQ(told, Names{rules});

  folder.write("work/new.key", "");
  EXPECT_EQ(changed(second), Names{"work/new.key"});
  pollfd bell{first.descriptors()[1], POLLIN, 0};
  EXPECT_EQ(::poll(&bell, 1, 0), 1);
  EXPECT_EQ(changed(first), Names{"work/new.key"});
  EXPECT_EQ(::poll(&bell, 1, 0), 0);
  EXPECT_EQ(changed(second), Names());
}

TEST(WatchLimits, TakesItsShareOfTheKernelsWatches) { EXPECT_GE(fair_share_of_watches(), 1000U); }

TEST_P(Watching, SurvivesAFullQueue) {
  folder.write("work/a", "");
  changed();
  for (int i = 0; i < 5000; ++i) {  // Four events a round; the kernel keeps 16384.
    fs::rename(at("work/a"), at("work/b"));
    fs::rename(at("work/b"), at("work/a"));
  }
  folder.write("work/late/.env", "1");
  EXPECT_EQ(changed(), Names{"work/late/.env"});
}

TEST_P(Watching, PastTheLimitKeepsTheShallowestAndSaysSo) {
  for (const char* name : {"work/a/deep/.env", "work/a/.env", "work/z/.env"})
    folder.write(name, "");
  Watcher small(files, {.folders = 4, .watches = GetParam()});  // ~/.ssh counts as one.
  EXPECT_EQ(changed(small), (Names{"work/a/.env", "work/z/.env"}));
  EXPECT_TRUE(small.incomplete());
}

}  // namespace
}  // namespace ecluse::paths
