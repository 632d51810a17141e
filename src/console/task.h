#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <string>
#include <thread>

#include "console/reply.h"

namespace ecluse::console {

// Long work of one kind, done one at a time, that a page follows and may cancel. It outlives the
// page. Any thread may use it.
class Task {
 public:
  using Work = std::function<Result<Json>(const std::stop_token&)>;

  // `about` comes back with each status.
  Result<> start(Json about, Work work);
  // For the work. `stage` is a fixed word.
  void advance(std::string_view stage, std::uint64_t done, std::uint64_t total);
  void cancel();
  Json status();

 private:
  struct Status {
    std::string_view state = "idle";  // Or running, done, failed, cancelled.
    Json about;
    std::string_view stage;
    std::uint64_t done = 0;
    std::uint64_t total = 0;
    Json result;
    std::string error;
  };

  std::mutex mutex_;
  Status status_;
  std::jthread worker_;
};

}  // namespace ecluse::console
