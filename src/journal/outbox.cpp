#include "journal/outbox.h"

#include "journal/schema.h"

namespace ecluse::journal {

Result<Outbox::Size> Outbox::size() {
  Size size;
  ECLUSE_TRY(journal_.run("SELECT refused, count(*) FROM outbox GROUP BY 1", {}, [&](db::Row row) {
    (row.integer(0) != 0 ? size.refused : size.waiting) = row.integer(1);
  }));
  return size;
}

// It steps through the index from one name to the next, however many events wait.
Result<std::vector<std::string>> Outbox::workspaces() {
  std::vector<std::string> names;
  for (std::size_t asked = 0; asked == names.size(); ++asked) {
    const std::string previous = names.empty() ? "" : names.back();
    ECLUSE_TRY(journal_.run(
        "SELECT workspace FROM outbox WHERE refused = 0 AND workspace > ? ORDER BY 1 LIMIT 1",
        {previous}, [&](db::Row row) { names.emplace_back(row.bytes(0)); }));
  }
  return names;
}

Result<std::vector<Entry>> Outbox::oldest(std::string_view workspace, std::int64_t most) {
  std::vector<Entry> batch;
  ECLUSE_TRY(journal_.run(
      "SELECT * FROM events WHERE id IN (SELECT id FROM outbox WHERE refused = 0 AND workspace = ? "
      "ORDER BY id LIMIT ?) ORDER BY id",
      {workspace, most}, [&](db::Row row) { batch.push_back(entry_of(row)); }));
  return batch;
}

Result<> Outbox::remove(std::span<const Entry> batch) {
  return journal_.run("DELETE FROM outbox WHERE refused = 0 AND workspace = ? AND id <= ?",
                      {batch.back().workspace, batch.back().id});
}

Result<> Outbox::mark_refused(std::span<const Entry> batch) {
  return journal_.run(
      "UPDATE outbox SET refused = 1 WHERE refused = 0 AND workspace = ? AND id <= ?",
      {batch.back().workspace, batch.back().id});
}

Result<> Outbox::remove_workspace(std::string_view workspace) {
  return journal_.run("DELETE FROM outbox WHERE refused IN (0, 1) AND workspace = ?", {workspace});
}

Result<> Outbox::let_refused_wait_again() {
  return journal_.run("UPDATE outbox SET refused = 0 WHERE refused = 1");
}

Result<> Outbox::pause(std::string_view endpoint, std::int64_t until_milliseconds) {
  return journal_.run("REPLACE INTO pauses VALUES (?, ?)", {endpoint, until_milliseconds});
}

Result<std::int64_t> Outbox::paused_until(std::string_view endpoint) {
  std::int64_t until = 0;
  ECLUSE_TRY(journal_.run("SELECT until_milliseconds FROM pauses WHERE endpoint = ?", {endpoint},
                          [&](db::Row row) { until = row.integer(0); }));
  return until;
}

}  // namespace ecluse::journal
