#include "launch/session.h"

#include "base/locked_memory.h"

namespace ecluse::launch {

Result<std::unique_ptr<Session>> Session::start(const config::Locations& locations,
                                                const config::Settings& settings,
                                                const gateway::Options& options,
                                                journal::Journal::Listener listener) {
  harden_process();
  auto session = std::make_unique<Session>();

  models::SessionModels& models = session->models_.emplace(locations, settings);
  ECLUSE_ASSIGN(session->guard_,
                guard::Guard::open(locations, settings, current_environment(), std::move(listener),
                                   [&models, self = session.get()](auto source) {
                                     models.follow(*self->guard_->settings());
                                     return models.choose(source);
                                   }));
  models.start([guard = session->guard_.get()](bool is_failure, const std::string& message) {
    guard->record(is_failure ? journal::EventType::kError : journal::EventType::kModel, message);
  });
  for (const std::string& warning : settings.warnings) session->guard_->report(warning);
  ECLUSE_ASSIGN(session->gateway_, gateway::Gateway::start(*session->guard_, settings, options));
  session->upkeep_.emplace(
      locations, settings,
      [guard = session->guard_.get()](const std::string& problem) { guard->report(problem); });
  return session;
}

// The models' threads write to the guard's journal.
Session::~Session() {
  if (models_) models_->stop();
}

}  // namespace ecluse::launch
