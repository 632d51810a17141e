#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "paths/listing.h"
#include "paths/protected_files.h"

namespace ecluse::paths {

// The kernel's watches are shared with the person's editor, so this is half of them.
std::size_t fair_share_of_watches();

struct WatchLimits {
  std::size_t folders = 100'000;
  std::size_t names = 5'000'000;                  // Read in one call.
  std::size_t watches = fair_share_of_watches();  // What gets none is polled.
};

// Follows the protected files of the workspace, and the usual ones of the home folder.
class Watcher {
 public:
  // For other names in the followed folders, protected or not. Source files and media are passed
  // over, unless they are hidden or lie in a hidden folder.
  struct Observer {
    // It is called from many threads at once.
    std::function<bool(const std::string& path, EntryType type)> wants;
    // It is called by `changed`, for each wanted name that is new.
    std::function<void(const std::string& path, EntryType type)> tell;
  };
  enum class Effort : std::uint8_t {
    kFull,
    kSparing,  // For frequent calls: it leaves out what is polled.
  };

  explicit Watcher(const ProtectedFiles& files, WatchLimits limits = {}, Observer observer = {});
  // A second reader of one walk and one set of watches, which another thread may use. Its observer
  // hears only of names that the first's wants too.
  Watcher(const Watcher& first, Observer observer);
  ~Watcher();

  // The protected regular files that appeared or changed since the last call; at first, all.
  // It misses no change that was complete before the call, and is quick when there was none.
  // After a flood of changes that the kernel could not queue, it gives all again.
  std::vector<fs::path> changed(Effort effort = Effort::kFull);

  // One is readable when `changed` may have news, except of what is polled. The first is inotify's.
  [[nodiscard]] std::array<int, 2> descriptors() const;

  // Whether the workspace is past the limits, so that its deepest folders are not followed.
  [[nodiscard]] bool incomplete() const;
  // The folders that cannot be followed for their permissions, or for the length of their path.
  [[nodiscard]] std::vector<fs::path> closed_folders() const;

 private:
  class State;
  struct Inbox;
  std::shared_ptr<State> state_;
  std::unique_ptr<Inbox> inbox_;
  Observer observer_;
};

}  // namespace ecluse::paths
