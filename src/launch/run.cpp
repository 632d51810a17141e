#include "launch/run.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <functional>

#include "approval/desk.h"
#include "config/editing.h"
#include "egress/egress.h"
#include "launch/claude_code.h"
#include "launch/confinement.h"
#include "launch/session.h"
#include "launch/summary.h"
#include "sandbox/diagnosis.h"

namespace ecluse::launch {
namespace {

// They would ignore the gateway, or speak a format that it cannot read.
constexpr std::array<std::string_view, 6> kUnguardedAgents = {"codex",    "gemini", "opencode",
                                                              "kiro-cli", "agy",    "grok"};

constexpr const char* kQuietVariable = "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC";

// A signal takes effect once its process is scheduled.
constexpr std::chrono::milliseconds kTimeToStop(50);

// On the sandbox's own loopback, where nothing else is yet.
constexpr std::uint16_t kGatewayPort = egress::kProxyPort - 1;

// With a proxy set, agents send even loopback traffic to it, and that is not yet masked.
Environment proxy_exemption() {
  std::string hosts =
      environment_variable("no_proxy").value_or(environment_variable("NO_PROXY").value_or(""));
  if (hosts != "*") hosts += hosts.empty() ? "127.0.0.1" : ",127.0.0.1";
  return {{"NO_PROXY", hosts}, {"no_proxy", hosts}};
}

Result<> check_unrecognised(const std::string& program, const config::Locations& locations) {
  const std::string name = fs::path(program).filename();
  if (std::ranges::find(kUnguardedAgents, name) != kUnguardedAgents.end()) {
    return fail(
        "{} was not started: this version guards only Claude Code and other clients of "
        "Anthropic's API",
        name);
  }
  if (const auto file = ClaudeCode::find_rerouting(locations)) {
    return fail(
        "{} was not started: if it runs Claude Code, {} would take that around the gateway. "
        "Use `ecluse run claude`, which overrides the file, or take that `env` out of it",
        name, file->native());
  }
  return {};
}

Result<> check(const Request& request) {
  if (request.without_sandbox &&
      !(request.exposed_files.empty() && request.published_ports.empty())) {
    return fail("--expose and --publish open the sandbox, so they cannot go with --no-sandbox");
  }
  for (const std::string& name : request.passed_variables) {
    if (contains(name, "=")) return fail("--env takes a variable's name alone: export it first");
    if (!current_environment().contains(name))
      return fail("--env {}: no such variable is set", name);
  }
  return {};
}

// The file's name for the settings.
Result<std::string> name_to_expose(const fs::path& given, const config::Locations& locations) {
  fs::path file = (locations.current / given).lexically_normal();
  const fs::path real = sandbox::real_path(file);
  std::error_code ignored;
  if (!fs::is_regular_file(real, ignored)) return fail("--expose {}: no such file", given.native());
  if (paths::ProtectedFiles({}, {}, {locations.settings, locations.state}).is_own(real.native())) {
    return fail("--expose {}: ecluse's own files stay out of the sandbox", given.native());
  }
  if (sandbox::is_within(real, locations.workspace))
    return real.lexically_relative(locations.workspace);
  if (!sandbox::is_within(file, locations.workspace)) return file;
  // An earlier run's agent may have made the symlink.
  return fail("--expose {}: it leads to {}. If you mean that file, name it", given.native(),
              real.native());
}

// One run. Each member outlives those below it, which use it.
class Run {
 public:
  Run(const Request& request, const config::Locations& locations, config::Settings settings,
      std::optional<ClaudeCode> claude)
      : request_(request),
        locations_(locations),
        settings_(std::move(settings)),
        claude_(std::move(claude)) {}
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  ~Run() {
    if (desk_) desk_->close();
    if (relay_) relay_->finish();
  }

