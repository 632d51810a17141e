#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>

#include "base/announce.h"
#include "base/locked_memory.h"
#include "cli/commands.h"
#include "config/settings.h"
#include "guard/filter.h"
#include "keychain/keychain.h"

namespace ecluse::cli {
namespace {

using Clock = std::chrono::steady_clock;

// How long a line may stay unfinished before its start is shown.
constexpr auto kPatience = std::chrono::milliseconds(200);

bool has_input_by(Clock::time_point time) {
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(time - Clock::now()).count();
  pollfd input{.fd = STDIN_FILENO, .events = POLLIN, .revents = 0};
  return ::poll(&input, 1, std::max(0, static_cast<int>(left))) != 0;
}

Result<int> mask() {
  std::signal(SIGPIPE, SIG_DFL);  // As other filters do, so that `| head` ends it quietly.
  harden_process();
  ECLUSE_ASSIGN(const config::Locations locations, config::Locations::discover());
  ECLUSE_ASSIGN(const config::Settings settings, config::Settings::load(locations));
  ECLUSE_ASSIGN(const auto filter,
                guard::Filter::open(locations, settings, current_environment(), announce));
  const keychain::Keys keys =
      keychain::Keychain(locations.state, settings.key_helper, announce).load();
  for (const auto& [name, value] : keys.values()) filter->learn_key(name, value);
  if (const auto warning = keys.warning()) announce(*warning);
  std::string input(std::size_t{256} * 1024, '\0');
  std::string output;
  // When to show what is held. Unset while nothing new has come.
  std::optional<Clock::time_point> due;
  for (std::size_t got = 1; got > 0; output.clear()) {
    if (due && !has_input_by(*due)) {
      due.reset();
      ECLUSE_TRY(filter->release_unfinished_line(output));
    } else {
      ECLUSE_ASSIGN(got, read_some(STDIN_FILENO, input.data(), input.size(), "standard input"));
      ECLUSE_TRY(got > 0 ? filter->feed({input.data(), got}, output) : filter->finish(output));
      if (!due || !output.empty()) due = Clock::now() + kPatience;
    }
    ECLUSE_TRY(write_all(STDOUT_FILENO, output, "standard output"));
  }
  return 0;
}

}  // namespace

void declare_mask(Parser ecluse) {
  ecluse.command("mask", "Copy standard input to standard output with its secrets masked")
      .action(mask);
}

}  // namespace ecluse::cli
