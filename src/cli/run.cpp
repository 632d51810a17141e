#include "launch/run.h"

#include <unistd.h>

#include <memory>

#include "cli/commands.h"
#include "sandbox/init.h"
#include "sandbox/landlock.h"

namespace ecluse::cli {
namespace {

Result<int> run(const launch::Request& request) {
  if (request.command.empty()) return fail("name the agent to run, as in `ecluse run claude`");
  ECLUSE_ASSIGN(const config::Locations locations, config::Locations::discover());
  const launch::Signals signals;
  ECLUSE_ASSIGN(const launch::Outcome outcome, launch::run_agent(request, locations, signals));
  // The agent's status matters more than a terminal that has gone away.
  std::ignore = write_all(STDERR_FILENO, outcome.summary, "standard error");
  return launch::Signals::end_like(outcome.wait_status);
}

}  // namespace

void declare_run(Parser ecluse) {
  auto request = std::make_shared<launch::Request>();
  Parser parser =
      ecluse.command("run", "Run an agent in a sandbox, with its model traffic guarded");
  parser.option("--expose FILE", request->exposed_files,
                "Give programs this real file, now and in later runs here");
  parser.option("--env VARIABLE|KEY", request->passed_variables,
                "Pass this variable or stored key on, though it holds a secret");
  parser.option("--key KEY", request->wanted_keys,
                "Ask for this key if it is not stored, and keep it for this run only");
  parser.option("--publish PORT", request->published_ports,
                "Show a port of the sandbox on 127.0.0.1: PORT, or OUTSIDE:INSIDE");
  auto auth = std::make_shared<std::string>();
  parser.choice("--auth", *auth, {"login", "key"},
                "Use the agent's subscription login, or an API key, where it has both");
  parser.flag("--no-sandbox", request->without_sandbox, "Guard only the model's traffic");
  parser.program("AGENT [ARGUMENT...]", request->command,
                 "The agent and its own arguments, as in: claude --continue");
  parser.action([request, auth] {
    if (!auth->empty()) request->auth = *auth == "key" ? config::Auth::kKey : config::Auth::kLogin;
    return run(*request);
  });

  auto words = std::make_shared<std::vector<std::string>>();
  Parser stand_in = ecluse.command(sandbox::kBubblewrapCommand, "");
  stand_in.program("words", *words, "");
  stand_in.action([words] { return sandbox::act_as_bubblewrap(*words); });

  auto user_namespaces = std::make_shared<bool>(false);
  Parser init = ecluse.command(sandbox::kInitCommand, "");
  init.flag("--user-namespaces", *user_namespaces, "");
  init.action(
      [user_namespaces] { return sandbox::serve_as_init(*user_namespaces).map([] { return 0; }); });
}

}  // namespace ecluse::cli
