#include "secrets/marker_book.h"

#include <array>

#include "base/announce.h"
#include "db/damage.h"

namespace ecluse::secrets {
namespace {

constexpr std::size_t kKeySize = 32;
constexpr std::size_t kMostRecent = 50'000;
constexpr std::int64_t kLowestNumber = 1'000'000'000;
constexpr std::uint64_t kNumbers = 9'000'000'000;
constexpr const char* kBookFile = "markers.db";
constexpr const char* kKeyFile = "marker.key";

constexpr std::array kMigrations = {R"sql(
  CREATE TABLE key_check (digest BLOB NOT NULL);
  CREATE TABLE markers (
    number INTEGER PRIMARY KEY,
    value_digest BLOB NOT NULL,
    length INTEGER NOT NULL,
    kind TEXT NOT NULL,
    whole INTEGER NOT NULL
  );
)sql"};

// Nothing that was hashed with one key can be used with another.
Result<> abandon_key(const fs::path& folder, std::string_view fault) {
  const std::array files{folder / "ledger.db", folder / kBookFile, folder / kKeyFile};
  ECLUSE_ASSIGN(const std::string words,
                db::set_aside(files, fmt::format("the marker key {} {}", files[2].native(), fault),
                              "Secrets get new markers, and a conversation that you resume is "
                              "inspected anew"));
  announce(words);
  return {};
}

Result<std::string> load_key(const fs::path& folder) {
  const fs::path file = folder / kKeyFile;
  if (auto key = read_file(file); key && key->size() == kKeySize) return key;
  ECLUSE_TRY(make_private_folder(folder));
  // Two first runs at once must end up with the same key.
  ECLUSE_ASSIGN(const Fd lock, db::lock_folder(folder, db::Lock::kAlone));
  std::error_code ignored;
  if (fs::exists(fs::symlink_status(file, ignored))) {
    ECLUSE_ASSIGN(std::string key, read_file(file));
    if (key.size() == kKeySize) return key;
    ECLUSE_TRY(abandon_key(folder, fmt::format("has {} bytes, not {}", key.size(), kKeySize)));
  } else if (MarkerBook::exists(folder) || fs::exists(folder / "ledger.db", ignored)) {
    ECLUSE_TRY(abandon_key(folder, "is missing"));
  }
  std::string key = random_bytes(kKeySize);
  ECLUSE_TRY(write_file(file, key, 0600));
  return key;
}

}  // namespace

MarkerBook::MarkerBook(db::Database database, std::string key)
    : key_(std::move(key)),
      value_hash_(key_, "value"),
      database_(std::move(database)),
      generation_(database_.generation()) {}

bool MarkerBook::exists(const fs::path& state_folder) {
  std::error_code ignored;
  return fs::exists(state_folder / kBookFile, ignored);
}

Result<std::unique_ptr<MarkerBook>> MarkerBook::open(const fs::path& state_folder) {
  for (int attempt = 0; attempt < 2; ++attempt) {
    ECLUSE_ASSIGN(const std::string key, load_key(state_folder));
    ECLUSE_ASSIGN(
        db::Database database,
        db::Database::open(state_folder / kBookFile, kMigrations,
                           "Each secret gets the same marker again when it is next seen"));
    std::unique_ptr<MarkerBook> book(new MarkerBook(std::move(database), key));
    Result<bool> fits = book->fits_key();
    if (!fits) {
      // If that was damage, the file is new by now.
      const Error first = fits.error();
      ECLUSE_ASSIGN(fits, book->fits_key());
      announce(first.message);
    }
    if (*fits) return book;
    ECLUSE_ASSIGN(const Fd lock, db::lock_folder(state_folder, db::Lock::kAlone));
    if (read_file(state_folder / kKeyFile).value_or("") == key)
      ECLUSE_TRY(abandon_key(state_folder, "is not the one that the markers were made with"));
  }
  return fail("the marker key in {} keeps changing", state_folder.native());
}

Result<bool> MarkerBook::fits_key() {
  const Digest ours = hash_for("key check")("");
  std::optional<bool> same;
  ECLUSE_TRY(database_.run("SELECT digest FROM key_check", {},
                           [&](db::Row row) { same = row.bytes(0) == ours.bytes(); }));
  if (!same)
    ECLUSE_TRY(database_.run("INSERT INTO key_check VALUES (?)", {db::Blob{ours.bytes()}}));
  return same.value_or(true);
}

Result<std::vector<Marker>> MarkerBook::issue_all(std::span<const Value> values) {
  std::vector<Marker> markers(values.size());
  std::vector<std::pair<std::size_t, Entry>> unknown;
  const std::lock_guard lock(mutex_);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const auto& [bytes, kind, whole] = values[i];
    const Digest hashed = digest(bytes);
    const auto known = recent_.find(hashed);
    if (known != recent_.end() && (known->second.whole || !whole)) {
      markers[i] = known->second.marker;
    } else {
      unknown.push_back({i, {{0, bytes.size(), std::string(kind)}, hashed, whole}});
    }
  }
  if (unknown.empty()) return markers;
  ECLUSE_TRY(database_.transaction([&]() -> Result<> {
    for (auto& each : unknown) {
      ECLUSE_ASSIGN(each.second, enter(std::move(each.second)));
    }
    return {};
  }));
  for (auto& [i, entry] : unknown) {
    markers[i] = entry.marker;
    if (recent_.size() >= kMostRecent) recent_.clear();
    recent_[entry.value] = std::move(entry);
  }
  return markers;
}

