#include "journal/journal.h"

#include "base/crypto.h"
#include "journal/schema.h"

namespace ecluse::journal {
namespace {

constexpr std::size_t kMostSeen = 100'000;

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
  const Result<> stored = store(entry, event.is_exported);
  listener_(event.type, entry);
  if (!stored && !failing_) {
    listener_(EventType::kError,
              {.milliseconds = entry.milliseconds,
               .type = std::string(name_of(EventType::kError)),
               .message = "The journal is incomplete: " + stored.error().message});
  }
  failing_ = !stored;
}

Result<> Journal::store(const Entry& entry, bool is_exported) {
  return database_.transaction([&]() -> Result<> {
    ECLUSE_TRY(database_.run("INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                             {entry.milliseconds, entry.run, entry.workspace, entry.type,
                              entry.kind, entry.channel, entry.path, entry.marker, entry.message}));
    if (!is_exported) return {};
    return database_.run("INSERT INTO outbox VALUES (last_insert_rowid(), ?, 0)",
                         {entry.workspace});
  });
}

Result<std::optional<Reader>> Reader::open(const fs::path& state_folder) {
  if (!was_ever_written(state_folder)) return std::nullopt;
  ECLUSE_ASSIGN(db::Database database, open_database(state_folder));
  return Reader(std::move(database));
}

Result<bool> Reader::skip_to_last(std::int64_t most) {
  ECLUSE_TRY(database_.run("SELECT id FROM events ORDER BY id DESC LIMIT 1 OFFSET ?", {most},
                           [&](db::Row row) { last_id_ = row.integer(0); }));
  return last_id_ != 0;
}

Result<> Reader::read_new(const std::function<void(const Entry&)>& visit) {
  return database_.run("SELECT * FROM events WHERE id > ? ORDER BY id", {last_id_},
                       [&](db::Row row) {
                         last_id_ = row.integer(0);
                         visit(entry_of(row));
                       });
}

}  // namespace ecluse::journal
