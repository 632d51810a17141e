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

Entry Journal::entry_for(const Event& event) const {
  return {.milliseconds = now_in_milliseconds(),
          .run = run_,
          .workspace = workspace_,
          .type = std::string(name_of(event.type)),
          .kind = event.marker ? event.marker->kind : "",
          .channel = std::string(event.channel),
          .path = event.path.text(),
          .marker = event.marker ? event.marker->text() : "",
          .message = message_for(event)};
}

bool Journal::is_repeated(EventType type, const Entry& entry) {
  if (type != EventType::kMasked && type != EventType::kExposed && type != EventType::kWithheld)
    return false;
  if (seen_.size() >= kMostSeen) seen_.clear();
  return !seen_.insert(std::hash<std::string>{}(entry.marker + entry.message)).second;
}

void Journal::record(std::span<const Event> events) {
  const std::lock_guard lock(mutex_);
  std::vector<std::pair<const Event*, Entry>> fresh;
  for (const Event& event : events) {
    Entry entry = entry_for(event);
    if (!is_repeated(event.type, entry)) fresh.emplace_back(&event, std::move(entry));
  }
  if (fresh.empty()) return;
  const Result<> stored = database_.transaction([&]() -> Result<> {
    for (const auto& [event, entry] : fresh) ECLUSE_TRY(store(entry, event->is_exported));
    return {};
  });
  for (const auto& [event, entry] : fresh) listener_(event->type, entry);
  if (!stored && !failing_) {
    listener_(EventType::kError,
              {.milliseconds = now_in_milliseconds(),
               .type = std::string(name_of(EventType::kError)),
               .message = "The journal is incomplete: " + stored.error().message});
  }
  failing_ = !stored;
}

Result<> Journal::store(const Entry& entry, bool is_exported) {
  ECLUSE_TRY(database_.run("INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                           {entry.milliseconds, entry.run, entry.workspace, entry.type, entry.kind,
                            entry.channel, entry.path, entry.marker, entry.message}));
  if (!is_exported) return {};
  return database_.run("INSERT INTO outbox VALUES (last_insert_rowid(), ?, 0)", {entry.workspace});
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
  // A file that took a damaged one's place counts from one again.
  if (std::exchange(generation_, database_.generation()) != database_.generation()) last_id_ = 0;
  return database_.run("SELECT * FROM events WHERE id > ? ORDER BY id", {last_id_},
                       [&](db::Row row) {
                         last_id_ = row.integer(0);
                         visit(entry_of(row));
                       });
}

}  // namespace ecluse::journal
