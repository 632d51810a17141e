#pragma once

#include <string>
#include <string_view>

#include "triage/finding.h"

// A finding in each format. Each escapes for its own reader, and labels a canned result.
namespace ecluse::triage {

inline constexpr std::string_view kCannedLabel =
    "DRY RUN: a canned result. No model read this report, and no code was run.";

std::string to_json(const Finding& finding);
std::string to_markdown(const Finding& finding);
std::string to_sarif(const Finding& finding);
std::string to_openvex(const Finding& finding, std::string_view author, std::string_view product);

// For a terminal: one line that tells nothing of the fault itself, and all of it.
std::string to_line(const Finding& finding);
std::string to_text(const Finding& finding);

std::string_view name_of(CommandRun::Outcome outcome);

}  // namespace ecluse::triage
