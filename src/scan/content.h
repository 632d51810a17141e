#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "injection/detector.h"
#include "scan/report.h"
#include "scan/window.h"
#include "secrets/detector.h"

namespace ecluse::scan {

// What to look for. Many threads use it at once.
struct Search {
  secrets::Detector detector;
  // The gate sets this, to find the markers that were issued here.
  std::function<std::vector<Span>(std::string_view text)> find_markers;
  bool for_secrets = true;  // If not, `detector` only masks the passages that are shown.
  std::optional<injection::Detector> for_injections;
  unsigned model_threads = 1;
  // For a scan that is followed elsewhere than on the terminal. A cancelled one is incomplete.
  std::function<void(std::size_t done, std::size_t total)> on_progress;
  std::function<bool()> is_cancelled = [] { return false; };
};

struct Input {
  enum class Form : std::uint8_t { kFile, kNamedFile, kMessage };  // Only kFile can be skipped.

  std::string path;
  std::string workspace_path;
  bool is_protected = false;
  Form form = Form::kFile;
  bool is_rules = false;
  bool is_ignored = false;  // Then it is read for injections alone.

  // For a path that is already relative to the workspace.
  static Input file(const std::string& path);
  static Input message(std::string_view path);
};

// Scans one input after another, in bounded memory. Each thread has its own.
class ContentScanner {
 public:
  explicit ContentScanner(const Search& search) : search_(&search) {}

  // Adds the findings, in order, and the counts to `report`.
  Result<> scan(const Input& input, const Read& read, Report& report);
  Result<> scan_text(const Input& input, std::string_view text, Report& report);

 private:
  struct Unplaced {
    Span span;  // In the window.
    Finding finding;
  };

  [[nodiscard]] std::vector<secrets::Finding> detect(const Input& input) const;
  Result<> scan_window(const Input& input, bool for_secrets, std::vector<Finding>& findings);
  std::vector<Unplaced> find_secrets(const Input& input);
  [[nodiscard]] Result<std::vector<Unplaced>> find_injections(const Input& input) const;

  const Search* search_;
  Window window_;
  std::size_t overhang_ = 0;  // How far the last finding reached past its window's own part.
};

}  // namespace ecluse::scan
