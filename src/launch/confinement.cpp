#include "launch/confinement.h"

#include <fcntl.h>
#include <fmt/chrono.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <array>

#include "injection/rules_files.h"
#include "sandbox/diagnosis.h"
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

// The changed files in the workspace to which a symlink among the person's dotfiles leads.
std::set<fs::path> changed_dotfiles(const sandbox::Places& places, std::int64_t since) {
  const sandbox::Tree outside = sandbox::Tree::of_this_process();
  std::set<fs::path> changed;
  const auto check = [&](const fs::path& file, paths::EntryType type) {
    if (type == paths::EntryType::kFolder || contains(file.native(), "/.git/")) return;
    if (outside.stamp(file).changed >= since)
      changed.insert(file.lexically_relative(places.workspace));
  };
  for (const fs::path& folder : {places.home, places.home / ".config"}) {
    for (const fs::path& entry : outside.list(folder)) {
      const bool is_hidden = folder != places.home || entry.filename().native().starts_with('.');
      if (!is_hidden || !S_ISLNK(outside.stamp(entry).mode)) continue;
      const fs::path target = sandbox::real_path(entry);
      if (target == places.workspace || !sandbox::is_within(target, places.workspace)) continue;
      check(target, paths::type_of(target));
      outside.walk(target, check);
    }
  }
  return changed;
}

}  // namespace

Confinement::Confinement(const config::Locations& locations, const config::Settings& settings,
                         const Agent& agent, sandbox::Places places, Stage& stage)
    : locations_(locations),
      settings_(settings),
      stage_(stage),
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
      watcher_(paths::ProtectedFiles(places_.workspace, locations.home, places_.own),
               sandbox::whole_workspace(),
               {std::bind_front(&Confinement::wants, this),
                std::bind_front(&Confinement::observe, this)}) {
  for (const std::string& name : AgentState::names_to_guard()) sweeper_.guard_everywhere(name);
}

Confinement::~Confinement() {
  stop_watching();
  stage_.end_session();  // Its guard reads our watcher.
}

Result<std::unique_ptr<Confinement>> Confinement::start(const config::Locations& locations,
                                                        const config::Settings& settings,
                                                        const Occupant& occupant, Stage& stage) {
  ECLUSE_ASSIGN(sandbox::Places places, sandbox::Places::find(locations, settings));
  std::unique_ptr<Confinement> made(
      new Confinement(locations, settings, occupant.agent, std::move(places), stage));
  Confinement& self = *made;
  ECLUSE_TRY(make_private_folder(self.places_.records));
  ECLUSE_ASSIGN(self.janitor_, sandbox::Janitor::start(self.places_, self.aside_));
  ECLUSE_TRY(stage.start_sandbox(self.plan(occupant), self.places_, true));
  self.sandbox_ = stage.sandbox();
  self.protected_files_ = std::async(std::launch::async, &Confinement::survey, &self);
  return made;
}

// Gives the files that may need a stand-in.
std::vector<fs::path> Confinement::survey() {
  auto commits =
      std::async(std::launch::async, NewCommits::start, places_.workspace, places_.git_folder);
  const std::vector<fs::path> files = changed_files(paths::Watcher::Effort::kFull);
  commits_ = commits.get();
  const std::optional<scan::Git> git = commits_ ? commits_->git() : std::nullopt;
  if (git) checkouts_.start(*git, commits_->refs_before());
  return stand_ins_.survey(files, git, sandbox_->layout());
}

