#include "mcp/streams.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <memory>
#include <thread>

#include "base/text.h"
#include "dialects/mcp.h"

namespace ecluse::mcp {

Alarm::Alarm() {
  std::array<int, 2> ends{-1, -1};
  ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data());
  watched_ = Fd(ends[0]);
  other_end_ = Fd(ends[1]);
}

void Alarm::raise() const { ::shutdown(other_end_.get(), SHUT_WR); }

bool Alarm::wait(std::chrono::milliseconds patience) const {
  pollfd raised{fd(), POLLIN, 0};
  return TEMP_FAILURE_RETRY(::poll(&raised, 1, static_cast<int>(patience.count()))) != 0;
}

void read_pieces(int fd, const Alarm& alarm, const Take& take) {
  std::string buffer(std::size_t{256} * 1024, '\0');
  // No pipe holds more. A child that the server left behind may go on writing for ever.
  for (std::size_t after_alarm = 0; after_alarm < kMiB;) {
    std::array<pollfd, 2> ready{{{fd, POLLIN, 0}, {alarm.fd(), POLLIN, 0}}};
    TEMP_FAILURE_RETRY(::poll(ready.data(), ready.size(), -1));
    if (ready[0].revents == 0) return;
    const std::size_t got = read_some(fd, buffer.data(), buffer.size(), "a pipe").value_or(0);
    if (got == 0) return;
    take({buffer.data(), got});
    if (ready[1].revents != 0) after_alarm += got;
  }
}

void read_lines(int fd, const Alarm& alarm, const Take& take) {
  std::string line;
  const auto end_line = [&] {
    std::string_view text = line;
    if (text.size() <= dialects::mcp::kLargestMessage) {
      if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
      if (text.ends_with('\r')) text.remove_suffix(1);
    }
    if (!trim(text).empty()) take(text);
    line.clear();
  };
  read_pieces(fd, alarm, [&](std::string_view piece) {
    for (;;) {
      const std::size_t end = piece.find('\n');
      line += piece.substr(0, std::min(end, dialects::mcp::kLargestMessage + 1 - line.size()));
      if (end == std::string_view::npos) return;
      end_line();
      piece.remove_prefix(end + 1);
    }
  });
  end_line();
}

bool LineWriter::write(std::string_view message) {
  std::string line;
  line.reserve(message.size() + 1);
  line += trim(message);
  // In JSON these can only be spacing, and some readers end a line at either.
  if (contains(line, "\n") || contains(line, "\r")) {
    std::ranges::replace_if(line, [](char c) { return c == '\n' || c == '\r'; }, ' ');
  }
  line += '\n';
  const std::lock_guard lock(mutex_);
  return write_all(fd_, line, "a pipe").has_value();
}

void Jobs::start(std::function<void()> job, std::chrono::milliseconds patience) {
  constexpr std::size_t kMostJobs = 200;
  std::unique_lock lock(mutex_);
  ended_.wait(lock, [&] { return running_ < kMostJobs; });
  ++running_;
  const auto done = std::make_shared<bool>(false);
  std::thread([this, done, job = std::move(job)]() mutable {
    std::exchange(job, nullptr)();
    std::unique_lock own(mutex_);
    *done = true;
    --running_;
    ended_.notify_all();
  }).detach();
  ended_.wait_for(lock, patience, [&] { return *done; });
}

void Jobs::wait() {
  std::unique_lock lock(mutex_);
  ended_.wait(lock, [&] { return running_ == 0; });
}

}  // namespace ecluse::mcp
