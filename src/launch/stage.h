#pragma once

#include <future>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "launch/session.h"
#include "paths/watcher.h"
#include "sandbox/credentials.h"
#include "sandbox/plan.h"
#include "sandbox/sandbox.h"

namespace ecluse::launch {

// The one place that joins a sandbox, a gateway and an agent, for `run` and for triage alike.
// The calls come in the order in which they stand here.
class Stage {
 public:
  // Both must outlive it.
  Stage(const config::Locations& locations, const config::Settings& settings)
      : locations_(locations), settings_(settings) {}
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;
  ~Stage();

  // One of these two, on the main thread: their processes must not inherit a secret.
  Result<> start_outside();
  // The work goes on in the background. Unless the agent `may_write`, all is read-only.
  Result<> start_sandbox(sandbox::Layout layout, const sandbox::Places& places, bool may_write);

  Result<> start_session(gateway::Options options, journal::Journal::Listener listener,
                         const paths::Watcher* watcher);

  // These three need a sandbox. The first one's error says how to fix this machine.
  Result<> wait_until_ready() { return ready_.get(); }
  const std::vector<fs::path>& credentials() { return credentials_.get(); }
  // Hides those, gives tools their settings, and has the gateway listen inside.
  Result<> close_up(const sandbox::IsSecret& is_secret);

  // This process's variables, with PATH as the person set it.
  [[nodiscard]] Environment inherited_variables() const;
  // Puts a file where the agent can read it.
  Result<fs::path> give_file(const std::string& name, std::string_view text);
  // A folder that the agent can write in, and that is gone at the end.
  Result<fs::path> scratch_folder();

  void end_session() { session_.reset(); }

  // Null if there is none.
  [[nodiscard]] sandbox::Sandbox* sandbox() const { return sandbox_.get(); }
  [[nodiscard]] sandbox::Leader& leader() const {
    return sandbox_ ? sandbox_->leader() : *outside_;
  }
  [[nodiscard]] guard::Guard& guard() const { return session_->guard(); }
  [[nodiscard]] gateway::Gateway& gateway() const { return session_->gateway(); }

 private:
  const config::Locations& locations_;
  const config::Settings& settings_;
  const std::optional<std::string> persons_path_ = environment_variable("PATH");
  sandbox::Places places_;
  // Each member outlives those below it, which use it.
  std::optional<TemporaryFolder> folder_;
  std::unique_ptr<Session> session_;
  std::unique_ptr<sandbox::Leader> outside_;
  std::unique_ptr<sandbox::Sandbox> sandbox_;
  std::shared_future<Result<>> ready_;
  std::shared_future<std::vector<fs::path>> credentials_;
};

}  // namespace ecluse::launch
