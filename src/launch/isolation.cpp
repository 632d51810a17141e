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

#include "egress/egress.h"
#include "launch/stage.h"
#include "sandbox/janitor.h"
#include "sandbox/sockets.h"
#include "sandbox/toolchains.h"

namespace ecluse::launch {
namespace {

using paths::EntryType;
using paths::ProtectedFiles;

constexpr std::uint16_t kToolsPort = egress::kProxyPort + 1;  // On the sandbox's own loopback.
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
    ECLUSE_TRY(isolation_.without_sandbox ? stage_.start_outside() : start_sandbox());
    ECLUSE_TRY(start_session());
    if (sandbox_ != nullptr) {
      ECLUSE_TRY(close_up());
      ECLUSE_ASSIGN(Fd for_tools, sandbox_->listen(kToolsPort));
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
      const auto news = watcher_ ? watcher_->descriptors() : std::array{-1, -1};
      std::array<pollfd, 3> ready{
          {{stage_.leader().statuses(), POLLIN, 0}, {news[0], POLLIN, 0}, {news[1], POLLIN, 0}}};
      ::poll(ready.data(), ready.size(), kTickMilliseconds);
      if (ready[0].revents != 0) {
        outcome.wait_status = stage_.leader().next_status();
        if (!WIFSTOPPED(outcome.wait_status)) break;
      }
      if (watcher_ && kept_closed) kept_closed = hide_new_files();
      if (!kept_closed || !isolation_.still_wanted()) {
        stage_.leader().signal(sandbox::Audience::kEveryone, SIGKILL);
      }
    }
    ECLUSE_TRY(kept_closed);
    const std::string printed = read_file(sandbox::path_of(output_), kMiB).value_or("");
    outcome.output = stage_.guard().redact(printed).text();
    const std::lock_guard lock(mutex_);
    outcome.last_error = last_error_;
    return outcome;
  }

 private:
  Result<> start_sandbox() {
    ECLUSE_ASSIGN(places_, sandbox::Places::find(locations_, settings_));
    places_.writable = {places_.workspace};
    places_.caches.clear();
    // Planned as if writable, so that no symlink in the repository brings anything in.
    sandbox::Layout layout = sandbox::plan_layout(places_, locations_, settings_);
    sandbox::add_program(isolation_.program, places_.home, layout);
    ECLUSE_TRY(stage_.start_sandbox(std::move(layout), places_, false));
    sandbox_ = stage_.sandbox();
    watcher_.emplace(ProtectedFiles(places_.workspace, locations_.home, places_.own),
                     sandbox::whole_workspace(),
                     paths::Watcher::Observer{[](auto&&...) { return true; },
                                              std::bind_front(&IsolatedRun::observe, this)});
    return {};
  }

  void observe(const std::string& path, EntryType type) {
    if (!sandbox::is_within(path, places_.workspace)) return;
    // Making a stand-in teaches the guard the file's values.
    if (is_named_env_file(path)) std::ignore = stage_.guard().stand_in(path);
    if (absences_ && absences_->names(path, type)) new_files_.push_back(path);
  }

  Result<> start_session() {
    const gateway::Options options{.routes = {{gateway::kAnthropicRoute, isolation_.upstream}},
                                   .overseer = isolation_.overseer};
    const auto listener = [this](journal::EventType type, const journal::Entry& entry) {
      const std::lock_guard lock(mutex_);
      if (type == journal::EventType::kError) last_error_ = entry.message;
    };
    ECLUSE_TRY(stage_.start_session(options, listener, watcher_ ? &*watcher_ : nullptr));
    if (isolation_.stored_keys == nullptr) return {};
    for (const auto& [name, value] : isolation_.stored_keys->values()) {
      stage_.guard().learn_key(name, value);
    }
    return {};
  }

  Result<> close_up() {
    ECLUSE_TRY(stage_.wait_until_ready());
    watcher_->changed();
    std::set<fs::path> absent = absences_.emplace(places_.workspace).paths();
    absent.insert(stage_.credentials().begin(), stage_.credentials().end());
    ECLUSE_TRY(sandbox_->show_without(places_.workspace, absent));
    ECLUSE_TRY(
        stage_.close_up(std::bind_front(&guard::Guard::is_secret_variable, &stage_.guard())));
    // A linked worktree's history may lie among what the sandbox shows.
    if (sandbox_->layout().shows(places_.common_git_folder)) {
      ECLUSE_TRY(sandbox_->hide_if_bare(places_.common_git_folder));
    }
    return sandbox::Sockets().hide(*sandbox_, false);
  }

  Result<> hide_new_files() {
    watcher_->changed();
    for (const fs::path& path : std::exchange(new_files_, {})) {
      // It may be gone again.
      if (Result<> hidden = sandbox_->hide_if_bare(path); !hidden && sandbox_->files().stamp(path))
        return hidden;
    }
    return {};
  }

  // The locale, and the variables that say where a toolchain is.
  Environment inherited_variables(const fs::path& scratch) {
    constexpr std::array kPlain = {"PATH", "LANG", "TZ", "USER", "LOGNAME"};
    constexpr std::array kOthers = {"ANTHROPIC", "CLAUDE", "ECLUSE", "GIT_", "XDG_", "TMP", "TEMP"};
    Environment variables = stage_.inherited_variables();
    std::erase_if(variables, [&](const auto& entry) {
      const auto& [name, value] = entry;
      if (std::ranges::count(kPlain, name) > 0 || name.starts_with("LC_")) return false;
      const auto begins_it = [&](const char* start) { return entry.first.starts_with(start); };
      return sandbox_ == nullptr || !value.starts_with('/') ||
             std::ranges::any_of(kOthers, begins_it) || ::access(value.c_str(), F_OK) != 0 ||
             !sandbox_->layout().shows(sandbox::real_path(value));
    });
    variables["HOME"] = sandbox_ != nullptr ? locations_.home : scratch;
    variables["TMPDIR"] = sandbox_ != nullptr ? "/tmp" : scratch;
    return variables;
  }

  Result<> start_agent() {
    ECLUSE_ASSIGN(const fs::path scratch, stage_.scratch_folder());
    gateway::Gateway& gateway = stage_.gateway();
    Isolation::Start start =
        isolation_.prepare({.model_url = gateway.url_of(gateway::kAnthropicRoute),
                            .key_token = gateway.hold_keys(
                                {{kKeyVariable, std::string(isolation_.key)}})[kKeyVariable],
                            .tools_url = fmt::format("http://127.0.0.1:{}/", tools_->port()),
                            .state_folder = scratch});
    start.arguments.insert(start.arguments.begin(), isolation_.program);
    start.variables.merge(inherited_variables(scratch));
    ECLUSE_ASSIGN(const Fd input, memory_file(start.input));
    ECLUSE_ASSIGN(output_, memory_file(""));
    return stage_.leader().start_agent({.arguments = std::move(start.arguments),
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
  Stage stage_{locations_, settings_};
  sandbox::Sandbox* sandbox_ = nullptr;
  std::unique_ptr<http::Server> tools_;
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
