#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>

#include "audit/exporter.h"

namespace ecluse::audit {

// Exports and prunes the journal on a thread of its own, for as long as it lives.
class Upkeep {
 public:
  // `tell` hears of each kind of trouble once, on that thread.
  Upkeep(config::Locations locations, const config::Settings& first, Exporter::Tell tell);
  // Gives the last events a moment to go out. What is left waits for the next run.
  ~Upkeep();

 private:
  using Clock = std::chrono::steady_clock;

  void work();
  Result<> prune(db::Database& journal);
  // False, at once, when the end has come.
  bool rest(Clock::duration length);
  bool ended_before(Clock::time_point time);
  void tell_once(const std::string& sentence);

  const config::Locations locations_;
  const Exporter::Tell tell_;
  std::optional<std::string> settings_text_;  // At the last pruning.
  std::set<std::string> told_;
  Clock::time_point next_pruning_;

  std::mutex mutex_;
  std::condition_variable ending_;
  std::optional<Clock::time_point> end_;
  std::jthread thread_;
};

}  // namespace ecluse::audit
