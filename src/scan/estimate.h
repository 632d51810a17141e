#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <thread>

namespace ecluse::scan {

// Says on standard error, ever less often, how far the classifier is and how long it will take.
// It keeps its own time, since one large file can take minutes.
class Estimate {
 public:
  void advance(std::size_t done, std::size_t total) {
    const std::scoped_lock lock(mutex_);
    done_ = done;
    total_ = total;
  }

 private:
  void tell(const std::stop_token& stop) {
    using std::chrono::seconds;
    std::condition_variable_any stopped;
    std::unique_lock lock(mutex_);
    for (seconds pause(3), spent = pause;
         !stopped.wait_for(lock, stop, pause, [&] { return stop.stop_requested(); });
         pause = std::min(2 * pause, seconds(60)), spent += pause) {
      if (total_ == 0) continue;
      std::string line =
          fmt::format("ecluse: the classifier has read {} of {} files", done_, total_);
      if (done_ > 0) {
        const auto left = spent.count() * (total_ - done_) / done_ + 1;
        line += left < 120 ? fmt::format(", with about {} s to go", left)
                           : fmt::format(", with about {} minutes to go", left / 60);
      }
      if (!std::exchange(has_told_, true))
        line += ". Without --only injection it reads just rules files";
      std::fputs((line + '\n').c_str(), stderr);
    }
  }

  std::mutex mutex_;
  std::size_t done_ = 0;
  std::size_t total_ = 0;
  bool has_told_ = false;
  std::jthread teller_{[this](const std::stop_token& stop) { tell(stop); }};
};

}  // namespace ecluse::scan
