#include "db/database.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <sys/stat.h>

#include <atomic>
#include <cerrno>
#include <system_error>
#include <utility>

#include "base/announce.h"
#include "db/closing.h"
#include "db/damage.h"

namespace ecluse::db {
namespace {

constexpr int kBusyLimitMs = 5000;
constexpr int kMigrationLimitMs = 50'000;
// Each process that finds the database closed reads all of its log.
constexpr off_t kShortLog = off_t{256} * 1024;

std::atomic<bool> leaves_short_logs = false;

bool has_short_log(sqlite3* connection) {
  const char* log = sqlite3_filename_wal(sqlite3_db_filename(connection, "main"));
  struct stat status{};
  return log != nullptr && ::stat(log, &status) == 0 && status.st_size > 0 &&
         status.st_size < kShortLog;
}

// A short read comes of a log that was cut.
bool is_damage(int code) {
  return (code & 0xFF) == SQLITE_CORRUPT || code == SQLITE_NOTADB ||
         code == SQLITE_IOERR_SHORT_READ;
}

// SQLite would take it for a new file, and delete the log.
bool was_emptied(const fs::path& file) {
  struct stat log{};
  struct stat status{};
  return ::stat((file.native() + "-wal").c_str(), &log) == 0 && log.st_size > 0 &&
         ::stat(file.c_str(), &status) == 0 && status.st_size == 0;
}

struct Binder {
  sqlite3_stmt* statement;
  int index;

  // SQLite would store a null pointer as NULL, not as an empty value.
  static const char* data(std::string_view bytes) { return bytes.empty() ? "" : bytes.data(); }
  int operator()(std::int64_t number) const { return sqlite3_bind_int64(statement, index, number); }
  int operator()(std::string_view text) const {
    return sqlite3_bind_text64(statement, index, data(text), text.size(), nullptr, SQLITE_UTF8);
  }
  int operator()(Blob blob) const {
    return sqlite3_bind_blob64(statement, index, data(blob.bytes), blob.bytes.size(), nullptr);
  }
};

}  // namespace

std::int64_t Row::integer(int column) const { return sqlite3_column_int64(statement_, column); }

std::string_view Row::bytes(int column) const {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return {data, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column))};
}

void leave_short_logs() { leaves_short_logs = true; }

