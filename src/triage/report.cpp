#include "triage/report.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <optional>

#include "base/crypto.h"
#include "base/json.h"
#include "base/text.h"
#include "triage/email.h"
#include "triage/json_text.h"
#include "triage/saved_text.h"

namespace ecluse::triage {
namespace {

constexpr std::size_t kLongestId = 80;
constexpr std::size_t kLongestTitle = 300;
constexpr std::size_t kLongestName = 1000;
constexpr std::size_t kMostBatchEntries = 10'000;
constexpr std::string_view kPlainName = "report";

bool is_text(std::string_view text) {
  return text.find('\0') == std::string_view::npos && !text.starts_with("%PDF-");
}

bool search(std::string_view text, const char* pattern) {
  return RE2::PartialMatch({text.data(), text.size()}, RE2(pattern, RE2::Latin1));
}

// Headings are hints: they tell the title and the steps, and no text is dropped.
void divide(std::string_view text, Report& report) {
  static const RE2 kHeading(R"((#{1,6})[\s\pZ]+(.*))");
  static const RE2 kSteps(R"((?i)\b(steps|reproduc|proof.of.concept|poc\b))");
  std::string description;
  std::string steps;
  std::string_view first_words;
  std::string_view fence;
  std::size_t steps_level = 0;
  for (const std::string_view line : split(trim(text), '\n')) {
    const std::string_view bare = trim(line);
    std::string marks;
    std::string heading;
    if (bare.starts_with("```") || bare.starts_with("~~~")) {
      fence = fence.empty() ? bare.substr(0, 3) : bare.starts_with(fence) ? "" : fence;
    } else if (fence.empty() &&
               RE2::FullMatch({bare.data(), bare.size()}, kHeading, &marks, &heading)) {
      if (marks.size() == 1 && report.title.empty() && description.empty()) {
        report.title = heading;
        continue;
      }
      if (marks.size() <= steps_level) steps_level = 0;
      if (steps_level == 0 && RE2::PartialMatch(heading, kSteps)) steps_level = marks.size();
    } else if (first_words.empty() && std::ranges::any_of(bare, is_alnum)) {
      first_words = bare;
    }
    (steps_level > 0 ? steps : description).append(line) += '\n';
  }
  if (report.title.empty() && first_words.size() <= kLongestTitle) report.title = first_words;
  report.description = trim(description);
  report.steps = trim(steps);
}

// What the reporter or the platform says beside the text, as an attachment.
class Claims {
 public:
  void add(std::string_view label, json::Value value) {
    for (const json::Value element : value.elements()) add(label, element);
    if (const std::string text = scalar(value); !text.empty()) {
      lines_ += fmt::format("{}: {}\n", label, text);
    }
  }
  void attach_to(Report& report) const {
    if (!lines_.empty()) report.attachments.push_back({"fields of the report", lines_});
  }

