#include "scan/allowances.h"

#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "base/utf16.h"
#include "config/saving.h"
#include "scan/fingerprint.h"

namespace ecluse::scan {
namespace {

constexpr std::size_t kLargestBaseline = 64 * kMiB;
constexpr std::string_view kBaselineHeading =
    "# Findings that `ecluse scan` and the commit gate accept. Delete a line to hear of one "
    "again.\n";

Result<std::string> read_baseline(const fs::path& file) {
  std::error_code ignored;
  if (fs::symlink_status(file, ignored).type() == fs::file_type::not_found) return "";
  return read_file(file, kLargestBaseline).map(to_utf8);
}

Result<> parse_baseline(const fs::path& file, std::set<std::string>& fingerprints) {
  ECLUSE_ASSIGN(const std::string content, read_baseline(file));
  std::size_t number = 0;
  for (const auto line : std::views::split(without_byte_order_mark(content), '\n')) {
    ++number;
    for (const auto piece : std::views::split(line, '\r')) {  // A lone CR ends a comment too.
      const std::string_view part(piece.begin(), piece.end());
      const std::string_view entry = trim(part.substr(0, part.find('#')));
      if (entry.empty()) continue;
      if (!is_fingerprint(entry)) {
        return fail("{}:{}: a baseline line must be a fingerprint of 16 hex digits, or a # comment",
                    file.native(), number);
      }
      fingerprints.insert(lowercase(entry));
    }
  }
  return {};
}

}  // namespace

Result<Allowances> Allowances::load(const config::Settings& settings, const fs::path& baseline) {
  Allowances allowances;
  allowances.by_comment_ = true;
  for (const std::string_view pattern : settings.allowed_paths) {
    allowances.paths_.add(pattern.starts_with("./") ? pattern.substr(1) : pattern);
  }
  for (const std::string& entry : settings.allowed_fingerprints) {
    if (!is_fingerprint(entry)) {
      return fail("each item of the setting scan.allow_fingerprints must be 16 hex digits");
    }
    allowances.fingerprints_.insert(lowercase(entry));
  }
  ECLUSE_TRY(parse_baseline(baseline, allowances.fingerprints_));
  return allowances;
}

Result<> Allowances::accept_injections(const fs::path& baseline) {
  return parse_baseline(baseline, injections_);
}

void Allowances::apply(Report& report) const {
  report.allowed += std::erase_if(report.findings, [&](const Finding& finding) {
    if (finding.detector != Detector::kSecret) return injections_.contains(fingerprint(finding));
    return (by_comment_ && finding.allowed_inline) || allow_path(finding.workspace_path) ||
           fingerprints_.contains(fingerprint(finding));
  });
}

Result<> add_to_baseline(const fs::path& baseline, const std::vector<Finding>& findings,
                         const secrets::Detector& detector) {
  ECLUSE_ASSIGN(std::string content, read_baseline(baseline));
  if (content.empty()) content = kBaselineHeading;
  const std::string_view line_end = contains(content, "\r\n") ? "\r\n" : "\n";
  if (!content.ends_with('\n')) content += line_end;
  std::set<std::string> added;
  Names names(detector);
  for (const Finding& finding : findings) {
    if (!finding.is_high()) continue;
    const auto [entry, is_new] = added.insert(fingerprint(finding));
    if (!is_new) continue;
    content += fmt::format("{}  # {} in {}{}", *entry, finding.kind,
                           printable(names.masked(finding.workspace_path)), line_end);
  }
  return config::save_over(baseline, content, 0644, kLargestBaseline);
}

}  // namespace ecluse::scan
