#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <string_view>

#include "base/error.h"
#include "base/files.h"

// What the threads of a connection, a server and the wrapper are made of.
namespace ecluse::mcp {

// Tells threads that wait in poll to stop: once it is raised, `fd` has hung up.
class Alarm {
 public:
  Alarm();
  [[nodiscard]] int fd() const { return watched_.get(); }
  void raise() const;
  // Whether it is raised, by the end of `patience`.
  [[nodiscard]] bool wait(std::chrono::milliseconds patience = {}) const;

 private:
  Fd watched_;
  Fd other_end_;
};

using Take = std::function<void(std::string_view)>;

// These read until the end, or until the alarm is raised and what was written by then is read.
void read_pieces(int fd, const Alarm& alarm, const Take& take);
// Blank lines, a byte-order mark and line ends are left out. Of a line that is longer than a
// message may be, `take` gets only the first kLargestMessage + 1 bytes.
void read_lines(int fd, const Alarm& alarm, const Take& take);

// Writes each message as one line, for any number of threads.
class LineWriter {
 public:
  explicit LineWriter(int fd) : fd_(fd) {}
  // False if nobody reads any more.
  bool write(std::string_view message);

 private:
  int fd_;
  std::mutex mutex_;
};

// Runs each job on a thread of its own, and waits for them on destruction.
class Jobs {
 public:
  ~Jobs() { wait(); }

  // Returns when the job is done, or after `patience`. It waits first while too many run.
  void start(std::function<void()> job, std::chrono::milliseconds patience = {});
  void wait();

 private:
  std::mutex mutex_;
  std::condition_variable ended_;
  std::size_t running_ = 0;
};

}  // namespace ecluse::mcp
