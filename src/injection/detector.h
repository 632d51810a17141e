#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "injection/classifier.h"

namespace ecluse::injection {

enum class Severity : std::uint8_t { kLow, kHigh };

struct Signal {
  Span span;            // In the text as it was given.
  std::string_view id;  // This and the explanation live as long as the program.
  Severity severity = Severity::kLow;
  std::string_view explanation;
  std::string revealed;        // What the span hides or encodes, if anything. Not masked.
  std::optional<float> score;  // The classifier's.
};

struct Verdict {
  std::vector<Signal> signals;  // In the order of their starts. They may overlap.
  std::optional<float> score;   // The classifier's highest, if it read anything.
  float threshold = 0;
  bool is_whole = true;          // If not, time ran out, and the rest has the signal "unread".
  std::optional<Error> failure;  // Why the classifier did not run.

  // Whether any signal is high.
  [[nodiscard]] bool flagged() const;
};

// Each id once, at its highest severity: "zero_width(high),override(high)".
std::string describe(const Verdict& verdict);

// Finds planted orders, in time linear in the text. Many threads may use one detector at once.
class Detector {
 public:
  // With no classifier, it has only the patterns.
  explicit Detector(ChooseClassifier choose = {}) : choose_(std::move(choose)) {}

  [[nodiscard]] Verdict inspect(std::string_view text, Source source,
                                const Effort& effort = {}) const;

 private:
  ChooseClassifier choose_;
};

}  // namespace ecluse::injection
