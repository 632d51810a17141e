#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "journal/event.h"

namespace ecluse::launch {

// What a run did, told once the agent has left the screen.
class Summary {
 public:
  void add(journal::EventType type, const journal::Entry& entry);
  // Lines that are safe for a terminal.
  // `stand_ins` is their count, if there was a sandbox.
  [[nodiscard]] std::string text(std::size_t requests, std::optional<std::size_t> stand_ins) const;

 private:
  struct Group {
    std::vector<std::string> first_lines;
    std::size_t count = 0;
  };
  mutable std::mutex mutex_;  // A model's download may outlast the agent.
  std::string model_line_;    // The latest.
  std::map<journal::EventType, Group> groups_;
  std::set<std::string> seen_;
};

}  // namespace ecluse::launch
