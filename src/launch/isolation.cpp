#include "launch/isolation.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <mutex>
#include <set>
#include <tuple>

#include "launch/session.h"
#include "paths/watcher.h"
#include "sandbox/credentials.h"
#include "sandbox/sockets.h"
#include "sandbox/toolchains.h"

namespace ecluse::launch {
namespace {

using paths::EntryType;
using paths::ProtectedFiles;

constexpr std::uint16_t kGatewayPort = 18'700;  // On the sandbox's own loopback.
constexpr const char* kKeyVariable = "ANTHROPIC_API_KEY";
constexpr int kTickMilliseconds = 50;

// A history holds each file that was ever committed, and its settings may hold a credential.
bool is_history(const std::string& path, EntryType type) {
  constexpr std::array kNames = {".git", ".hg", ".svn", ".jj", ".bzr", ".sl"};
  const auto has = [&](const char* name) { return ::access((path + name).c_str(), F_OK) == 0; };
  return std::ranges::count(kNames, paths::file_name(path)) > 0 ||
         (type == EntryType::kFolder && has("/objects") && has("/HEAD"));
}

// What the agent's view of the repository lacks. It passes over no folder.
class Absences {
 public:
  explicit Absences(fs::path root) : root_(std::move(root)) {
    walk(root_, std::bind_front(&Absences::note, this));
    if (linked_.empty()) return;
    walk(root_, [this](const std::string& path, EntryType type) {
      if (type == EntryType::kFile && linked_.contains(inode_of(path).first)) paths_.insert(path);
      return !paths_.contains(path);
    });
  }

  [[nodiscard]] const std::set<fs::path>& paths() const { return paths_; }

  [[nodiscard]] bool names(const std::string& path, EntryType type) const {
    // A folder called .env is a virtual environment.
    return type == EntryType::kOther || is_history(path, type) ||
           (type != EntryType::kFolder && is_withheld(path.substr(root_.native().size() + 1)));
  }

 private:
  using Visit = std::function<bool(const std::string&, EntryType)>;

  static void walk(const std::string& folder, const Visit& should_enter) {
    paths::list_folder(folder, [&](const std::string& path, EntryType type) {
      if (should_enter(path, type) && type == EntryType::kFolder) walk(path, should_enter);
      return true;
    });
  }

  // And whether the file has other names.
  static std::pair<ino_t, bool> inode_of(const fs::path& file) {
    struct stat status{};
    const bool is_file = ::stat(file.c_str(), &status) == 0 && S_ISREG(status.st_mode);
    return {status.st_ino, is_file && status.st_nlink > 1};
  }

  bool note(const std::string& path, EntryType type) {
    const bool is_unlisted = type == EntryType::kFolder && ::access(path.c_str(), R_OK | X_OK) != 0;
    if (!is_unlisted && !names(path, type)) return true;
    paths_.insert(path);
    if (const auto [inode, is_linked] = inode_of(path); is_linked) linked_.insert(inode);
    if (type != EntryType::kLink) return false;
    // As with .env -> settings/production, whose own name tells nothing.
    const fs::path target = sandbox::real_path(path);
    const bool is_template =
        contains(".example.sample.template", target.extension().native()) && target.has_extension();
    if (target != root_ && sandbox::is_within(target, root_) && !is_template) paths_.insert(target);
    return false;
  }

  fs::path root_;
  std::set<fs::path> paths_;
  std::set<ino_t> linked_;
};

Result<Fd> memory_file(std::string_view text) {
  Fd file(::memfd_create("ecluse", MFD_CLOEXEC));
  if (!file) return fail_errno("create", "a file in memory");
  ECLUSE_TRY(write_all(file.get(), text, "a file in memory"));
  ::lseek(file.get(), 0, SEEK_SET);
  return file;
}

// Each member outlives those below it, which use it.
class IsolatedRun {
 public:
  IsolatedRun(const Isolation& isolation, const config::Locations& locations,
              config::Settings settings)
      : isolation_(isolation), locations_(locations), settings_(std::move(settings)) {}

  Result<> start() {
    ECLUSE_TRY(isolation_.without_sandbox ? start_outside() : start_sandbox());
    ECLUSE_TRY(start_session());
    if (sandbox_) {
      ECLUSE_TRY(close_up());
      ECLUSE_ASSIGN(Fd for_model, sandbox_->listen(kGatewayPort));
      ECLUSE_TRY(session_->gateway().serve(std::move(for_model)));
      ECLUSE_ASSIGN(Fd for_tools, sandbox_->listen(kGatewayPort + 1));
      ECLUSE_ASSIGN(tools_, http::Server::start(std::move(for_tools), isolation_.tools));
    } else {
      ECLUSE_ASSIGN(tools_, http::Server::start(0, isolation_.tools));
    }
    return start_agent();
  }

