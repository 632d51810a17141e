#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "config/locations.h"
#include "config/settings.h"
#include "launch/signals.h"

namespace ecluse::launch {

struct Request {
  std::vector<std::string> command;
  bool without_sandbox = false;
  std::optional<config::Auth> auth;
  std::vector<std::string> exposed_files;  // They are remembered for the workspace.
  std::vector<std::string> passed_variables;
  std::vector<std::string> published_ports;
  std::vector<std::string> wanted_keys;  // Asked for, unless they are stored or set.
};

struct Outcome {
  int wait_status = 0;
  std::string summary;
};

// Runs an agent in a sandbox and behind a gateway of its own, until it ends.
Result<Outcome> run_agent(const Request& request, const config::Locations& locations,
                          const Signals& signals);

}  // namespace ecluse::launch