Result<Marker> MarkerBook::issue(const Value& value) {
  return issue_all({&value, 1}).map([](const std::vector<Marker>& markers) { return markers[0]; });
}

// Ten digits can collide, so a value takes the first number of its own sequence that is free.
Result<MarkerBook::Entry> MarkerBook::enter(Entry wanted) {
  for (Digest probe = wanted.value;;) {
    const auto number = kLowestNumber + static_cast<std::int64_t>(probe.words[0] % kNumbers);
    ECLUSE_ASSIGN(const std::optional<Entry> holder, read(number));
    if (holder && holder->value != wanted.value) {
      probe = KeyedHash::chain(probe, "next");
      continue;
    }
    if (holder && (holder->whole || !wanted.whole)) return *holder;
    if (holder) wanted.marker = holder->marker;
    wanted.marker.number = number;
    ECLUSE_TRY(database_.run(
        "REPLACE INTO markers VALUES (?, ?, ?, ?, ?)",
        {number, db::Blob{wanted.value.bytes()}, static_cast<std::int64_t>(wanted.marker.length),
         wanted.marker.kind, std::int64_t{wanted.whole}}));
    return wanted;
  }
}

Result<std::optional<MarkerBook::Entry>> MarkerBook::read(std::int64_t number) {
  std::optional<Entry> entry;
  ECLUSE_TRY(database_.run("SELECT value_digest, length, kind, whole FROM markers WHERE number = ?",
                           {number}, [&](db::Row row) {
                             entry = {.marker = {number, static_cast<std::size_t>(row.integer(1)),
                                                 std::string(row.bytes(2))},
                                      .whole = row.integer(3) != 0};
                             row.bytes(0).copy(reinterpret_cast<char*>(entry->value.words.data()),
                                               sizeof(Digest));
                           }));
  return entry;
}

Result<std::optional<MarkerBook::Entry>> MarkerBook::find(std::int64_t number) {
  const std::lock_guard lock(mutex_);
  ECLUSE_ASSIGN(auto entry, read(number));
  if (generation_ == database_.generation()) return entry;
  // The file was replaced, and the new one must know what this process has issued.
  ECLUSE_TRY(database_.transaction([&]() -> Result<> {
    for (auto& [value, issued] : recent_) {
      ECLUSE_ASSIGN(issued, enter(issued));
    }
    return {};
  }));
  generation_ = database_.generation();
  return read(number);
}

Result<std::vector<MarkerBook::Entry>> MarkerBook::find_all(const std::set<std::int64_t>& numbers) {
  std::vector<Entry> entries;
  for (const std::int64_t number : numbers) {
    ECLUSE_ASSIGN(std::optional<Entry> entry, find(number));
    if (entry) entries.push_back(*std::move(entry));
  }
  return entries;
}

Result<bool> MarkerBook::issued(std::int64_t number) {
  return find(number).map([](const std::optional<Entry>& entry) { return entry.has_value(); });
}

}  // namespace ecluse::secrets
