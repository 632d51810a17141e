#pragma once

#include <string>
#include <string_view>

#include "base/error.h"

// Scores CVSS v4.0 and v3.1. CVSS, with its formulas and constants, is owned by FIRST.Org, Inc.
namespace ecluse::triage {

// Scores are in tenths, from 0 to 100.
struct Cvss {
  std::string vector;
  int score = 0;  // With all the metrics that the vector gives.
  // For v3.1 alone.
  int base = 0;
  int temporal = 0;
  int environmental = 0;

  // none, low, medium, high or critical.
  [[nodiscard]] std::string_view rating() const;
};

Result<Cvss> score_cvss(std::string_view vector);

}  // namespace ecluse::triage
