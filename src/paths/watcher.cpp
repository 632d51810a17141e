#include "paths/watcher.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <climits>
#include <cstring>
#include <fstream>
#include <future>
#include <map>
#include <mutex>
#include <set>
#include <thread>
#include <unordered_map>

#include "base/text.h"

namespace ecluse::paths {
namespace {

using namespace std::chrono_literals;

// Folders are watched for names only, so that a build's writes do not fill the queue.
constexpr std::uint32_t kFolderEvents =
    IN_CREATE | IN_DELETE | IN_MOVE | IN_ATTRIB | IN_MOVE_SELF | IN_ONLYDIR | IN_DONT_FOLLOW;
constexpr std::uint32_t kFileEvents = IN_MODIFY | IN_CLOSE_WRITE | IN_ATTRIB | IN_DONT_FOLLOW;

// Tells one state of a polled file or folder from the next.
struct Stamp {
  ino_t inode = 0;
  off_t size = 0;
  mode_t mode = 0;
  std::chrono::nanoseconds changed{};
  bool operator==(const Stamp&) const = default;
};

std::chrono::nanoseconds since_epoch(const timespec& time) {
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

Stamp stamp_of(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return {};
  return {status.st_ino, status.st_size, status.st_mode, since_epoch(status.st_ctim)};
}

// A second change within one tick of the clock would leave the same stamp. This waits the tick
// out, or, where the file system counts whole seconds, gives a stamp that will not match.
Stamp settled(Stamp stamp) {
  const auto ahead = [&] {
    timespec now{};
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    return stamp.changed - since_epoch(now);
  };
  if (stamp.changed % 1s == 0ns) return ahead() > -2s ? Stamp{.inode = stamp.inode} : stamp;
  while (ahead() >= 0ns && ahead() < 20ms) std::this_thread::sleep_for(1ms);
  return stamp;
}

// These send no event for a change made from the other side, such as from Windows under WSL.
bool is_remote(const std::string& path) {
  constexpr std::array<std::uint32_t, 5> kRemote = {NFS_SUPER_MAGIC, V9FS_MAGIC, FUSE_SUPER_MAGIC,
                                                    CIFS_SUPER_MAGIC, SMB2_SUPER_MAGIC};
  struct statfs status{};
  return statfs(path.c_str(), &status) == 0 &&
         std::ranges::count(kRemote, static_cast<std::uint32_t>(status.f_type)) > 0;
}

// Runs `work(index)` for each index, on several threads if there are many.
void share_out(std::size_t count, const std::function<void(std::size_t)>& work) {
  constexpr std::size_t kRun = 16;
  constexpr std::size_t kMostThreads = 8;
  std::atomic<std::size_t> next = 0;
  const auto take_runs = [&] {
    for (std::size_t at = 0; (at = next.fetch_add(kRun)) < count;) {
      for (const std::size_t end = std::min(at + kRun, count); at < end; ++at) work(at);
    }
  };
  static const std::size_t kCores = std::thread::hardware_concurrency();
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 < std::min({count / (2 * kRun), kCores, kMostThreads})) {
    helpers.push_back(std::async(std::launch::async | std::launch::deferred, take_runs));
  }
  take_runs();
}

// Calls `drop(iterator)` for the path and all that lies under it, in a sorted container.
void for_each_under(auto& sorted, const std::string& path, const auto& drop) {
  if (const auto own = sorted.find(path); own != sorted.end()) drop(own);
  const auto end = sorted.lower_bound(path + static_cast<char>('/' + 1));
  for (auto at = sorted.lower_bound(path + '/'); at != end;) drop(at++);
}

void erase_under(auto& sorted, const std::string& path) {
  if (!sorted.empty()) for_each_under(sorted, path, [&](auto at) { sorted.erase(at); });
}

struct News {
  std::set<std::string> files;
  std::map<std::string, EntryType> names;  // Those that the observer wants.
};

}  // namespace

// What one reader has yet to hear.
struct Watcher::Inbox {
  News news;
  Fd bell{eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)};  // Rung when another reader found the news.
  bool has_rung = false;
};

// Each followed folder and protected file either has a watch or is polled.
class Watcher::State {
 public:
  State(const ProtectedFiles& files, WatchLimits limits, decltype(Observer::wants) wants)
      : files_(files),
        limits_(limits),
        wants_(std::move(wants)),
        root_(resolve(files.workspace(), "/")) {
    if (is_remote(root_)) limits_.watches = 0;
    if (files.home().empty()) return;
    const fs::path home = resolve(files.home(), "/");
    ssh_folder_ = home / ".ssh";
    for (const std::string& name : usual_home_files()) home_files_.push_back(home / name);
  }

