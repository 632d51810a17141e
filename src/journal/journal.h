#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <unordered_set>

#include "db/database.h"
#include "journal/event.h"

namespace ecluse::journal {

// Records one run's events. It may be used by many threads, and by several runs at once.
class Journal {
 public:
  // Hears of each event, stored or not, one at a time.
  using Listener = std::function<void(EventType, const Entry&)>;

  static Result<std::unique_ptr<Journal>> open(const fs::path& state_folder,
                                               const secrets::MaskedText& workspace,
                                               Listener listener);

  // A secret that is seen in the same place again is recorded once. If the journal cannot be
  // written, the listener hears of that too.
  void record(const Event& event) { record({&event, 1}); }
  // In one transaction.
  void record(std::span<const Event> events);

 private:
  Journal(db::Database database, std::string workspace, Listener listener);

  [[nodiscard]] Entry entry_for(const Event& event) const;
  bool is_repeated(EventType type, const Entry& entry);
  Result<> store(const Entry& entry, bool is_exported);

  std::mutex mutex_;
  db::Database database_;
  std::string run_;
  std::string workspace_;
  Listener listener_;
  std::unordered_set<std::size_t> seen_;  // Hashes.
  bool failing_ = false;
};

class Reader {
 public:
  // Gives nothing if no journal was ever written.
  static Result<std::optional<Reader>> open(const fs::path& state_folder);

  // Passes over all but the `most` latest entries, and tells whether that left any out.
  Result<bool> skip_to_last(std::int64_t most);
  // Visits, oldest first, the entries that are new since the last call.
  Result<> read_new(const std::function<void(const Entry&)>& visit);

 private:
  explicit Reader(db::Database database)
      : database_(std::move(database)), generation_(database_.generation()) {}
  db::Database database_;
  int generation_;
  std::int64_t last_id_ = 0;
};

}  // namespace ecluse::journal
