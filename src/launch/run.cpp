#include "launch/run.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <functional>

#include "approval/desk.h"
#include "base/announce.h"
#include "config/editing.h"
#include "egress/egress.h"
#include "launch/agent.h"
#include "launch/confinement.h"
#include "launch/hook_setup.h"
#include "launch/stage.h"
#include "launch/summary.h"
#include "sandbox/diagnosis.h"
#include "sandbox/exposure.h"
#include "sandbox/landlock.h"

namespace ecluse::launch {
namespace {

// A signal takes effect once its process is scheduled.
constexpr std::chrono::milliseconds kTimeToStop(50);
constexpr std::chrono::seconds kLongestStart(10);

// With a proxy set, agents send even loopback traffic to it, and that is not yet masked.
Environment proxy_exemption() {
  std::string hosts =
      environment_variable("no_proxy").value_or(environment_variable("NO_PROXY").value_or(""));
  if (hosts != "*") hosts += hosts.empty() ? "127.0.0.1" : ",127.0.0.1";
  return {{"NO_PROXY", hosts}, {"no_proxy", hosts}};
}

Result<> check(const Request& request) {
  if (request.without_sandbox &&
      !(request.exposed_files.empty() && request.published_ports.empty())) {
    return fail("--expose and --publish open the sandbox, so they cannot go with --no-sandbox");
  }
  return {};
}

Result<> check_variables(const Request& request, const StoredKeys& stored) {
  for (const std::string& name : request.passed_variables) {
    if (contains(name, "=")) return fail("--env takes a variable's name alone: export it first");
    if (current_environment().contains(name) || stored.keys().find(name)) continue;
    if (std::ranges::count(stored.keys().unread(), name) > 0)
      ECLUSE_TRY(stored.keys().require(name));
    return fail("--env {}: no such variable is set", name);
  }
  return {};
}

bool names_host(std::string_view sentence, std::string_view host) {
  return contains(sentence, fmt::format(" {}:443", host)) ||
         contains(sentence, fmt::format(" {}/", host));
}

// Keeps from the person the one question that an agent would raise at each start.
class QuietStart final : public approval::Asker {
 public:
  QuietStart(approval::Asker& person, std::string host) : person_(person), host_(std::move(host)) {}

  approval::Answer ask(const approval::Question& question,
                       const std::function<bool()>& still_wanted) override {
    if (!is_start(question.title.text()) || was_asked_.exchange(true)) {
      return person_.ask(question, still_wanted);
    }
    return approval::Answer::kNobody;
  }

  // Whether this is the refusal that followed.
  bool caused(std::string_view refusal) { return is_start(refusal) && !was_told_.exchange(true); }

 private:
  [[nodiscard]] bool is_start(std::string_view sentence) const {
    return !host_.empty() && names_host(sentence, host_) &&
           std::chrono::steady_clock::now() < until_;
  }

  approval::Asker& person_;
  std::string host_;
  std::chrono::steady_clock::time_point until_ = std::chrono::steady_clock::now() + kLongestStart;
  std::atomic<bool> was_asked_ = false;
  std::atomic<bool> was_told_ = false;
};

// One run. Each member outlives those below it, which use it.
class Run {
 public:
  Run(const Request& request, const config::Locations& locations, config::Settings settings)
      : request_(request), locations_(locations), settings_(std::move(settings)) {}
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  ~Run() {
    if (desk_) desk_->close();
    if (relay_) relay_->finish();
  }

