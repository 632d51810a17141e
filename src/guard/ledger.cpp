#include "guard/ledger.h"

#include <algorithm>
#include <array>

#include "base/json.h"

namespace ecluse::guard {
namespace {

using db::Blob;

constexpr std::size_t kMostRecentBytes = 24 * kMiB;
constexpr std::size_t kFewestRecentBytes = 2 * kMiB;
constexpr std::chrono::minutes kGeneration{1};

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
)sql",
                                    R"sql(
  ALTER TABLE sent ADD proof INTEGER;
  ALTER TABLE texts ADD proof INTEGER;
)sql"};

// SQLite does not notice a changed byte inside a row, and a changed offset would show a value. So a
// row without the right proof counts as absent, and its text is inspected again.
std::int64_t proof_of(Digest key, std::string_view edits,
                      const std::optional<OriginalCall>& original = {}) {
  if (original) key.words[0] += 2 * static_cast<std::uint64_t>(original->row) + original->changed;
  return static_cast<std::int64_t>(KeyedHash::chain(key, edits).words[0]);
}

// A row of format 1 has no proof.
bool is_proven(std::int64_t stored, std::int64_t proof) { return stored == proof || stored == 0; }

std::size_t weight(const Sent& sent) {
  constexpr std::size_t kOverhead = 256;
  return kOverhead * (1 + sent.edits.size()) +
         (sent.original ? sent.original->call.input.size() : 0);
}

}  // namespace

tl::unexpected<Error> damaged_ledger() {
  return fail("ledger.db in ecluse's state folder does not fit this request; move it away");
}

Ledger::Ledger(db::Database database, const secrets::MarkerBook& book)
    : origin_(book.hash_for("position")("")),
      text_hash_(book.hash_for("text")),
      call_hash_(book.hash_for("call")),
      seal_hash_(book.hash_for("seal")),
      database_(std::move(database)) {}

Result<std::unique_ptr<Ledger>> Ledger::open(const fs::path& state_folder,
                                             const secrets::MarkerBook& book) {
  ECLUSE_ASSIGN(
      db::Database database,
      db::Database::open(
          state_folder / "ledger.db", kMigrations,
          "A conversation that goes on is inspected anew, with the secrets that are known now"));
  return std::unique_ptr<Ledger>(new Ledger(std::move(database), book));
}

void Ledger::remember(const Digest& position, std::shared_ptr<const Sent> sent) {
  // A conversation that goes on uses all of its passages in each turn. Those of others age out.
  const auto now = std::chrono::steady_clock::now();
  if (recent_bytes_ > (now - recent_since_ > kGeneration ? kFewestRecentBytes : kMostRecentBytes)) {
    older_ = std::exchange(recent_, {});
    recent_since_ = now;
    recent_bytes_ = 0;
  }
  recent_bytes_ += weight(*sent);
  recent_[position] = std::move(sent);
}

Result<std::shared_ptr<const Sent>> Ledger::find_sent(const Digest& position, json::Value call_id) {
  const std::lock_guard lock(mutex_);
  if (const auto found = recent_.find(position); found != recent_.end()) return found->second;
  const auto older = older_.extract(position);
  ECLUSE_ASSIGN(std::shared_ptr<const Sent> sent,
                older ? older.mapped() : load_sent(position, call_id.text()));
  if (sent) remember(position, sent);
  return sent;
}

Result<std::shared_ptr<const Sent>> Ledger::load_sent(const Digest& position,
                                                      std::string_view call_id) {
  std::optional<std::string> stored;
  std::int64_t call_row = 0;
  std::int64_t policy = 0;
  std::int64_t proof = 0;
  ECLUSE_TRY(database_.run("SELECT edits, call, policy, proof FROM sent WHERE position = ?",
                           {Blob{position.bytes()}}, [&](db::Row row) {
                             stored = row.bytes(0);
                             call_row = row.integer(1);
                             policy = row.integer(2);
                             proof = row.integer(3);
                           }));
  if (!stored) return nullptr;
  auto edits = edits_from_json(*stored);
  if (!edits) return nullptr;
  auto sent = std::make_shared<Sent>();
  sent->edits = std::move(*edits);
  sent->policy = policy;
  if (call_row != 0) {
    ECLUSE_ASSIGN(sent->original, load_call(call_row, call_id));
  }
  return is_proven(proof, proof_of(position, *stored, sent->original)) ? sent : nullptr;
}

