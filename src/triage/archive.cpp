#include "triage/archive.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/crypto.h"
#include "base/text.h"
#include "triage/checks.h"
#include "triage/exports.h"

namespace ecluse::triage {
namespace {

constexpr std::size_t kMostCandidates = 25;

std::set<std::string> words_of(std::string_view text) {
  std::set<std::string> words;
  std::string word;
  for (const char c : lowercase(text) + ' ') {
    if (is_alnum(c) || c == '_') {
      word += c;
      continue;
    }
    if (word.size() > 3) words.insert(word);
    word.clear();
  }
  return words;
}

}  // namespace

std::optional<Earlier> Earlier::parse(std::string_view triage_json) {
  const auto document = json::Document::parse(triage_json);
  if (!document) return std::nullopt;
  const json::Value own = document->root()[kOwnMember];
  if (own["version"].raw() != "1") return std::nullopt;
  const json::Value report = own["report"];
  Earlier earlier{.id = safe_id(report["id"].text()),
                  .digest = report["digest"].text(),
                  .time = own["time"].text(),
                  .is_canned = own["canned"].raw() != "false"};
  earlier.summary = fmt::format("id: {}\ntitle: {}\n", earlier.id, report["title"].text());
  int listed = 0;
  for (const json::Value at : document->root()["affected_locations"].elements()) {
    if (++listed > 5) break;
    earlier.summary += fmt::format("location: {} {}\n", at["path"].text(), at["function"].text());
  }
  earlier.summary += report["excerpt"].text();
  return earlier;
}

std::optional<Earlier> Earlier::in_folder(const fs::path& out) {
  return parse(read_file(out / "triage.json").value_or(""));
}

Archive::Archive(const fs::path& state, const fs::path& repository)
    : folder_(state / "triage"),
      repository_(repository),
      prefix_(content_digest(repository_).substr(0, 12)) {
  std::error_code error;
  for (fs::directory_iterator at(folder_, error), end; !error && at != end; at.increment(error)) {
    const std::string name = at->path().filename();
    if (!name.starts_with(prefix_) || !name.ends_with(".json")) continue;
    const std::string text = read_file(at->path()).value_or("");
    const auto record = json::Document::parse(text);
    if (!record) continue;
    if (auto earlier = Earlier::parse(record->root()["triage"].raw())) offer(*std::move(earlier));
  }
}

void Archive::offer(Earlier earlier) {
  by_id_[earlier.id].push_back(known_.size());
  known_.push_back(std::move(earlier));
}

bool Archive::has(const Report& report, bool is_canned) const {
  const auto same_id = by_id_.find(report.id);
  const std::string digest = digest_of(report);
  return same_id != by_id_.end() && std::ranges::any_of(same_id->second, [&](std::size_t at) {
           return known_[at].digest == digest && (is_canned || !known_[at].is_canned);
         });
}

std::vector<Earlier> Archive::candidates(const Report& report, bool is_canned) {
  for (; indexed_ < known_.size(); ++indexed_) {
    for (const std::string& word : words_of(known_[indexed_].summary))
      by_word_[word].push_back(indexed_);
  }
  std::vector<int> shared(known_.size());
  for (const std::string& word : words_of(report.whole_text())) {
    const auto holders = by_word_.find(word);
    if (holders == by_word_.end()) continue;
    for (const std::size_t at : holders->second) ++shared[at];
  }

  std::multimap<int, std::size_t, std::greater<>> ranked;
  for (const auto& [id, results] : by_id_) {
    std::optional<std::size_t> newest;
    for (const std::size_t at : results) {
      if (known_[at].is_canned && !is_canned) continue;
      if (!newest || known_[*newest].time <= known_[at].time) newest = at;
    }
    if (!newest || id == report.id) continue;
    if (ranked.size() == kMostCandidates) {
      if (shared[*newest] <= ranked.rbegin()->first) continue;
      ranked.erase(std::prev(ranked.end()));
    }
    ranked.emplace(shared[*newest], *newest);
  }
  std::vector<Earlier> best;
  best.reserve(ranked.size());
  for (const auto& [count, at] : ranked) best.push_back(known_[at]);
  return best;
}

Result<> Archive::record(const Finding& finding) {
  const std::string triage = to_json(finding);
  const std::string name =
      fmt::format("{}-{}-{}{}.json", prefix_, finding.report_id,
                  finding.report_digest.substr(0, 12), finding.is_canned ? "-canned" : "");
  ECLUSE_TRY(make_private_folder(folder_));
  ECLUSE_TRY(write_file(folder_ / name,
                        indented(fmt::format(R"({{"version":1,"repository":{},"triage":{}}})",
                                             json::quote(repository_), triage)),
                        0600));
  offer(Earlier::parse(triage).value());
  return {};
}

std::string digest_of(const Report& report) { return content_digest(report.whole_text()); }

}  // namespace ecluse::triage