  Result<> start() {
    ECLUSE_ASSIGN(stored_, StoredKeys::load(locations_, settings_, request_.wanted_keys));
    ECLUSE_TRY(check_variables(request_, stored_));
    if (const auto warning = stored_.keys().warning()) announce(*warning);
    ECLUSE_ASSIGN(agent_, Agent::recognise(request_.command, locations_, settings_,
                                           !request_.without_sandbox, stored_));
    if (const std::string& name = request_.command[0]; !sandbox::find_program(name)) {
      return fail("cannot start {}: it is not on PATH. Install it, or give its path", name);
    }
    ECLUSE_ASSIGN(relay_, terminal::Relay::open());
    desk_ = std::make_unique<approval::Desk>(locations_, settings_.question_timeout, relay_.get());
    quiet_start_.emplace(*desk_, relay_ ? agent_->host_tried_at_start() : "");
    sandbox::Agent process{.folder = locations_.current,
                           .terminal = relay_ ? relay_->agent_terminal() : -1};
    // These start processes, which must not inherit the secrets that the session reads.
    ECLUSE_TRY(request_.without_sandbox ? stage_.start_outside() : start_sandbox(process.terminal));
    ECLUSE_TRY(start_session());
    // All that ecluse installs in the agent for this run is added to this, before it is used below.
    Equipment equipment = agent_->equip(stage_.gateway(), stored_);
    ECLUSE_TRY(install_hook(*agent_, equipment));
    if (confinement_) ECLUSE_TRY(connect_sandbox(equipment));
    ECLUSE_TRY(prepare_process(equipment, process));
    for (const std::string& line : stage_.guard().check_rules_files()) {
      announce(line);
    }
    if (confinement_) confinement_->start_watching();
    ECLUSE_TRY(confirm_hook(*agent_, equipment, stage_.leader(), process));

    if (relay_) relay_->attach({.stop = [this] { stop(); }, .resume = [this] { resume(); }});
    return stage_.leader().start_agent(process);
  }

  Outcome wait(const Signals& signals) {
    const int wait_status = signals.supervise(stage_.leader(), [this] {
      if (relay_) relay_->agent_stopped();
    });
    desk_->close();
    if (relay_) relay_->finish();
    egress_.reset();
    std::optional<std::size_t> stand_ins;
    if (confinement_) {
      confinement_->finish();
      stand_ins = confinement_->stand_ins();
    }
    const std::size_t requests = stage_.gateway().forwarded();
    stage_.end_session();
    std::string summary = summary_.text(requests, stand_ins);
    for (const std::string& note : agent_->notes())
      summary += fmt::format("  {}\n", printable(note));
    return {wait_status, summary};
  }

 private:
  void stop() {
    stage_.leader().signal(sandbox::Audience::kEveryone, SIGSTOP);
    if (!confinement_) return;
    std::this_thread::sleep_for(kTimeToStop);
    confinement_->catch_up();
  }

  void resume() {
    if (confinement_) confinement_->catch_up();
    stage_.leader().signal(sandbox::Audience::kEveryone, SIGCONT);
  }

  Result<> start_sandbox(int terminal) {
    Confinement::Occupant occupant{.agent = *agent_};
    for (const std::string& name : {request_.command[0], agent_->program()}) {
      if (const auto program = sandbox::find_program(name)) occupant.programs.push_back(*program);
    }
    if (std::array<char, 64> name{}; ::ttyname_r(terminal, name.data(), name.size()) == 0) {
      occupant.terminal = name.data();
    }
    ECLUSE_ASSIGN(confinement_, Confinement::start(locations_, settings_, occupant, stage_));
    return {};
  }

  void summarise(journal::EventType type, const journal::Entry& entry) {
    const auto is_named = std::bind_front(names_host, entry.message);
    if (type == journal::EventType::kBlocked &&
        (std::ranges::any_of(agent_->unmentioned_hosts(), is_named) ||
         quiet_start_->caused(entry.message))) {
      return;
    }
    summary_.add(type, entry);
  }

  Result<> start_session() {
    const gateway::Options options{
        .routes = agent_->routes(),
        // Codex takes its base URL on its command line, which every user can read.
        .own_user_only = !confinement_ && agent_->profile().name == "codex",
        .asker = desk_.get(),
        .find_key = [this](auto name) { return stored_.keys().require(name); }};
    ECLUSE_TRY(stage_.start_session(options, std::bind_front(&Run::summarise, this),
                                    confinement_ ? &confinement_->watcher() : nullptr));
    stored_.teach(stage_.guard());
    is_secret_ = [this](std::string_view name, std::string_view value) {
      if (agent_->withholds(name)) return true;
      return std::ranges::count(settings_.passed_variables, name) == 0 &&
             std::ranges::count(agent_->profile().login_variables, name) == 0 &&
             stage_.guard().is_secret_variable(name, value);
    };
    return {};
  }

