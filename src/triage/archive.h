#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/files.h"
#include "triage/finding.h"
#include "triage/report.h"

// Finished triages on disk.
namespace ecluse::triage {

// What a triage.json tells of its report. Its text is masked, and still a stranger's.
struct Earlier {
  std::string id;
  std::string digest;
  std::string time;
  std::string summary;
  bool is_canned = false;

  static std::optional<Earlier> parse(std::string_view triage_json);
  static std::optional<Earlier> in_folder(const fs::path& out);
};

// The records of one repository: a file each in the state folder, which the console lists.
class Archive {
 public:
  Archive(const fs::path& state, const fs::path& repository);

  // A real result stands in for a canned one, never the other way.
  [[nodiscard]] bool has(const Report& report, bool is_canned) const;
  // The other reports that share the most words with this one.
  std::vector<Earlier> candidates(const Report& report, bool is_canned);

  Result<> record(const Finding& finding);
  void offer(Earlier earlier);

 private:
  fs::path folder_;
  std::string repository_;
  std::string prefix_;
  std::vector<Earlier> known_;
  using Places = std::vector<std::size_t>;  // In `known_`.
  std::map<std::string, Places> by_id_;
  std::map<std::string, Places> by_word_;  // Filled when needed, so far for the first `indexed_`.
  std::size_t indexed_ = 0;
};

std::string digest_of(const Report& report);

}  // namespace ecluse::triage
