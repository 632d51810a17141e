#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/files.h"

// A stranger's vulnerability report. All of it is untrusted, names included.
namespace ecluse::triage {

inline constexpr std::size_t kMostReportBytes = 32 * kMiB;  // With its attachments, as stored.
inline constexpr std::size_t kMostTextBytes = 256 * std::size_t{1024};  // What the model reads.
inline constexpr std::size_t kMostAttachments = 100;

struct Attachment {
  std::string name;     // Never used as a path.
  std::string text;     // Empty if it is not shown.
  std::string omitted;  // Why it is not shown, as in "not text, 5120 bytes".
};

struct Report {
  std::string id;      // As `safe_id` makes it.
  std::string format;  // text, folder, email, github, hackerone or tracker.
  std::string title;
  std::string description;
  std::string steps;
  std::vector<Attachment> attachments;

  // All its text, for searching and hashing.
  [[nodiscard]] std::string whole_text() const;
};

// Up to 80 of letters, digits and "._-", starting with a letter or digit. A name that had to
// change gets a short hash, so that two names do not share an id.
std::string safe_id(std::string_view name);

// Reads Markdown or text, e-mail, or GitHub's or HackerOne's JSON. The extension of `name` tells
// which, else the content does. `name` also gives the id, unless the report has its own.
Result<Report> parse_report(std::string bytes, std::string_view name);

// Reads a file, or a folder with a report and its attachments. No link in a folder is followed.
Result<Report> read_report(const fs::path& path);

// The reports in a folder, in the order of their names. Empty if `path` is itself one report.
Result<std::vector<fs::path>> list_batch(const fs::path& path, bool is_known_batch);

}  // namespace ecluse::triage
