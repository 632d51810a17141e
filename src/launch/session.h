#pragma once

#include <memory>
#include <optional>

#include "audit/upkeep.h"
#include "config/locations.h"
#include "config/settings.h"
#include "gateway/gateway.h"
#include "guard/guard.h"
#include "models/selection.h"

namespace ecluse::launch {

// A guard and its gateway, serving from start to destruction.
class Session {
 public:
  // The settings must outlive it.
  static Result<std::unique_ptr<Session>> start(const config::Locations& locations,
                                                const config::Settings& settings,
                                                const gateway::Options& options,
                                                journal::Journal::Listener listener);
  ~Session();

  guard::Guard& guard() { return *guard_; }
  gateway::Gateway& gateway() { return *gateway_; }

 private:
  std::optional<models::SessionModels> models_;
  std::unique_ptr<guard::Guard> guard_;
  std::optional<audit::Upkeep> upkeep_;  // It outlives the gateway, to send its last events.
  std::unique_ptr<gateway::Gateway> gateway_;
};

}  // namespace ecluse::launch
