#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <span>
#include <string_view>
#include <unordered_map>
#include <variant>

#include "base/error.h"
#include "base/files.h"

struct sqlite3;
struct sqlite3_stmt;

namespace ecluse::db {

struct Blob {
  std::string_view bytes;
};
using Parameter = std::variant<std::int64_t, std::string_view, Blob>;
using Parameters = std::initializer_list<Parameter>;

class Row {
 public:
  explicit Row(sqlite3_stmt* statement) : statement_(statement) {}
  [[nodiscard]] std::int64_t integer(int column) const;
  // Text or a blob, valid until the next row.
  [[nodiscard]] std::string_view bytes(int column) const;

 private:
  sqlite3_stmt* statement_;
};

// An SQLite file that several processes may share. One thread uses a connection at a time.
//
// A damaged file is set aside and replaced by an empty one. While opening, that is said on standard
// error. Later, the operation that meets the damage fails with those words, and the next one works.
class Database {
 public:
  // Migration N takes format version N to N + 1. Released migrations are never edited.
  // `loss` tells the person what it means to lose the file. Both must outlive the database.
  static Result<Database> open(const fs::path& path, std::span<const char* const> migrations,
                               std::string_view loss = {});

  // `sql` is a literal: it is prepared once, and found again by its address.
  Result<> run(const char* sql, Parameters parameters = {},
               const std::function<void(Row)>& on_row = {});
  // Commits all that `work` did, or nothing.
  Result<> transaction(const std::function<Result<>()>& work);
  // Changes when the file has been replaced, here or by another process.
  [[nodiscard]] int generation() const { return generation_; }

 private:
  struct Close {
    void operator()(sqlite3* connection) const;
    void operator()(sqlite3_stmt* statement) const;
  };

  template <typename Work>
  Result<> operate(const Work& work);
  Result<> connect();
  Result<> try_to_connect();
  void disconnect();
  [[nodiscard]] bool was_replaced() const;
  bool has_other_tables();
  Result<std::string> give_up(const Error& fault);
  Result<> step_through(const char* sql, Parameters parameters,
                        const std::function<void(Row)>& on_row);
  Result<> transact(const std::function<Result<>()>& work);
  Result<> run_script(const std::string& sql);
  Result<> enter_wal_mode();
  Result<> migrate();
  [[nodiscard]] tl::unexpected<Error> failure();

  fs::path path_;
  std::span<const char* const> migrations_;
  std::string_view loss_;
  int generation_ = 0;
  int fault_ = 0;  // SQLite's extended code for the latest failure of this operation.
  bool operating_ = false;
  std::unique_ptr<sqlite3, Close> connection_;
  std::unordered_map<const char*, std::unique_ptr<sqlite3_stmt, Close>> statements_;
};

}  // namespace ecluse::db
