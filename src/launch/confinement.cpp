#include "launch/confinement.h"

#include <fcntl.h>
#include <fmt/chrono.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <array>

#include "sandbox/toolchains.h"

namespace ecluse::launch {
namespace {

using namespace std::chrono_literals;

std::vector<fs::path> paths_from(const std::vector<std::string>& written,
                                 const config::Locations& locations) {
  std::vector<fs::path> paths;
  paths.reserve(written.size());
  for (const std::string& path : written) {
    paths.push_back(sandbox::path_from_setting(path, locations).lexically_normal());
  }
  return paths;
}

// The agent's own folder may lie in the workspace.
std::vector<fs::path> files_left_real(const AgentState& state, const config::Settings& settings,
                                      const config::Locations& locations) {
  std::vector<fs::path> files = paths_from(settings.exposed_files, locations);
  for (fs::path& file : state.login_files()) files.push_back(std::move(file));
  return files;
}

// Where the symlinks among the person's dotfiles lead into the workspace.
std::vector<fs::path> linked_dotfiles(const sandbox::Places& places) {
  const sandbox::Tree outside = sandbox::Tree::of_this_process();
  std::vector<fs::path> targets;
  for (const fs::path& folder : {places.home, places.home / ".config"}) {
    for (const fs::path& entry : outside.list(folder)) {
      const bool is_hidden = folder != places.home || entry.filename().native().starts_with('.');
      if (!is_hidden || !S_ISLNK(outside.stamp(entry).mode)) continue;
      fs::path target = sandbox::real_path(entry);
      if (target != places.workspace && sandbox::is_within(target, places.workspace))
        targets.push_back(std::move(target));
    }
  }
  return targets;
}

}  // namespace

Confinement::Confinement(const config::Locations& locations, const config::Settings& settings,
                         const Agent& agent, sandbox::Places places)
    : locations_(locations),
      settings_(settings),
      places_(std::move(places)),
      aside_(places_.records /
             fmt::format("kept-{:%Y%m%d-%H%M%S}-{}", fmt::localtime(::time(nullptr)), ::getpid())),
      personal_git_(sandbox::GitConfigFiles::of_person(places_.home)),
      state_(AgentState::of(agent, locations, places_)),
      sweeper_(aside_),
      auto_run_(places_.workspace),
      stand_ins_(places_, files_left_real(*state_, settings, locations)),
      git_view_(places_, personal_git_),
      checkouts_(places_),
      watcher_(std::make_unique<paths::Watcher>(
          paths::ProtectedFiles(places_.workspace, {}, places_.own), paths::WatchLimits(),
          std::bind_front(&Confinement::observe, this))) {}

Confinement::~Confinement() {
  if (!watching_.joinable()) return;
  ::eventfd_write(stop_.get(), 1);
  watching_.join();
}

Result<std::unique_ptr<Confinement>> Confinement::start(const config::Locations& locations,
                                                        const config::Settings& settings,
                                                        const Occupant& occupant) {
  ECLUSE_ASSIGN(sandbox::Places places, sandbox::Places::find(locations, settings));
  std::unique_ptr<Confinement> made(
      new Confinement(locations, settings, occupant.agent, std::move(places)));
  Confinement& self = *made;
  sandbox::Layout layout = self.plan(occupant);
  sandbox::secure_own_path(layout, locations.state);
  ECLUSE_TRY(make_private_folder(self.places_.records));
  ECLUSE_ASSIGN(self.sandbox_,
                sandbox::Sandbox::start(std::move(layout), settings.user_namespaces));
  ECLUSE_ASSIGN(self.janitor_, sandbox::Janitor::start(self.places_, self.aside_));

  self.commits_before_ = std::async(std::launch::async, [&self] {
    auto commits = NewCommits::start(self.places_.workspace, self.places_.git_folder);
    if (const auto git = commits ? commits->git() : std::nullopt) self.checkouts_.start(*git);
    return commits;
  });
  self.protected_files_ = std::async(std::launch::async, [&self] {
    self.dotfiles_ = linked_dotfiles(self.places_);
    const std::vector<fs::path> files = self.watcher_->changed();
    self.commits_ = self.commits_before_.get();
    return self.stand_ins_.survey(
        files, self.commits_ ? std::optional(self.commits_->git()) : std::nullopt,
        self.sandbox_->layout());
  });
  self.credentials_ = std::async(std::launch::async, [&self] {
    return sandbox::find_credentials(self.places_, self.sandbox_->layout());
  });
  return made;
}

sandbox::Layout Confinement::plan(const Occupant& occupant) {
  sandbox::Layout layout = sandbox::plan_layout(places_, locations_, settings_);
  for (const fs::path& program : occupant.programs)
    sandbox::add_program(program, places_.home, layout);
  for (const char* key :
       {"core.excludesfile", "core.attributesfile", "core.hookspath", "commit.template"}) {
    for (const fs::path& path : personal_git_.paths(key, places_.workspace, places_.home)) {
      layout.add_readable(path);
    }
  }
  const fs::path folder =
      environment_variable("XDG_CONFIG_HOME").value_or(places_.home / ".config");
  for (const char* name : {"git/ignore", "git/attributes"}) layout.add_readable(folder / name);
  state_->add_to(layout);
  // Programs look for their terminal's name under /dev.
  if (!occupant.terminal.empty()) layout.add_device(occupant.terminal, "/dev/console");
  sandbox::add_caches(places_, layout);
  return layout;
}

void Confinement::observe(const std::string& path, paths::EntryType type) {
  if (type == paths::EntryType::kOther) sockets_.observe(path);
  sweeper_.observe(path);
  auto_run_.observe(path);
  for (const fs::path& target : dotfiles_) {
    if (sandbox::is_within(path, target)) dotfile_paths_.insert(path);
  }
}

Result<> Confinement::close_up(guard::Guard& guard, const sandbox::IsSecret& is_secret,
                               const Equipment& equipment) {
  guard_ = &guard;
  ECLUSE_TRY(sandbox_->wait_until_ready());
  // The guard outlives the sandbox, so it gets a handle of its own.
  const auto inside =
      std::make_shared<sandbox::Tree>(Fd(::fcntl(sandbox_->files().fd(), F_DUPFD_CLOEXEC, 0)));
  guard.restore_only_where([inside](const fs::path& file) {
    const fs::path real = sandbox::real_path(file);
    const Fd seen = inside->open(real, O_PATH);
    std::error_code absent;
    return seen && fs::equivalent(real, sandbox::path_of(seen), absent);
  });
  ECLUSE_TRY(sandbox::provide_tool_settings(places_, is_secret, *sandbox_));
  ECLUSE_TRY(state_->provide(*sandbox_, is_secret, equipment));
  ECLUSE_TRY(hide_credentials(credentials_.get()));

  const std::vector<fs::path> protected_files = protected_files_.get();
  for (const fs::path& folder : places_.writable) sweeper_.add_area(sandbox::real_path(folder));
  seals_ = std::make_unique<sandbox::Seals>(*sandbox_, sweeper_, is_secret);
  ECLUSE_TRY(seals_->add_git(places_, personal_git_));
  ECLUSE_TRY(seals_->add(places_.workspace / config::kRepositorySettingsFile));
  for (const auto& paths :
       {state_->files_to_seal(), paths_from(settings_.readable_paths, locations_)}) {
    for (const fs::path& path : paths) ECLUSE_TRY(seals_->add(path));
  }
  ECLUSE_TRY(sockets_.hide(*sandbox_, false));
  for (const fs::path& file : protected_files) ECLUSE_TRY(stand_ins_.cover(file, guard, *sandbox_));
  ECLUSE_TRY(stand_ins_.remember(*sandbox_));
  if (watcher_->incomplete()) {
    tell(
        {"The workspace has too many folders to follow, so its deepest protected files and "
         "repositories were not guarded. Start in a smaller folder."});
  }

  sweeper_.accept_present();
  for (const fs::path& folder : sweeper_.git_folders()) ECLUSE_TRY(seals_->add_nested(folder));
  ECLUSE_TRY(update_git_view());
  checkouts_.wait_until_started();
  sweeper_.allow(std::bind_front(&Checkouts::was_committed, &checkouts_));
  auto_run_.remember_present();
  started_ = sandbox::file_time_now();
  return janitor_.instruct(*sandbox_, sweeper_.rules(), started_);
}

Result<> Confinement::update_git_view() {
  std::set<fs::path> replaced = sandbox_->provided();
  if (stand_ins_.count() > 0) {
    for (fs::path& file : sandbox_->covered()) replaced.insert(std::move(file));
  }
  return git_view_.update(*sandbox_, replaced, seals_->in_work_trees());
}

Result<> Confinement::hide_credentials(const std::vector<fs::path>& credentials) {
  for (const fs::path& path : credentials) {
    // What has a mount already was given a harmless copy.
    if (const sandbox::Stamp stamp = sandbox_->files().stamp(path); !stamp || stamp.is_mount)
      continue;
    ECLUSE_TRY(sandbox_->pin_parents(path));
    ECLUSE_TRY(sandbox_->hide(path));
  }
  return {};
}

void Confinement::start_watching() {
  stop_ = Fd(::eventfd(0, EFD_CLOEXEC));
  watching_ = std::thread(&Confinement::watch, this);
}

void Confinement::watch() {
  constexpr int kTickMilliseconds = 100;
  git_events_ = Fd(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  std::set<fs::path> watched;
  auto last_thorough = std::chrono::steady_clock::now();
  for (int pause = 0;;) {
    std::unique_lock lock(updating_);
    const int workspace_events = watcher_->descriptor();
    for (const fs::path& folder : sweeper_.git_folders()) {
      if (watched.insert(folder).second) {
        ::inotify_add_watch(git_events_.get(), folder.c_str(),
                            IN_CREATE | IN_MOVED_TO | IN_DONT_FOLLOW);
      }
    }
    lock.unlock();
    std::array<pollfd, 3> events{
        {{stop_.get(), POLLIN, 0}, {workspace_events, POLLIN, 0}, {git_events_.get(), POLLIN, 0}}};
    ::poll(events.data(), 1, pause);
    ::poll(events.data(), events.size(), kTickMilliseconds);
    if (events[0].revents != 0) return;
    for (std::array<char, 4096> seen{}; ::read(git_events_.get(), seen.data(), seen.size()) > 0;)
      continue;

    const auto begun = std::chrono::steady_clock::now();
    const bool thoroughly = begun - last_thorough > 1s;
    if (thoroughly) last_thorough = begun;
    update(thoroughly);
    // A build's flood of new files must not cost a core.
    const auto took = std::chrono::steady_clock::now() - begun;
    pause = static_cast<int>(std::clamp<std::int64_t>(took * 4 / 1ms, 2, kTickMilliseconds));
  }
}

void Confinement::update(bool thoroughly) {
  const std::lock_guard lock(updating_);
  sandbox::Leader& leader = sandbox_->leader();
  leader.mark_time();
  const std::size_t covered = stand_ins_.count();
  for (const fs::path& file : watcher_->changed()) {
    check(stand_ins_.cover(file, *guard_, *sandbox_));
  }
  const std::size_t revision = sweeper_.revision();
  check(seals_->update());
  tell(sweeper_.sweep([&leader] { return leader.has_slept(); }));
  for (const fs::path& path : sweeper_.take_adopted()) check(seals_->add(path));
  checkouts_.keep_in_index(sweeper_.withheld());
  if (thoroughly || covered != stand_ins_.count() || revision != sweeper_.revision()) {
    check(update_git_view());
  }
  if (revision != sweeper_.revision()) {
    check(janitor_.instruct(*sandbox_, sweeper_.rules(), started_));
  }
  if (thoroughly || sockets_.has_news()) check(sockets_.hide(*sandbox_, true));
  if (thoroughly || covered != stand_ins_.count()) check(stand_ins_.remember(*sandbox_));
  check(state_->exchange_logins(*sandbox_));
}

void Confinement::finish() {
  ::eventfd_write(stop_.get(), 1);
  watching_.join();
  watcher_->changed();
  // Closing each takes the kernel some milliseconds of waiting, which can overlap.
  closing_ = {std::async(std::launch::async, [this] { watcher_.reset(); }),
              std::async(std::launch::async, [this] { git_events_.close(); })};
  check(seals_->update());
  // Git runs here only once nothing that the agent wrote can make it run a program.
  tell(sweeper_.sweep());
  if (commits_) {
    const std::vector<fs::path> submodules = commits_->submodules();
    for (const fs::path& folder : submodules) sweeper_.observe(folder / ".git");
    if (!submodules.empty()) tell(sweeper_.sweep());
  }
  tell(sandbox::rescue_home(sandbox_->files(), places_.home, aside_, started_));
  janitor_.dismiss();

  check(stand_ins_.remember(*sandbox_));
  check(state_->take_back(*sandbox_));
  tell(seals_->remarks());
  checkouts_.keep_in_index(sweeper_.withheld());
  tell(checkouts_.remarks(seals_->in_work_trees(), sandbox_->covered()));
  for (const std::string& name : auto_run_.changed())
    guard_->record(journal::EventType::kAutoRun, "", name);
  const sandbox::Tree outside = sandbox::Tree::of_this_process();
  for (const fs::path& file : dotfile_paths_) {
    if (const sandbox::Stamp stamp = outside.stamp(file);
        !S_ISDIR(stamp.mode) && stamp.changed >= started_) {
      guard_->record(journal::EventType::kAutoRun, "",
                     file.lexically_relative(places_.workspace).native());
    }
  }
  if (!commits_) return;
  const auto found = commits_->scan(settings_);
  if (!found) tell({fmt::format("New commits were not scanned: {}.", found.error().message)});
  for (const std::string& line : found.value_or(std::vector<std::string>())) {
    guard_->record(journal::EventType::kCommitted, line);
  }
}

void Confinement::check(const Result<>& outcome) {
  if (!outcome) tell({fmt::format("The sandbox was not kept whole: {}.", outcome.error().message)});
}

void Confinement::tell(const std::vector<std::string>& lines) {
  for (const std::string& line : lines) {
    if (told_.insert(line).second) guard_->record(journal::EventType::kSandbox, line);
  }
}

}  // namespace ecluse::launch
