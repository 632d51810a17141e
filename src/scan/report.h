#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/crypto.h"

namespace ecluse::scan {

inline constexpr std::string_view kMarkerKind = "ecluse-marker";
// What stands for a path when the text is a message. They are git's own names for the drafts.
inline constexpr std::string_view kCommitMessagePath = "COMMIT_EDITMSG";
inline constexpr std::string_view kTagMessagePath = "TAG_EDITMSG";

struct Place {
  std::size_t offset = 0;  // In the file's own bytes.
  std::size_t line = 1;
  std::size_t column = 1;  // In UTF-16 code units, as editors and SARIF count.
};

enum class Detector : std::uint8_t { kSecret, kInjection, kRules };

// What the signals of one flagged passage share. Its texts are masked, and safe for a terminal.
struct Passage {
  std::string text;
  std::string decoded;                                                 // What it hides or encodes.
  std::vector<std::pair<std::string_view, std::string_view>> signals;  // Ids and explanations.
};

struct Finding {
  std::string path;            // As the person named it.
  std::string workspace_path;  // From the workspace's root, or else absolute.
  std::string commit;          // The commit or tag that brought it, if it is from history.
  std::string_view kind;       // It lives as long as the detector.
  Place start;
  Place end;
  Digest value;  // Tells values apart. A guess can be tested against it, so it is never written.
  std::size_t value_size = 0;
  bool in_protected_file = false;
  bool allowed_inline = false;
  Detector detector = Detector::kSecret;
  std::string_view explanation;            // Of a signal.
  std::shared_ptr<const Passage> passage;  // A low signal has none.

  [[nodiscard]] bool is_high() const { return detector == Detector::kSecret || passage; }
};

enum class Skipped : std::uint8_t {
  kIgnored,
  kBinary,
  kLink,
  kSpecial,
  kGitFolder,
  kSubmodule,
  kVanished,
  kLfsAbsent,
  kKinds
};

struct Report {
  std::vector<Finding> findings;
  std::vector<std::string> errors;  // What could not be read. With any, the scan is not clean.
  std::vector<std::string> warnings;
  bool sought_secrets = true;
  bool sought_injections = false;
  std::size_t files = 0;
  std::size_t messages = 0;
  std::size_t bytes = 0;
  std::size_t allowed = 0;
  std::array<std::size_t, static_cast<std::size_t>(Skipped::kKinds)> skipped{};

  void skip(Skipped why) { ++skipped[static_cast<std::size_t>(why)]; }
  void add(Report other);
};

}  // namespace ecluse::scan