// The watcher also follows the home folder's files, for the guard.
std::vector<fs::path> Confinement::changed_files(paths::Watcher::Effort effort) {
  std::vector<fs::path> files = watcher_.changed(effort);
  std::erase_if(files, [&](const fs::path& file) {
    return !sandbox::is_within(file, places_.workspace) &&
           !sandbox::is_within(sandbox::real_path(file), places_.workspace);
  });
  return files;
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

bool Confinement::wants(const std::string& path, paths::EntryType type) const {
  return injection::is_rules_file(path) ||
         (path.starts_with(places_.workspace.native()) &&
          (type == paths::EntryType::kOther || sweeper_.is_sign(path) || auto_run_.includes(path)));
}

void Confinement::observe(const std::string& path, paths::EntryType type) {
  if (!sandbox::is_within(path, places_.workspace)) return;
  if (type == paths::EntryType::kOther) sockets_.observe(path);
  sweeper_.observe(path);
  auto_run_.observe(path);
}

Result<> Confinement::close_up(const sandbox::IsSecret& is_secret, const Equipment& equipment) {
  guard::Guard& guard = *(guard_ = &stage_.guard());
  ECLUSE_TRY(stage_.wait_until_ready());
  // The guard outlives the sandbox, so it gets a handle of its own.
  const auto inside =
      std::make_shared<sandbox::Tree>(Fd(::fcntl(sandbox_->files().fd(), F_DUPFD_CLOEXEC, 0)));
  guard.restore_only_where([inside](const fs::path& file) {
    const fs::path real = sandbox::real_path(file);
    const Fd seen = inside->open(real, O_PATH);
    std::error_code absent;
    return seen && fs::equivalent(real, sandbox::path_of(seen), absent);
  });
  ECLUSE_TRY(state_->provide(*sandbox_, is_secret, equipment));
  ECLUSE_TRY(stage_.close_up(is_secret));

  const std::vector<fs::path> protected_files = protected_files_.get();
  if (watcher_.incomplete()) {
    return fail("{} has too many folders to guard. Start in a smaller one",
                places_.workspace.native());
  }
  ECLUSE_TRY(hide_closed_folders());
  ECLUSE_TRY(seal_settings(is_secret));
  ECLUSE_TRY(sockets_.hide(*sandbox_, false));
  for (const fs::path& file : protected_files) ECLUSE_TRY(stand_ins_.cover(file, guard, *sandbox_));
  ECLUSE_TRY(stand_ins_.remember(*sandbox_));
  ECLUSE_TRY(update_git_view());
  tell(sandbox::find_obstacles(places_, sandbox_->layout()));

  sweeper_.allow(std::bind_front(&Checkouts::was_committed, &checkouts_));
  auto_run_.remember_present();
  started_ = sandbox::file_time_now();
  return janitor_.instruct(*sandbox_, sweeper_.rules(), started_);
}

Result<> Confinement::seal_settings(const sandbox::IsSecret& is_secret) {
  for (const fs::path& folder : places_.writable) sweeper_.add_area(sandbox::real_path(folder));
  seals_ = std::make_unique<sandbox::Seals>(*sandbox_, sweeper_, is_secret);
  ECLUSE_TRY(seals_->add_git(places_, personal_git_));
  ECLUSE_TRY(seals_->add(places_.workspace / config::kRepositorySettingsFile));
  for (const fs::path& path : state_->files_to_seal()) {
    ECLUSE_TRY(seals_->add(path));
    if (sandbox::is_within(path, places_.workspace)) sweeper_.know(sandbox::real_path(path));
  }
  for (const fs::path& path : paths_from(settings_.readable_paths, locations_)) {
    ECLUSE_TRY(seals_->add(path));
  }
  for (const fs::path& folder : state_->shared_folders())
    sweeper_.keep_free_of_links(sandbox::real_path(folder));
  sweeper_.accept_present();
  for (const fs::path& folder : sweeper_.git_folders()) ECLUSE_TRY(seals_->add_nested(folder));
  return seal_adopted();
}

Result<> Confinement::seal_adopted() {
  Result<> outcome;
  for (const auto& [path, is_nested] : sweeper_.take_adopted()) {
    if (auto sealed = is_nested ? seals_->add_loosely(path) : seals_->add(path); !sealed)
      outcome = sealed;
  }
  return outcome;
}

// The agent could open a folder of the person's that we cannot read, and find what is not covered.
Result<> Confinement::hide_closed_folders() {
  for (const auto& folders : {watcher_.closed_folders(), stand_ins_.closed_folders()}) {
    for (const fs::path& folder : folders) {
      struct stat status{};
      if (!sandbox_->layout().can_change(folder) || ::lstat(folder.c_str(), &status) != 0 ||
          status.st_uid != ::geteuid()) {
        continue;
      }
      ECLUSE_TRY(sandbox_->hide_if_bare(folder));
      sweeper_.exempt(folder);
      tell({fmt::format(
          "A folder was empty in the sandbox, since its permissions or its depth keep ecluse from "
          "looking for secrets there: {}",
          folder.native())});
    }
  }
  return {};
}

Result<> Confinement::update_git_view() {
  std::set<fs::path> replaced = sandbox_->provided();
  if (stand_ins_.count() > 0) {
    for (fs::path& file : sandbox_->covered()) replaced.insert(std::move(file));
  }
  return git_view_.update(*sandbox_, replaced, seals_->in_work_trees());
}

void Confinement::start_watching() {
  stop_ = Fd(::eventfd(0, EFD_CLOEXEC));
  git_events_ = Fd(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  watching_ = std::thread(&Confinement::watch, this);
}

void Confinement::stop_watching() {
  if (!watching_.joinable()) return;
  ::eventfd_write(stop_.get(), 1);
  watching_.join();
}

void Confinement::watch() {
  constexpr int kTickMilliseconds = 100;
  const auto [workspace_events, passed_on] = watcher_.descriptors();
  std::set<fs::path> watched;
  auto next_thorough = std::chrono::steady_clock::now() + 1s;
  for (int pause = 0;;) {
    std::unique_lock lock(updating_);
    for (const fs::path& folder : sweeper_.git_folders()) {
      if (watched.insert(folder).second) {
        ::inotify_add_watch(git_events_.get(), folder.c_str(),
                            IN_CREATE | IN_MOVED_TO | IN_DONT_FOLLOW);
      }
    }
    lock.unlock();
    std::array<pollfd, 4> events{{{stop_.get(), POLLIN, 0},
                                  {workspace_events, POLLIN, 0},
                                  {passed_on, POLLIN, 0},
                                  {git_events_.get(), POLLIN, 0}}};
    ::poll(events.data(), 1, pause);
    ::poll(events.data(), events.size(), kTickMilliseconds);
    if (events[0].revents != 0) return;
    for (std::array<char, 4096> seen{}; ::read(git_events_.get(), seen.data(), seen.size()) > 0;)
      continue;

    const auto begun = std::chrono::steady_clock::now();
    const bool thoroughly = begun > next_thorough;
    update(thoroughly, Polling::kWhenDue);
    // Neither a build's flood of new files nor thousands of stand-ins may cost a core.
    const auto took = std::chrono::steady_clock::now() - begun;
    if (thoroughly) next_thorough = begun + std::clamp<decltype(1ns)>(took * 30, 1s, 5s);
    pause = static_cast<int>(std::clamp<std::int64_t>(took * 4 / 1ms, 2, kTickMilliseconds));
  }
}

// If very much is polled, most calls leave that out.
void Confinement::cover_changed_files(Polling polling) {
  using Clock = std::chrono::steady_clock;
  using enum paths::Watcher::Effort;
  const bool polls = polling == Polling::kNow || Clock::now() >= next_poll_;
  // What a poll finds may be as old as the last poll, so only those mark the time.
  if (polls) sandbox_->leader().mark_time();
  std::vector<fs::path> files = changed_files(kSparing);
  if (polls) {
    const auto begun = Clock::now();
    std::ranges::move(changed_files(kFull), std::back_inserter(files));
    const auto took = Clock::now() - begun;
    next_poll_ = took < 1ms ? begun : begun + took * 20;
  }
  for (const fs::path& file : files) check(stand_ins_.cover(file, *guard_, *sandbox_));
}

void Confinement::update(bool thoroughly, Polling polling) {
  const std::lock_guard lock(updating_);
  sandbox::Leader& leader = sandbox_->leader();
  const std::size_t covered = stand_ins_.count();
  cover_changed_files(polling);
  if (watcher_.incomplete()) check(fail("the workspace has grown too many folders to follow"));
  const std::size_t revision = sweeper_.revision();
  check(seals_->update());
  tell(sweeper_.sweep([&leader] { return leader.has_slept(); }));
  check(seal_adopted());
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
  stop_watching();
  sandbox::follow_closed_folders(watcher_, sweeper_.exempted());
  check(seals_->update());
  // Git runs here only once nothing that the agent wrote can make it run a program.
  tell(sweeper_.sweep());
  if (commits_) {
    const std::vector<fs::path> submodules = commits_->submodules();
    for (const fs::path& folder : submodules) sweeper_.observe(folder / ".git");
    if (!submodules.empty()) tell(sweeper_.sweep());
  }
  auto scanned = std::async(std::launch::async, [this] {
    return commits_ ? commits_->scan(settings_) : std::vector<std::string>();
  });
  sweeper_.remove_links(started_);
  tell(sandbox::rescue_home(sandbox_->files(), places_.home, aside_, started_));
  janitor_.dismiss(
      std::array{watcher_.descriptors()[0], git_events_.get(), sandbox_->mount_namespace().get()});

  check(stand_ins_.remember(*sandbox_));
  check(state_->take_back(*sandbox_));
  tell(state_->remarks());
  tell(seals_->remarks());
  checkouts_.keep_in_index(sweeper_.withheld());
  tell(checkouts_.remarks(seals_->in_work_trees(), sandbox_->covered()));
  for (const std::string& name : auto_run_.changed())
    guard_->record(journal::EventType::kAutoRun, "", name);
  for (const fs::path& name : changed_dotfiles(places_, started_)) {
    guard_->record(journal::EventType::kAutoRun, "", name.native());
  }
  const auto found = scanned.get();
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
