#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "sandbox/tree.h"

namespace ecluse::sandbox {

// Undoes what no mount can prevent: a file that appears where there must be none, and hooks or
// settings that appear in any git folder. What it takes out is kept aside.
class Sweeper {
 public:
  // All that a sweeper in another process needs to go on with the work.
  using Rules = std::set<std::string>;

  explicit Sweeper(fs::path aside, Rules rules = {});

  // It touches nothing outside these folders.
  void add_area(const fs::path& folder);
  void keep_absent(const fs::path& path);
  // For a folder that the agent shares with runs outside, which would follow its symlinks.
  void keep_free_of_links(const fs::path& folder);
  // Does that, once the agent is gone.
  void remove_links(std::int64_t since) const;
  // For what a mount guards, so that a change to it is the person's.
  void exempt(const fs::path& path);
  // For an exempt path that the person has removed, or whose folder has moved.
  void release(const fs::path& path, bool keeps_absent);
  [[nodiscard]] std::set<fs::path> exempted() const;
  // A name such as .claude/settings.json, which is kept absent from every folder unless it is
  // exempt, or a copy of a known file. Call it before the next two.
  void guard_everywhere(const std::string& name);
  // Whether a name in the workspace is a sign of a repository, or of one of those. Any thread may
  // ask.
  [[nodiscard]] bool is_sign(std::string_view path) const;
  void observe(const std::string& path);
  // Makes it, and what lies under it, known as it is now.
  void know(const fs::path& path, int depth = 0);
  // Whether it would stay whole as a copy, with no mount to vouch for it.
  bool passes_as_copy(const fs::path& path);

  // A file that is to stay absent may appear with a text for which this holds, as in a checkout.
  void allow(std::function<bool(const fs::path&, std::string_view)> was_committed) {
    was_committed_ = std::move(was_committed);
  }

  // Takes the repositories, as they are now, for the person's wish.
  void accept_present();
  // A sentence for each thing undone. What is new is accepted instead if `is_persons`, asked once
  // it has been seen, says that only the person can have done anything since the last sweep.
  std::vector<std::string> sweep(std::function<bool()> is_persons = [] { return false; });
  // The files that were to stay absent and that the person has made. They need a mount now.
  struct Adopted {
    fs::path path;
    bool is_nested;  // It was found by `guard_everywhere`.
  };
  std::vector<Adopted> take_adopted() { return std::exchange(adopted_, {}); }

  // Those that were to stay absent, and were set aside.
  [[nodiscard]] const std::set<fs::path>& withheld() const { return withheld_; }

  [[nodiscard]] const Rules& rules() const { return rules_; }
  // It rises when the rules change during a run.
  [[nodiscard]] std::size_t revision() const { return revision_; }
  // Those that the last sweep looked at.
  [[nodiscard]] const std::set<fs::path>& git_folders() const { return visited_; }

 private:
  [[nodiscard]] std::vector<std::string> ruled(std::string_view kind) const;
  [[nodiscard]] bool is_in_area(const fs::path& path) const;
  void add_rule(std::string rule);
  bool is_accepted(const fs::path& path, std::string_view content,
                   const std::function<bool()>& is_known = {});
  bool needs_look(const fs::path& path);
  std::string content_of(const fs::path& path);

  enum class Copies : std::uint8_t { kUndone, kAllowed };
  std::string known_rule(const fs::path& path);
  bool is_all_known(const fs::path& path, int depth = 0);
  bool check_settings(const fs::path& sign);
  void check_absent(const fs::path& path, Copies copies);
  // What may not stay, at or under the path. `rest` leads on from a symlink to the file that
  // matters.
  std::vector<fs::path> find_strays(const fs::path& path, Copies copies, int depth,
                                    const fs::path& rest = ".");
  void open_to_read(const fs::path& folder) const;
  void check_sign(const fs::path& path);
  void check_git_folder(const fs::path& folder);
  void check_common_folder(const fs::path& folder);
  void check_config(const fs::path& file);
  void check_unchanged(const fs::path& path);
  bool set_aside(const fs::path& path, std::string_view what);

  Tree tree_ = Tree::of_this_process();
  fs::path aside_;
  Rules rules_;
  std::map<std::string, std::set<std::string>, std::less<>> guarded_names_;  // By their first part.
  std::set<fs::path> signs_;
  std::set<fs::path> signs_of_settings_;
  std::map<fs::path, Stamp> looked_at_;
  std::set<fs::path> visited_;
  std::size_t revision_ = 0;
  std::function<bool()> is_persons_;
  std::function<bool(const fs::path&, std::string_view)> was_committed_;
  std::set<fs::path> appeared_;
  std::set<fs::path> withheld_;
  std::vector<Adopted> adopted_;
  std::vector<std::string> undone_;
};

}  // namespace ecluse::sandbox
