#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "sandbox/tree.h"

// What a run leaves behind that the person should hear of.
namespace ecluse::sandbox {

// Files of the project that shells, editors, git tools, CI and agents run without being asked.
// They are the project's own, so the agent may change them.
class AutoRunFiles {
 public:
  explicit AutoRunFiles(fs::path workspace) : workspace_(std::move(workspace)) {}

  // Any thread may ask.
  [[nodiscard]] bool includes(std::string_view path) const;
  void observe(const std::string& path);
  void remember_present();
  // Relative to the workspace.
  [[nodiscard]] std::vector<std::string> changed() const;

 private:
  fs::path workspace_;
  std::map<fs::path, Stamp> before_;
};

// The clock of Stamp::changed.
std::int64_t file_time_now();

// The home and temporary folders inside end with the run. This keeps any work that was left in the
// first, and the worktrees in either. Call it once the agent is gone. It gives a sentence for each.
std::vector<std::string> rescue_home(const Tree& inside, const fs::path& home,
                                     const fs::path& aside, std::int64_t since);

}  // namespace ecluse::sandbox