 private:
  std::string lines_;
};

Report from_github(json::Value advisory) {
  Report report{.id = advisory["ghsa_id"].text(),
                .format = "github",
                .title = advisory["summary"].text(),
                .description = advisory["description"].text()};
  Claims claims;
  claims.add("severity", advisory["severity"]);
  claims.add("CVE", advisory["cve_id"]);
  claims.add("CWE", advisory["cwe_ids"]);
  claims.add("CVSS", advisory["cvss_vector_string"]);
  const json::Value scores = advisory["cvss_severities"];
  if (!scores.is_object()) claims.add("CVSS", advisory["cvss"]["vector_string"]);
  for (const json::Member score : scores.members()) {
    claims.add("CVSS", score.value["vector_string"]);
  }
  for (const json::Value affected : advisory["vulnerabilities"].elements()) {
    claims.add("package", affected["package"]["name"]);
    claims.add("vulnerable versions", affected["vulnerable_version_range"]);
    claims.add("patched versions", affected["patched_versions"]);
    claims.add("vulnerable function", affected["vulnerable_functions"]);
  }
  claims.attach_to(report);
  return report;
}

Report from_hackerone(json::Value data) {
  const json::Value fields = data["attributes"];
  const auto related = [&](std::string_view name) { return data["relationships"][name]["data"]; };
  Report report{.id = scalar(data["id"]),
                .format = "hackerone",
                .title = fields["title"].text(),
                .description = fields["vulnerability_information"].text()};
  Claims claims;
  claims.add("severity", related("severity")["attributes"]["rating"]);
  claims.add("CVSS", related("severity")["attributes"]["cvss_vector_string"]);
  claims.add("CVE", fields["cve_ids"]);
  claims.add("weakness", related("weakness")["attributes"]["name"]);
  claims.add("CWE", related("weakness")["attributes"]["external_id"]);
  claims.add("asset", related("structured_scope")["attributes"]["asset_identifier"]);
  for (const json::Value activity : related("activities").elements()) {
    const json::Value comment = activity["attributes"];
    if (comment["internal"].raw() != "true") claims.add("comment", comment["message"]);
  }
  claims.attach_to(report);
  for (const json::Value file : related("attachments").elements()) {
    report.attachments.push_back(
        {.name = file["attributes"]["file_name"].text(), .omitted = "links are not fetched"});
  }
  return report;
}

Result<json::Value> only_item(json::Value value) {
  if (!value.is_array()) return value;
  std::size_t count = 0;
  for ([[maybe_unused]] const json::Value element : value.elements()) ++count;
  if (count == 1) return *value.elements().begin();
  return fail("it is a list of {} reports; save each as a file, and name their folder", count);
}

Result<Report> parse_json(std::string_view text) {
  const auto document = json::Document::parse(text);
  if (!document) return fail("it is not valid JSON: {}", document.error().message);
  ECLUSE_ASSIGN(const json::Value root, only_item(document->root()));
  ECLUSE_ASSIGN(const json::Value data, only_item(root["data"] ? root["data"] : root));
  if (data["attributes"]["vulnerability_information"]) return from_hackerone(data);
  const json::Value advisory = root["repository_advisory"] ? root["repository_advisory"] : root;
  if (advisory["summary"] && advisory["description"]) return from_github(advisory);
  return fail(
      "it is neither a GitHub advisory, with summary and description, nor a HackerOne report, "
      "with data.attributes.vulnerability_information");
}

bool looks_like_email(std::string_view text) {
  const std::string_view headers = text.substr(0, text.find("\n\n"));
  return search(headers, R"(^(From |[\w-]+:))") && search(headers, "(?im)^from:") &&
         search(headers, "(?im)^(mime-version|message-id|received|content-type|date):");
}

Result<Report> parse_any(std::string bytes, std::string_view extension) {
  const std::string whole = saved_text(std::move(bytes));
  const std::string_view text = trim(whole);
  if (text.empty()) return fail("it is empty");
  const bool may_be_other = extension != ".md" && extension != ".markdown";
  if (extension == ".eml" || (may_be_other && looks_like_email(text))) return parse_email(text);
  if (!is_text(text)) return fail("it is not text; save it as UTF-8 text, Markdown or .eml");
  if (extension == ".json") return parse_json(text);
  if (may_be_other && (text.starts_with('{') || text.starts_with('['))) {
    if (auto report = parse_json(text)) return report;
  }
  return Report{.format = "text", .description = std::string(text)};
}

// Keeps each attachment's text while there is room, and says why for the rest.
Result<> admit_attachments(Report& report) {
  if (report.attachments.size() > kMostAttachments) {
    return fail("it has more than the limit of {} attachments", kMostAttachments);
  }
  std::size_t used = report.title.size() + report.description.size() + report.steps.size();
  for (Attachment& attachment : report.attachments) {
    if (attachment.name.size() > kLongestName) {
      return fail("an attachment's name is longer than the limit of {} bytes", kLongestName);
    }
    const std::size_t size = attachment.text.size();
    const std::string text = saved_text(std::exchange(attachment.text, {}));
    if (!is_text(text)) {
      attachment.omitted = fmt::format("not text, {} bytes", size);
    } else if (used + text.size() > kMostTextBytes) {
      attachment.omitted = fmt::format("too large, {} bytes", size);
    } else {
      attachment.text = trim(text);
      used += text.size();
    }
  }
  return {};
}

bool has_report_extension(const fs::path& path) {
  constexpr std::array<std::string_view, 5> kKnown = {".md", ".markdown", ".txt", ".eml", ".json"};
  return std::ranges::count(kKnown, lowercase(path.extension().native())) > 0;
}

fs::file_type type_of(const fs::path& path) {
  std::error_code ignored;
  return fs::symlink_status(path, ignored).type();
}

// Without the hidden files and what desktops leave behind.
Result<std::vector<fs::path>> entries_of(const fs::path& folder) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator at(folder, error), end; !error && at != end; at.increment(error)) {
    const std::string name = at->path().filename();
    if (name.starts_with('.') || name.ends_with('~') || name == "__MACOSX" || name == "Thumbs.db" ||
        name == "desktop.ini" || name.ends_with(":Zone.Identifier")) {
      continue;
    }
    entries.push_back(at->path());
    if (entries.size() > kMostBatchEntries) {
      return fail("{} has more than the limit of {} entries", folder.native(), kMostBatchEntries);
    }
  }
  if (error) return fail("cannot read {}: {}", folder.native(), error.message());
  std::ranges::sort(entries);
  return entries;
}