  Result<> connect_sandbox(const Equipment& equipment) {
    ECLUSE_TRY(confinement_->close_up(is_secret_, equipment));
    egress::InspectedRoutes routes = agent_->inspected();
    routes.on_login = std::bind_front(&Renewals::note, &confinement_->renewals());
    std::ranges::copy(settings_.inspected_routes, std::back_inserter(routes.guarded));
    std::ranges::copy(settings_.login_routes, std::back_inserter(routes.logins));
    ECLUSE_ASSIGN(inspector_,
                  egress::Inspector::create(
                      routes, std::bind_front(&gateway::Gateway::serve_origin, &stage_.gateway())));
    const egress::Options options{.upstreams = stage_.gateway().upstreams(),
                                  .published = request_.published_ports,
                                  .attended = relay_ && relay_->can_prompt(),
                                  .inspector = inspector_.get()};
    ECLUSE_ASSIGN(egress_, egress::Egress::start(locations_, settings_, stage_.guard(),
                                                 *quiet_start_, *stage_.sandbox(), options));
    return {};
  }

  // Gives the agent its environment and its final command.
  Result<> prepare_process(Equipment& equipment, sandbox::Agent& process) {
    Environment& environment = process.environment = stage_.inherited_variables();
    const auto give_file = std::bind_front(&Stage::give_file, &stage_);
    for (const std::string& name : settings_.passed_variables) {
      if (const auto value = stored_.keys().find(name)) environment.try_emplace(name, *value);
    }
    std::erase_if(environment,
                  [&](const auto& entry) { return is_secret_(entry.first, entry.second); });
    if (confinement_) {
      sandbox::fit_environment(environment);
      equipment.variables.merge(egress::variables(sandbox::own_program(), environment));
      ECLUSE_ASSIGN(Environment trust, inspector_->variables(environment, give_file));
      equipment.variables.merge(trust);
    } else {
      equipment.variables.merge(proxy_exemption());
    }
    if (confinement_ && agent_->profile().uses_bubblewrap && !settings_.user_namespaces) {
      ECLUSE_TRY(sandbox::stand_in_for_bubblewrap(*stage_.sandbox(), environment));
    }
    ECLUSE_ASSIGN(process.arguments, agent_->command(equipment, is_secret_, give_file));
    for (const auto& [name, value] : equipment.variables) environment[name] = value;
    return {};
  }

  const Request& request_;
  const config::Locations& locations_;
  config::Settings settings_;
  StoredKeys stored_;
  std::unique_ptr<Agent> agent_;
  Summary summary_;
  sandbox::IsSecret is_secret_;
  std::unique_ptr<terminal::Relay> relay_;
  std::unique_ptr<approval::Desk> desk_;
  std::optional<QuietStart> quiet_start_;
  Stage stage_{locations_, settings_};
  std::unique_ptr<Confinement> confinement_;
  std::unique_ptr<egress::Inspector> inspector_;
  std::unique_ptr<egress::Egress> egress_;
};

}  // namespace

Result<Outcome> run_agent(const Request& request, const config::Locations& locations,
                          const Signals& signals) {
  ECLUSE_TRY(check(request));
  adopt_folder_variables(request.command);
  for (const std::string& file : request.exposed_files) {
    const Result<std::string> name = sandbox::name_to_expose(file, locations);
    if (!name) return fail("--expose {}: {}", file, name.error().message);
    ECLUSE_TRY(config::add_to_list(locations, config::Scope::kWorkspace, "sandbox.expose", *name));
  }
  ECLUSE_ASSIGN(config::Settings settings, config::Settings::load(locations));
  settings.auth = request.auth.value_or(settings.auth);
  settings.passed_variables.insert(settings.passed_variables.end(),
                                   request.passed_variables.begin(),
                                   request.passed_variables.end());
  Run run(request, locations, std::move(settings));
  ECLUSE_TRY(run.start());
  return run.wait(signals);
}

}  // namespace ecluse::launch
