#include "terminal/progress.h"

#include <unistd.h>

#include <tuple>

#include "base/files.h"
#include "base/process.h"

namespace ecluse::terminal {
namespace {

constexpr std::chrono::milliseconds kInterval{200};

// Progress that cannot be shown is no reason to stop the work.
void draw(std::string_view line) {
  std::ignore = write_all(STDERR_FILENO, fmt::format("\r{}\x1b[K", line), "the terminal");
}

}  // namespace

Progress::Progress(std::string_view unit, std::size_t total, Listener listener)
    : unit_(unit),
      total_(total),
      listener_(std::move(listener)),
      on_terminal_(::isatty(STDERR_FILENO) == 1 && environment_variable("TERM") != "dumb"),
      next_draw_(std::chrono::steady_clock::now() + kInterval) {}

Progress::~Progress() {
  if (drawn_) draw("");
}

void Progress::advance(std::size_t items, std::size_t bytes) {
  if (!on_terminal_ && !listener_) return;
  const std::scoped_lock lock(mutex_);
  items_ += items;
  bytes_ += bytes;
  if (listener_) return listener_(items_, total_);
  const auto now = std::chrono::steady_clock::now();
  if (now < next_draw_) return;
  next_draw_ = now + kInterval;
  drawn_ = true;
  draw(total_ == 0 ? fmt::format("{} {}", items_, unit_)
                   : fmt::format("{} of {} {}, {} MB", items_, total_, unit_, bytes_ / 1'000'000));
}

}  // namespace ecluse::terminal
