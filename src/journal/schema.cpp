#include "journal/schema.h"

#include <array>

namespace ecluse::journal {
namespace {

constexpr const char* kFile = "journal.db";

constexpr const char* kEvents = R"sql(
  CREATE TABLE events (
    id INTEGER PRIMARY KEY,
    milliseconds INTEGER NOT NULL,
    run TEXT NOT NULL,
    workspace TEXT NOT NULL,
    type TEXT NOT NULL,
    kind TEXT NOT NULL,
    channel TEXT NOT NULL,
    path TEXT NOT NULL,
    marker TEXT NOT NULL,
    message TEXT NOT NULL
  );
)sql";

// Indexes and summaries, so that no query reads all events. Triggers keep the summaries right,
// whoever adds or deletes events. In `tallies`, the run '' stands for all runs together.
constexpr const char* kSummaries = R"sql(
  CREATE INDEX events_by_type ON events (type);
  CREATE INDEX events_by_workspace ON events (workspace, type);
  CREATE INDEX events_by_run ON events (run, type);

  CREATE TABLE runs (run TEXT NOT NULL UNIQUE, workspace TEXT NOT NULL, milliseconds INTEGER NOT NULL);
  INSERT INTO runs SELECT run, workspace, min(milliseconds) FROM events GROUP BY run ORDER BY 3;
  CREATE INDEX runs_by_workspace ON runs (workspace);

  CREATE TABLE tallies (
    run TEXT, hour INTEGER, workspace TEXT, type TEXT, count INTEGER NOT NULL,
    PRIMARY KEY (run, hour, workspace, type)
  ) WITHOUT ROWID;
  INSERT INTO tallies
    SELECT run, milliseconds / 3600000, workspace, type, count(*) FROM events GROUP BY 1, 2, 3, 4;
  INSERT INTO tallies SELECT '', hour, workspace, type, sum(count) FROM tallies GROUP BY 2, 3, 4;

  CREATE TABLE secrets (
    last_id INTEGER PRIMARY KEY, marker TEXT NOT NULL, workspace TEXT NOT NULL, kind TEXT NOT NULL,
    UNIQUE (marker, workspace)
  );
  INSERT INTO secrets
    SELECT max(id), marker, workspace, kind FROM events WHERE marker != '' GROUP BY 2, 3;
  CREATE INDEX secrets_by_workspace ON secrets (workspace);

  CREATE TABLE steps (
    marker TEXT, workspace TEXT, type TEXT, path TEXT, channel TEXT,
    count INTEGER NOT NULL, milliseconds INTEGER NOT NULL,
    PRIMARY KEY (marker, workspace, type, path, channel)
  ) WITHOUT ROWID;
  INSERT INTO steps SELECT marker, workspace, type, path, channel, count(*), max(milliseconds)
    FROM events WHERE marker != '' GROUP BY 1, 2, 3, 4, 5;

  CREATE TRIGGER event_added AFTER INSERT ON events BEGIN
    INSERT OR IGNORE INTO runs VALUES (new.run, new.workspace, new.milliseconds);
    INSERT INTO tallies VALUES
      (new.run, new.milliseconds / 3600000, new.workspace, new.type, 1),
      ('', new.milliseconds / 3600000, new.workspace, new.type, 1)
      ON CONFLICT DO UPDATE SET count = count + 1;
  END;
  CREATE TRIGGER event_deleted AFTER DELETE ON events BEGIN
    DELETE FROM runs WHERE run = old.run AND NOT EXISTS (SELECT 1 FROM events WHERE run = old.run);
    DELETE FROM tallies WHERE run IN (old.run, '') AND count = 1
      AND (hour, workspace, type) = (old.milliseconds / 3600000, old.workspace, old.type);
    UPDATE tallies SET count = count - 1 WHERE run IN (old.run, '')
      AND (hour, workspace, type) = (old.milliseconds / 3600000, old.workspace, old.type);
  END;

  CREATE TRIGGER step_added AFTER INSERT ON events WHEN new.marker != '' BEGIN
    REPLACE INTO secrets VALUES (new.id, new.marker, new.workspace, new.kind);
    INSERT INTO steps
      VALUES (new.marker, new.workspace, new.type, new.path, new.channel, 1, new.milliseconds)
      ON CONFLICT DO UPDATE SET count = count + 1, milliseconds = new.milliseconds;
  END;
  CREATE TRIGGER step_deleted AFTER DELETE ON events WHEN old.marker != '' BEGIN
    DELETE FROM steps WHERE count = 1 AND (marker, workspace, type, path, channel) =
      (old.marker, old.workspace, old.type, old.path, old.channel);
    UPDATE steps SET count = count - 1 WHERE (marker, workspace, type, path, channel) =
      (old.marker, old.workspace, old.type, old.path, old.channel);
    DELETE FROM secrets WHERE marker = old.marker AND workspace = old.workspace AND NOT EXISTS
      (SELECT 1 FROM steps WHERE marker = old.marker AND workspace = old.workspace);
  END;
)sql";

// `outbox` has the events that are yet to be exported, and `pauses` the collectors that asked for
// time.
constexpr const char* kUpkeep = R"sql(
  CREATE TABLE outbox (id INTEGER PRIMARY KEY, workspace TEXT NOT NULL, refused INTEGER NOT NULL);
  CREATE INDEX outbox_by_workspace ON outbox (refused, workspace);
  CREATE TABLE pauses (endpoint TEXT PRIMARY KEY, until_milliseconds INTEGER NOT NULL);
  CREATE TABLE upgrade (milliseconds INTEGER NOT NULL);
  INSERT INTO upgrade SELECT strftime('%s') * 1000 FROM events LIMIT 1;
)sql";

constexpr std::array kMigrations = {kEvents, kSummaries, kUpkeep, "DROP TABLE upgrade"};

}  // namespace

bool was_ever_written(const fs::path& state_folder) {
  std::error_code error;
  return fs::exists(state_folder / kFile, error) || error;
}

Result<db::Database> open_database(const fs::path& state_folder) {
  return db::Database::open(state_folder / kFile, kMigrations,
                            "Earlier events are no longer shown or exported");
}

Entry entry_of(db::Row row) {
  const auto text = [&](int column) { return std::string(row.bytes(column)); };
  return {row.integer(0), row.integer(1), text(2), text(3), text(4),
          text(5),        text(6),        text(7), text(8), text(9)};
}

}  // namespace ecluse::journal
