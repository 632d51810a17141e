#include "journal/journal.h"

#include <chrono>

#include "base/crypto.h"
#include "journal/schema.h"

namespace ecluse::journal {
namespace {

constexpr std::size_t kMostSeen = 100'000;

std::int64_t now_in_milliseconds() {
  using namespace std::chrono;
  return duration_cast<milliseconds>(system_clock::now().time_since_epoch()).count();
}

}  // namespace

Journal::Journal(db::Database database, std::string workspace, Listener listener)
    : database_(std::move(database)),
      run_(to_hex(random_bytes(4))),
      workspace_(std::move(workspace)),
      listener_(std::move(listener)) {}

Result<std::unique_ptr<Journal>> Journal::open(const fs::path& state_folder,
                                               const secrets::MaskedText& workspace,
                                               Listener listener) {
  ECLUSE_ASSIGN(db::Database database, open_database(state_folder));
  return std::unique_ptr<Journal>(
      new Journal(std::move(database), workspace.text(), std::move(listener)));
}

void Journal::record(const Event& event) {
  const Entry entry{.milliseconds = now_in_milliseconds(),
                    .run = run_,
                    .workspace = workspace_,
                    .type = std::string(name_of(event.type)),
                    .kind = event.marker ? event.marker->kind : "",
                    .channel = std::string(event.channel),
                    .path = event.path.text(),
                    .marker = event.marker ? event.marker->text() : "",
                    .message = message_for(event)};
  const std::lock_guard lock(mutex_);
  if (event.type == EventType::kMasked || event.type == EventType::kExposed ||
      event.type == EventType::kWithheld) {
    if (seen_.size() >= kMostSeen) seen_.clear();
    if (!seen_.insert(entry.marker + entry.message).second) return;
  }
  const Result<> stored =
      database_.run("INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                    {entry.milliseconds, entry.run, entry.workspace, entry.type, entry.kind,
                     entry.channel, entry.path, entry.marker, entry.message});
  listener_(event.type, entry);
  if (!stored && !failing_) {
    listener_(EventType::kError,
              {.milliseconds = entry.milliseconds,
               .type = std::string(name_of(EventType::kError)),
               .message = "The journal is incomplete: " + stored.error().message});
  }
  failing_ = !stored;
}

Result<std::optional<Reader>> Reader::open(const fs::path& state_folder) {
  if (!was_ever_written(state_folder)) return std::nullopt;
  ECLUSE_ASSIGN(db::Database database, open_database(state_folder));
  return Reader(std::move(database));
}

Result<> Reader::read_new(std::int64_t most, const std::function<void(const Entry&)>& visit) {
  return database_.run(
      "SELECT * FROM events WHERE id > max(?, (SELECT max(id) FROM events) - ?) ORDER BY id",
      {last_id_, most}, [&](db::Row row) {
        last_id_ = row.integer(0);
        visit(entry_of(row));
      });
}

}  // namespace ecluse::journal
