#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "base/crypto.h"
#include "injection/detector.h"

namespace ecluse::guard {

class Services;

// Text from outside the conversation: a tool's result or description, or a rules file.
struct Outside {
  injection::Source source = injection::Source::kContent;
  std::string origin;  // A path, a URL or a tool's name.
  std::string_view text;
};

// What one run has learnt about outside text. It may be used by many threads at once.
class InjectionWatch {
 public:
  using Deadline = std::chrono::steady_clock::time_point;

  struct Flag {
    Digest content;
    std::shared_ptr<const injection::Verdict> verdict;
  };

  InjectionWatch(Services& services, injection::ChooseClassifier classifiers)
      : services_(services), detector_(std::move(classifiers)) {}

  [[nodiscard]] bool watches(injection::Source source) const;
  // Nothing if the text is clean or trusted. The same content is scanned once. What the
  // classifier has not begun by the deadline is flagged.
  std::optional<Flag> inspect(const Outside& outside, Deadline deadline = Deadline::max());
  // Puts a flag in the journal, once a run. Returns the line.
  std::string report(const Outside& outside, const Flag& flag, std::string_view outcome);
  // Is told of each name in the workspace, which saves walking it again.
  void notice(const std::string& path);
  // Scans the rules files on disk, and returns a line for each that is flagged. So that the start
  // does not wait, the classifier reads them only when the agent sends them.
  std::vector<std::string> check_rules_files();

  // Whether this run has let that content through or held it back, after a question or a block.
  std::optional<bool> released(const Digest& content);
  void settle(const Digest& content, bool released);

  // The text, with each secret that hidden characters split made whole for masking.
  [[nodiscard]] std::string rejoined(std::string_view text) const;

 private:
  [[nodiscard]] Digest identify(const Outside& outside) const;
  // Journals what keeps the classifier from running, once a run.
  void report_failure(const Error& failure);
  [[nodiscard]] bool is_trusted(const Outside& outside, const injection::Verdict& verdict) const;
  [[nodiscard]] std::string preview(std::string_view content,
                                    const injection::Verdict& verdict) const;

  Services& services_;
  injection::Detector detector_;
  std::mutex mutex_;
  // Null for clean content.
  std::unordered_map<Digest, std::shared_ptr<const injection::Verdict>, DigestHash> verdicts_;
  std::unordered_map<Digest, bool, DigestHash> settled_;
  std::unordered_set<std::string> reported_;
  std::set<std::string> rules_files_;
};

}  // namespace ecluse::guard
