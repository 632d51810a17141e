#include "launch/checkup.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/inotify.h>
#include <sys/socket.h>

#include "audit/exporter.h"
#include "base/locked_memory.h"
#include "guard/guard.h"
#include "http/curl.h"
#include "launch/agent.h"
#include "models/selection.h"
#include "paths/watcher.h"
#include "sandbox/diagnosis.h"
#include "sandbox/janitor.h"
#include "sandbox/landlock.h"
#include "sandbox/plan.h"
#include "sandbox/sandbox.h"

namespace ecluse::launch {
namespace {

using Seen = Result<std::string>;

Seen version_of(const std::string& program, std::string_view fix) {
  const auto finished = run_to_end({.arguments = {program, "--version"}});
  if (!finished || finished->status != 0) return fail("{} does not run. {}", program, fix);
  return std::string(trim(finished->output));
}

Seen try_sandbox(sandbox::Layout layout, const config::Settings& settings) {
  ECLUSE_ASSIGN(const auto box,
                sandbox::Sandbox::start(std::move(layout), settings.user_namespaces));
  ECLUSE_TRY(box->wait_until_ready());
  ECLUSE_ASSIGN(const Fd listener, box->listen(1024));
  ECLUSE_TRY(box->connect(1024));
  const fs::path file = fs::path(sandbox::kCopiesFolder) / "trial";
  ECLUSE_TRY(box->files().write(file, "real"));
  ECLUSE_TRY(box->cover(file, "stand-in"));
  const std::string script = fmt::format("read -r text <{}; [ $text = stand-in ]", file.native());
  ECLUSE_TRY(box->leader().start_agent({.arguments = {"/bin/sh", "-c", script}, .folder = "/"}));
  if (box->leader().next_status() != 0) return fail("a program in it did not see a stand-in");
  ECLUSE_ASSIGN(const std::string version, version_of("bwrap", ""));
  return fmt::format("{} ran a program, with a network of its own and a stand-in", version);
}

Seen try_watching(const sandbox::Places& places) {
  paths::Watcher watcher(paths::ProtectedFiles(places.workspace, {}, places.own),
                         sandbox::whole_workspace());
  const std::size_t count = watcher.changed().size();
  if (watcher.incomplete())
    return fail("it has too many folders to follow. Start in a smaller one");
  if (::inotify_add_watch(watcher.descriptors()[0], places.own.front().c_str(), IN_CREATE) < 0) {
    return fail(
        "no file can be watched, so new ones are covered late. Raise "
        "fs.inotify.max_user_instances and fs.inotify.max_user_watches with sysctl");
  }
  return fmt::format("{}, with {} protected file{}", places.workspace.native(), count,
                     count == 1 ? "" : "s");
}

Seen try_state(const config::Locations& locations, const config::Settings& settings) {
  ECLUSE_TRY(guard::Guard::open(locations, settings, {}, [](auto, const auto&) {}));
  return locations.state.native();
}

Seen try_models(const config::Locations& locations, const config::Settings& settings) {
  const auto activities = models::check_activity(locations, settings);
  const auto& content = activities.of(injection::Source::kContent);
  const auto& rules = activities.of(injection::Source::kRules);
  std::string both = fmt::format("for content, {}. For rules, {}", content.summary, rules.summary);
  if (content.is_as_set && rules.is_as_set) return both;
  return fail("{}", both);
}

Seen try_keychain(const config::Locations& locations, const config::Settings& settings) {
  const keychain::Keychain keychain(locations.state, settings.key_helper);
  const keychain::Keys keys = keychain.load();
  if (const auto warning = keys.warning()) return fail("{}", *warning);
  ECLUSE_ASSIGN(const std::string keeper, keychain.check());
  const std::size_t count = keys.values().size();
  return fmt::format("{}, with {} stored key{}", keeper, count, count == 1 ? "" : "s");
}

Seen try_locking() {
  LockedArena arena;
  arena.store("trial");
  if (!arena.locked()) return fail("secrets could be swapped out. Raise `ulimit -l`");
  return "secrets are kept out of swap";
}

Seen try_terminal() {
  if (!Fd(::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC))) {
    return fail("no pseudo-terminal can be opened. Mount devpts on /dev/pts");
  }
  return "a pseudo-terminal opens";
}

// None is started: outside the sandbox, an agent may use the network.
std::vector<Check> try_agents(const config::Locations& locations,
                              const config::Settings& settings) {
  const auto& profiles = Profile::all();
  if (!profiles) return {{"agents", tl::unexpected(profiles.error())}};
  std::vector<Check> checks;
  Names missing;
  for (const Profile& profile : *profiles) {
    if (profile.programs.empty()) continue;
    const std::string& name = profile.programs[0];
    const auto program = sandbox::find_program(name);
    if (!program) {
      missing.push_back(name);
      continue;
    }
    const auto describe = [&](const std::unique_ptr<Agent>& agent) -> Seen {
      if (profile.uses_bubblewrap && !settings.user_namespaces)
        ECLUSE_TRY(sandbox::check_landlock());
      const char* key = agent->has("has-key") ? ", and an API key" : "";
      return fmt::format("{}, with settings that can be guarded{}", program->native(),
                         agent->has("login") ? ", and its login" : key);
    };
    checks.push_back(
        {name, Agent::recognise({*program}, locations, settings, true).and_then(describe), false});
  }
  if (!checks.empty()) return checks;
  return {{"agents", fail("none of {} is on PATH", fmt::join(missing, ", ")), false}};
}

}  // namespace

std::vector<Check> check_machine(const config::Locations& locations) {
  const auto loaded = config::Settings::load(locations);
  const config::Settings settings = loaded.value_or(config::Settings());
  const auto places = sandbox::Places::find(locations, settings);
  // The sandbox can be tried even where there is no workspace to put in it.
  sandbox::Layout layout = sandbox::plan_layout(
      places.value_or(sandbox::Places{.home = locations.home}), locations, settings);
  const std::vector<Check> agents = try_agents(locations, settings);
  sandbox::secure_own_path(layout, locations.state);
  std::vector<Check> checks = {
      {"sandbox", try_sandbox(std::move(layout), settings)},
      {"settings", loaded.map([&](const auto&) {
         return (locations.settings / config::kPersonalSettingsFile).native();
       })},
      {"state", try_state(locations, settings)},
      {"workspace", places.and_then(try_watching), false},
      {"terminal", try_terminal()},
      {"https", http::Curl::load().map([](const auto&) { return std::string("libcurl loads"); })},
      {"models", try_models(locations, settings), false},
      {"keychain", try_keychain(locations, settings), false},
      {"audit", audit::check_export(locations, settings), false},
      {"memory", try_locking(), false},
      {"git", version_of("git", "Install it, or new commits are not scanned"), false}};
  checks.insert(checks.end(), agents.begin(), agents.end());
  return checks;
}

}  // namespace ecluse::launch