// The one file called report.*, else the one that can be a report at all.
std::optional<fs::path> main_file(const std::vector<fs::path>& entries) {
  std::vector<fs::path> possible;
  std::vector<fs::path> named;
  bool has_other_files = false;
  bool has_folders = false;
  for (const fs::path& entry : entries) {
    const bool is_folder = type_of(entry) == fs::file_type::directory;
    if (!is_folder && has_report_extension(entry)) {
      possible.push_back(entry);
      if (lowercase(entry.stem().native()).starts_with(kPlainName)) named.push_back(entry);
    } else if (is_folder && lowercase(entry.filename().native()) != "attachments") {
      has_folders = true;
    } else {
      has_other_files = true;
    }
  }
  if (named.size() == 1 && lowercase(named[0].stem().native()) == kPlainName) return named[0];
  if (possible.size() == 1 && (has_other_files || !has_folders)) return possible[0];
  return std::nullopt;
}

Result<> attach_files(const fs::path& root, const fs::path& folder, const fs::path& main,
                      Report& report) {
  ECLUSE_ASSIGN(const auto entries, entries_of(folder));
  for (const fs::path& entry : entries) {
    if (entry == main || report.attachments.size() > kMostAttachments) continue;
    const fs::file_type type = type_of(entry);
    if (type == fs::file_type::directory) {
      ECLUSE_TRY(attach_files(root, entry, main, report));
      continue;
    }
    Attachment& attachment = report.attachments.emplace_back();
    attachment.name = entry.lexically_relative(root);
    std::error_code error;
    if (type != fs::file_type::regular) {
      attachment.omitted = "a link or special file, which is not followed";
    } else if (const auto size = fs::file_size(entry, error); !error && size > kMostTextBytes) {
      attachment.omitted = fmt::format("too large, {} bytes", size);
    } else {
      ECLUSE_ASSIGN(attachment.text, read_file(entry, kMostTextBytes));
    }
  }
  return {};
}

Result<std::string> read_unlinked(const fs::path& file) {
  if (type_of(file) == fs::file_type::symlink) {
    return fail("cannot read {}: it is a link, and links are not followed", file.native());
  }
  return read_file(file, kMostReportBytes);
}

