#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/crypto.h"
#include "base/error.h"
#include "base/files.h"
#include "db/database.h"
#include "secrets/marker.h"

namespace ecluse::secrets {

// The user's marker key, and every marker issued with it. It holds keyed hashes, never a value.
// It may be used by many threads and processes at once.
class MarkerBook {
 public:
  struct Entry {
    Marker marker;
    Digest value;
    bool whole = false;  // False if the bytes were only ever seen as a piece of a secret.
  };

  struct Value {
    std::string_view bytes;
    std::string_view kind;
    bool whole = true;
  };

  // Makes the key on first use. If it is lost or damaged, all that depends on it is set aside
  // first.
  static Result<std::unique_ptr<MarkerBook>> open(const fs::path& state_folder);
  static bool exists(const fs::path& state_folder);

  // The same value always gets the same marker, with the kind that it was first seen as.
  Result<std::vector<Marker>> issue_all(std::span<const Value> values);
  Result<Marker> issue(const Value& value);
  Result<std::optional<Entry>> find(std::int64_t number);
  // Of those numbers that were issued.
  Result<std::vector<Entry>> find_all(const std::set<std::int64_t>& numbers);
  Result<bool> issued(std::int64_t number);

  [[nodiscard]] Digest digest(std::string_view value) const { return value_hash_(value); }
  // A hash under the same key for other stored data.
  [[nodiscard]] KeyedHash hash_for(std::string_view purpose) const { return {key_, purpose}; }

 private:
  MarkerBook(db::Database database, std::string key);
  Result<bool> fits_key();
  Result<std::optional<Entry>> read(std::int64_t number);
  Result<Entry> enter(Entry wanted);

  std::string key_;
  KeyedHash value_hash_;
  std::mutex mutex_;
  db::Database database_;
  int generation_;
  std::unordered_map<Digest, Entry, DigestHash> recent_;
};

}  // namespace ecluse::secrets
