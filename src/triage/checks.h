#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "paths/protected_files.h"
#include "triage/finding.h"
#include "triage/json_text.h"
#include "triage/schema.h"

namespace ecluse::triage {

inline constexpr std::size_t kMostResultBytes = 256 * std::size_t{1024};
// The member of triage.json that holds what code found out. No model may write it.
inline constexpr std::string_view kOwnMember = "ecluse";

// What ecluse saw for itself. What is absent is not checked.
struct Evidence {
  std::optional<std::span<const CommandRun>> commands;
  std::optional<std::vector<std::string>> earlier_ids;
};

struct Checked {
  Faults faults;
  Finding finding;  // Only what comes from the result, and only if there is no fault.
};

// Code checks the model.
struct Checker {
  const Schema& schema;
  const paths::ProtectedFiles& files;  // Its workspace is the repository, with links resolved.
  Rewrite mask;

  // The result is masked first, so that what was validated is what is written.
  [[nodiscard]] Checked check(std::string_view candidate, const Evidence& evidence) const;
  // The result's own list gets them too, if the schema allows it.
  void add_signals(Finding& finding, std::span<const std::string> signals) const;
};

}  // namespace ecluse::triage
