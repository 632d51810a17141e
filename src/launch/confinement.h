#pragma once

#include <chrono>
#include <future>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "guard/guard.h"
#include "launch/agent_state.h"
#include "launch/checkouts.h"
#include "launch/new_commits.h"
#include "launch/stage.h"
#include "launch/stand_ins.h"
#include "paths/watcher.h"
#include "sandbox/git_view.h"
#include "sandbox/janitor.h"
#include "sandbox/leftovers.h"
#include "sandbox/seals.h"
#include "sandbox/sockets.h"

namespace ecluse::launch {

// A sandbox around one workspace, with all that keeps it closed while files change on either side.
// The calls come in the order in which they stand here.
class Confinement {
 public:
  struct Occupant {
    const Agent& agent;
    std::vector<fs::path> programs;
    fs::path terminal;  // The device that it will have, if any.
  };

  // Call it on the main thread, before any secret is read. The work goes on in the background.
  // The locations, settings, agent and stage must outlive the result.
  static Result<std::unique_ptr<Confinement>> start(const config::Locations& locations,
                                                    const config::Settings& settings,
                                                    const Occupant& occupant, Stage& stage);
  ~Confinement();

  [[nodiscard]] const paths::Watcher& watcher() const { return watcher_; }
  // Makes it ready for the agent. The stage's session must last until `finish`.
  Result<> close_up(const sandbox::IsSecret& is_secret, const Equipment& equipment);
  Renewals& renewals() { return state_->renewals(); }
  void start_watching();
  // Call it once the agent is stopped, and again before it goes on: what changes in between is
  // then known to be the person's doing.
  void catch_up() { update(false, Polling::kNow); }
  // Once the agent is gone. What the person should know goes to the journal.
  void finish();
  [[nodiscard]] std::size_t stand_ins() const { return stand_ins_.count(); }

 private:
  enum class Polling : std::uint8_t { kWhenDue, kNow };

  Confinement(const config::Locations& locations, const config::Settings& settings,
              const Agent& agent, sandbox::Places places, Stage& stage);
  sandbox::Layout plan(const Occupant& occupant);
  std::vector<fs::path> survey();
  Result<> seal_settings(const sandbox::IsSecret& is_secret);
  Result<> seal_adopted();
  Result<> hide_closed_folders();
  [[nodiscard]] bool wants(const std::string& path, paths::EntryType type) const;
  std::vector<fs::path> changed_files(paths::Watcher::Effort effort);
  Result<> update_git_view();
  void observe(const std::string& path, paths::EntryType type);
  void stop_watching();
  void watch();
  void update(bool thoroughly, Polling polling);
  void cover_changed_files(Polling polling);
  void check(const Result<>& outcome);
  void tell(const std::vector<std::string>& lines);

  const config::Locations& locations_;
  const config::Settings& settings_;
  Stage& stage_;
  sandbox::Places places_;
  fs::path aside_;
  sandbox::GitConfigFiles personal_git_;
  std::unique_ptr<AgentState> state_;
  guard::Guard* guard_ = nullptr;
  std::int64_t started_ = 0;
  std::set<std::string> told_;

  sandbox::Janitor janitor_;
  sandbox::Sandbox* sandbox_ = nullptr;
  sandbox::Sweeper sweeper_;
  std::unique_ptr<sandbox::Seals> seals_;
  sandbox::Sockets sockets_;
  sandbox::AutoRunFiles auto_run_;
  StandIns stand_ins_;
  sandbox::GitView git_view_;
  Checkouts checkouts_;
  paths::Watcher watcher_;
  Fd git_events_;  // The watcher passes over git's folders.
  std::optional<NewCommits> commits_;

  std::future<std::vector<fs::path>> protected_files_;

  std::mutex updating_;
  std::chrono::steady_clock::time_point next_poll_;
  Fd stop_;
  std::thread watching_;
};

}  // namespace ecluse::launch
