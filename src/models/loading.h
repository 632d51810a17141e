#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "config/settings.h"
#include "injection/classifier.h"
#include "models/job.h"
#include "models/store.h"

// A model with its thresholds, and how those are found and kept.
namespace ecluse::models {

inline constexpr std::array kSources = {injection::Source::kContent, injection::Source::kRules};
std::string_view name_of(injection::Source source);

// Something for each detector.
template <typename T>
struct PerSource : std::array<T, kSources.size()> {
  T& of(injection::Source source) { return (*this)[static_cast<std::size_t>(source)]; }
  [[nodiscard]] const T& of(injection::Source source) const {
    return (*this)[static_cast<std::size_t>(source)];
  }
};

struct Threshold {
  float score = 0;
  bool from_own_text = false;  // Else from the clean text in the program.
  std::size_t texts = 0;
  double false_alarms = 0;  // In percent.
};

struct Loaded {
  std::string name;
  // It flags nothing until the model has thresholds.
  std::shared_ptr<const injection::Classifier> classifier;
  std::string fingerprint;
  PerSource<std::optional<Threshold>> measured;
  std::optional<Error> ignored;  // Why the built-in model's stored thresholds are not used.

  [[nodiscard]] bool has_thresholds() const;
  // Such as "2.31, for 1% false alarms on 500 of your texts".
  [[nodiscard]] std::string describe_threshold(injection::Source source) const;
};

// With the thresholds that are stored for these very weights.
Result<Loaded> load(const config::Locations& locations, const config::Settings& settings,
                    const Stored& model);
Result<Loaded> load_built_in(const config::Locations& locations);
Result<Loaded> load_by_name(const config::Locations& locations, const config::Settings& settings,
                            std::string_view name);

// Measures the thresholds that are missing, on the clean text in the program. That takes a while,
// so they are stored if they can be.
Result<Loaded> with_thresholds(const config::Locations& locations, const config::Settings& settings,
                               Loaded model, const Job& job);

// How many texts it takes to see that rate, in percent, and how many are worth the time.
std::size_t fewest_texts(double false_alarms);
std::size_t most_texts(double false_alarms);

// Stores the threshold that flags `false_alarms` percent of texts like these. Gives how many of
// them hold language: with fewer than `fewest_texts`, nothing is changed.
Result<std::size_t> calibrate(const config::Locations& locations, const config::Settings& settings,
                              Loaded& model, injection::Source source,
                              std::span<const std::string> texts, double false_alarms,
                              const Job& job);

// Deletes the stored threshold, if it came from the person's text. The model is to be loaded anew.
Result<> forget_calibration(const config::Locations& locations, Loaded model,
                            injection::Source source);

}  // namespace ecluse::models
