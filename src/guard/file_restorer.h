#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "guard/restoring.h"

namespace ecluse::guard {

// The file that a call writes. It is the only source of the values that are put back.
class Target {
 public:
  struct Secret {
    secrets::Marker marker;
    std::string_view value;
  };

  Target(secrets::Masker& masker, std::string text);

  // The file is masked as the model would see it, so that a part of a longer secret, or of one
  // that has changed since, does not count.
  Result<> find_secrets(std::set<std::int64_t> wanted);

  [[nodiscard]] const Secret* secret(const secrets::MarkerShape& shape) const;
  [[nodiscard]] const std::map<std::int64_t, Secret>& held() const { return secrets_; }
  [[nodiscard]] bool holds_secrets() const { return !secrets_.empty(); }
  // How often the marker stands in the file as text, as in a saved log.
  [[nodiscard]] std::size_t literal_count(std::int64_t number) const;
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  Result<> mask();

  secrets::Masker& masker_;
  std::string text_;
  std::map<std::int64_t, Secret> secrets_;
  std::map<std::int64_t, std::size_t> literal_;
};

// Text on its way into a file.
struct Restored {
  std::string text;
  std::vector<secrets::Mask> plain_words;  // Values that are masked only by their context.
  std::vector<Splice> splices;

  void add_line(const Restored& line);
};

// Adds what goes into one file to a call's result.
class FileRestorer {
 public:
  FileRestorer(Services& services, const fs::path& file, const Scene& scene, Restoring& result);

  // `written` has all the markers that are to be restored.
  Result<> load(std::string_view written);
  Result<Restored> restore(std::string_view written);
  [[nodiscard]] bool has_restored() const { return !restored_.empty(); }

  // A marker of an older value must not take the place of the present one, even with a yes.
  // With nothing `before`, the whole file is replaced.
  void check_keeps_secrets(const std::optional<std::string>& before, std::string_view after);
  // Otherwise the model could write a weak password into a comment, and read it there.
  void check_stays_masked(std::string_view before, const Restored& after);

 private:
  Result<> judge_unresolved(const secrets::MarkerShape& shape, std::string_view written);

  secrets::Masker& masker_;
  const Scene& scene_;
  std::string path_;
  Target target_;
  Restoring& result_;
  std::set<std::int64_t> restored_;
};

}  // namespace ecluse::guard
