#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "triage/analyst.h"
#include "triage/cvss.h"

namespace ecluse::triage {

enum class Reproduction : std::uint8_t { kReproduced, kNotReproduced, kCouldNotRun };

struct Location {
  std::string path;      // From the repository's root, with links resolved.
  std::size_t line = 0;  // From 1, or 0 if none is cited.
  std::string function;
};

// A result that passed the schema and the checks. All its text is masked, and none is escaped.
struct Finding {
  std::string result;  // As JSON, in the shape of the person's schema.

  Reproduction reproduction = Reproduction::kCouldNotRun;
  std::string exploitability;
  std::string severity;
  std::optional<Cvss> cvss;
  std::vector<Location> locations;
  std::string duplicate_of;
  std::string remediation;
  std::string reasoning;
  std::vector<std::string> signals;

  std::string report_id;
  std::string report_format;
  std::string report_title;
  std::string report_excerpt;
  std::string report_digest;
  std::string time;  // RFC 3339, in UTC.
  std::string model;
  bool is_canned = false;
  std::vector<CommandRun> commands;
};

// A JSON object with the nine known fields alone, each only if it has its known type.
std::string for_tracker(const Finding& finding);

}  // namespace ecluse::triage
