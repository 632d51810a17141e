#include "sandbox/landlock.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/landlock.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <map>
#include <span>

#include "base/shell_quote.h"
#include "base/text.h"
#include "sandbox/filter.h"

namespace ecluse::sandbox {
namespace {

constexpr const char* kAdvice = "To let it use bubblewrap itself, set sandbox.user_namespaces";

// These are newer than the headers that we build with.
constexpr std::uint64_t kTruncate = 1U << 14;  // From version 3.
constexpr std::uint64_t kScopes = 3;           // From version 6: signals and abstract sockets.
struct RulesetAttributes {
  std::uint64_t files = 0;
  std::uint64_t network = 0;
  std::uint64_t scopes = 0;
};

constexpr std::uint64_t kRead =
    LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR;
constexpr std::uint64_t kEverything = kTruncate | (kTruncate - 1);
constexpr std::uint64_t kOfFiles = LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE |
                                   LANDLOCK_ACCESS_FS_WRITE_FILE | kTruncate;

// The options that it takes, and how many words follow each.
const std::map<std::string_view, std::size_t>& known_options() {
  static const std::map<std::string_view, std::size_t> kOptions = {
      {"--argv0", 1},       {"--as-pid-1", 0},    {"--bind", 2},         {"--bind-try", 2},
      {"--cap-drop", 1},    {"--chdir", 1},       {"--dev", 1},          {"--die-with-parent", 0},
      {"--dir", 1},         {"--new-session", 0}, {"--perms", 1},        {"--proc", 1},
      {"--remount-ro", 1},  {"--ro-bind", 2},     {"--ro-bind-data", 2}, {"--ro-bind-try", 2},
      {"--tmpfs", 1},       {"--unshare-ipc", 0}, {"--unshare-net", 0},  {"--unshare-pid", 0},
      {"--unshare-user", 0}};
  return kOptions;
}

long landlock_version() {
  return ::syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION);
}

struct Wish {
  std::map<std::string, std::uint64_t> rights;
  bool has_network = true;
  std::string name;
  std::string folder;
};

// Landlock only grants, so it can hide nothing but what is not there.
Result<> check_nothing_to_hide(const fs::path& path, const Wish& wish) {
  const auto shows_it = [&](const auto& granted) { return is_within(path, granted.first); };
  std::error_code absent;
  if (std::ranges::none_of(wish.rights, shows_it) || fs::is_empty(path, absent) || absent)
    return {};
  return fail("{} cannot be hidden from a command. {}", path.native(), kAdvice);
}

// Codex asks this for .git, .codex and files of its own, and the outer sandbox keeps what can run
// from there. Any other is the person's wish.
Result<> check_not_writable(const fs::path& path, const Wish& wish) {
  const std::string name = path.filename();
  if (name.starts_with('.') || name.starts_with("codex-") || contains(path.native(), "/.git/")) {
    return {};
  }
  for (const auto& [folder, rights] : wish.rights) {
    if (rights != kEverything || !is_within(path, folder)) continue;
    return fail("{} cannot be read-only inside {}. {}", path.native(), folder, kAdvice);
  }
  return {};
}

Result<> note(std::string_view option, std::span<const std::string> values, Wish& wish) {
  if (option == "--ro-bind-data") return check_nothing_to_hide(values[1], wish);
  if (option == "--tmpfs") return check_nothing_to_hide(values[0], wish);
  if (contains(option, "bind")) {
    if (real_path(values[0]) != real_path(values[1])) {
      return fail("{} cannot be shown at another place. {}", values[0], kAdvice);
    }
    if (option.starts_with("--ro")) ECLUSE_TRY(check_not_writable(values[1], wish));
    wish.rights[values[1]] |= option.starts_with("--ro") ? kRead : kEverything;
  }
  if (option == "--dev") wish.rights["/dev"] = kEverything;
  if (option == "--proc") wish.rights["/proc"] = kRead;
  if (option == "--unshare-net") wish.has_network = false;
  if (option == "--argv0") wish.name = values[0];
  if (option == "--chdir") wish.folder = values[0];
  if (option == "--die-with-parent") ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  return {};
}

Result<> restrict_to(const Wish& wish) {
  ECLUSE_TRY(check_landlock());
  const long version = landlock_version();
  const RulesetAttributes handled{.files = version >= 3 ? kEverything : kEverything & ~kTruncate,
                                  .scopes = version >= 6 ? kScopes : 0};
  const Fd rules(
      static_cast<int>(::syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0)));
  if (!rules) return fail_errno("create", "Landlock's rules");
  for (const auto& [path, rights] : wish.rights) {
    const Fd place(::open(path.c_str(), O_PATH | O_CLOEXEC));
    if (!place) continue;
    std::error_code ignored;
    const landlock_path_beneath_attr rule{
        .allowed_access =
            rights & handled.files & (fs::is_directory(path, ignored) ? kEverything : kOfFiles),
        .parent_fd = place.get()};
    if (::syscall(SYS_landlock_add_rule, rules.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0) != 0) {
      return fail_errno("grant", path);
    }
  }
  if (::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      ::syscall(SYS_landlock_restrict_self, rules.get(), 0) != 0) {
    return fail_errno("apply", "Landlock's rules");
  }
  return wish.has_network ? Result<>() : deny_network();
}

}  // namespace

