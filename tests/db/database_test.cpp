#include "db/database.h"

#include <gtest/gtest.h>

#include <array>

#include "base/text.h"
#include "support/test_folder.h"

namespace ecluse::db {
namespace {

constexpr std::array kMigrations = {"CREATE TABLE t (a)", "ALTER TABLE t ADD b DEFAULT 'new'"};

std::string all_rows(Database& database) {
  std::string rows;
  EXPECT_TRUE(database.run("SELECT a || b FROM t", {}, [&](Row row) { rows += row.bytes(0); }));
  return rows;
}

TEST(Database, MigratesOldDataAndRefusesNewer) {
  const testing::TestFolder folder;
  const fs::path file = folder.path() / "state/test.db";
  const auto first = std::span(kMigrations).first(1);
  ASSERT_TRUE(Database::open(file, first)->run("INSERT INTO t VALUES (?)", {"old"}));
  auto database = Database::open(file, kMigrations);
  EXPECT_EQ(all_rows(*database), "oldnew");
  EXPECT_EQ(fs::status(file).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_TRUE(contains(Database::open(file, first).error().message, "newer ecluse"));
}

TEST(Database, AFailedTransactionLeavesNothing) {
  const testing::TestFolder folder;
  auto database = Database::open(folder.path() / "test.db", kMigrations);
  EXPECT_FALSE(database->transaction([&]() -> Result<> {
    ECLUSE_TRY(database->run("INSERT INTO t VALUES ('a', 'b')"));
    return fail("stop");
  }));
  EXPECT_EQ(all_rows(*database), "");
}

std::vector<fs::path> kept_files(const fs::path& folder) {
  std::vector<fs::path> kept;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.path().parent_path() != folder) kept.push_back(entry.path());
  }
  return kept;
}

TEST(Database, SetsAsideAFileThatIsNoDatabase) {
  testing::TestFolder folder;
  const std::string bytes(5000, 'x');
  ::testing::internal::CaptureStderr();
  auto database = Database::open(folder.write("bad.db", bytes), kMigrations, "Rows are gone");
  const std::string said = ::testing::internal::GetCapturedStderr();
  EXPECT_TRUE(contains(said, "bad.db: file is not a database") && contains(said, "Rows are gone"));
  EXPECT_EQ(all_rows(*database), "");
  const auto kept = kept_files(folder.path());
  ASSERT_EQ(kept.size(), 1);
  EXPECT_EQ(read_file(kept[0]).value(), bytes);
}

TEST(Database, EveryConnectionMovesOnToTheNewFile) {
  const testing::TestFolder folder;
  auto first = Database::open(folder.path() / "test.db", kMigrations);
  auto second = Database::open(folder.path() / "test.db", kMigrations);
  const int before = second->generation();
  ASSERT_TRUE(first->run("ALTER TABLE t RENAME a TO spoilt"));
  const Result<> met = first->transaction([&] { return first->run("SELECT a FROM t"); });
  EXPECT_TRUE(contains(met.error().message, "started afresh"));
  ASSERT_TRUE(second->run("INSERT INTO t VALUES ('a', 'b')"));
  EXPECT_EQ(all_rows(*first), "ab");
  EXPECT_NE(second->generation(), before);
}

TEST(Database, AMistakeOrANewerFormatIsNoDamage) {
  const testing::TestFolder folder;
  auto older = Database::open(folder.path() / "test.db", std::span(kMigrations).first(1));
  EXPECT_FALSE(older->run("SELECT misspelt FROM t"));
  ASSERT_TRUE(Database::open(folder.path() / "test.db", kMigrations));
  EXPECT_FALSE(older->run("INSERT INTO t VALUES ('one column')"));
  EXPECT_TRUE(kept_files(folder.path()).empty());
}

}  // namespace
}  // namespace ecluse::db
