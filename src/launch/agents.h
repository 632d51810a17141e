#pragma once

#include <memory>
#include <optional>

#include "launch/agent.h"

// The agents that need more than their profile.
namespace ecluse::launch {

std::unique_ptr<Agent> make_claude_code(Agent::Setup setup);
std::unique_ptr<Agent> make_codex(Agent::Setup setup);
std::unique_ptr<Agent> make_gemini_cli(Agent::Setup setup);
std::unique_ptr<Agent> make_grok(Agent::Setup setup);
std::unique_ptr<Agent> make_opencode(Agent::Setup setup);

// The repository's settings file that would take a Claude Code around the gateway, if ecluse did
// not start it itself.
std::optional<fs::path> find_rerouting(const config::Locations& locations);

}  // namespace ecluse::launch
