#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "config/locations.h"
#include "config/settings.h"
#include "gateway/gateway.h"
#include "http/server.h"
#include "keychain/keychain.h"

// The stricter kind of run, for an agent that reads a stranger's text. It cannot change the
// workspace, has no proxy, keeps nothing, and gets nothing that the person opened for `run`.
namespace ecluse::launch {

struct Isolation {
  // What the agent is to be told.
  struct Addresses {
    std::string model_url;
    std::string key_token;  // Only the gateway honours it.
    std::string tools_url;
    fs::path state_folder;  // Writable, and gone at the end.
  };
  struct Start {
    std::vector<std::string> arguments;  // After the program.
    Environment variables;
    std::string input;
  };

  fs::path program;
  std::function<Start(const Addresses&)> prepare;
  std::string upstream;  // It speaks Anthropic's format.
  std::string_view key;
  const keychain::Keys* stored_keys = nullptr;  // They are masked.
  gateway::Overseer* overseer = nullptr;
  http::Server::Handler tools;
  std::function<bool()> still_wanted;  // Asked many times a second. If not, the agent is killed.
  bool without_sandbox = false;
};

// Its texts are masked.
struct IsolatedOutcome {
  int wait_status = 0;
  std::string output;      // All that the agent printed.
  std::string last_error;  // The gateway's.
};

// Whether the agent lacks this file of the workspace, by its name. Stricter than `run`: *.env
// counts, and test data is not exempt from the rules for a file's own name.
bool is_withheld(std::string_view relative);
// A file such as production.env, whose values are to be masked though `run` does not protect it.
bool is_named_env_file(const std::string& path);

// Call it on the main thread.
Result<IsolatedOutcome> run_isolated(const Isolation& isolation, const config::Locations& locations,
                                     config::Settings settings);

}  // namespace ecluse::launch