  Result<IsolatedOutcome> wait() {
    IsolatedOutcome outcome;
    Result<> kept_closed;
    for (;;) {
      std::array<pollfd, 2> ready{
          {{leader().statuses(), POLLIN, 0}, {watcher_ ? watcher_->descriptor() : -1, POLLIN, 0}}};
      ::poll(ready.data(), ready.size(), kTickMilliseconds);
      if (ready[0].revents != 0) {
        outcome.wait_status = leader().next_status();
        if (!WIFSTOPPED(outcome.wait_status)) break;
      }
      if (watcher_ && kept_closed) kept_closed = hide_new_files();
      if (!kept_closed || !isolation_.still_wanted()) {
        leader().signal(sandbox::Audience::kEveryone, SIGKILL);
      }
    }
    ECLUSE_TRY(kept_closed);
    const std::string printed = read_file(sandbox::path_of(output_), kMiB).value_or("");
    outcome.output = session_->guard().redact(printed).text();
    const std::lock_guard lock(mutex_);
    outcome.last_error = last_error_;
    return outcome;
  }

 private:
  sandbox::Leader& leader() { return sandbox_ ? sandbox_->leader() : *outside_; }

  Result<> start_outside() {
    ECLUSE_ASSIGN(TemporaryFolder folder, TemporaryFolder::create());
    home_outside_.emplace(std::move(folder));
    ECLUSE_ASSIGN(outside_, sandbox::Leader::start_outside());
    return {};
  }

  Result<> start_sandbox() {
    ECLUSE_ASSIGN(places_, sandbox::Places::find(locations_, settings_));
    places_.writable = {places_.workspace};
    places_.caches.clear();
    // Planned as if writable, so that no symlink in the repository brings anything in.
    sandbox::Layout layout = sandbox::plan_layout(places_, locations_, settings_);
    sandbox::add_program(isolation_.program, places_.home, layout);
    const std::string path = environment_variable("PATH").value_or("");
    sandbox::secure_own_path(layout, locations_.state);
    layout.freeze();
    auto started = sandbox::Sandbox::start(std::move(layout), false);
    ::setenv("PATH", path.c_str(), 1);  // The agent needs the project's own tools.
    ECLUSE_ASSIGN(sandbox_, std::move(started));
    return {};
  }

  Result<> start_session() {
    const gateway::Options options{.port = sandbox_ ? kGatewayPort : std::uint16_t{0},
                                   .routes = {{gateway::kAnthropicRoute, isolation_.upstream}},
                                   .overseer = isolation_.overseer,
                                   .adopts_listener = sandbox_ != nullptr};
    const auto listener = [this](journal::EventType type, const journal::Entry& entry) {
      const std::lock_guard lock(mutex_);
      if (type == journal::EventType::kError) last_error_ = entry.message;
    };
    ECLUSE_ASSIGN(session_, Session::start(locations_, settings_, options, listener));
    if (isolation_.stored_keys == nullptr) return {};
    for (const auto& [name, value] : isolation_.stored_keys->values()) {
      session_->guard().learn_key(name, value);
    }
    return {};
  }

  Result<> close_up() {
    ECLUSE_TRY(sandbox_->wait_until_ready());
    watcher_.emplace(ProtectedFiles(places_.workspace, {}, places_.own), paths::WatchLimits(),
                     [this](const std::string& path, EntryType type) {
                       // Making a stand-in teaches the guard the file's values.
                       if (is_named_env_file(path)) std::ignore = session_->guard().stand_in(path);
                       if (absences_ && absences_->names(path, type)) new_files_.push_back(path);
                     });
    watcher_->changed();
    std::set<fs::path> absent = absences_.emplace(places_.workspace).paths();
    std::vector<fs::path> credentials = sandbox::find_credentials(places_, sandbox_->layout());
    // A linked worktree's history may lie among what the sandbox shows.
    if (sandbox_->layout().shows(places_.common_git_folder))
      credentials.push_back(places_.common_git_folder);
    absent.insert(credentials.begin(), credentials.end());
    ECLUSE_TRY(sandbox_->show_without(places_.workspace, absent));

    const auto is_secret = std::bind_front(&guard::Guard::is_secret_variable, &session_->guard());
    ECLUSE_TRY(sandbox::provide_tool_settings(places_, is_secret, *sandbox_));
    for (const fs::path& path : credentials) ECLUSE_TRY(hide(path));
    return sandbox::Sockets().hide(*sandbox_, false);
  }

