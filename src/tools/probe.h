#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "tools/call.h"

namespace ecluse::tools {

// Stands for text that only running the command would tell, such as an unknown variable's value.
inline constexpr std::string_view kUnknown = "\x01";

// Stands on both sides of a file's name, after the unknown text that was read from it.
inline constexpr char kFileMention = '\x02';

// Ends the name of a protected file that a command only comes across, among the ordinary files of
// a tree. Reading it is then no use of it, though changing it is.
inline constexpr char kSwept = '\x03';

inline std::string_view without_swept_mark(std::string_view path) {
  return path.substr(0, path.size() - (path.ends_with(kSwept) ? 1 : 0));
}

// Whether a filter that takes this protected file is aimed at it. "*.json" happens to take
// credentials.json, but it takes an ordinary file as well.
bool singles_out(const fs::path& file, const std::function<bool(std::string_view)>& takes);

enum class Access : std::uint8_t {
  kShow,     // Surely shows the file, so its name is enough: the shell may not be where we think.
  kMention,  // Probably reads it, if it is a file. It may be just a word, like a folder's name.
  kRead,     // Reads the file, or what is in the folder.
  kChange,   // Alters or removes the file, or creates it.
};

// Which files under a folder a search or a copy takes.
struct Filters {
  std::vector<std::string> include;
  std::vector<std::string> exclude;

  // A glob, which may have braces. One that starts with "!" excludes.
  void add(std::string_view filter);
  [[nodiscard]] bool excludes(std::string_view path) const;
};

// Holds the paths that one call names against the disk, and collects the review.
class Probe {
 public:
  explicit Probe(const Context& context);

  void check(std::string_view path, Access access);
  // For agents' own tools, which may shorten "link/.." as text before they open a file.
  void check_either_way(std::string_view path, Access access);
  // A word in which a path may follow "=", "@" or "file://".
  void check_word(std::string_view word, Access access);
  // All that lies under a folder goes to where no stand-in or withholding helps.
  void check_tree(std::string_view path, const Filters& filters);
  // A search of a folder is a use only if it is aimed at protected files.
  void check_search(std::string_view path, const Filters& filters);
  // For text that could not be understood: every word that names an existing protected file.
  void check_every_word(std::string_view text);
  // The files that an apply_patch text changes.
  void check_patch(std::string_view patch);
  // The call creates this file or allows for its absence, so showing it is no use unless it exists.
  void expect_absent(std::string_view path);

  // The protected files that are `path` or lie under it, each starting with `path`.
  std::vector<std::string> protected_files_at(std::string_view path);
  // The names that a shell glob matches, in order.
  std::vector<std::string> glob(std::string_view pattern, bool with_dot_files);

  // From the likeliest folder.
  [[nodiscard]] fs::path absolute(std::string_view path) const;
  [[nodiscard]] std::string expand_home(std::string_view path) const;
  [[nodiscard]] bool is_folder(std::string_view path) const;
  [[nodiscard]] bool is_protected_file(std::string_view path) const;
  // A folder of the workspace that is not protected itself. Ordinary work goes over all of one.
  [[nodiscard]] bool may_be_swept(std::string_view path) const;

  // Charges work, in units of about a byte copied, to the call. False once too much was done.
  bool spend(std::size_t work) const;
  [[nodiscard]] bool exhausted() const { return spent_ > kBudget; }
  static constexpr std::size_t kStep = 256;
  // Of looking a path up. Each of its folders is looked up in turn.
  static std::size_t cost_of(const fs::path& path) {
    return 4 * kStep + path.native().size() * path.native().size() / 8;
  }

  [[nodiscard]] const paths::ProtectedFiles& files() const { return *files_; }
  // Where the shell may be. Never empty.
  std::vector<fs::path>& folders() { return folders_; }
  Review& review() { return review_; }

 private:
  static constexpr std::size_t kBudget = 128 * kMiB;

  struct Listing {
    std::size_t lookups = 0;
    std::optional<std::unordered_set<std::string>> names;  // In lower case, if all are known.
  };

  [[nodiscard]] bool is_surely_absent(const fs::path& folder, std::string_view path) const;
  [[nodiscard]] bool is_known_for_secrets(std::string_view path) const;
  void check_from(const fs::path& folder, std::string_view path, Access access);
  void report(std::string_view path, std::string_view what, Access access);
  const std::vector<std::string>& protected_files_under(const fs::path& folder);
  void glob_from(const fs::path& folder, std::string_view pattern, bool with_dot_files,
                 std::set<std::string>& found);

  const paths::ProtectedFiles* files_;
  std::vector<fs::path> folders_;
  Review review_;
  std::set<fs::path> expected_absent_;
  std::map<fs::path, std::vector<std::string>> trees_;
  mutable std::map<std::string, Listing, std::less<>> listings_;
  mutable std::size_t spent_ = 0;
  std::size_t names_left_ = 300'000;  // For globs and trees together.
};

}  // namespace ecluse::tools
