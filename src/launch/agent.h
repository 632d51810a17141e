#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "config/locations.h"
#include "config/settings.h"
#include "egress/inspector.h"
#include "gateway/gateway.h"
#include "launch/profile.h"
#include "launch/stored_keys.h"
#include "sandbox/credentials.h"

namespace ecluse::launch {

// The gateway's base URL, for `ecluse hook` and `ecluse mcp` among the agent's programs.
inline constexpr const char* kGatewayVariable = "ECLUSE_GATEWAY";

// What an agent is given for one run, over all that it has of its own.
struct Equipment {
  Environment variables;
  // They go on the command line or in a variable, where they outrank a repository's. An agent that
  // takes them neither way gets them only in the sandbox, in the copy of its first settings file.
  Document settings;
  // More settings, whose lists come after the person's own instead of replacing them.
  Document hooks;
  // In the sandbox alone: files, and what its copies have in place of a key or a base URL.
  std::map<fs::path, std::string> files;
  Environment swaps;
};

// A command, with its profile applied to how the person has set that agent up.
// A subclass holds what a profile cannot say.
class Agent {
 public:
  struct Setup {
    const Profile& profile;
    const config::Locations& locations;
    const config::Settings& settings;
    bool is_sandboxed;
    std::vector<std::string> command;
    std::size_t program;  // Its place in the command.
  };
  using Store = egress::Inspector::Store;

  // Fails if the agent could not be guarded. The locations and settings must outlive it.
  static Result<std::unique_ptr<Agent>> recognise(const std::vector<std::string>& command,
                                                  const config::Locations& locations,
                                                  const config::Settings& settings,
                                                  bool is_sandboxed, const StoredKeys& stored = {});
  explicit Agent(Setup setup) : setup_(std::move(setup)) {}
  virtual ~Agent() = default;

  [[nodiscard]] const Profile& profile() const { return setup_.profile; }
  [[nodiscard]] const std::string& program() const { return setup_.command[setup_.program]; }
  [[nodiscard]] bool has(const std::string& fact) const { return facts_.contains(fact); }
  [[nodiscard]] const std::vector<gateway::Route>& routes() const { return routes_; }
  [[nodiscard]] const egress::InspectedRoutes& inspected() const { return inspected_; }
  [[nodiscard]] const Names& unmentioned_hosts() const { return unmentioned_; }
  [[nodiscard]] const std::string& host_tried_at_start() const { return tried_at_start_; }
  // Sentences for the person.
  [[nodiscard]] const Names& notes() const { return notes_; }
  void note(std::string sentence) { notes_.push_back(std::move(sentence)); }
  // "PROGRAM was not started: WHY".
  [[nodiscard]] tl::unexpected<Error> refuse(std::string_view why) const;
  [[nodiscard]] const config::Locations& locations() const { return setup_.locations; }
  [[nodiscard]] const Document& own_settings() const { return own_settings_; }
  // The values of an option with any of these names.
  [[nodiscard]] Names find_options(const Names& names) const;

  // Hands the provider's keys to the gateway.
  Equipment equip(gateway::Gateway& gateway, const StoredKeys& stored);
  // After that: whether the variable is a provider's key, which the agent does not get as it is.
  [[nodiscard]] bool withholds(std::string_view name) const { return withheld_.contains(name); }
  [[nodiscard]] virtual bool takes_settings_inline() const { return false; }
  // The final command. It may add to the equipment's variables.
  Result<std::vector<std::string>> command(Equipment& equipment, const sandbox::IsSecret& is_secret,
                                           const Store& store);

 protected:
  // Reads the person's own settings, and never a repository's. It may add facts.
  virtual Result<> read_own_settings();
  // Once the cases are applied, for what the person's settings add.
  virtual Result<> add_own_providers() { return {}; }
  // Puts the equipment's settings where the agent takes them.
  virtual Result<> deliver(Equipment& /*equipment*/, const sandbox::IsSecret& /*is_secret*/,
                           const Store& /*store*/) {
    return {};
  }

  [[nodiscard]] fs::path path_of(std::string_view written, std::size_t folder = 0) const;
  [[nodiscard]] std::string variable(std::string_view name) const;
  [[nodiscard]] bool has_option(std::string_view name) const;
  // Removes the options, and gives their values.
  Names take_options(const Names& names);
  // They go right after the program.
  void add_arguments(const Names& arguments);
  // Has the gateway hold a key that the person's files have for this route. Gives its {key:NAME}.
  std::string hold(std::string_view route, const std::string& key);

  // NOLINTBEGIN(misc-non-private-member-variables-in-classes): subclasses fill them in.
  Environment own_variables_;
  Document own_settings_;
  std::set<std::string> facts_;
  std::vector<gateway::Route> routes_;
  Equipment equipment_;  // With {url:ROUTE} and the like still in it.
  Names notes_;
  // NOLINTEND(misc-non-private-member-variables-in-classes)

 private:
  Result<> prepare();
  [[nodiscard]] bool shows(const Sign& sign) const;
  Result<> choose_login_or_key();
  Result<> apply(const Case& given);

  Setup setup_;
  egress::InspectedRoutes inspected_;
  Names unmentioned_;
  std::string tried_at_start_;
  std::set<std::string, std::less<>> withheld_;
};

// Whether a variable with this value switches something on.
bool is_on(std::string_view value);

}  // namespace ecluse::launch
