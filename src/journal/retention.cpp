#include "journal/retention.h"

#include <algorithm>

namespace ecluse::journal {
namespace {

constexpr std::int64_t kStep = 200;

}  // namespace

Result<std::int64_t> prune(db::Database& journal, const Limits& limits,
                           std::int64_t now_milliseconds, const std::function<bool()>& go_on) {
  std::int64_t newest = 0;
  ECLUSE_TRY(
      journal.run("SELECT max(id) FROM events", {}, [&](db::Row row) { newest = row.integer(0); }));
  const std::int64_t too_old = now_milliseconds - std::chrono::milliseconds(limits.age).count();
  const std::int64_t too_many = newest - limits.events;

  std::int64_t unsent = 0;
  std::int64_t after = 0;
  do {
    // The newest event always stays, or SQLite would give out ids again that readers have passed.
    std::int64_t first = 0;
    std::int64_t last = 0;
    std::int64_t oldest = 0;
    ECLUSE_TRY(journal.run(
        "SELECT min(id), max(id), min(milliseconds) FROM "
        "(SELECT id, milliseconds FROM events WHERE id > ? AND id < ? AND (id <= ? OR NOT EXISTS "
        "(SELECT 1 FROM outbox WHERE outbox.id = events.id)) ORDER BY id LIMIT ?)",
        {after, newest, too_many, kStep}, [&](db::Row row) {
          first = row.integer(0);
          last = row.integer(1);
          oldest = row.integer(2);
        }));
    if (last == 0 || (first > too_many && oldest >= too_old)) break;
    const auto delete_step = [&]() -> Result<> {
      ECLUSE_TRY(journal.run("DELETE FROM outbox WHERE id <= ? RETURNING id",
                             {std::min(last, too_many)}, [&](db::Row) { ++unsent; }));
      return journal.run(
          "DELETE FROM events WHERE id > ? AND id <= ? AND (id <= ? OR milliseconds < ?) AND NOT "
          "EXISTS (SELECT 1 FROM outbox WHERE outbox.id = events.id)",
          {after, last, too_many, too_old});
    };
    ECLUSE_TRY(journal.transaction(delete_step));
    after = last;
  } while (go_on());
  return unsent;
}

}  // namespace ecluse::journal
