#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "launch/agent.h"
#include "sandbox/leader.h"

// How each agent is told to run `ecluse hook`.
namespace ecluse::launch {

// As `ecluse hook` takes them.
std::vector<std::string> agents_with_hooks();

struct HookSettings {
  std::string_view place;  // Where a person puts the text.
  std::string text;
};
// `agent` is one of those above.
HookSettings hook_settings(std::string_view agent);

// Adds the hook to the equipment for one run, or notes why it cannot be.
Result<> install_hook(Agent& agent, Equipment& equipment);

// Codex silently skips a hook that it does not trust. So this asks it, where it is about to run,
// for the hash of ours, has `process` trust that one hook, and checks that it then does.
Result<> confirm_hook(const Agent& agent, const Equipment& equipment, sandbox::Leader& leader,
                      sandbox::Agent& process);

}  // namespace ecluse::launch
