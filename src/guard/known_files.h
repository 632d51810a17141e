#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "paths/protected_files.h"
#include "paths/watcher.h"
#include "secrets/masker.h"

namespace ecluse::guard {

// Keeps the vault up to date with the protected files. It may be used by many threads at once.
class KnownFiles {
 public:
  // A line of search output, or its end, that comes from a protected file.
  struct Quote {
    Span span;
    fs::path file;
    bool has_path;
  };

  // While one lasts, a guard that this thread opens reads that watcher's news, instead of walking
  // the workspace itself. The watcher must want rules files. It may be null.
  class Sharing {
   public:
    explicit Sharing(const paths::Watcher* watcher);
    Sharing(const Sharing&) = delete;
    Sharing& operator=(const Sharing&) = delete;
    ~Sharing();
  };

  KnownFiles(const paths::ProtectedFiles& files, secrets::Masker& masker,
             paths::Watcher::Observer observer = {});

  // Reads the files that are new or changed. Returns what is amiss, a sentence each, once.
  std::vector<std::string> refresh();
  // How many values the vault held after a file last added to it.
  [[nodiscard]] std::size_t vault_size_at_last_change() const { return vault_size_; }

  // The lines, such as ".env:3:NAME=value" or "NAME=value", whose text stands in a protected file.
  std::vector<Quote> find_quotes(std::string_view output);
  // The protected file that has just this text.
  std::optional<fs::path> file_with_text(std::string_view text);

 private:
  class Contents;

  void index(const fs::path& file);
  // A file whose path has that `ending`, spelt backwards. The second wants a line or all to be
  // `text`.
  [[nodiscard]] std::optional<fs::path> find_file(std::string_view ending) const;
  std::optional<fs::path> find_file(std::string_view ending, std::string_view text,
                                    Contents& contents) const;
  // The ending that the known files have which a search tool would print as `path`.
  [[nodiscard]] std::optional<std::string> ending_of(std::string_view path) const;

  secrets::Masker& masker_;
  std::mutex mutex_;
  paths::Watcher watcher_;
  std::set<std::string, std::less<>> names_;
  // Paths are spelt backwards, so that those with one ending stand together. Each file has the hash
  // of each line, and of the whole. A hit is checked against the file.
  std::map<std::string, std::vector<std::size_t>, std::less<>> hashes_;
  std::set<std::pair<std::size_t, std::string_view>> by_hash_;
  std::atomic<std::size_t> vault_size_ = 0;
  std::set<std::string> reported_;
};

}  // namespace ecluse::guard
