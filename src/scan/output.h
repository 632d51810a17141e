#pragma once

#include <string>

#include "scan/names.h"
#include "scan/report.h"

namespace ecluse::scan {

// None of these holds a secret's value. Only JSON Lines has the low signals.
std::string as_text(const Report& report, Names names);
std::string as_json_lines(const Report& report, Names names);
std::string as_sarif(const Report& report, Names names);

// The secrets and the flagged passages.
std::size_t count_alerts(const Report& report);

// One line: what was found, scanned, allowed and skipped.
std::string summary(const Report& report);

}  // namespace ecluse::scan
