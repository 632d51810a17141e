#include "guard/ledger.h"

#include <array>

#include "base/json.h"

namespace ecluse::guard {
namespace {

using db::Blob;

constexpr std::size_t kMostRecentBytes = 24 * kMiB;

constexpr std::array kMigrations = {R"sql(
  CREATE TABLE sent (
    position BLOB PRIMARY KEY,
    edits TEXT NOT NULL,
    call INTEGER NOT NULL,
    policy INTEGER NOT NULL
  ) WITHOUT ROWID;
  CREATE TABLE texts (digest BLOB PRIMARY KEY, edits TEXT NOT NULL) WITHOUT ROWID;
  CREATE TABLE calls (
    id INTEGER PRIMARY KEY,
    digest BLOB NOT NULL,
    position BLOB NOT NULL,
    sealed BLOB NOT NULL
  );
  CREATE INDEX calls_by_digest ON calls (digest, position);
)sql"};

std::size_t weight(const Sent& sent) {
  constexpr std::size_t kOverhead = 256;
  return kOverhead * (1 + sent.edits.size()) +
         (sent.original ? sent.original->call.input.size() : 0);
}

}  // namespace

tl::unexpected<Error> damaged_ledger() {
  return fail("ledger.db in ecluse's state folder is damaged; move it away to start afresh");
}

Ledger::Ledger(db::Database database, const secrets::MarkerBook& book)
    : origin_(book.hash_for("position")("")),
      text_hash_(book.hash_for("text")),
      call_hash_(book.hash_for("call")),
      seal_hash_(book.hash_for("seal")),
      database_(std::move(database)) {}

Result<std::unique_ptr<Ledger>> Ledger::open(const fs::path& state_folder,
                                             const secrets::MarkerBook& book) {
  ECLUSE_ASSIGN(db::Database database, db::Database::open(state_folder / "ledger.db", kMigrations));
  return std::unique_ptr<Ledger>(new Ledger(std::move(database), book));
}

void Ledger::remember(const Digest& position, std::shared_ptr<const Sent> sent) {
  if (recent_bytes_ > kMostRecentBytes) {
    recent_.clear();
    recent_bytes_ = 0;
  }
  recent_bytes_ += weight(*sent);
  recent_[position] = std::move(sent);
}

Result<std::shared_ptr<const Sent>> Ledger::find_sent(const Digest& position, json::Value call_id) {
  const std::lock_guard lock(mutex_);
  if (const auto found = recent_.find(position); found != recent_.end()) return found->second;
  ECLUSE_ASSIGN(std::shared_ptr<const Sent> sent, load_sent(position, call_id.text()));
  if (sent) remember(position, sent);
  return sent;
}

Result<std::shared_ptr<const Sent>> Ledger::load_sent(const Digest& position,
                                                      std::string_view call_id) {
  std::optional<std::string> stored;
  std::int64_t call_row = 0;
  std::int64_t policy = 0;
  ECLUSE_TRY(database_.run("SELECT edits, call, policy FROM sent WHERE position = ?",
                           {Blob{position.bytes()}}, [&](db::Row row) {
                             stored = row.bytes(0);
                             call_row = row.integer(1);
                             policy = row.integer(2);
                           }));
  if (!stored) return nullptr;
  auto edits = edits_from_json(*stored);
  if (!edits) return damaged_ledger();
  auto sent = std::make_shared<Sent>();
  sent->edits = std::move(*edits);
  sent->policy = policy;
  if (call_row != 0) {
    ECLUSE_ASSIGN(sent->original, load_call(call_row, call_id));
    if (!sent->original) return damaged_ledger();
  }
  return sent;
}

Result<std::vector<Edit>> Ledger::find_text(const Digest& digest) {
  std::optional<std::vector<Edit>> edits = std::vector<Edit>();
  const std::lock_guard lock(mutex_);
  ECLUSE_TRY(database_.run("SELECT edits FROM texts WHERE digest = ?", {Blob{digest.bytes()}},
                           [&](db::Row row) { edits = edits_from_json(row.bytes(0)); }));
  if (!edits) return damaged_ledger();
  return std::move(*edits);
}

Result<> Ledger::commit(std::span<NewPassage> passages, std::span<const NewText> texts) {
  if (passages.empty()) return {};
  const std::lock_guard lock(mutex_);
  const auto write = [&]() -> Result<> {
    for (NewPassage& passage : passages) {
      ECLUSE_ASSIGN(auto earlier, load_sent(passage.position, passage.call_id));
      if (earlier && !passage.replaces) {
        passage.sent = std::move(earlier);
        continue;
      }
      const Sent& sent = *passage.sent;
      ECLUSE_TRY(database_.run("REPLACE INTO sent VALUES (?, ?, ?, ?)",
                               {Blob{passage.position.bytes()}, to_json(sent.edits),
                                sent.original ? sent.original->row : 0, sent.policy}));
    }
    for (const NewText& text : texts) {
      ECLUSE_TRY(database_.run("REPLACE INTO texts VALUES (?, ?)",
                               {Blob{text.digest.bytes()}, to_json(text.edits)}));
    }
    return {};
  };
  ECLUSE_TRY(database_.transaction(write));
  for (const NewPassage& passage : passages) remember(passage.position, passage.sent);
  return {};
}

// A call holds the person's code, so it is sealed under its id, which only the conversation has.
Result<> Ledger::record_call(const dialects::ToolCall& delivered, const Digest& position,
                             const OriginalCall* original) {
  std::string sealed;
  if (original != nullptr) {
    sealed = seal(seal_hash_(delivered.id),
                  fmt::format(R"({{"tool":{},"result":{},"failed":{},"input":{}}})",
                              json::quote(original->call.tool), json::quote(original->result),
                              original->failed, json::quote(original->call.input)));
  }
  const auto insert = [&](std::string_view tool) {
    const Digest digest = KeyedHash::chain(call_hash_(delivered.id), tool);
    return database_.run("INSERT INTO calls VALUES (NULL, ?, ?, ?)",
                         {Blob{digest.bytes()}, Blob{position.bytes()}, Blob{sealed}});
  };
  const std::lock_guard lock(mutex_);
  if (original != nullptr) ECLUSE_TRY(insert(""));
  return insert(delivered.tool);
}

Result<std::optional<OriginalCall>> Ledger::find_call(std::string_view id, std::string_view tool,
                                                      const Digest& position) {
  const Digest digest = KeyedHash::chain(call_hash_(id), tool);
  std::int64_t row_id = 0;
  const std::lock_guard lock(mutex_);
  ECLUSE_TRY(
      database_.run("SELECT id FROM calls WHERE digest = ?1 AND (position = ?2 OR ?3 != '') "
                    "ORDER BY position = ?2 DESC, id DESC LIMIT 1",
                    {Blob{digest.bytes()}, Blob{position.bytes()}, id.substr(0, 1)},
                    [&](db::Row row) { row_id = row.integer(0); }));
  if (row_id == 0) return std::nullopt;
  return load_call(row_id, id);
}

Result<std::optional<OriginalCall>> Ledger::load_call(std::int64_t row, std::string_view id) {
  std::optional<std::string> sealed;
  ECLUSE_TRY(database_.run("SELECT sealed FROM calls WHERE id = ?", {row},
                           [&](db::Row found) { sealed = found.bytes(0); }));
  if (!sealed) return std::nullopt;
  if (sealed->empty()) return OriginalCall{row, false};
  const std::string plain = unseal(seal_hash_(id), *sealed).value_or("");
  const auto document = json::Document::parse(plain);
  if (!document) return damaged_ledger();
  const json::Value stored = document->root();
  return OriginalCall{row,
                      true,
                      {std::string(id), stored["tool"].text(), stored["input"].text()},
                      stored["result"].text(),
                      stored["failed"].raw() == "true"};
}

}  // namespace ecluse::guard
