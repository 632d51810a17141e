#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "base/process.h"
#include "sandbox/channel.h"
#include "sandbox/init.h"

namespace ecluse::sandbox {

struct Agent {
  std::vector<std::string> arguments;
  Environment environment;
  fs::path folder;
  int terminal =
      -1;  // It controls the agent, and replaces each standard stream that is a terminal.
  std::vector<int> streams;  // If given, its three standard streams instead of ours.
};

// Our side of the process that leads the agent's session. Any thread may make requests.
class Leader {
 public:
  Leader(Channel requests, Channel statuses)
      : requests_(std::move(requests)), statuses_(std::move(statuses)) {}
  // For a run with no sandbox. Call it before any secret is read.
  static Result<std::unique_ptr<Leader>> start_outside();

  Result<> start_agent(const Agent& agent);
  void signal(Audience audience, int number);
  Result<Fd> ask_for_socket(const char* request, const std::string& argument);

  void mark_time();
  // Whether no process in the sandbox has run since the mark before the last.
  bool has_slept();

  // Readable when the agent has stopped or ended, which `next_status` then tells as waitpid does.
  // In a sandbox, every process that the agent started ends with it.
  [[nodiscard]] int statuses() const { return statuses_.fd(); }
  int next_status();

 private:
  Companion outside_;  // First, so that it is waited for once the channels are closed.
  std::mutex mutex_;
  Channel requests_;
  Channel statuses_;
};

}  // namespace ecluse::sandbox