  void join(Inbox& inbox) {
    const std::lock_guard lock(mutex_);
    inbox.news = present_;
    inboxes_.insert(&inbox);
  }

  void leave(Inbox& inbox) {
    const std::lock_guard lock(mutex_);
    inboxes_.erase(&inbox);
  }

  News update(Inbox& own, Effort effort) {
    const std::lock_guard lock(mutex_);
    names_read_ = 0;
    if (!read_events()) start_over();
    for (const std::string& path : home_files_) add_file(path, EntryType::kLink);
    if (!ssh_folder_.empty()) add_folder(ssh_folder_);
    add_folder(root_);
    const bool polls = effort == Effort::kFull;
    if (polls) poll_folders();
    while (!unlisted_.empty()) list_level(std::exchange(unlisted_, {}));
    if (polls || names_read_ > 0) poll_files();

    if (eventfd_t count = 0; std::exchange(own.has_rung, false))
      eventfd_read(own.bell.get(), &count);
    News news = std::exchange(own.news, {});
    for (Inbox* inbox : inboxes_) {
      if (inbox->has_rung || (inbox->news.files.empty() && inbox->news.names.empty())) continue;
      inbox->has_rung = eventfd_write(inbox->bell.get(), 1) == 0;
    }
    return news;
  }

  [[nodiscard]] bool incomplete() const { return incomplete_; }
  [[nodiscard]] int descriptor() const { return inotify_.get(); }
  std::vector<fs::path> closed_folders() {
    const std::lock_guard lock(mutex_);
    std::vector<fs::path> folders;
    for_each_under(closed_, root_, [&](auto at) { folders.emplace_back(*at); });
    return folders;
  }

 private:
  struct Entry {
    bool is_folder = false;
    int watch = -1;
  };
  struct Name {
    std::string path;
    EntryType type;
    bool is_wanted;
    bool is_followed;
  };
  // A folder to read, and what one thread found there.
  struct Listing {
    std::string folder;
    bool is_new = false;
    int watch = -1;
    Stamp stamp;  // If it is new and got no watch.
    bool is_closed = false;
    std::vector<Name> names;
  };

  // The kernel gives a folder its old watch again.
  void start_over() {
    entries_.clear();
    watched_.clear();
    polled_folders_.clear();
    polled_files_.clear();
    closed_.clear();
    present_ = {};
    folder_count_ = 0;
    incomplete_ = false;
  }

  // False if events were lost.
  bool read_events() {
    std::set<std::string> touched;
    bool is_whole = true;
    std::array<char, 16384> buffer;  // NOLINT(*-member-init): `read` fills it.
    for (ssize_t size = 0;
         is_whole && (size = read(inotify_.get(), buffer.data(), buffer.size())) > 0;) {
      inotify_event event{};
      for (const char* at = buffer.data(); at < buffer.data() + size;
           at += sizeof event + event.len) {
        std::memcpy(&event, at, sizeof event);
        is_whole = is_whole && (event.mask & IN_Q_OVERFLOW) == 0;
        if (is_whole) note(event, event.len > 0 ? at + sizeof event : "", touched);
      }
    }
    if (!is_whole) return false;
    for (const std::string& path : touched) forget(path);
    for (const std::string& path : touched) {
      if (!entries_.contains(fs::path(path).parent_path())) continue;
      const EntryType type = type_of(path);
      if (type != EntryType::kOther || access(path.c_str(), F_OK) == 0) {
        add(examine(path, type));
      } else if (errno == EACCES) {
        note_closed(fs::path(path).parent_path());
      }
    }
    return true;
  }

  void note(const inotify_event& event, std::string_view name, std::set<std::string>& touched) {
    const bool is_folder = (event.mask & IN_ISDIR) != 0;
    const auto [first, end] = watched_.equal_range(event.wd);
    // It is from before a fresh start, and has left the workspace.
    if (first == end && (event.mask & IN_IGNORED) == 0) inotify_rm_watch(inotify_.get(), event.wd);
    for (auto at = first; at != end; ++at) {
      std::string path = at->second;
      if (!name.empty()) path.append(path == "/" ? "" : "/").append(name);
      // Only a folder that could not be read before has anything new to show after a chmod.
      if (is_folder && (event.mask & IN_ATTRIB) != 0 && !leads_to_closed(path)) continue;
      if (is_folder || name.empty() || wants_ || files_.classify_as_written(path))
        touched.insert(path);
    }
  }