  // What has a mount already was hidden, or given a harmless copy.
  Result<> hide(const fs::path& path) {
    const sandbox::Stamp stamp = sandbox_->files().stamp(path);
    return stamp && !stamp.is_mount && !S_ISLNK(stamp.mode) ? sandbox_->hide(path) : Result<>();
  }

  Result<> hide_new_files() {
    watcher_->changed();
    for (const fs::path& path : std::exchange(new_files_, {})) {
      // It may be gone again.
      if (Result<> hidden = hide(path); !hidden && sandbox_->files().stamp(path)) return hidden;
    }
    return {};
  }

  // The locale, and the variables that say where a toolchain is.
  Environment inherited_variables() {
    constexpr std::array kPlain = {"PATH", "LANG", "TZ", "USER", "LOGNAME"};
    constexpr std::array kOthers = {"ANTHROPIC", "CLAUDE", "ECLUSE", "GIT_", "XDG_", "TMP", "TEMP"};
    Environment variables = current_environment();
    std::erase_if(variables, [&](const auto& entry) {
      const auto& [name, value] = entry;
      if (std::ranges::count(kPlain, name) > 0 || name.starts_with("LC_")) return false;
      const auto begins_it = [&](const char* start) { return entry.first.starts_with(start); };
      return !sandbox_ || !value.starts_with('/') || std::ranges::any_of(kOthers, begins_it) ||
             ::access(value.c_str(), F_OK) != 0 ||
             !sandbox_->layout().shows(sandbox::real_path(value));
    });
    variables["HOME"] = sandbox_ ? locations_.home : home_outside_->path();
    variables["TMPDIR"] = sandbox_ ? "/tmp" : home_outside_->path();
    return variables;
  }

  Result<> start_agent() {
    gateway::Gateway& gateway = session_->gateway();
    Isolation::Start start = isolation_.prepare(
        {.model_url = gateway.url_of(gateway::kAnthropicRoute),
         .key_token =
             gateway.hold_keys({{kKeyVariable, std::string(isolation_.key)}})[kKeyVariable],
         .tools_url = fmt::format("http://127.0.0.1:{}/", tools_->port()),
         .state_folder = sandbox_ ? sandbox::kCopiesFolder : home_outside_->path()});
    start.arguments.insert(start.arguments.begin(), isolation_.program);
    start.variables.merge(inherited_variables());
    ECLUSE_ASSIGN(const Fd input, memory_file(start.input));
    ECLUSE_ASSIGN(output_, memory_file(""));
    return leader().start_agent({.arguments = std::move(start.arguments),
                                 .environment = std::move(start.variables),
                                 .folder = sandbox::real_path(locations_.workspace),
                                 .streams = {input.get(), output_.get(), output_.get()}});
  }

  const Isolation& isolation_;
  const config::Locations& locations_;
  config::Settings settings_;
  sandbox::Places places_;
  std::mutex mutex_;
  std::string last_error_;
  Fd output_;
  std::optional<Absences> absences_;
  std::vector<fs::path> new_files_;
  std::optional<paths::Watcher> watcher_;
  std::optional<TemporaryFolder> home_outside_;
  std::unique_ptr<Session> session_;
  std::unique_ptr<http::Server> tools_;
  std::unique_ptr<sandbox::Leader> outside_;
  std::unique_ptr<sandbox::Sandbox> sandbox_;
};

}  // namespace

bool is_withheld(std::string_view relative) {
  const std::string_view name = paths::file_name(relative);
  return lowercase(name).ends_with(".env") || ProtectedFiles::classify_name(name) ||
         ProtectedFiles::classify_name(relative);
}

bool is_named_env_file(const std::string& path) {
  constexpr std::array kTemplates = {"example.env", "sample.env", "template.env"};
  const std::string name = lowercase(paths::file_name(path));
  std::error_code ignored;
  return name.ends_with(".env") && name != ".env" &&
         std::ranges::none_of(kTemplates, [&](const char* end) { return name.ends_with(end); }) &&
         fs::is_regular_file(path, ignored);
}

Result<IsolatedOutcome> run_isolated(const Isolation& isolation, const config::Locations& locations,
                                     config::Settings settings) {
  settings.readable_paths.clear();
  settings.writable_paths.clear();
  settings.exposed_files.clear();
  settings.mcp_keys.clear();
  // Nobody is there to ask, and hostile text is what this agent has to read.
  settings.injection_action = config::InjectionAction::kWrap;
  settings.warnings.clear();
  settings.files.reset();  // No change to the person's file undoes these.
  IsolatedRun run(isolation, locations, std::move(settings));
  ECLUSE_TRY(run.start());
  return run.wait();
}

}  // namespace ecluse::launch
