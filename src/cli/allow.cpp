#include <unistd.h>

#include <algorithm>
#include <memory>

#include "base/text.h"
#include "cli/commands.h"
#include "config/editing.h"
#include "egress/permissions.h"
#include "egress/providers.h"

namespace ecluse::cli {
namespace {

using config::Scope;
using egress::Grant;

struct Options {
  std::vector<std::string> hosts;
  bool always = false;
  bool is_private = false;
  bool remove = false;
};

constexpr std::array kGrants = {Grant::kHost, Grant::kPrivateHost};

Result<> say(std::string_view line) {
  return write_all(STDOUT_FILENO, printable(line) + '\n', "standard output");
}

std::string where(Scope scope, const config::Locations& locations) {
  return scope == Scope::kEverywhere ? "in every workspace" : "in " + locations.workspace.native();
}

// An entry that was written by hand may be spelt otherwise, or not be valid at all.
std::string canonical(const std::string& entry) {
  return egress::Rule::parse(entry).map(&egress::Rule::text).value_or(entry);
}

const std::vector<std::string>& list_of(const config::Settings& settings, Grant grant) {
  return grant == Grant::kHost ? settings.allowed_hosts : settings.allowed_private_hosts;
}

Result<> list(const config::Locations& locations) {
  ECLUSE_ASSIGN(const auto settings, config::Settings::load(locations));
  if (settings.allowed_hosts.empty() && settings.allowed_private_hosts.empty()) {
    fmt::print(stderr, "ecluse: no host is allowed here; add one with `ecluse allow HOST`\n");
  }
  for (const Grant grant : kGrants) {
    ECLUSE_ASSIGN(auto everywhere, read_list(locations, Scope::kEverywhere, setting_for(grant)));
    ECLUSE_ASSIGN(auto here, read_list(locations, Scope::kWorkspace, setting_for(grant)));
    for (const std::string& entry : list_of(settings, grant)) {
      const std::string_view origin = std::erase(everywhere, entry) > 0 ? "always"
                                      : std::erase(here, entry) > 0     ? "this workspace"
                                                                        : "see `ecluse config`";
      const auto rule = egress::Rule::parse(entry);
      ECLUSE_TRY(say(fmt::format("{:<32} {}{}{}", entry, origin,
                                 grant == Grant::kHost ? "" : ", may be private",
                                 rule ? "" : ", NOT VALID: " + rule.error().message)));
    }
  }
  return {};
}

Result<> add(const Options& options, Scope scope, const config::Locations& locations) {
  std::vector<std::string> entries;
  for (const std::string& host : options.hosts) {
    const Result<egress::Rule> rule = egress::rule_to_allow(host);
    if (!rule) return fail("cannot allow \"{}\": {}", host, rule.error().message);
    entries.push_back(rule->text());
  }
  const Grant grant = options.is_private ? Grant::kPrivateHost : Grant::kHost;
  for (const std::string& entry : entries) {
    ECLUSE_ASSIGN(const bool added, add_to_list(locations, scope, setting_for(grant), entry));
    ECLUSE_TRY(say(fmt::format("{} is {} allowed {}", entry, added ? "now" : "already",
                               where(scope, locations))));
  }
  return {};
}

Result<> remove(const std::string& host, Scope scope, const config::Locations& locations) {
  const std::string wanted = canonical(host);
  bool removed = false;
  for (const Grant grant : kGrants) {
    ECLUSE_ASSIGN(const auto entries, read_list(locations, scope, setting_for(grant)));
    for (const std::string& entry : entries) {
      if (canonical(entry) != wanted) continue;
      ECLUSE_TRY(remove_from_list(locations, scope, setting_for(grant), entry));
      removed = true;
    }
  }
  if (!removed) {
    return fail(
        "{} is not listed {}; `ecluse allow` shows the list, and --always chooses the general one",
        wanted, where(scope, locations));
  }
  ECLUSE_ASSIGN(const auto settings, config::Settings::load(locations));
  const bool remains = std::ranges::any_of(kGrants, [&](Grant grant) {
    return std::ranges::count(list_of(settings, grant), wanted, canonical) > 0;
  });
  return say(fmt::format("{} is no longer listed {}{}", wanted, where(scope, locations),
                         remains ? ", but another entry still allows it; see `ecluse allow`" : ""));
}

Result<> allow(const Options& options) {
  ECLUSE_ASSIGN(const config::Locations locations, config::Locations::discover());
  // Inside, the change would go to a throw-away home and seem to have worked.
  if (environment_variable("GIT_SSH_COMMAND").value_or("").ends_with(" git-ssh --")) {
    return fail("hosts cannot be allowed from inside the sandbox; run this in another terminal");
  }
  const Scope scope = options.always ? Scope::kEverywhere : Scope::kWorkspace;
  if (options.hosts.empty()) {
    if (options.remove || options.is_private) return fail("name a host, as HOST or HOST:PORT");
    return list(locations);
  }
  if (!options.remove) return add(options, scope, locations);
  for (const std::string& host : options.hosts) ECLUSE_TRY(remove(host, scope, locations));
  return {};
}

}  // namespace

void declare_allow(Parser ecluse) {
  auto options = std::make_shared<Options>();
  Parser parser = ecluse.command("allow", "Let the sandbox reach a host, or list those it may");
  parser.option("[HOST...]", options->hosts, "HOST (ports 80 and 443), HOST:PORT or *.DOMAIN");
  parser.flag("--always", options->always, "In every workspace, not just this one");
  parser.flag("--private", options->is_private, "Also if the name leads to a private address");
  parser.flag("--remove", options->remove, "Take the hosts off the list");
  parser.action([options] { return allow(*options).map([] { return 0; }); });
}

}  // namespace ecluse::cli
