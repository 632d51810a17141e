#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "config/settings.h"

namespace ecluse::config {

// A run's settings, kept up with the person's file. It may be used by many threads at once.
class LiveSettings {
 public:
  // Settings with no `files` never change.
  LiveSettings(Locations locations, Settings first);

  // Reads the person's file, and takes it up if it has changed. A broken one changes nothing, and
  // its error is returned once.
  Result<> follow();
  [[nodiscard]] std::shared_ptr<const Settings> current() const;

 private:
  const Locations locations_;
  mutable std::mutex mutex_;
  std::shared_ptr<const Settings> current_;
  std::optional<Settings::Files> tried_;
  bool is_unreadable_ = false;
};

}  // namespace ecluse::config
