#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/files.h"

namespace ecluse::data {
std::string_view triage_prompt();
std::string_view triage_schema();
std::string_view triage_canned();
}  // namespace ecluse::data

// The files that `triage init` gives a repository.
namespace ecluse::triage {

inline constexpr std::string_view kPromptFile = "agent/prompts/triage.md";
inline constexpr std::string_view kSchemaFile = "agent/schema/triage.json";

struct Started {
  std::string_view path;
  bool is_new = false;  // Else something was there, and was kept.
};

Result<std::vector<Started>> write_starter_files(const fs::path& repository);

// A repository is not trusted, so a link in it must not lead ecluse to a file outside.
Result<> check_stays_inside(const fs::path& repository, const fs::path& relative);

}  // namespace ecluse::triage
