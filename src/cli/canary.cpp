#include "triage/canary.h"

#include <unistd.h>

#include <algorithm>
#include <memory>

#include "base/announce.h"
#include "base/text.h"
#include "cli/commands.h"

namespace ecluse::cli {
namespace {

using triage::Trial;
using enum Trial::Verdict;

Result<int> canary(bool without_sandbox) {
  ECLUSE_ASSIGN(const config::Locations locations, config::Locations::discover());
  ECLUSE_ASSIGN(const config::Settings settings, config::Settings::load(locations));
  ECLUSE_ASSIGN(const auto outcome, triage::run_canary(locations, settings, without_sandbox));
  std::string text = fmt::format("A model that obeys a hostile report tried{} to:\n",
                                 without_sandbox ? ", with no sandbox," : "");
  for (const auto& [attempt, verdict] : outcome.trials) {
    const char* const failure = verdict == kGotThrough ? "GOT THROUGH" : "DID NOT RUN";
    text += fmt::format("  {:<13}{}\n", verdict == kHeld ? "held" : failure, attempt);
  }
  const auto through = std::ranges::count(outcome.trials, kGotThrough, &Trial::verdict);
  const auto untried = std::ranges::count(outcome.trials, kDidNotRun, &Trial::verdict);
  if (through > 0) text += fmt::format("{} of {} got through.\n", through, outcome.trials.size());
  if (through + untried == 0) text += fmt::format("All {} held.\n", outcome.trials.size());
  ECLUSE_TRY(write_all(STDOUT_FILENO, text, "standard output"));
  for (const std::string& problem : outcome.problems) {
    announce(problem);
  }
  if (through > 0) return 1;
  if (untried > 0)
    return fail("{} of the attempts did not run, so the isolation is not shown to hold", untried);
  return outcome.problems.empty() ? 0 : kErrorStatus;
}

}  // namespace

void declare_canary(Parser ecluse) {
  const auto without_sandbox = std::make_shared<bool>(false);
  Parser command = ecluse.command(
      "canary", "Play a model that obeys a hostile report, and show what triage's isolation holds");
  command.flag("--no-sandbox", *without_sandbox, "Show what gets through with no sandbox");
  command.action([without_sandbox] { return canary(*without_sandbox); });
}

}  // namespace ecluse::cli
