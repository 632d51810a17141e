#include <unistd.h>

#include <memory>

#include "approval/desk.h"
#include "cli/commands.h"
#include "launch/agents.h"
#include "launch/session.h"
#include "launch/signals.h"
#include "launch/stored_keys.h"

namespace ecluse::cli {
namespace {

Result<int> serve(int port, const std::vector<std::string>& wanted_keys) {
  ECLUSE_ASSIGN(const config::Locations locations, config::Locations::discover());
  const launch::Signals signals;
  ECLUSE_ASSIGN(const config::Settings settings, config::Settings::load(locations));
  ECLUSE_ASSIGN(const auto stored, launch::StoredKeys::load(locations, settings, wanted_keys));
  ECLUSE_ASSIGN(const auto relay, terminal::Relay::open());
  approval::Desk desk(locations, settings.question_timeout, relay.get());
  const gateway::Options options{
      .port = static_cast<std::uint16_t>(port),
      .routes = gateway::standard_routes(current_environment()),
      .asker = &desk,
      .find_key = [&](auto name) { return stored.keys().require(name); }};
  const auto tell = [&](std::string_view message) {
    const std::string line =
        fmt::format("{}{}\n", message.starts_with("ecluse ") ? "" : "ecluse: ", printable(message));
    // The relay keeps it from landing in a question.
    if (relay && ::isatty(STDERR_FILENO) != 0) {
      relay->print(line);
    } else {
      std::ignore = write_all(STDERR_FILENO, line, "standard error");
    }
  };
  ECLUSE_ASSIGN(
      const auto session,
      launch::Session::start(locations, settings, options, [&](auto, const auto& entry) {
        tell(entry.marker.empty() ? entry.message : entry.message + " See `ecluse console`.");
      }));
  stored.teach(session->guard());
  session->guard().check_rules_files();
  std::string lines;
  for (const auto& [name, url] : session->gateway().base_urls())
    lines += fmt::format("{}={}\n", name, url);
  for (const auto& [name, token] : stored.hold_stored(session->gateway()))
    lines += fmt::format("{}={}\n", name, token);
  ECLUSE_TRY(write_all(STDOUT_FILENO, lines, "standard output"));
  if (const auto file = launch::find_rerouting(locations)) {
    tell(fmt::format(
        "{} would take Claude Code around this gateway. `ecluse run claude` overrides it.",
        file->native()));
  }
  signals.wait_for_stop_request();
  desk.close();
  return 0;
}

}  // namespace

void declare_serve(Parser ecluse) {
  auto port = std::make_shared<int>(0);
  Parser parser = ecluse.command("serve", "Run the guard alone, for editors and SDKs");
  parser.option("--port PORT", *port, 0, 65535, "The port on 127.0.0.1 (default: any free one)");
  auto keys = std::make_shared<std::vector<std::string>>();
  parser.option("--key KEY", *keys,
                "Ask for this key if it is not stored, and keep it for this run only");
  parser.action([port, keys] { return serve(*port, *keys); });
}

}  // namespace ecluse::cli
