#include "injection/built_in.h"

namespace ecluse::data {
std::string_view classifier_config();
std::string_view classifier_weights();
std::string_view classifier_tokenizer();
}  // namespace ecluse::data

namespace ecluse::injection {
namespace {

// docs/classifier.md says how these were chosen.
constexpr Thresholds kThresholds{.content = 0.8F, .rules = 0.8F};

}  // namespace

inference::ModelFiles built_in_files() {
  return {"the built-in classifier", data::classifier_config(), data::classifier_weights(),
          data::classifier_tokenizer()};
}

Result<std::shared_ptr<const Classifier>> built_in_classifier() {
  static const auto kLoaded =
      Classifier::load(built_in_files(), {.precision = inference::Precision::kInt8}, kThresholds);
  return kLoaded;
}

}  // namespace ecluse::injection
