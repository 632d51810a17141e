#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "config/settings.h"
#include "injection/source.h"
#include "models/hub.h"
#include "models/job.h"

// An install is a plan, the person's yes, `install`, and then `switch_on`.
namespace ecluse::models {

struct Plan {
  std::string name;
  fs::path from;  // A folder to copy, or empty for the hub.
  Offer offer;
  std::uint64_t bytes = 0;
  std::uint64_t bytes_here = 0;  // From an earlier try.
};

// These change nothing. Too little free space is an error.
Result<Plan> plan_download(const config::Locations& locations, std::string_view id, const Job& job);
Result<Plan> plan_copy(const config::Locations& locations, const fs::path& folder, const Job& job);

// Fetches, verifies, loads and measures the model, and only then puts it in place. After a failure
// or a cancel, the next try goes on from what has been fetched.
Result<> install(const config::Locations& locations, const config::Settings& settings,
                 const Plan& plan, const Job& job);

// Such as "injection.rules_model".
std::string_view setting_for(injection::Source source);
Result<> switch_on(const config::Locations& locations, std::string_view name,
                   std::span<const injection::Source> sources);

// Switches the model off wherever the person's file names it, and deletes all of it.
Result<> remove(const config::Locations& locations, std::string_view given);

}  // namespace ecluse::models