void Database::Close::operator()(sqlite3* connection) const {
  if (leaves_short_logs && has_short_log(connection))
    sqlite3_db_config(connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
  sqlite3_close_v2(connection);
}

void Database::Close::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

Result<Database> Database::open(const fs::path& path, std::span<const char* const> migrations,
                                std::string_view loss) {
  ECLUSE_TRY(make_private_folder(path.parent_path()));
  Database database;
  database.path_ = path;
  database.migrations_ = migrations;
  database.loss_ = loss;
  ECLUSE_TRY(database.connect());
  return database;
}

Result<> Database::connect() {
  Result<> connected = try_to_connect();
  if (!connected && is_damage(fault_)) {
    ECLUSE_ASSIGN(const std::string words, give_up(connected.error()));
    announce(words);
    connected = try_to_connect();
  }
  if (!connected) disconnect();
  return connected;
}

Result<> Database::try_to_connect() {
  disconnect();
  ++generation_;
  fault_ = 0;
  ECLUSE_ASSIGN(const Fd lock, lock_folder(path_.parent_path(), Lock::kShared));
  // Not open(): closing a descriptor would drop the locks of this process's other connections.
  if (::mknod(path_.c_str(), S_IFREG | 0600, 0) != 0 && errno != EEXIST) {
    return fail_errno("create", path_.native());
  }
  sqlite3* connection = nullptr;
  const int opened = sqlite3_open_v2(path_.c_str(), &connection,
                                     SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
  connection_.reset(connection);
  if (opened != SQLITE_OK) return failure();
  if (was_emptied(path_)) {
    fault_ = SQLITE_CORRUPT;
    return fail("cannot use {}: the file was emptied or removed", path_.native());
  }
  sqlite3_busy_timeout(connection, kBusyLimitMs);
  ECLUSE_TRY(enter_wal_mode());
  return migrate();
}

void Database::disconnect() {
  statements_.clear();
  connection_.reset();
}

// Where the whole folder is gone, the open files go on serving.
bool Database::was_replaced() const {
  int moved = 0;
  sqlite3_file_control(connection_.get(), "main", SQLITE_FCNTL_HAS_MOVED, &moved);
  std::error_code ignored;
  return moved != 0 && fs::exists(path_.parent_path(), ignored);
}

// Damage to the list of tables looks like a mistake in a statement.
bool Database::has_other_tables() {
  const auto tables_of = [](Database& database) {
    std::string tables;
    std::ignore = database.step_through("SELECT sql FROM sqlite_schema ORDER BY name", {},
                                        [&](Row row) { tables += row.bytes(0); });
    return tables;
  };
  bool is_newer = false;
  std::ignore = step_through("PRAGMA user_version", {}, [&](Row row) {
    is_newer = std::cmp_greater(row.integer(0), migrations_.size());
  });
  sqlite3* memory = nullptr;
  sqlite3_open(":memory:", &memory);
  Database sound;
  sound.connection_.reset(memory);
  sound.migrations_ = migrations_;
  return !is_newer && sound.migrate() && tables_of(sound) != tables_of(*this);
}

Result<std::string> Database::give_up(const Error& fault) {
  ECLUSE_ASSIGN(const Fd lock, lock_folder(path_.parent_path(), Lock::kAlone));
  Result<std::string> words = fault.message + ". It has been replaced";
  if (!was_replaced()) words = set_aside({&path_, 1}, fault.message, loss_);
  disconnect();  // SQLite folds no log into a file that has moved.
  return words;
}

template <typename Work>
Result<> Database::operate(const Work& work) {
  if (operating_) return work();
  if (!connection_ || was_replaced()) ECLUSE_TRY(connect());
  fault_ = 0;
  operating_ = true;
  const std::unique_ptr<bool, void (*)(bool*)> ending(&operating_, [](bool* on) { *on = false; });
  Result<> result = work();
  if (result || !(is_damage(fault_) || (fault_ == SQLITE_ERROR && has_other_tables())))
    return result;
  ECLUSE_ASSIGN(std::string words, give_up(result.error()));
  return tl::unexpected(Error{std::move(words)});
}

Result<> Database::run(const char* sql, Parameters parameters,
                       const std::function<void(Row)>& on_row) {
  return operate([&] { return step_through(sql, parameters, on_row); });
}

Result<> Database::transaction(const std::function<Result<>()>& work) {
  return operate([&] { return transact(work); });
}

// A commit survives a kill without waiting for the disk, and readers never block the writer.
Result<> Database::enter_wal_mode() {
  // Changing the mode does not wait for other processes by itself.
  for (int waited = 0;; waited += sqlite3_sleep(5)) {
    Result<> entered = run_script(
        "PRAGMA secure_delete = ON; PRAGMA synchronous = NORMAL; PRAGMA journal_mode = WAL");
    if (entered || sqlite3_errcode(connection_.get()) != SQLITE_BUSY || waited >= kBusyLimitMs) {
      return entered;
    }
  }
}

Result<> Database::migrate() {
  std::size_t version = 0;
  const auto read_version = [&] {
    return step_through("PRAGMA user_version", {},
                        [&](Row row) { version = static_cast<std::size_t>(row.integer(0)); });
  };
  ECLUSE_TRY(read_version());
  if (version == migrations_.size()) return {};
  // Another process may be at it already, and a large file takes a while.
  if (version != 0) sqlite3_busy_timeout(connection_.get(), kMigrationLimitMs);
  Result<> migrated = transact([&]() -> Result<> {
    ECLUSE_TRY(read_version());  // Another process may have come first.
    if (version > migrations_.size()) {
      return fail("{} has format {}, from a newer ecluse; this one reads up to {}: upgrade ecluse",
                  path_.native(), version, migrations_.size());
    }
    for (const char* migration : migrations_.subspan(version)) ECLUSE_TRY(run_script(migration));
    return run_script(fmt::format("PRAGMA user_version = {}", migrations_.size()));
  });
  sqlite3_busy_timeout(connection_.get(), kBusyLimitMs);
  return migrated;
}

Result<> Database::run_script(const std::string& sql) {
  if (sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK) {
    return failure();
  }
  return {};
}

Result<> Database::step_through(const char* sql, Parameters parameters,
                                const std::function<void(Row)>& on_row) {
  auto& statement = statements_[sql];
  if (!statement) {
    sqlite3_stmt* prepared = nullptr;
    if (sqlite3_prepare_v2(connection_.get(), sql, -1, &prepared, nullptr) != SQLITE_OK) {
      return failure();
    }
    statement.reset(prepared);
  }
  int index = 0;
  for (const Parameter& parameter : parameters) {
    if (std::visit(Binder{statement.get(), ++index}, parameter) != SQLITE_OK) return failure();
  }
  int stepped = SQLITE_ROW;
  while ((stepped = sqlite3_step(statement.get())) == SQLITE_ROW) {
    if (on_row) on_row(Row(statement.get()));
  }
  Result<> result;
  if (stepped != SQLITE_DONE) result = failure();
  sqlite3_reset(statement.get());
  return result;
}

Result<> Database::transact(const std::function<Result<>()>& work) {
  ECLUSE_TRY(step_through("BEGIN IMMEDIATE", {}, {}));
  Result<> result = work().and_then([&] { return step_through("COMMIT", {}, {}); });
  // After some errors SQLite has rolled back already, and this fails harmlessly.
  if (!result) sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
  return result;
}

tl::unexpected<Error> Database::failure() {
  fault_ = sqlite3_extended_errcode(connection_.get());
  const int code = sqlite3_errcode(connection_.get());
  std::string cause = sqlite3_errmsg(connection_.get());
  const int system_error = sqlite3_system_errno(connection_.get());
  if ((code == SQLITE_IOERR || code == SQLITE_CANTOPEN) && system_error != 0) {
    cause += fmt::format(" ({})", std::generic_category().message(system_error));
  }
  return fail("cannot use {}: {}", path_.native(), cause);
}

}  // namespace ecluse::db
