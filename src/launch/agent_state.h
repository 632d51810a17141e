#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "launch/agent.h"
#include "launch/renewals.h"
#include "sandbox/credentials.h"
#include "sandbox/plan.h"
#include "sandbox/sandbox.h"

namespace ecluse::launch {

// An agent's own files in the sandbox, as its profile's folders describe them.
// The calls come in the order in which they stand here.
class AgentState {
 public:
  // The agent and the places must outlive it.
  static std::unique_ptr<AgentState> of(const Agent& agent, const config::Locations& locations,
                                        const sandbox::Places& places);
  AgentState(const Agent& agent, const config::Locations& locations, const sandbox::Places& places);
  virtual ~AgentState() = default;

  virtual void add_to(sandbox::Layout& layout) const;
  // Those that it writes in, and that runs outside read too.
  [[nodiscard]] virtual std::vector<fs::path> shared_folders() const { return {}; }
  // What any agent would obey outside, whether or not it is this run's.
  [[nodiscard]] std::vector<fs::path> files_to_seal() const;
  // The names of what it would obey in a subfolder, if it were started there.
  [[nodiscard]] static Names names_to_guard();
  // The files of the login that this run uses.
  [[nodiscard]] std::vector<fs::path> login_files() const;
  virtual Result<> provide(sandbox::Sandbox& sandbox, const sandbox::IsSecret& is_secret,
                           const Equipment& equipment);
  // A login's tokens are renewed on either side, and the old ones then stop working.
  Result<> exchange_logins(const sandbox::Sandbox& sandbox);
  Renewals& renewals() { return renewals_; }
  // Once the agent is gone.
  virtual Result<> take_back(const sandbox::Sandbox& sandbox);
  // A sentence for each login that was changed inside, and did not come back.
  [[nodiscard]] Names remarks() const;

 protected:
  // OpenCode reads its permissions in their order.
  using Json = nlohmann::ordered_json;

  // They are null unless it is an object.
  static Json read_json(const fs::path& file);
  static Json member(const Json& object, const std::string& key);
  static Result<> save(const fs::path& file, std::string_view text);

  // Before the agent gets a copy, and before its changes to one are kept.
  virtual void fit_copy(const fs::path& /*file*/, Json& /*document*/) const {}
  virtual Result<> take_from_copy(const fs::path& /*file*/, Json& /*before*/,
                                  Json& /*after*/) const {
    return {};
  }

  [[nodiscard]] fs::path folder() const { return real_folder(agent_.profile().folders.at(0)); }
  [[nodiscard]] const fs::path& current() const { return locations_.current; }
  [[nodiscard]] const sandbox::Places& places() const { return places_; }
  [[nodiscard]] const Environment& swaps() const { return swaps_; }

 private:
  struct Copy {
    fs::path file;
    std::string outside;  // The real one, as far as the agent may see it.
  };
  struct Login {
    fs::path file;
    const Folder& folder;
    std::string outside;  // Each side, as it was last seen.
    std::string inside;
    bool was_replaced = false;
  };

  [[nodiscard]] fs::path real_folder(const Folder& folder) const;
  [[nodiscard]] std::vector<fs::path> paths_in(const Folder& folder, const Names& names) const;
  [[nodiscard]] fs::path changes_of(const Copy& copy) const;
  Result<> provide_copy(const fs::path& file, const Equipment* equipment, sandbox::Sandbox& sandbox,
                        const sandbox::IsSecret& is_secret);
  Result<> exchange(Login& login, const sandbox::Sandbox& sandbox) const;
  Result<> keep_changes(const Copy& copy, const sandbox::Sandbox& sandbox) const;

  const Agent& agent_;
  const config::Locations& locations_;
  const sandbox::Places& places_;
  Environment swaps_;
  std::vector<Copy> copies_;
  std::vector<Login> logins_;
  Renewals renewals_;
};

// Claude Code shares this project's conversations and history with runs outside.
std::unique_ptr<AgentState> make_claude_state(const Agent& agent,
                                              const config::Locations& locations,
                                              const sandbox::Places& places);

}  // namespace ecluse::launch
