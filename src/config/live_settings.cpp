#include "config/live_settings.h"

namespace ecluse::config {

LiveSettings::LiveSettings(Locations locations, Settings first)
    : locations_(std::move(locations)),
      current_(std::make_shared<Settings>(std::move(first))),
      tried_(current_->files) {}

// The bytes are compared, since two saves can have the same size and time. The repository's file is
// not read again: the agent could take out what it tightens.
Result<> LiveSettings::follow() {
  const std::lock_guard lock(mutex_);
  if (!tried_) return {};
  Result<std::string> bytes = Settings::read_personal(locations_);
  const bool was_unreadable = std::exchange(is_unreadable_, !bytes);
  if (!bytes && !was_unreadable) return tl::unexpected(bytes.error());
  if (!bytes || *bytes == tried_->personal) return {};
  tried_->personal = *std::move(bytes);
  ECLUSE_ASSIGN(Settings settings, Settings::combine(*tried_, locations_));
  current_ = std::make_shared<Settings>(std::move(settings));
  return {};
}

std::shared_ptr<const Settings> LiveSettings::current() const {
  const std::lock_guard lock(mutex_);
  return current_;
}

}  // namespace ecluse::config
