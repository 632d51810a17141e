#include "journal/query.h"

#include <gtest/gtest.h>

#include <array>
#include <map>
#include <random>
#include <set>

#include "journal/schema.h"
#include "support/test_folder.h"

namespace ecluse::journal {
namespace {

constexpr std::int64_t kHour = 3'600'000;
constexpr std::array kFirstFormat = {
    "CREATE TABLE events (id INTEGER PRIMARY KEY, milliseconds INTEGER NOT NULL, run TEXT NOT "
    "NULL, workspace TEXT NOT NULL, type TEXT NOT NULL, kind TEXT NOT NULL, channel TEXT NOT NULL, "
    "path TEXT NOT NULL, marker TEXT NOT NULL, message TEXT NOT NULL)"};

// Half of its events are written in format 1, the rest after the migration, and the oldest are
// deleted. Each answer is compared with a plain search of what is left.
class JournalQuery : public ::testing::Test {
 protected:
  void SetUp() override {
    add(db::Database::open(folder_.path() / "journal.db", kFirstFormat).value(), 300);
    add(open_database(folder_.path()).value(), 300);
    ASSERT_TRUE(open_database(folder_.path())->run("DELETE FROM events WHERE id <= 130"));
    std::erase_if(all_, [](const Entry& entry) { return entry.id <= 130; });
  }

  void add(db::Database database, int count) {
    constexpr std::array kTypes = {"masked", "restored", "exposed", "flagged", "blocked", "later"};
    for (int i = 0; i < count; ++i) {
      const auto id = static_cast<std::int64_t>(all_.size()) + 1;
      const std::size_t type = random_() % kTypes.size();
      const Entry entry{
          .id = id,
          .milliseconds = id * kHour / 40,
          .run = fmt::format("run{}", id / 50),
          .workspace = fmt::format("/w{}", id / 50 % 3),
          .type = kTypes[type],
          .path = fmt::format("file{}", random_() % 2),
          .marker = type < 3 ? fmt::format("marker{}", id / 100 + random_() % 3) : ""};
      ASSERT_TRUE(database.run(
          "INSERT INTO events VALUES (NULL, ?, ?, ?, ?, '', '', ?, ?, '')",
          {entry.milliseconds, entry.run, entry.workspace, entry.type, entry.path, entry.marker}));
      all_.insert(all_.begin(), entry);
    }
  }

  Query query() { return Query::open(folder_.path()).value(); }

  testing::TestFolder folder_;
  std::mt19937 random_{7};
  std::vector<Entry> all_;  // Newest first.
};

TEST_F(JournalQuery, PagesAndCountsFollowEachFilter) {
  const Filter filters[] = {
      {},
      {.workspace = "/w1"},
      {.run = "run2"},
      {.workspace = "/w1", .run = "run7"},
      {.workspace = "/w0", .run = "run7"},
      {.detector = "secret"},
      {.detector = "system"},
      {.workspace = "/w2", .detector = "secret", .severity = "high"},
      {.run = "run6", .severity = "medium"},
  };
  Query journal = query();
  for (const Filter& filter : filters) {
    SCOPED_TRACE(filter.workspace + filter.run + filter.detector + filter.severity);
    const auto fits = [](std::string_view wanted, std::string_view value) {
      return wanted.empty() || wanted == value;
    };
    using Sums = std::map<std::pair<std::int64_t, std::string_view>, std::int64_t>;
    std::vector<std::int64_t> wanted_ids;
    Sums wanted_sums;
    for (const Entry& entry : all_) {
      const Traits traits = traits_of(entry.type);
      if (fits(filter.workspace, entry.workspace) && fits(filter.run, entry.run) &&
          fits(filter.detector, traits.detector) && fits(filter.severity, traits.severity)) {
        wanted_ids.push_back(entry.id);
        ++wanted_sums[{entry.milliseconds / kHour * kHour, traits.severity}];
      }
    }

    std::vector<std::int64_t> ids;
    for (Page page{.most = 7};; page.before = ids.back()) {
      const std::vector<Entry> entries = journal.events(filter, page).value();
      if (entries.empty()) break;
      EXPECT_LE(entries.size(), 7U);
      for (const Entry& entry : entries) ids.push_back(entry.id);
    }
    EXPECT_EQ(ids, wanted_ids);

    Sums sums;
    const std::vector<Count> counts = journal.counts(filter, 0).value();
    for (const Count& count : counts) sums[{count.milliseconds, count.severity}] = count.events;
    EXPECT_EQ(sums, wanted_sums);
  }
  EXPECT_EQ(journal.events({}, {.after = 597}).value().size(), 3U);
  EXPECT_EQ(journal.counts({}, 9 * kHour + 1).value().front().milliseconds, 9 * kHour);
}

TEST_F(JournalQuery, ListsWorkspacesAndTheRunsThatAreLeft) {
  EXPECT_EQ(query().workspaces().value(), (std::vector<std::string>{"/w0", "/w1", "/w2"}));
  std::string ids;
  const std::vector<journal::Run> runs = query().runs("/w1", 10).value();
  for (const auto& run : runs) ids += run.id + ' ';
  EXPECT_EQ(ids, "run10 run7 run4 ");
  EXPECT_EQ(query().runs("", 2).value().back().id, "run11");
}

TEST_F(JournalQuery, TrailsAddUpEachSecretsEvents) {
  std::map<std::string, std::int64_t> wanted;
  std::vector<std::string> wanted_order;
  std::set<std::string> seen;
  for (const Entry& entry : all_) {
    if (entry.marker.empty()) continue;
    const std::string secret = entry.marker + entry.workspace;
    ++wanted[secret + entry.type + entry.path];
    if (seen.insert(secret).second) wanted_order.push_back(secret);
  }
  std::map<std::string, std::int64_t> found;
  std::vector<std::string> order;
  const std::vector<Trail> trails = query().trails("", {}).value();
  for (const Trail& trail : trails) {
    order.push_back(trail.marker + trail.workspace);
    for (const auto& step : trail.steps) found[order.back() + step.type + step.path] = step.count;
  }
  EXPECT_EQ(found, wanted);
  EXPECT_EQ(order, wanted_order);
  EXPECT_EQ(query().trails("/w2", {.most = 1}).value().at(0).workspace, "/w2");
  EXPECT_EQ(query().trails("", {.before = trails[3].id}).value().at(0).id, trails[4].id);
}

}  // namespace
}  // namespace ecluse::journal