  // The folder that bars the way may lie above it, and may have been closed since it was listed.
  void note_closed(fs::path folder) {
    while (access(folder.c_str(), F_OK) != 0 && errno == EACCES) folder = folder.parent_path();
    closed_.insert(folder);
  }

  bool leads_to_closed(const std::string& folder) {
    bool has_one = false;
    for_each_under(closed_, folder, [&](auto) { has_one = true; });
    return has_one;
  }

  void poll_folders() {
    std::vector<std::string> stale;
    for (const auto& [path, stamp] : polled_folders_) {
      if (stamp_of(path) != stamp) stale.push_back(path);
    }
    for (const std::string& path : stale) {
      const auto polled = polled_folders_.find(path);
      if (polled == polled_folders_.end()) continue;
      const Stamp now = stamp_of(path);
      if (now.inode == polled->second.inode) {
        polled->second = settled(now);
        unlisted_.push_back({path});
      } else {
        forget(path);
        if (S_ISDIR(now.mode)) add_folder(path);
      }
    }
  }

  void poll_files() {
    for (auto& [path, stamp] : polled_files_) {
      const Stamp now = stamp_of(path);
      if (now == stamp) continue;
      stamp = settled(now);
      if (S_ISREG(now.mode) && !files_.is_own(resolve(path, root_).native())) found(path);
    }
  }

  // A level at a time, so that a limit costs the deepest folders.
  void list_level(std::vector<Listing> level) {
    const std::size_t spare = limits_.watches - std::min(limits_.watches, watched_.size());
    share_out(level.size(), [&](std::size_t at) { list(level[at], at < spare); });
    if (names_read_ > limits_.names) incomplete_ = true;
    for (const Listing& listing : level) {
      if (!listing.is_new || !entries_.contains(listing.folder)) continue;
      if (!keep_watch(listing.folder, listing.watch))
        polled_folders_[listing.folder] = listing.stamp;
    }
    for (const Listing& listing : level) {
      if (listing.is_closed) note_closed(listing.folder);
      if (!listing.is_closed) closed_.erase(listing.folder);
      for (const Name& name : listing.names) add(name);
    }
  }

