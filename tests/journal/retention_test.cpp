#include "journal/retention.h"

#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "journal/journal.h"
#include "journal/outbox.h"
#include "journal/schema.h"
#include "support/test_folder.h"

namespace ecluse::journal {
namespace {

using std::chrono::days;

constexpr std::int64_t kDay = 86'400'000;
constexpr std::int64_t kNow = 2000 * kDay;

std::int64_t number(db::Database& journal, const char* sql) {
  std::int64_t found = -1;
  EXPECT_TRUE(journal.run(sql, {}, [&](db::Row row) { found = row.integer(0); }));
  return found;
}

TEST(Retention, DeletesWhatIsPastALimit) {
  struct Case {
    const char* name;
    Limits limits;
    std::int64_t queued;  // The oldest so many.
    std::int64_t kept;
    std::int64_t lost;
  };
  const Case cases[] = {
      {"within both", {days(5000), 5000}, 0, 1000, 0},
      {"by age", {days(300), 5000}, 0, 300, 0},
      {"by count", {days(5000), 450}, 0, 450, 0},
      {"the newest stays", {days(0), 5000}, 0, 1, 0},
      {"age spares the unsent", {days(300), 5000}, 450, 750, 0},
      {"count tells of the unsent", {days(300), 900}, 450, 650, 100},
  };
  for (const Case& each : cases) {
    SCOPED_TRACE(each.name);
    const testing::TestFolder folder;
    db::Database journal = open_database(folder.path()).value();
    // One a day, up to yesterday.
    ASSERT_TRUE(journal.run(
        "WITH n(i) AS (VALUES (1000) UNION ALL SELECT i - 1 FROM n WHERE i > 1) INSERT INTO events "
        "SELECT NULL, ? - i * ?, 'r', '/w', 'error', '', '', '', '', '' FROM n",
        {kNow, kDay}));
    ASSERT_TRUE(journal.run("INSERT INTO outbox SELECT id, '/w', 0 FROM events WHERE id <= ?",
                            {each.queued}));
    EXPECT_EQ(prune(journal, each.limits, kNow, [] { return true; }).value(), each.lost);
    EXPECT_EQ(number(journal, "SELECT count(*) FROM events"), each.kept);
    EXPECT_EQ(number(journal, "SELECT max(id) FROM events"), 1000);
    EXPECT_EQ(Outbox(journal).size()->waiting, each.queued - each.lost);
  }
}

TEST(Retention, StaysRightWhileSeveralRunsWriteAndPrune) {
  constexpr int kRuns = 4;
  constexpr int kEach = 300;
  const Limits limits{days(90), 250};
  const testing::TestFolder folder;
  std::atomic<std::int64_t> lost = 0;
  std::vector<std::jthread> runs;
  runs.reserve(kRuns);
  for (int run = 0; run < kRuns; ++run) {
    runs.emplace_back([&] {
      const auto writer = Journal::open(folder.path(), {}, [](EventType type, const Entry& entry) {
                            EXPECT_EQ(type, EventType::kBlocked) << entry.message;
                          }).value();
      db::Database journal = open_database(folder.path()).value();
      for (int i = 1; i <= kEach; ++i) {
        writer->record({.type = EventType::kBlocked, .is_exported = true});
        if (i % 50 != 0) continue;
        lost += prune(journal, limits, now_in_milliseconds(), [] { return true; }).value();
      }
    });
  }
  runs.clear();
  db::Database journal = open_database(folder.path()).value();
  EXPECT_EQ(number(journal, "SELECT max(id) FROM events"), kRuns * kEach);
  EXPECT_EQ(number(journal, "SELECT count(*) FROM events JOIN outbox USING (id)"), 250);
  EXPECT_EQ(number(journal, "SELECT sum(count) FROM tallies WHERE run = ''"), 250);
  EXPECT_EQ(lost, kRuns * kEach - 250);
}

}  // namespace
}  // namespace ecluse::journal
