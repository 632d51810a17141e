#pragma once

#include <map>
#include <string>
#include <string_view>

#include "scan/history.h"

// What a push sends, and what the other side has already.
namespace ecluse::scan {

// `updates` is what git writes to a pre-push hook.
Result<Range> parse_push(const std::string& remote, std::string_view updates);

class Remote {
 public:
  static Result<Remote> open(const Git& git, const std::string& name, std::string address);

  // Whether the push creates a branch that is tracked here already. Then the remote has lost it,
  // or is another one than before, as after `git remote set-url`.
  [[nodiscard]] bool contradicts(const Range& pushed) const;
  // The same push, less what the remote itself says that it has.
  [[nodiscard]] Result<Range> ask_about(Range pushed) const;

 private:
  Remote(const Git& git, std::string address) : git_(&git), address_(std::move(address)) {}

  const Git* git_;
  std::string address_;
  std::map<std::string, std::string, std::less<>> tracked_;  // Ids, by the remote's names.
};

}  // namespace ecluse::scan
