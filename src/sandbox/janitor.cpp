#include "sandbox/janitor.h"

#include <poll.h>
#include <unistd.h>

#include <array>

#include "base/announce.h"
#include "base/text.h"
#include "sandbox/leftovers.h"

namespace ecluse::sandbox {
namespace {

void clean_up(const Places& places, const fs::path& aside, Message& orders) {
  pollfd gone{orders.files.at(0).get(), POLLIN, 0};
  TEMP_FAILURE_RETRY(::poll(&gone, 1, -1));
  Sweeper sweeper(aside, {orders.words.begin() + 1, orders.words.end()});
  paths::Watcher watcher(paths::ProtectedFiles(places.workspace, {}), whole_workspace(),
                         {[&](const std::string& path, auto) { return sweeper.is_sign(path); },
                          [&](const std::string& path, auto) { sweeper.observe(path); }});
  follow_closed_folders(watcher, sweeper.exempted());
  const std::int64_t started = std::stoll(orders.words[0]);
  sweeper.remove_links(started);
  const Tree inside(std::move(orders.files.at(1)));
  for (const auto& lines : {sweeper.sweep(), rescue_home(inside, places.home, aside, started)}) {
    for (const std::string& line : lines) {
      announce(line);
    }
  }
}

}  // namespace

void follow_closed_folders(paths::Watcher& watcher, std::set<fs::path> left_closed) {
  const Tree outside = Tree::of_this_process();
  for (bool has_opened = true; std::exchange(has_opened, false);) {
    watcher.changed();
    for (const fs::path& folder : watcher.closed_folders()) {
      if (!left_closed.insert(folder).second) continue;
      outside.unlock(folder);
      has_opened = true;
    }
  }
}

Result<Janitor> Janitor::start(const Places& places, const fs::path& aside) {
  Janitor janitor;
  ECLUSE_ASSIGN(janitor.process_, Companion::start([&](const Channel& channel) {
                  Message orders;
                  while (auto newer = channel.receive()) {
                    orders = *std::move(newer);
                    // Whoever reads our output waits for it to close.
                    if (orders.words.empty()) ::close_range(STDOUT_FILENO, STDERR_FILENO, 0);
                  }
                  if (!orders.words.empty()) clean_up(places, aside, orders);
                }));
  janitor.process_.let_outlive_us();
  return janitor;
}

Result<> Janitor::instruct(const Sandbox& sandbox, const Sweeper::Rules& rules,
                           std::int64_t started) const {
  std::vector<std::string> words = {std::to_string(started)};
  words.insert(words.end(), rules.begin(), rules.end());
  return process_.channel().send(words, std::array{sandbox.process().get(), sandbox.files().fd(),
                                                   sandbox.mount_namespace().get()});
}

void Janitor::dismiss(std::span<const int> slow_to_close) const {
  std::vector<int> files(slow_to_close.begin(), slow_to_close.end());
  std::erase(files, -1);
  std::ignore = process_.channel().send({}, files);
}

}  // namespace ecluse::sandbox
