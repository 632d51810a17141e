#include "launch/stored_keys.h"

#include <algorithm>
#include <csignal>

#include "base/announce.h"

namespace ecluse::launch {
namespace {

constexpr std::string_view kReference = "ecluse-stored-key:";

// Lets Ctrl-C end a wait for the keychain or the person, though Signals has taken it over.
class Interruptible {
 public:
  Interruptible() {
    sigset_t fatal;
    sigemptyset(&fatal);
    for (const int signal : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&fatal, signal);
    pthread_sigmask(SIG_UNBLOCK, &fatal, &before_);
  }
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;
  ~Interruptible() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace

Result<StoredKeys> StoredKeys::load(const config::Locations& locations,
                                    const config::Settings& settings,
                                    std::span<const std::string> wanted) {
  for (const std::string& name : wanted) ECLUSE_TRY(keychain::check_name(name));
  const keychain::Keychain keychain(locations.state, settings.key_helper, announce);
  StoredKeys stored;
  if (wanted.empty() && keychain.names().empty()) return stored;
  const Interruptible interruptible;
  stored.keys_ = keychain.load();
  for (const std::string& name : wanted) {
    const auto found = stored.keys_.require(name);
    if (found || environment_variable(name.c_str())) continue;
    announce(found.error().message);
    announce("a value that you give now lasts for this run only");
    ECLUSE_TRY(keychain::ask_for_value(name, stored.keys_));
  }
  return stored;
}

bool StoredKeys::is_reference(std::string_view value) { return value.starts_with(kReference); }

void StoredKeys::yield_to_own_key(std::string_view route, Environment& variables) {
  const auto names = split(gateway::provider_of({std::string(route)})->key_variables, ' ');
  const auto is_own_key = [&](std::string_view name) {
    const auto found = variables.find(name);
    // A login's token is weighed against keys by --auth.
    return found != variables.end() && !trim(found->second).empty() &&
           !found->second.starts_with(kReference) && !contains(name, "OAUTH");
  };
  if (std::ranges::none_of(names, is_own_key)) return;
  std::erase_if(variables, [&](const auto& entry) {
    return entry.second.starts_with(kReference) && std::ranges::count(names, entry.first) > 0;
  });
}

Environment StoredKeys::variables() const {
  Environment variables = current_environment();
  for (const auto& [name, value] : keys_.values()) {
    // A reference cannot stand for an address or a switch.
    if (!gateway::is_credential_header(name)) continue;
    if (std::string& given = variables[name]; trim(given).empty()) {
      given = std::string(kReference) + name;
    }
  }
  for (const auto& route : gateway::standard_routes({})) yield_to_own_key(route.name, variables);
  return variables;
}

void StoredKeys::teach(guard::Guard& guard) const {
  for (const auto& [name, value] : keys_.values()) guard.learn_key(name, value);
  if (const auto warning = keys_.warning()) guard.report(*warning);
}

Environment StoredKeys::hold(gateway::Gateway& gateway, Environment variables) const {
  for (auto& [name, value] : variables) {
    if (!value.starts_with(kReference)) continue;
    value = keys_.find(std::string_view(value).substr(kReference.size())).value_or("");
  }
  return gateway.hold_keys(variables);
}

Environment StoredKeys::hold_stored(gateway::Gateway& gateway) const {
  Environment references = variables();
  std::erase_if(references,
                [](const auto& entry) { return !entry.second.starts_with(kReference); });
  return hold(gateway, std::move(references));
}

}  // namespace ecluse::launch
