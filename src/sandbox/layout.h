#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/files.h"

namespace ecluse::sandbox {

// Ours, and read-only to the agent.
inline constexpr const char* kStoreFolder = "/run/ecluse";
// For the agent's own copies of files.
inline constexpr const char* kCopiesFolder = "/run/copies";

// What the sandbox holds. All else is absent. Paths are absolute, and the same inside as outside.
class Layout {
 public:
  // These reproduce the symlinks on the way, and pass over what does not exist. They never follow
  // a symlink in a writable folder, which an earlier run's agent may have planted: so add the
  // writable folders first.
  void add_writable(const fs::path& path) { add(path, Kind::kWrite); }
  void add_readable(const fs::path& path) { add(path, Kind::kRead); }
  // An empty, writable folder in memory.
  void add_scratch(const fs::path& path) { add(path, Kind::kScratch); }

  // Only the symlinks on the way.
  void add_links_to(const fs::path& path) { add(path, Kind::kLink); }

  // Puts the outside's `source` at another place inside.
  void add_moved(const fs::path& source, const fs::path& place);
  void add_device(const fs::path& source, const fs::path& place);
  // It is left out if anything else lies at or under `place`.
  void add_link(const fs::path& place, const fs::path& target);

  // Makes the writable folders read-only. Call it last.
  void freeze();

  // For a path with no symlink in it: whether the outside's file is seen there, and can be changed.
  [[nodiscard]] bool shows(const fs::path& path) const;
  [[nodiscard]] bool can_change(const fs::path& path) const;
  // Whether it was added itself, rather than a folder above it.
  [[nodiscard]] bool names(const fs::path& path) const { return entries_.contains(path); }
  // Whether the agent could change where the path leads, or what is there.
  [[nodiscard]] bool can_influence(const fs::path& path) const;

  [[nodiscard]] std::vector<fs::path> readable() const;
  [[nodiscard]] std::vector<std::string> bubblewrap_arguments() const;

 private:
  enum class Kind : std::uint8_t { kRead, kWrite, kScratch, kMoved, kDevice, kLink };
  struct Entry {
    Kind kind;
    fs::path source;
  };

  void add(const fs::path& path, Kind kind);
  [[nodiscard]] const Entry* holder_of(const fs::path& path) const;

  std::map<fs::path, Entry> entries_;  // A folder comes just before what it holds.
};

}  // namespace ecluse::sandbox
