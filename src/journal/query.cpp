#include "journal/query.h"

#include <algorithm>
#include <array>
#include <map>

#include "journal/schema.h"

namespace ecluse::journal {
namespace {

constexpr std::int64_t kHour = 3'600'000;

struct TypeTraits {
  EventType type;
  Traits traits;
};

// High asks something of the person, medium was handled, and low is for the record.
constexpr auto kTraits = std::to_array<TypeTraits>({
    {EventType::kMasked, {"secret", "medium"}},
    {EventType::kRestored, {"secret", "low"}},
    {EventType::kExposed, {"secret", "high"}},
    {EventType::kCommitted, {"secret", "high"}},
    {EventType::kFlagged, {"injection", "high"}},
    {EventType::kChanged, {"injection", "high"}},
    {EventType::kWithheld, {"file", "medium"}},
    {EventType::kApplied, {"file", "low"}},
    {EventType::kRefused, {"call", "medium"}},
    {EventType::kRewritten, {"call", "low"}},
    {EventType::kBlocked, {"network", "medium"}},
    {EventType::kSandbox, {"sandbox", "medium"}},
    {EventType::kAutoRun, {"sandbox", "high"}},
    {EventType::kError, {"system", "high"}},
});

bool passes(const Filter& filter, Traits traits) {
  return (filter.detector.empty() || filter.detector == traits.detector) &&
         (filter.severity.empty() || filter.severity == traits.severity);
}

// Each walks one index backwards, and stops at the limit.
const char* ids_of_one_type(const Filter& filter) {
  if (!filter.run.empty()) {
    return "SELECT id FROM events INDEXED BY events_by_run WHERE type = ?1 AND id > ?2 AND id < ?3 "
           "AND run = (SELECT run FROM runs WHERE run = ?5 AND ?6 IN ('', workspace)) "
           "ORDER BY id DESC LIMIT ?4";
  }
  if (!filter.workspace.empty()) {
    return "SELECT id FROM events INDEXED BY events_by_workspace WHERE type = ?1 AND id > ?2 AND "
           "id < ?3 AND ?5 = '' AND workspace = ?6 ORDER BY id DESC LIMIT ?4";
  }
  return "SELECT id FROM events INDEXED BY events_by_type WHERE type = ?1 AND id > ?2 AND id < ?3 "
         "AND ?5 = '' AND ?6 = '' ORDER BY id DESC LIMIT ?4";
}

}  // namespace

Traits traits_of(std::string_view type) {
  const auto* row =
      std::ranges::find(kTraits, type, [](const TypeTraits& each) { return name_of(each.type); });
  return row != kTraits.end() ? row->traits : Traits{"system", "low"};
}

Result<Query> Query::open(const fs::path& state_folder) {
  ECLUSE_ASSIGN(db::Database database, open_database(state_folder));
  return Query(std::move(database));
}

Result<std::int64_t> Query::latest_id() {
  std::int64_t id = 0;
  ECLUSE_TRY(
      database_.run("SELECT max(id) FROM events", {}, [&](db::Row row) { id = row.integer(0); }));
  return id;
}

// Jumps from value to value in an index, where DISTINCT would read all of it.
Result<std::vector<std::string>> Query::distinct(const char* next_value) {
  std::vector<std::string> values;
  for (std::string last;; last = values.back()) {
    const std::size_t before = values.size();
    ECLUSE_TRY(
        database_.run(next_value, {last}, [&](db::Row row) { values.emplace_back(row.bytes(0)); }));
    if (values.size() == before) return values;
  }
}

Result<std::vector<Entry>> Query::events(const Filter& filter, const Page& page) {
  ECLUSE_ASSIGN(const auto types,
                distinct("SELECT type FROM events WHERE type > ? ORDER BY type LIMIT 1"));
  // Writers go on meanwhile, and a page with a gap would never be filled in.
  ECLUSE_ASSIGN(const std::int64_t latest, latest_id());
  const std::int64_t before = std::min(page.before, latest + 1);
  std::vector<std::int64_t> ids;
  for (const std::string& type : types) {
    if (!passes(filter, traits_of(type))) continue;
    ECLUSE_TRY(database_.run(ids_of_one_type(filter),
                             {type, page.after, before, page.most, filter.run, filter.workspace},
                             [&](db::Row row) { ids.push_back(row.integer(0)); }));
  }
  std::ranges::sort(ids, std::greater());
  ids.resize(std::min(ids.size(), static_cast<std::size_t>(page.most)));
  std::vector<Entry> entries;
  for (const std::int64_t id : ids) {
    ECLUSE_TRY(database_.run("SELECT * FROM events WHERE id = ?", {id},
                             [&](db::Row row) { entries.push_back(entry_of(row)); }));
  }
  return entries;
}

Result<std::vector<Count>> Query::counts(const Filter& filter, std::int64_t since_milliseconds) {
  std::map<std::pair<std::int64_t, std::string_view>, std::int64_t> sums;
  ECLUSE_TRY(database_.run(
      "SELECT hour, type, count FROM tallies WHERE run = ? AND hour >= ? AND ? IN ('', workspace)",
      {filter.run, since_milliseconds / kHour, filter.workspace}, [&](db::Row row) {
        const Traits traits = traits_of(row.bytes(1));
        if (passes(filter, traits)) sums[{row.integer(0), traits.severity}] += row.integer(2);
      }));
  std::vector<Count> counts;
  counts.reserve(sums.size());
  for (const auto& [key, events] : sums) counts.push_back({key.first * kHour, key.second, events});
  return counts;
}

Result<std::vector<std::string>> Query::workspaces() {
  return distinct("SELECT workspace FROM runs WHERE workspace > ? ORDER BY workspace LIMIT 1");
}

Result<std::vector<Run>> Query::runs(std::string_view workspace, std::int64_t most) {
  std::vector<Run> runs;
  ECLUSE_TRY(database_.run(
      workspace.empty() ? "SELECT * FROM runs WHERE ? = '' ORDER BY rowid DESC LIMIT ?"
                        : "SELECT * FROM runs WHERE workspace = ? ORDER BY rowid DESC LIMIT ?",
      {workspace, most}, [&](db::Row row) {
        runs.push_back({std::string(row.bytes(0)), std::string(row.bytes(1)), row.integer(2)});
      }));
  return runs;
}

Result<> Query::add_steps(Trail& trail) {
  for (const EventType type : {EventType::kExposed, EventType::kMasked, EventType::kRestored}) {
    std::int64_t found = 0;
    ECLUSE_TRY(database_.run(
        "SELECT channel, path, count, milliseconds FROM steps "
        "WHERE marker = ? AND workspace = ? AND type = ? LIMIT ?",
        {trail.marker, trail.workspace, name_of(type), Trail::kMostSteps + 1}, [&](db::Row row) {
          if (++found > Trail::kMostSteps) return;
          trail.steps.push_back({std::string(name_of(type)), std::string(row.bytes(0)),
                                 std::string(row.bytes(1)), row.integer(2), row.integer(3)});
        }));
    trail.has_more_steps |= found > Trail::kMostSteps;
  }
  return {};
}

Result<std::vector<Trail>> Query::trails(std::string_view workspace, const Page& page) {
  std::vector<Trail> trails;
  ECLUSE_TRY(database_.run(
      workspace.empty() ? "SELECT * FROM secrets WHERE ? = '' AND last_id > ? AND last_id < ? "
                          "ORDER BY last_id DESC LIMIT ?"
                        : "SELECT * FROM secrets WHERE workspace = ? AND last_id > ? AND "
                          "last_id < ? ORDER BY last_id DESC LIMIT ?",
      {workspace, page.after, page.before, page.most}, [&](db::Row row) {
        trails.push_back({row.integer(0), std::string(row.bytes(1)), std::string(row.bytes(2)),
                          std::string(row.bytes(3))});
      }));
  for (Trail& trail : trails) ECLUSE_TRY(add_steps(trail));
  return trails;
}

}  // namespace ecluse::journal
