#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <mutex>
#include <string_view>

namespace ecluse::terminal {

// One line on standard error that follows a long job and is gone at its end. It shows only on a
// terminal, and only once the job has lasted long enough to be noticed. Any thread may advance it.
class Progress {
 public:
  // Takes the place of the line. It is called by one thread at a time.
  using Listener = std::function<void(std::size_t done, std::size_t total)>;

  // `unit` is a plural, such as "files". A `total` of 0 means that it is not known.
  Progress(std::string_view unit, std::size_t total, Listener listener = {});
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void advance(std::size_t items, std::size_t bytes);

 private:
  std::string_view unit_;
  std::size_t total_;
  Listener listener_;
  bool on_terminal_;

  std::mutex mutex_;
  std::size_t items_ = 0;
  std::size_t bytes_ = 0;
  bool drawn_ = false;
  std::chrono::steady_clock::time_point next_draw_;
};

}  // namespace ecluse::terminal
