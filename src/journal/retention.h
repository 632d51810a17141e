#pragma once

#include <chrono>
#include <cstdint>
#include <functional>

#include "db/database.h"

namespace ecluse::journal {

struct Limits {
  std::chrono::days age;
  std::int64_t events = 0;
};

// Deletes the oldest events, in steps so short that other writers hardly wait, and asks `go_on`
// between them. Age deletes nothing that is in the outbox. Returns how many of those the count did.
Result<std::int64_t> prune(db::Database& journal, const Limits& limits,
                           std::int64_t now_milliseconds, const std::function<bool()>& go_on);

}  // namespace ecluse::journal
