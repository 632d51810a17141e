#pragma once

#include <set>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/files.h"
#include "config/settings.h"
#include "scan/ignore.h"
#include "scan/names.h"
#include "scan/report.h"

namespace ecluse::scan {

inline constexpr std::string_view kBaselineFile = ".ecluse-baseline";

// The findings that somebody has accepted. One made by default accepts none, even if commented.
class Allowances {
 public:
  // The baseline file need not exist.
  static Result<Allowances> load(const config::Settings& settings, const fs::path& baseline);

  // A repository must not vouch for its own injections. Only a baseline that the person names can.
  Result<> accept_injections(const fs::path& baseline);

  [[nodiscard]] bool allow_path(std::string_view workspace_path) const {
    return paths_.covers(workspace_path);
  }
  // Takes the accepted findings out of the report, and counts them.
  void apply(Report& report) const;

 private:
  bool by_comment_ = false;
  PathPatterns paths_;
  std::set<std::string> fingerprints_;
  std::set<std::string> injections_;
};

// Adds the findings to the file, and keeps what it holds.
Result<> add_to_baseline(const fs::path& baseline, const std::vector<Finding>& findings,
                         const secrets::Detector& detector);

}  // namespace ecluse::scan