Result<std::vector<Edit>> Ledger::find_text(const Digest& digest) {
  std::vector<Edit> edits;
  const std::lock_guard lock(mutex_);
  ECLUSE_TRY(database_.run("SELECT edits, proof FROM texts WHERE digest = ?",
                           {Blob{digest.bytes()}}, [&](db::Row row) {
                             if (is_proven(row.integer(1), proof_of(digest, row.bytes(0))))
                               edits = edits_from_json(row.bytes(0)).value_or(edits);
                           }));
  return edits;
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
      const std::string edits = to_json(sent.edits);
      ECLUSE_TRY(database_.run(
          "REPLACE INTO sent VALUES (?, ?, ?, ?, ?)",
          {Blob{passage.position.bytes()}, edits, sent.original ? sent.original->row : 0,
           sent.policy, proof_of(passage.position, edits, sent.original)}));
    }
    for (const NewText& text : texts) {
      const std::string edits = to_json(text.edits);
      ECLUSE_TRY(database_.run("REPLACE INTO texts VALUES (?, ?, ?)",
                               {Blob{text.digest.bytes()}, edits, proof_of(text.digest, edits)}));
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
    const auto arguments = json::Document::parse(delivered.input);
    sealed = seal(seal_hash_(delivered.id),
                  fmt::format(R"({{"tool":{},"result":{},"failed":{},"input":{},"like":"{}"}})",
                              json::quote(original->call.tool), json::quote(original->result),
                              original->failed, json::quote(original->call.input),
                              likeness_of(arguments ? arguments->root() : json::Value())));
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

// Agents add defaults to a call, and trim its lines, but leave the rest of its longest string
// alone.
std::string Ledger::likeness_of(json::Value arguments) const {
  std::string longest;
  json::for_each_string(arguments, [&](json::Value string, json::Value name) {
    std::string text = name ? string.text() : "";
    std::erase_if(text, is_space);
    if (text.size() > longest.size() || (text.size() == longest.size() && text > longest))
      longest = std::move(text);
  });
  return to_hex(call_hash_(longest).bytes());
}

Result<std::optional<OriginalCall>> Ledger::find_call(std::string_view id, std::string_view tool,
                                                      const Digest& position,
                                                      json::Value arguments) {
  const Digest digest = KeyedHash::chain(call_hash_(id), tool);
  std::int64_t found = 0;
  const std::lock_guard lock(mutex_);
  ECLUSE_TRY(database_.run("SELECT max(id) FROM calls WHERE digest = ? AND position = ?",
                           {Blob{digest.bytes()}, Blob{position.bytes()}},
                           [&](db::Row row) { found = row.integer(0); }));
  if (found != 0) return load_call(found, id);
  return id.empty() ? std::nullopt : find_moved_call(digest, id, arguments);
}

// The agent has changed what came before the call. Some providers number their calls anew in each
// conversation, and then the id alone could bring in another conversation's call.
Result<std::optional<OriginalCall>> Ledger::find_moved_call(const Digest& digest,
                                                            std::string_view id,
                                                            json::Value arguments) {
  std::vector<std::int64_t> rows;
  ECLUSE_TRY(database_.run(
      "SELECT id FROM calls WHERE digest = ? ORDER BY length(sealed) > 0 DESC, id DESC LIMIT 256",
      {Blob{digest.bytes()}}, [&](db::Row row) { rows.push_back(row.integer(0)); }));
  if (rows.empty()) return std::nullopt;
  if (rows.size() == 1 || !arguments) return load_call(rows.front(), id);
  const std::string likeness = likeness_of(arguments);
  for (const std::int64_t row : rows) {
    ECLUSE_ASSIGN(std::optional<OriginalCall> call, load_call(row, id));
    if (call && call->changed && call->likeness == likeness) return call;
    // It counts as the model's own writing only if no call with that id was ever given a value.
    if (call && !call->changed) return row == rows.front() ? call : std::nullopt;
  }
  return std::nullopt;
}

Result<std::optional<OriginalCall>> Ledger::load_call(std::int64_t row, std::string_view id) {
  std::optional<std::string> sealed;
  ECLUSE_TRY(database_.run("SELECT sealed FROM calls WHERE id = ?", {row},
                           [&](db::Row found) { sealed = found.bytes(0); }));
  if (!sealed) return std::nullopt;
  if (sealed->empty()) return OriginalCall{row, false};
  const std::string plain = unseal(seal_hash_(id), *sealed).value_or("");
  const auto document = json::Document::parse(plain);
  if (!document) return std::nullopt;
  const json::Value stored = document->root();
  return OriginalCall{row,
                      true,
                      {std::string(id), stored["tool"].text(), stored["input"].text()},
                      stored["result"].text(),
                      stored["failed"].raw() == "true",
                      stored["like"].text()};
}

}  // namespace ecluse::guard
