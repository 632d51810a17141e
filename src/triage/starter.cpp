#include "triage/starter.h"

#include <array>

#include "paths/protected_files.h"
#include "triage/writing.h"

namespace ecluse::data {
std::string_view triage_sample();
std::string_view triage_sample_attachment();
std::string_view triage_settings();
std::string_view triage_github();
std::string_view triage_gitlab();
}  // namespace ecluse::data

namespace ecluse::triage {

Result<> check_stays_inside(const fs::path& repository, const fs::path& relative) {
  const fs::path target = paths::resolve(repository / relative, repository);
  if ((target / "").native().starts_with((repository / "").native())) return {};
  return fail("{} leads out of the repository, and is not followed", relative.native());
}

Result<std::vector<Started>> write_starter_files(const fs::path& repository) {
  const auto files = std::to_array<std::pair<std::string_view, std::string_view>>({
      {kPromptFile, data::triage_prompt()},
      {kSchemaFile, data::triage_schema()},
      {"agent/triage.example.toml", data::triage_settings()},
      {"examples/sample-report/report.md", data::triage_sample()},
      {"examples/sample-report/request.txt", data::triage_sample_attachment()},
      {".github/workflows/triage.yml", data::triage_github()},
      {".gitlab/ci/triage.yml", data::triage_gitlab()},
  });
  for (const auto& [path, content] : files) {
    ECLUSE_TRY(check_stays_inside(repository, fs::path(path).parent_path()));
  }
  std::vector<Started> started;
  for (const auto& [path, content] : files) {
    const fs::path file = repository / path;
    std::error_code error;
    if (fs::is_regular_file(file.parent_path(), error)) {
      started.push_back({path, false});
      continue;
    }
    fs::create_directories(file.parent_path(), error);
    if (error) return fail("cannot create {}: {}", file.parent_path().native(), error.message());
    ECLUSE_ASSIGN(const bool is_new, create_file(file, content));
    started.push_back({path, is_new});
  }
  return started;
}

}  // namespace ecluse::triage
