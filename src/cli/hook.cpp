#include "launch/hook.h"

#include <unistd.h>

#include <memory>

#include "cli/commands.h"
#include "launch/hook_setup.h"

namespace ecluse::cli {
namespace {

struct Arguments {
  std::string agent;
  bool prints_settings = false;
};

Result<int> hook(const Arguments& arguments) {
  if (arguments.agent.empty()) return fail("name the agent, as in `ecluse hook claude`");
  if (arguments.prints_settings) {
    const launch::HookSettings settings = launch::hook_settings(arguments.agent);
    fmt::print(stderr, "Add this to {}:\n", settings.place);
    ECLUSE_TRY(write_all(STDOUT_FILENO, settings.text + '\n', "standard output"));
    return 0;
  }
  if (::isatty(STDIN_FILENO) != 0)
    return fail(
        "an agent runs this before each tool call. --print-settings shows how to set it up");
  const launch::HookAnswer answer = launch::answer_hook(arguments.agent, STDIN_FILENO);
  ECLUSE_TRY(write_all(STDOUT_FILENO, answer.output, "standard output"));
  ECLUSE_TRY(write_all(STDERR_FILENO, answer.errors, "standard error"));
  return answer.status;
}

}  // namespace

void declare_hook(Parser ecluse) {
  const auto arguments = std::make_shared<Arguments>();
  Parser command = ecluse.command("hook", "Judge a tool call, as an agent's pre-tool hook");
  command.choice("AGENT", arguments->agent, launch::agents_with_hooks(), "The agent that runs it");
  command.flag("--print-settings", arguments->prints_settings,
               "Print what installs it in that agent, for use without `ecluse run`");
  command.action([arguments] { return hook(*arguments); });
}

}  // namespace ecluse::cli