  Result<> start() {
    ECLUSE_ASSIGN(relay_, terminal::Relay::open());
    desk_ = std::make_unique<approval::Desk>(locations_, settings_.question_timeout, relay_.get());
    sandbox::Agent agent{.arguments = request_.command,
                         .environment = current_environment(),
                         .folder = locations_.current,
                         .terminal = relay_ ? relay_->agent_terminal() : -1};
    // These start processes, which must not inherit the secrets that the session reads.
    ECLUSE_TRY(request_.without_sandbox ? start_outside() : start_sandbox(agent.terminal));
    ECLUSE_TRY(start_session());
    if (confinement_) ECLUSE_TRY(connect_sandbox());
    ECLUSE_TRY(equip(agent));
    for (const std::string& line : session_->guard().check_rules_files()) {
      std::ignore = write_all(STDERR_FILENO, fmt::format("ecluse: {}\n", printable(line)), "");
    }
    if (confinement_) confinement_->start_watching();

    if (relay_) relay_->attach({.stop = [this] { stop(); }, .resume = [this] { resume(); }});
    return leader().start_agent(agent);
  }

  Outcome wait(const Signals& signals) {
    const int wait_status = signals.supervise(leader(), [this] {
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
    const std::size_t requests = session_->gateway().forwarded();
    session_.reset();
    return {wait_status, summary_.text(requests, stand_ins)};
  }

 private:
  sandbox::Leader& leader() { return confinement_ ? confinement_->sandbox().leader() : *outside_; }

  void stop() {
    leader().signal(sandbox::Audience::kEveryone, SIGSTOP);
    if (!confinement_) return;
    std::this_thread::sleep_for(kTimeToStop);
    confinement_->catch_up();
  }

  void resume() {
    if (confinement_) confinement_->catch_up();
    leader().signal(sandbox::Audience::kEveryone, SIGCONT);
  }

  Result<> start_outside() {
    ECLUSE_ASSIGN(outside_, sandbox::Leader::start_outside());
    return {};
  }

  Result<> start_sandbox(int terminal) {
    Confinement::Occupant occupant{.is_claude_code = claude_.has_value()};
    for (const std::string& name : {request_.command[0], claude_ ? claude_->program() : ""}) {
      if (const auto program = sandbox::find_program(name)) occupant.programs.push_back(*program);
    }
    if (std::array<char, 64> name{}; ::ttyname_r(terminal, name.data(), name.size()) == 0) {
      occupant.terminal = name.data();
    }
    ECLUSE_ASSIGN(confinement_, Confinement::start(locations_, settings_, occupant));
    return {};
  }

  void summarise(journal::EventType type, journal::Entry entry) {
    const auto is_refusal_of = [&](std::string_view host) {
      return claude_ && type == journal::EventType::kBlocked &&
             entry.message.starts_with(fmt::format("A connection to {}:443 ", host));
    };
    // With a login, Claude Code tries there for the account's profile, and does without.
    if (is_refusal_of("api.anthropic.com") && !tokens_.contains("ANTHROPIC_API_KEY")) return;
    // It is not allowed unasked, since the provider's console is there too, and takes uploads.
    if (is_refusal_of("platform.claude.com")) {
      entry.message +=
          " Claude Code renews its login there. Starting `claude` outside renews it too.";
    }
    summary_.add(type, entry);
  }

  Result<> start_session() {
    const gateway::Options options{
        .port = confinement_ ? kGatewayPort : std::uint16_t{0},
        .routes = claude_ ? std::vector<gateway::Route>{{"", claude_->own_base_url()}}
                          : gateway::standard_routes(current_environment()),
        .adopts_listener = confinement_ != nullptr,
        .asker = desk_.get()};
    ECLUSE_ASSIGN(session_, Session::start(locations_, settings_, options,
                                           std::bind_front(&Run::summarise, this)));
    tokens_ =
        session_->gateway().hold_keys(claude_ ? claude_->own_variables() : current_environment());
    is_secret_ = [this](std::string_view name, std::string_view value) {
      if (tokens_.contains(name)) return true;
      return std::ranges::count(settings_.passed_variables, name) == 0 &&
             session_->guard().is_secret_variable(name, value);
    };
    return {};
  }

  Result<> connect_sandbox() {
    HeldKey key;
    if (const auto held = tokens_.find("ANTHROPIC_API_KEY"); claude_ && held != tokens_.end()) {
      key = {trim(claude_->own_variables().at(held->first)), held->second};
    }
    ECLUSE_TRY(confinement_->close_up(session_->guard(), is_secret_, key));
    ECLUSE_ASSIGN(Fd listener, confinement_->sandbox().listen(kGatewayPort));
    ECLUSE_TRY(session_->gateway().serve(std::move(listener)));
    const egress::Options options{.upstreams = session_->gateway().upstreams(),
                                  .published = request_.published_ports,
                                  .attended = relay_ && relay_->can_prompt()};
    ECLUSE_ASSIGN(egress_, egress::Egress::start(locations_, settings_, session_->guard(), *desk_,
                                                 confinement_->sandbox(), options));
    return {};
  }

  // Gives the agent its environment and its final command.
  Result<> equip(sandbox::Agent& agent) {
    Environment& environment = agent.environment;
    std::erase_if(environment,
                  [&](const auto& entry) { return is_secret_(entry.first, entry.second); });
    if (confinement_) sandbox::fit_environment(environment);
    Environment pinned =
        confinement_ ? egress::variables(sandbox::own_program(), environment) : proxy_exemption();
    pinned.insert(tokens_.begin(), tokens_.end());
    for (auto& [name, url] : session_->gateway().base_urls()) {
      // Claude Code needs one. The others would only break the project's own use of those APIs.
      if (!claude_ || name == gateway::kAnthropicVariable) pinned[name] = std::move(url);
    }
    if (claude_ && confinement_) {
      // Its program and its plugins are read-only inside, so these downloads would be for nothing.
      pinned["DISABLE_AUTOUPDATER"] =
          pinned["CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL"] = "1";
      // Else each start asks the person about the hosts of its telemetry and release notes.
      pinned.try_emplace(kQuietVariable, environment_variable(kQuietVariable).value_or("1"));
    }
    for (const auto& [name, value] : pinned) environment[name] = value;
    if (!claude_) return {};

    ECLUSE_ASSIGN(const std::string settings,
                  claude_->settings(pinned, is_secret_, claude_overrides()));
    ECLUSE_ASSIGN(const fs::path file, give_file("claude-settings.json", settings));
    agent.arguments = claude_->command(file);
    return {};
  }

  [[nodiscard]] ClaudeCode::Overrides claude_overrides() const {
    if (!confinement_) return {};
    // That check goes to the provider's host directly, which is refused. The proxy asks instead.
    ClaudeCode::Overrides overrides = {{"skipWebFetchPreflight", "true"}};
    if (!settings_.user_namespaces) overrides["sandbox"] = R"({"enabled":false})";
    return overrides;
  }

  Result<fs::path> give_file(const std::string& name, std::string_view text) {
    if (confinement_) return confinement_->sandbox().store(name, text);
    ECLUSE_ASSIGN(TemporaryFolder folder, TemporaryFolder::create());
    fs::path file = folder_.emplace(std::move(folder)).path() / name;
    ECLUSE_TRY(write_file(file, text, 0600));
    return file;
  }

  const Request& request_;
  const config::Locations& locations_;
  config::Settings settings_;
  std::optional<ClaudeCode> claude_;
  Summary summary_;
  Environment tokens_;
  sandbox::IsSecret is_secret_;
  std::optional<TemporaryFolder> folder_;
  std::unique_ptr<terminal::Relay> relay_;
  std::unique_ptr<approval::Desk> desk_;
  std::unique_ptr<Session> session_;
  std::unique_ptr<sandbox::Leader> outside_;
  std::unique_ptr<Confinement> confinement_;
  std::unique_ptr<egress::Egress> egress_;
};

}  // namespace

Result<Outcome> run_agent(const Request& request, const config::Locations& locations,
                          const Signals& signals) {
  ECLUSE_TRY(check(request));
  ECLUSE_ASSIGN(std::optional<ClaudeCode> claude,
                ClaudeCode::recognise(request.command, locations));
  if (!claude) ECLUSE_TRY(check_unrecognised(request.command.at(0), locations));
  for (const std::string& file : request.exposed_files) {
    ECLUSE_ASSIGN(const std::string name, name_to_expose(file, locations));
    ECLUSE_TRY(config::add_to_list(locations, config::Scope::kWorkspace, "sandbox.expose", name));
  }
  ECLUSE_ASSIGN(config::Settings settings, config::Settings::load(locations));
  settings.passed_variables.insert(settings.passed_variables.end(),
                                   request.passed_variables.begin(),
                                   request.passed_variables.end());
  Run run(request, locations, std::move(settings), std::move(claude));
  ECLUSE_TRY(run.start());
  return run.wait(signals);
}

}  // namespace ecluse::launch
