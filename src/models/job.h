#pragma once

#include <cstdint>
#include <functional>

#include "base/error.h"

namespace ecluse::models {

enum class Stage : std::uint8_t {
  kFetching,   // Counts bytes.
  kMeasuring,  // Counts clean texts.
};

// Follows long work, and may stop it. Both are called often, on the working thread.
struct Job {
  std::function<void(Stage, std::uint64_t done, std::uint64_t total)> progress = [](auto...) {};
  std::function<bool()> is_cancelled = [] { return false; };

  [[nodiscard]] Result<> go_on() const {
    if (is_cancelled()) return fail("cancelled");
    return {};
  }
};

}  // namespace ecluse::models
