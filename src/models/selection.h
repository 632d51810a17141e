#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "models/loading.h"

// Which model each detector uses. The built-in one stands in for any that cannot be used.
namespace ecluse::models {

using Chosen = Result<std::shared_ptr<const injection::Classifier>>;

// The model that the settings name for `run` and `serve`.
std::string switched_on(const config::Settings& settings, injection::Source source);

struct Activity {
  std::string active;  // Empty if the detector is off, or no model loads.
  std::string summary;
  bool is_as_set = true;
};

// What a run that started now would use. It finds out by loading the models.
PerSource<Activity> check_activity(const config::Locations& locations,
                                   const config::Settings& settings);

// For `run` and `serve`: the models that are switched on are fetched and loaded in the background.
class SessionModels {
 public:
  // Hears of each step, on another thread.
  using Listener = std::function<void(bool is_failure, const std::string& message)>;

  // The settings must outlive it.
  SessionModels(config::Locations locations, const config::Settings& settings);

  void start(Listener listener);
  // The listener hears nothing afterwards. A download goes on at the next start.
  void stop();
  // Turns to the models that are switched on now, and lets go of the others.
  void follow(const config::Settings& now);

  // Waits for a model that only has to load, but not for a download or a measurement.
  Chosen choose(injection::Source source);

 private:
  struct Slot {
    bool is_loading = true;
    std::shared_ptr<const injection::Classifier> classifier;
    bool has_worker = true;
  };

  void bring_up(const std::string& name, const std::stop_token& stop);
  Result<Loaded> obtain(const std::string& name, const Job& job);
  Result<> download(const std::string& id, const Job& job);
  void settle(const std::string& name, std::shared_ptr<const injection::Classifier> classifier);

  config::Locations locations_;
  const config::Settings& settings_;
  Listener listener_;

  std::mutex mutex_;
  PerSource<std::string> names_;
  bool is_stopped_ = false;
  std::condition_variable settled_;
  std::map<std::string, Slot> slots_;
  std::optional<Result<Loaded>> built_in_;
  std::vector<std::jthread> workers_;
};

// For `scan`: the model that is switched on, else the best that is installed. Each is loaded on its
// first use, and none is downloaded.
class ScanModels {
 public:
  // Hears which model is about to have its thresholds measured, which takes a while.
  using Listener = std::function<void(const std::string& name)>;

  ScanModels(config::Locations locations, const config::Settings& settings, Listener listener)
      : locations_(std::move(locations)), settings_(settings), listener_(std::move(listener)) {}

  Chosen choose(injection::Source source);

  // For the person, once the scan is over.
  std::vector<std::string> notes;
  std::vector<std::string> errors;

 private:
  const Chosen& loaded(const std::string& name);

  config::Locations locations_;
  const config::Settings& settings_;
  Listener listener_;
  std::mutex mutex_;
  PerSource<const Chosen*> chosen_{};
  std::map<std::string, Chosen> by_name_;
};

}  // namespace ecluse::models
