#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "inference/model.h"
#include "injection/source.h"

namespace ecluse::injection {

// A score is the log-odds of an injection, as the model gives them. One above these is flagged.
struct Thresholds {
  float content = 0;
  float rules = 0;

  [[nodiscard]] float of(Source source) const { return source == Source::kRules ? rules : content; }
};

struct Effort {
  unsigned threads = 1;
  // No window is begun after this.
  std::chrono::steady_clock::time_point deadline = std::chrono::steady_clock::time_point::max();
};

struct Scores {
  struct Passage {
    Span span;
    float score = 0;
  };

  std::optional<float> highest;  // Nothing if the text holds no language.
  std::vector<Passage> flagged;  // In order.
  std::optional<Span> unread;    // What the deadline cut off.
};

// Which of a model's labels means no injection. `folder` is for the error.
Result<std::size_t> benign_label(std::span<const std::string> labels, std::string_view folder);

// Reads all the language of a text with a model, in windows that overlap. Many threads may use one.
class Classifier {
 public:
  static Result<std::shared_ptr<const Classifier>> load(inference::ModelFiles files,
                                                        const inference::Options& options,
                                                        Thresholds thresholds);

  [[nodiscard]] Result<Scores> score(std::string_view text, Source source,
                                     const Effort& effort) const;
  [[nodiscard]] const Thresholds& thresholds() const { return thresholds_; }
  // The two share their model.
  [[nodiscard]] std::shared_ptr<const Classifier> with(Thresholds thresholds) const {
    return std::shared_ptr<const Classifier>(new Classifier(model_, benign_, thresholds));
  }

 private:
  class Recent;

  Classifier(std::shared_ptr<inference::Model> model, std::size_t benign, Thresholds thresholds)
      : model_(std::move(model)), benign_(benign), thresholds_(thresholds) {}

  [[nodiscard]] Result<Scores> score_slab(std::string_view text, float threshold,
                                          const Effort& effort, Recent& recent) const;
  // A score for each token.
  [[nodiscard]] Result<std::vector<float>> score_window(
      std::span<const inference::TokenId> tokens) const;

  std::shared_ptr<inference::Model> model_;
  std::size_t benign_;  // The label that means no injection.
  Thresholds thresholds_;
};

// Gives the classifier for a kind of text, or null for none. It is called for each text that holds
// anything, on any thread, and may wait for a model to load.
using ChooseClassifier = std::function<Result<std::shared_ptr<const Classifier>>(Source)>;

}  // namespace ecluse::injection
