#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "db/database.h"
#include "journal/event.h"

namespace ecluse::journal {

// The events that are yet to be exported. An event enters it as it is recorded, or never.
class Outbox {
 public:
  struct Size {
    std::int64_t waiting = 0;
    std::int64_t refused = 0;
  };

  explicit Outbox(db::Database& journal) : journal_(journal) {}

  Result<Size> size();
  // Those that have waiting events.
  Result<std::vector<std::string>> workspaces();
  Result<std::vector<Entry>> oldest(std::string_view workspace, std::int64_t most);

  // A batch is what `oldest` gave, and is not empty.
  Result<> remove(std::span<const Entry> batch);
  Result<> mark_refused(std::span<const Entry> batch);
  Result<> remove_workspace(std::string_view workspace);
  Result<> let_refused_wait_again();

  // When a collector asks for time, that holds for all runs.
  Result<> pause(std::string_view endpoint, std::int64_t until_milliseconds);
  Result<std::int64_t> paused_until(std::string_view endpoint);

 private:
  db::Database& journal_;
};

}  // namespace ecluse::journal
