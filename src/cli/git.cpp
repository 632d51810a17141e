#include <unistd.h>

#include <array>
#include <memory>

#include "base/text.h"
#include "cli/commands.h"
#include "scan/gate.h"
#include "scan/installation.h"
#include "scan/remote.h"

namespace ecluse::cli {
namespace {

// The words are git's: a message's file, or a remote's name and address.
struct HookCall {
  std::string name;
  std::string subject;
  std::string address;
};

Result<int> install() {
  ECLUSE_ASSIGN(const scan::Git git, scan::Git::current());
  std::error_code error;
  const fs::path program = fs::read_symlink("/proc/self/exe", error);
  if (error) return fail("cannot find this program's own path: {}", error.message());
  ECLUSE_ASSIGN(const fs::path folder, scan::install_gate(git, program));
  fmt::print("The commit gate is installed in {}. Other hooks run as before.\n",
             printable(folder.native()));
  return 0;
}

Result<int> uninstall() {
  ECLUSE_ASSIGN(const scan::Git git, scan::Git::current());
  ECLUSE_ASSIGN(const scan::Uninstalled done, scan::uninstall_gate(git));
  fmt::print("The commit gate {}.\n", done.was_installed ? "is removed" : "was not installed");
  for (const fs::path& script : done.kept) {
    fmt::print("Kept {}, which somebody edited or added.\n", printable(script.native()));
  }
  return 0;
}

Result<std::string> read_standard_input() {
  constexpr std::size_t kLimit = 64 * kMiB;
  std::string text;
  std::array<char, 4096> buffer{};
  while (true) {
    ECLUSE_ASSIGN(const std::size_t got,
                  read_some(STDIN_FILENO, buffer.data(), buffer.size(), "standard input"));
    if (got == 0) return text;
    if (text.size() + got > kLimit) {
      return fail("the list of pushed refs is larger than the limit of {} bytes", kLimit);
    }
    text.append(buffer.data(), got);
  }
}

// The pre-commit tool takes the hook's input for itself, and passes it on in variables.
Result<scan::Range> pushed_range(const std::string& remote) {
  if (!remote.empty()) {
    ECLUSE_ASSIGN(const std::string updates, read_standard_input());
    return scan::parse_push(remote, updates);
  }
  auto tip = environment_variable("PRE_COMMIT_TO_REF");
  if (!tip) tip = environment_variable("PRE_COMMIT_LOCAL_BRANCH");
  if (!tip) return fail("the pre-push hook needs the remote's name, as git gives it");
  scan::Range range{.tips = {{*tip, *tip}},
                    .known_remote = environment_variable("PRE_COMMIT_REMOTE_NAME").value_or("")};
  if (auto known = environment_variable("PRE_COMMIT_FROM_REF")) range.known_ids = {*known};
  return range;
}

Result<scan::Verdict> judge(const HookCall& call) {
  ECLUSE_ASSIGN(const scan::Gate gate, scan::Gate::open());
  if (call.name == "pre-commit") return gate.check_staged();
  if (call.name == "pre-push") {
    ECLUSE_ASSIGN(const scan::Range pushed, pushed_range(call.subject));
    return gate.check_push(pushed, call.subject.empty()
                                       ? environment_variable("PRE_COMMIT_REMOTE_URL").value_or("")
                                       : call.address);
  }
  if (call.name != "commit-msg") return fail("name a hook: pre-commit, commit-msg or pre-push");
  if (call.subject.empty()) return fail("the commit-msg hook needs the message's file");
  return gate.check_message(call.subject);
}

void declare_git_hook(Parser git) {
  const auto call = std::make_shared<HookCall>();
  Parser hook = git.command("hook", "What the installed hooks run");
  hook.choice("HOOK", call->name, {"pre-commit", "commit-msg", "pre-push"}, "The hook");
  hook.option("[SUBJECT]", call->subject, "The message's file, or the remote's name");
  hook.option("[ADDRESS]", call->address, "The remote's address");
  hook.action([call]() -> Result<int> {
    ECLUSE_ASSIGN(const scan::Verdict verdict, judge(*call));
    ECLUSE_TRY(write_all(STDERR_FILENO, verdict.words, "standard error"));
    return verdict.passes ? 0 : 1;
  });
}

}  // namespace

void declare_git(Parser ecluse) {
  Parser git = ecluse.command("git", "Keep secrets and AI attribution out of commits and pushes");
  git.command("install", "Add the commit gate to this repository, beside its other hooks")
      .action(install);
  git.command("uninstall", "Remove the commit gate").action(uninstall);
  declare_git_hook(git);
}

}  // namespace ecluse::cli
