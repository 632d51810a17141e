#include "models/selection.h"

#include <chrono>

#include "models/install.h"

namespace ecluse::models {
namespace {

using injection::Source;

const std::string& setting_of(const config::Settings& settings, Source source) {
  return source == Source::kRules ? settings.rules_model : settings.content_model;
}

bool is_watched(const config::Settings& settings, Source source) {
  return source == Source::kRules ? settings.detect_in_rules : settings.detect_in_content;
}

Chosen classifier_of(const Result<Loaded>& model) {
  return model.map([](const Loaded& loaded) { return loaded.classifier; });
}

}  // namespace

std::string switched_on(const config::Settings& settings, Source source) {
  const std::string& name = setting_of(settings, source);
  return name.empty() ? std::string(kBuiltIn) : full_name(name);
}

PerSource<Activity> check_activity(const config::Locations& locations,
                                   const config::Settings& settings) {
  std::map<std::string, Result<Loaded>> tried;
  const auto attempt = [&](const std::string& name) -> const Result<Loaded>& {
    if (!tried.contains(name)) tried.emplace(name, load_by_name(locations, settings, name));
    return tried.at(name);
  };
  PerSource<Activity> activities;
  for (const Source source : kSources) {
    Activity& activity = activities.of(source);
    if (!is_watched(settings, source)) {
      activity.summary = fmt::format("off, since injection.{} is false", name_of(source));
      continue;
    }
    const std::string name = switched_on(settings, source);
    if (name == kNone) {
      activity.summary =
          fmt::format("only patterns, since injection.{}_model is \"none\"", name_of(source));
      continue;
    }
    const Result<Loaded>& wanted = attempt(name);
    const bool is_ready = wanted && wanted->has_thresholds();
    const Result<Loaded>& used = is_ready ? wanted : attempt(std::string(kBuiltIn));
    if (!used) {
      activity = {.summary = "no model, only patterns: " + used.error().message,
                  .is_as_set = false};
      continue;
    }
    activity = {
        used->name,
        fmt::format("{} is active. Threshold {}", used->name, used->describe_threshold(source)),
        is_ready && !used->ignored};
    if (used->ignored) activity.summary += ": " + used->ignored->message;
    if (is_ready) continue;
    activity.summary +=
        wanted ? fmt::format(". {} takes over once a run has measured its thresholds", name)
               : fmt::format(". {} is switched on, but {}. See `ecluse models install`", name,
                             wanted.error().message);
  }
  return activities;
}

SessionModels::SessionModels(config::Locations locations, const config::Settings& settings)
    : locations_(std::move(locations)), settings_(settings) {}

void SessionModels::start(Listener listener) {
  listener_ = std::move(listener);
  follow(settings_);
}

void SessionModels::follow(const config::Settings& now) {
  const std::scoped_lock lock(mutex_);
  if (is_stopped_) return;
  for (const Source source : kSources) {
    const std::string name = switched_on(now, source);
    const bool is_wanted = name != kBuiltIn && is_watched(now, source);
    names_.of(source) = is_wanted ? name : "";
    if (!is_wanted || !slots_.try_emplace(name).second) continue;
    workers_.emplace_back([this, name](const std::stop_token& stop) { bring_up(name, stop); });
  }
  std::erase_if(slots_, [&](const auto& slot) {
    return !slot.second.has_worker && slot.first != names_[0] && slot.first != names_[1];
  });
}

void SessionModels::stop() {
  {
    const std::scoped_lock lock(mutex_);
    is_stopped_ = true;
  }
  workers_.clear();
}

Chosen SessionModels::choose(Source source) {
  std::unique_lock lock(mutex_);
  auto slot = slots_.end();
  settled_.wait(lock, [&] {
    slot = slots_.find(names_.of(source));
    return slot == slots_.end() || !slot->second.is_loading;
  });
  if (slot != slots_.end() && slot->second.classifier) return slot->second.classifier;
  if (names_.of(source) == kNone) return nullptr;
  if (!built_in_) {
    const Result<Loaded>& model = built_in_.emplace(load_built_in(locations_));
    if (model && model->ignored && listener_) listener_(true, model->ignored->message);
  }
  return classifier_of(*built_in_);
}

void SessionModels::settle(const std::string& name,
                           std::shared_ptr<const injection::Classifier> classifier) {
  const std::scoped_lock lock(mutex_);
  slots_.at(name) = {.is_loading = false, .classifier = std::move(classifier)};
  settled_.notify_all();
}

Result<> SessionModels::download(const std::string& id, const Job& job) {
  if (is_being_installed(locations_, id)) {
    listener_(false, fmt::format("Another ecluse is installing {}. The built-in model is active "
                                 "meanwhile.",
                                 id));
  }
  while (is_being_installed(locations_, id)) {
    ECLUSE_TRY(job.go_on());
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
  if (find_installed(locations_, id)) return {};
  listener_(false,
            fmt::format("{} is switched on but not installed, so it is being downloaded. The "
                        "built-in model is active meanwhile.",
                        id));
  ECLUSE_ASSIGN(const Plan plan, plan_download(locations_, id, job));
  Result<> done = install(locations_, settings_, plan, job);
  // Two runs that start together both get this far.
  if (!done && is_being_installed(locations_, id)) return download(id, job);
  return done;
}

Result<Loaded> SessionModels::obtain(const std::string& name, const Job& job) {
  if (is_hub_id(name) && !find_installed(locations_, name)) {
    settle(name, nullptr);
    ECLUSE_TRY(download(name, job));
  }
  ECLUSE_ASSIGN(Loaded model, load_by_name(locations_, settings_, name));
  if (model.has_thresholds()) return model;
  settle(name, nullptr);
  listener_(false, fmt::format("Measuring the thresholds of {}. The built-in model is active "
                               "meanwhile.",
                               name));
  return with_thresholds(locations_, settings_, std::move(model), job);
}

void SessionModels::bring_up(const std::string& name, const std::stop_token& stop) {
  if (name == kNone) return settle(name, nullptr);
  constexpr std::uint64_t kSteps = 4;
  std::uint64_t told = 0;
  const auto progress = [&](Stage stage, std::uint64_t done, std::uint64_t total) {
    if (stage != Stage::kFetching || done * kSteps / total <= told) return;
    told = done * kSteps / total;
    listener_(false,
              fmt::format("Downloading {}: {}% of {}. The built-in model is active meanwhile.",
                          name, done * 100 / total, show_size(total)));
  };
  const Result<Loaded> model = obtain(name, {progress, [&] { return stop.stop_requested(); }});
  settle(name, model ? model->classifier : nullptr);
  std::unique_lock lock(mutex_);
  slots_.at(name).has_worker = false;
  const PerSource<std::string> names = names_;
  lock.unlock();
  if (names[0] != name && names[1] != name) return;  // It was switched off meanwhile.
  if (model) {
    const bool for_both = names[0] == names[1];
    const Source first = names[0] == name ? kSources[0] : kSources[1];
    listener_(false, fmt::format("{} is active for {}.", name,
                                 for_both ? "content and rules" : name_of(first)));
  } else if (!stop.stop_requested()) {
    listener_(true, fmt::format("{} is not active, and the built-in model stands in: {}", name,
                                model.error().message));
  }
}

const Chosen& ScanModels::loaded(const std::string& name) {
  if (const auto known = by_name_.find(name); known != by_name_.end()) return known->second;
  const Result<Loaded> model =
      load_by_name(locations_, settings_, name).and_then([&](Loaded found) {
        if (!found.has_thresholds()) listener_(name);
        return with_thresholds(locations_, settings_, std::move(found), {});
      });
  if (model && model->ignored) notes.push_back(model->ignored->message);
  if (name == kBuiltIn) return by_name_.emplace(name, classifier_of(model)).first->second;
  if (model) {
    notes.push_back(fmt::format("the classifier was {}", name));
    return by_name_.emplace(name, model->classifier).first->second;
  }
  (find_installed(locations_, name) ? errors : notes)
      .push_back(
          fmt::format("the built-in model stood in for {}: {}", name, model.error().message));
  return by_name_.emplace(name, loaded(std::string(kBuiltIn))).first->second;
}

Chosen ScanModels::choose(Source source) {
  if (setting_of(settings_, source) == kNone) return nullptr;
  const std::scoped_lock lock(mutex_);
  const Chosen*& chosen = chosen_.of(source);
  if (chosen == nullptr) {
    const auto all =
        setting_of(settings_, source).empty() ? installed(locations_) : std::vector<Stored>();
    chosen = &loaded(all.empty() ? switched_on(settings_, source) : full_name(all[0].name));
  }
  return *chosen;
}

}  // namespace ecluse::models