// Its attachments are still as they came, and it has an id only if it brings one.
Result<Report> parse_body(std::string bytes, const fs::path& name) {
  if (bytes.size() > kMostReportBytes) {
    return fail("it is larger than the limit of {} bytes", kMostReportBytes);
  }
  ECLUSE_ASSIGN(Report report, parse_any(std::move(bytes), lowercase(name.extension().native())));
  const std::string body = saved_text(report.description);
  if (report.title.size() + body.size() > kMostTextBytes) {
    return fail("its text is larger than the limit of {} bytes", kMostTextBytes);
  }
  if (trim(body).starts_with("-----BEGIN PGP MESSAGE")) {
    return fail("it is encrypted; save it decrypted");
  }
  report.title = trim(report.title);
  divide(body, report);
  return report;
}

Result<Report> finish(Report report, std::string_view name) {
  ECLUSE_TRY(admit_attachments(report));
  const bool has_text =
      std::ranges::any_of(report.attachments, [](const auto& file) { return !file.text.empty(); });
  if (report.title.empty() && report.description.empty() && report.steps.empty() && !has_text) {
    return fail("it is empty");
  }
  if (report.id.empty()) report.id = name;
  if (lowercase(report.id) == kPlainName) {
    report.id += '-' + content_digest(report.whole_text()).substr(0, 8);
  }
  report.id = safe_id(report.id);
  return report;
}

auto naming(const fs::path& path) {
  return [&path](const Error& error) {
    return Error{fmt::format("cannot use the report {}: {}", path.native(), error.message)};
  };
}

}  // namespace

std::string Report::whole_text() const {
  std::string text = fmt::format("{}\n\n{}\n\n{}", title, description, steps);
  for (const Attachment& file : attachments) {
    text += fmt::format("\n\n{}\n{}{}", file.name, file.text, file.omitted);
  }
  return text;
}

std::string safe_id(std::string_view name) {
  std::string id;
  for (const char c : name.substr(0, kLongestId)) {
    const bool is_kept = is_alnum(c) || (!id.empty() && contains("._-", {&c, 1}));
    if (is_kept || (!id.empty() && id.back() != '-')) id += is_kept ? c : '-';
  }
  if (!id.empty() && id == name) return id;
  const std::string hash = content_digest(name).substr(0, 8);
  return id.empty() ? hash : fmt::format("{}-{}", id.substr(0, kLongestId - hash.size() - 1), hash);
}

Result<Report> parse_report(std::string bytes, std::string_view name) {
  const fs::path path(name);
  return parse_body(std::move(bytes), path)
      .and_then([&](Report report) { return finish(std::move(report), path.stem().native()); })
      .map_error(naming(path));
}

Result<Report> read_report(const fs::path& path) {
  if (type_of(path) != fs::file_type::directory) {
    ECLUSE_ASSIGN(std::string bytes, read_unlinked(path));
    return parse_report(std::move(bytes), path.native());
  }
  ECLUSE_ASSIGN(const auto entries, entries_of(path));
  const auto main = main_file(entries);
  if (!main)
    return fail("cannot tell which file in {} is the report; call it report.md", path.native());
  ECLUSE_ASSIGN(std::string bytes, read_unlinked(*main));
  ECLUSE_ASSIGN(Report report, parse_body(std::move(bytes), *main).map_error(naming(*main)));
  report.format = "folder";
  ECLUSE_TRY(attach_files(path, path, *main, report));
  const fs::path folder = (fs::absolute(path) / "").lexically_normal().parent_path();
  return finish(std::move(report), folder.filename().native()).map_error(naming(path));
}

Result<std::vector<fs::path>> list_batch(const fs::path& path, bool is_known_batch) {
  if (type_of(path) != fs::file_type::directory) {
    if (is_known_batch) return fail("{} is not a folder of reports", path.native());
    return std::vector<fs::path>();
  }
  ECLUSE_ASSIGN(auto entries, entries_of(path));
  if (entries.empty()) return fail("{} is empty: it holds no report", path.native());
  // A lone file may be the first of an inbox, whose results should stay where they are.
  const bool is_lone = entries.size() == 1 && lowercase(entries[0].stem().native()) != kPlainName;
  if (!is_known_batch && !is_lone && main_file(entries)) entries.clear();
  return entries;
}

}  // namespace ecluse::triage