  // On any thread. The watch comes before the listing, so that no name falls between the two.
  void list(Listing& listing, bool may_watch) {
    const std::string& folder = listing.folder;
    if (listing.is_new && may_watch) {
      listing.watch = inotify_add_watch(inotify_.get(), folder.c_str(), kFolderEvents);
    }
    if (listing.is_new && listing.watch < 0) listing.stamp = settled(stamp_of(folder));
    std::string path = folder == "/" ? folder : folder + '/';
    const std::size_t prefix = path.size();
    // With the dot, it must be open to both listing and entering.
    const Fd opened(open((path + '.').c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    listing.is_closed = (!opened && errno == EACCES) || prefix + NAME_MAX + 2 >= PATH_MAX;
    if (!opened || listing.is_closed) return;

    const bool is_plain =
        !contains(std::string_view(path).substr(folder.starts_with(root_) ? root_.size() : 0),
                  "/.") &&
        !files_.classify_as_written(path + "any");
    const std::size_t most = limits_.names - std::min(limits_.names, names_read_.load());
    std::size_t count = 0;
    list_names(opened, [&](std::string_view name, EntryType type) {
      if (++count > most) return false;
      if (is_plain && type == EntryType::kFile && is_source_or_media(name)) return true;
      path.resize(prefix);
      Name examined = examine(path.append(name), type);
      if (!examined.path.empty()) listing.names.push_back(std::move(examined));
      return true;
    });
    names_read_ += count;
  }

  // On any thread. What is of no interest gets no path.
  [[nodiscard]] Name examine(const std::string& path, EntryType type) const {
    const bool is_wanted = wants_ && wants_(path, type);
    const bool is_followed =
        type != EntryType::kOther && !files_.is_own(path) &&
        (type == EntryType::kFolder ? !is_skipped_folder(path)
                                    : files_.classify_as_written(path).has_value());
    return {is_wanted || is_followed ? path : std::string(), type, is_wanted, is_followed};
  }

  void add(const Name& name) {
    if (name.is_wanted) announce([&](News& news) { news.names[name.path] = name.type; });
    if (!name.is_followed) return;
    name.type == EntryType::kFolder ? add_folder(name.path) : add_file(name.path, name.type);
  }

  void add_folder(const std::string& path) {
    if (is_known(path, true)) return;
    if (folder_count_ >= limits_.folders || names_read_ > limits_.names) {
      incomplete_ = true;
      return;
    }
    ++folder_count_;
    entries_[path] = {.is_folder = true};
    unlisted_.push_back({path, true});
  }

  // A link's target can be replaced with no event here, so links are polled. So are the files of
  // a polled folder.
  void add_file(const std::string& path, EntryType type) {
    if (is_known(path, false)) return;
    entries_[path] = {};
    const bool may_watch = type != EntryType::kLink && watched_.size() < limits_.watches &&
                           !polled_folders_.contains(fs::path(path).parent_path());
    if (may_watch &&
        keep_watch(path, inotify_add_watch(inotify_.get(), path.c_str(), kFileEvents))) {
      found(path);
    } else {
      polled_files_.try_emplace(path);
    }
  }

  bool is_known(const std::string& path, bool as_folder) {
    const auto entry = entries_.find(path);
    if (entry == entries_.end()) return false;
    if (entry->second.is_folder == as_folder) return true;
    forget(path);
    return false;
  }

  bool keep_watch(const std::string& path, int watch) {
    if (watch >= 0) watched_.emplace(entries_[path].watch = watch, path);
    return watch >= 0;
  }

  void announce(const auto& change) {
    change(present_);
    for (Inbox* inbox : inboxes_) change(inbox->news);
  }

  void found(const std::string& path) {
    announce([&](News& news) { news.files.insert(path); });
  }

  // Drops the path and all that lies under it.
  void forget(const std::string& path) {
    for_each_under(entries_, path, [this](auto at) { drop(at); });
    announce([&](News& news) {
      erase_under(news.files, path);
      erase_under(news.names, path);
    });
  }

  void drop(std::map<std::string, Entry>::iterator at) {
    const auto& [path, entry] = *at;
    if (entry.is_folder) --folder_count_;
    polled_folders_.erase(path);
    polled_files_.erase(path);
    closed_.erase(path);
    const auto [first, end] = watched_.equal_range(entry.watch);
    const auto own = std::find_if(first, end, [&](auto& item) { return item.second == at->first; });
    if (own != end) {
      watched_.erase(own);
      if (!watched_.contains(entry.watch)) inotify_rm_watch(inotify_.get(), entry.watch);
    }
    entries_.erase(at);
  }

  const ProtectedFiles files_;
  WatchLimits limits_;
  const decltype(Observer::wants) wants_;
  const std::string root_;
  std::string ssh_folder_;
  std::vector<std::string> home_files_;
  const Fd inotify_{inotify_init1(IN_NONBLOCK | IN_CLOEXEC)};

  std::mutex mutex_;
  std::set<Inbox*> inboxes_;
  News present_;  // For a reader that joins late.
  std::map<std::string, Entry> entries_;
  std::unordered_multimap<int, std::string> watched_;  // Hard links share a watch.
  std::map<std::string, Stamp> polled_folders_;
  std::map<std::string, Stamp> polled_files_;
  std::set<std::string> closed_;
  std::size_t folder_count_ = 0;
  std::atomic<bool> incomplete_ = false;

  // The work of one call.
  std::vector<Listing> unlisted_;
  std::atomic<std::size_t> names_read_ = 0;
};

std::size_t fair_share_of_watches() {
  std::size_t all = 8192;  // The least that a kernel gives.
  std::ifstream("/proc/sys/fs/inotify/max_user_watches") >> all;
  return all / 2;
}

Watcher::Watcher(const ProtectedFiles& files, WatchLimits limits, Observer observer)
    : state_(std::make_shared<State>(files, limits, observer.wants)),
      inbox_(std::make_unique<Inbox>()),
      observer_{.tell = std::move(observer.tell)} {
  state_->join(*inbox_);
}

Watcher::Watcher(const Watcher& first, Observer observer)
    : state_(first.state_), inbox_(std::make_unique<Inbox>()), observer_(std::move(observer)) {
  state_->join(*inbox_);
}

Watcher::~Watcher() { state_->leave(*inbox_); }

std::vector<fs::path> Watcher::changed(Effort effort) {
  const News news = state_->update(*inbox_, effort);
  for (const auto& [path, type] : news.names) {
    if (observer_.tell && (!observer_.wants || observer_.wants(path, type)))
      observer_.tell(path, type);
  }
  return {news.files.begin(), news.files.end()};
}

std::array<int, 2> Watcher::descriptors() const {
  return {state_->descriptor(), inbox_->bell.get()};
}
bool Watcher::incomplete() const { return state_->incomplete(); }
std::vector<fs::path> Watcher::closed_folders() const { return state_->closed_folders(); }

}  // namespace ecluse::paths
