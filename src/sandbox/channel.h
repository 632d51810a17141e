#pragma once

#include <sys/types.h>

#include <functional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/files.h"

namespace ecluse::sandbox {

struct Message {
  std::vector<std::string> words;  // None holds a NUL.
  std::vector<Fd> files;
};

// One end of a socket pair between two processes of ours.
class Channel {
 public:
  Channel() = default;
  explicit Channel(Fd socket) : socket_(std::move(socket)) {}
  static Result<std::pair<Channel, Channel>> pair();

  Result<> send(const std::vector<std::string>& words, std::span<const int> files = {}) const;
  // An error means that the other end is gone.
  [[nodiscard]] Result<Message> receive() const;

  // A request, and the `reply` to it.
  Result<std::vector<Fd>> ask(const std::vector<std::string>& words,
                              std::span<const int> files = {}) const;
  [[nodiscard]] Result<std::vector<Fd>> await_reply() const;
  void reply(const Result<std::vector<Fd>>& outcome) const;

  [[nodiscard]] int fd() const { return socket_.get(); }
  void close() { socket_.close(); }

 private:
  Fd socket_;
};

// A copy of this process in a session of its own, with only standard error and a channel open.
// Start it before any secret is read. Destruction closes the channel and waits for its end.
class Companion {
 public:
  static Result<Companion> start(const std::function<void(const Channel&)>& work);
  Companion() = default;
  Companion(Companion&& other) noexcept { *this = std::move(other); }
  Companion& operator=(Companion&& other) noexcept;
  ~Companion();

  // Destruction then does nothing: the channel closes when this process ends.
  void let_outlive_us() { outlives_us_ = true; }

  [[nodiscard]] const Channel& channel() const { return channel_; }
  [[nodiscard]] pid_t pid() const { return pid_; }

 private:
  Channel channel_;
  pid_t pid_ = -1;
  bool outlives_us_ = false;
};

}  // namespace ecluse::sandbox
