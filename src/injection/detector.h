#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "injection/source.h"

namespace ecluse::injection {

enum class Severity : std::uint8_t { kLow, kHigh };

struct Signal {
  Span span;            // In the text as it was given.
  std::string_view id;  // This and the explanation live as long as the program.
  Severity severity = Severity::kLow;
  std::string_view explanation;
  std::string revealed;  // What the span hides or encodes, if anything. Not masked.
};

struct Verdict {
  std::vector<Signal> signals;  // In the order of their starts. They may overlap.

  // Whether any signal is high.
  [[nodiscard]] bool flagged() const;
};

// Each id once, at its highest severity: "zero_width(high),override(high)".
std::string describe(const Verdict& verdict);

// Finds planted orders, in time linear in the text. Many threads may use one detector at once.
class Detector {
 public:
  static Result<Detector> create();

  [[nodiscard]] Verdict inspect(std::string_view text, Source source) const;

 private:
  Detector() = default;
};

}  // namespace ecluse::injection
