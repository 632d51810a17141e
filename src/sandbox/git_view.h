#pragma once

#include <map>
#include <set>
#include <string>

#include "sandbox/git_files.h"
#include "sandbox/plan.h"
#include "sandbox/sandbox.h"

namespace ecluse::sandbox {

// Has git read the view. It stands in the sandbox's copy of ~/.gitconfig, since a program may
// drop the variable that does the same.
inline GitSetting git_view_setting() {
  return {"includeif.gitdir:/.path", fmt::format("{}/{}", kStoreFolder, kGitViewFile)};
}

// Keeps git in the sandbox from taking what a mount shows for the agent's work. It is done with
// ignore rules and attributes that exist only there, so nothing is left in the project.
class GitView {
 public:
  // Both must outlive it.
  GitView(const Places& places, const GitConfigFiles& personal)
      : places_(places), personal_(personal) {}

  // `replaced` files show another text than they hold. Git cannot change what is `sealed`.
  Result<> update(Sandbox& sandbox, const std::set<fs::path>& replaced,
                  const std::set<fs::path>& sealed);

 private:
  Result<std::string> store(Sandbox& sandbox, const std::string& name, const std::string& text);
  [[nodiscard]] std::string own_rules(const Sandbox& sandbox, const fs::path& root, const char* key,
                                      const char* usual_name) const;

  const Places& places_;
  const GitConfigFiles& personal_;
  std::map<std::string, std::string> stored_;
};

}  // namespace ecluse::sandbox
