#include "db/database.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <sys/stat.h>

#include <atomic>
#include <cerrno>
#include <system_error>

#include "db/closing.h"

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

Result<Database> Database::open(const fs::path& path, std::span<const char* const> migrations) {
  ECLUSE_TRY(make_private_folder(path.parent_path()));
  // Not open(): closing a descriptor would drop the locks of this process's other connections.
  if (::mknod(path.c_str(), S_IFREG | 0600, 0) != 0 && errno != EEXIST) {
    return fail_errno("create", path.native());
  }
  Database database;
  database.path_ = path;
  sqlite3* connection = nullptr;
  const int opened = sqlite3_open_v2(path.c_str(), &connection,
                                     SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
  database.connection_.reset(connection);
  if (opened != SQLITE_OK) return database.failure();
  sqlite3_busy_timeout(connection, kBusyLimitMs);
  ECLUSE_TRY(database.enter_wal_mode());
  ECLUSE_TRY(database.migrate(migrations));
  return database;
}

// A commit survives a kill without waiting for the disk, and readers never block the writer.
Result<> Database::enter_wal_mode() {
  // Changing the mode does not wait for other processes by itself.
  for (int waited = 0;; waited += sqlite3_sleep(5)) {
    Result<> entered = run_script("PRAGMA synchronous = NORMAL; PRAGMA journal_mode = WAL");
    if (entered || sqlite3_errcode(connection_.get()) != SQLITE_BUSY || waited >= kBusyLimitMs) {
      return entered;
    }
  }
}

Result<> Database::migrate(std::span<const char* const> migrations) {
  std::size_t version = 0;
  const auto read_version = [&] {
    return run("PRAGMA user_version", {},
               [&](Row row) { version = static_cast<std::size_t>(row.integer(0)); });
  };
  ECLUSE_TRY(read_version());
  if (version == migrations.size()) return {};
  // Another process may be at it already, and a large file takes a while.
  if (version != 0) sqlite3_busy_timeout(connection_.get(), kMigrationLimitMs);
  Result<> migrated = transaction([&]() -> Result<> {
    ECLUSE_TRY(read_version());  // Another process may have come first.
    if (version > migrations.size()) {
      return fail("{} has format {}, from a newer ecluse; this one reads up to {}: upgrade ecluse",
                  path_.native(), version, migrations.size());
    }
    for (const char* migration : migrations.subspan(version)) ECLUSE_TRY(run_script(migration));
    return run_script(fmt::format("PRAGMA user_version = {}", migrations.size()));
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

Result<> Database::run(const char* sql, Parameters parameters,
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

Result<> Database::transaction(const std::function<Result<>()>& work) {
  ECLUSE_TRY(run("BEGIN IMMEDIATE"));
  Result<> result = work().and_then([&] { return run("COMMIT"); });
  // After some errors SQLite has rolled back already, and this fails harmlessly.
  if (!result) sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
  return result;
}

tl::unexpected<Error> Database::failure() const {
  const int code = sqlite3_errcode(connection_.get());
  std::string cause = sqlite3_errmsg(connection_.get());
  const int system_error = sqlite3_system_errno(connection_.get());
  if ((code == SQLITE_IOERR || code == SQLITE_CANTOPEN) && system_error != 0) {
    cause += fmt::format(" ({})", std::generic_category().message(system_error));
  }
  if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB) cause += "; move it away to start afresh";
  return fail("cannot use {}: {}", path_.native(), cause);
}

}  // namespace ecluse::db