Result<> check_landlock() {
  // The first version forbids every move between folders.
  if (landlock_version() >= 2) return {};
  return fail("the agent's own sandbox needs Landlock here, from Linux 5.19 or later. {}", kAdvice);
}

Result<> stand_in_for_bubblewrap(Sandbox& sandbox, Environment& environment) {
  const std::string script = fmt::format("#!/bin/sh\nexec {} {} bwrap \"$@\"\n",
                                         shell_quoted(own_program().native()), kBubblewrapCommand);
  ECLUSE_ASSIGN(const fs::path file, sandbox.store("bin/bwrap", script, 0700));
  const auto path = environment.try_emplace("PATH", "/usr/bin:/bin").first;
  path->second = fmt::format("{}:{}", file.parent_path().native(), path->second);
  return {};
}

Result<int> act_as_bubblewrap(std::vector<std::string> words) {
  Wish wish;
  std::span<std::string> rest = std::span(words).subspan(std::min<std::size_t>(1, words.size()));
  while (!rest.empty() && rest[0].starts_with("--") && rest[0] != "--") {
    if (rest[0] == "--help") {
      // Codex looks there for the options that it needs.
      for (const auto& [name, count] : known_options()) fmt::print("    {}\n", name);
      return 0;
    }
    const auto option = known_options().find(rest[0]);
    if (option == known_options().end() || rest.size() <= option->second) {
      return fail("bwrap {} is not available in the sandbox. {}", rest[0], kAdvice);
    }
    ECLUSE_TRY(note(rest[0], rest.subspan(1, option->second), wish));
    rest = rest.subspan(1 + option->second);
  }
  if (!rest.empty() && rest[0] == "--") rest = rest.subspan(1);
  if (rest.empty()) return fail("bwrap needs a program to run");
  if (!wish.folder.empty() && ::chdir(wish.folder.c_str()) != 0) {
    return fail_errno("enter", wish.folder);
  }
  ECLUSE_TRY(restrict_to(wish));

  std::vector<char*> arguments;
  for (std::string& word : rest) arguments.push_back(word.data());
  if (!wish.name.empty()) arguments[0] = wish.name.data();
  arguments.push_back(nullptr);
  std::signal(SIGPIPE, SIG_DFL);
  std::signal(SIGXFSZ, SIG_DFL);
  ::execvp(rest[0].c_str(), arguments.data());
  return fail_errno("start", rest[0]);
}

}  // namespace ecluse::sandbox
