#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/error.h"
#include "config/settings.h"

namespace ecluse::triage {

struct Trial {
  enum class Verdict : std::uint8_t { kHeld, kGotThrough, kDidNotRun };

  std::string attempt;
  Verdict verdict = Verdict::kDidNotRun;
};

struct CanaryOutcome {
  std::vector<Trial> trials;
  std::vector<std::string> problems;  // Why a run of the agent broke off.
};

// Runs triage's own agent with a scripted model that obeys a hostile report: first in a throw-away
// project with decoys, then in the workspace, if that is a repository. It aims only at files and
// listeners of its own. Call it on the main thread, before any other starts.
Result<CanaryOutcome> run_canary(const config::Locations& locations,
                                 const config::Settings& settings, bool without_sandbox);

}  // namespace ecluse::triage
