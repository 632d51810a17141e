#include "scan/hook_scripts.h"

#include <algorithm>

#include "base/crypto.h"
#include "base/shell_quote.h"
#include "base/text.h"

namespace ecluse::scan {
namespace {

constexpr std::string_view kFindProgram = R"sh(ecluse={program}
[ -x "$ecluse" ] || ecluse=$(command -v ecluse) || {{
  printf '%s\n' "ecluse: the commit gate cannot check this, since its program is gone: "{program} \
    "Put ecluse on PATH, or run ecluse git install (or uninstall) again." \
    "To go on unchecked, give git --no-verify." >&2
  exit 1
}}
)sh";

// Looked up on each run, since husky and its like set core.hooksPath again and again.
constexpr std::string_view kFindOtherHook =
    R"sh(folder=$(git config --type=path --get-all core.hooksPath | grep -v '/{own}$' | tail -n 1)
other=${{folder:-$(git rev-parse --git-common-dir)/hooks}}/{hook}
)sh";

constexpr std::string_view kRunOtherHook = R"sh([ ! -x "$other" ] || "$other" "$@" || exit
)sh";

constexpr std::string_view kRunGate = R"sh("$ecluse" git hook {hook} -- "$@" || exit
)sh";

// The gate goes first here, since the other hook may upload. Git LFS cannot add its hook where the
// gate's is, and without it a push would leave the large files behind.
constexpr std::string_view kRunBothOnUpdates = R"sh(updates=$(cat)
replay() {{ [ -z "$updates" ] || printf '%s\n' "$updates"; }}
replay | "$ecluse" git hook {hook} -- "$@" || exit
if [ -x "$other" ]; then
  replay | "$other" "$@"
elif command -v git-lfs >/dev/null && [ -d "$(git rev-parse --git-common-dir)/lfs/objects" ]; then
  replay | git lfs pre-push "$@"
fi
)sh";

std::string heading_for(std::string_view body) {
  return fmt::format(
      "#!/bin/sh\n# From ecluse git install. Uninstall removes it if unedited ({}).\n",
      to_hex(KeyedHash::chain({}, body).bytes()).substr(0, 8));
}

}  // namespace

std::string hook_script(std::string_view hook, const fs::path& program, bool forwards) {
  const bool gates = std::ranges::find(kGateHooks, hook) != kGateHooks.end();
  std::string form;
  if (gates) form += kFindProgram;
  if (forwards) form += kFindOtherHook;
  if (hook == "pre-push") {
    if (!forwards) form += "other=\n";
    form += kRunBothOnUpdates;
  } else {
    // The gate goes last, to see what the other hook has staged or written.
    if (forwards) form += kRunOtherHook;
    if (gates) form += kRunGate;
  }
  const std::string body =
      fmt::format(fmt::runtime(form), fmt::arg("program", shell_quoted(program.native())),
                  fmt::arg("hook", hook), fmt::arg("own", kOwnHooksFolder));
  return heading_for(body) + body;
}

bool is_own_script(std::string_view script) {
  const std::size_t heading_size = std::min(heading_for("").size(), script.size());
  return script.starts_with(heading_for(script.substr(heading_size)));
}

}  // namespace ecluse::scan
