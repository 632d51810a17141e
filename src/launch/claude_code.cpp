#include <algorithm>
#include <array>

#include "base/utf16.h"
#include "launch/agents.h"

namespace ecluse::launch {
namespace {

constexpr const char* kManagedSettings = "/etc/claude-code/managed-settings.json";
// Each makes it speak to another provider, in another format.
constexpr std::array<std::string_view, 7> kProviderSwitches = {
    "CLAUDE_CODE_USE_BEDROCK",       "CLAUDE_CODE_USE_VERTEX",
    "CLAUDE_CODE_USE_FOUNDRY",       "CLAUDE_CODE_USE_MANTLE",
    "CLAUDE_CODE_USE_ANTHROPIC_AWS", "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD",
    "CLAUDE_CODE_USE_GATEWAY"};

// Claude Code passes over a settings file that it cannot read.
Document read_leniently(const fs::path& file) { return Document::read(file).value_or(Document()); }

Environment variables_in(const Document& settings) {
  Environment variables;
  for (const auto [name, value] : settings.at("env").members()) {
    variables[name.text()] = value.is_string() ? value.text() : value.raw();
  }
  return variables;
}

bool reroutes(const fs::path& file) {
  return std::ranges::any_of(variables_in(read_leniently(file)), [](const auto& variable) {
    const auto& [name, value] = variable;
    // NO_PROXY keeps the gateway's address from a proxy, unless that is overridden too.
    return name == gateway::kAnthropicVariable ||
           (lowercase(name) == "no_proxy" && !contains(value, "127.0.0.1")) ||
           (std::ranges::count(kProviderSwitches, name) > 0 && is_on(value));
  });
}

// A repository's settings override its environment, and so could send the model's traffic
// elsewhere. Only settings given on its command line rank higher.
class ClaudeCode final : public Agent {
 public:
  using Agent::Agent;
  [[nodiscard]] bool takes_settings_inline() const override { return true; }

 private:
  // Only the last counts, as in Claude Code.
  Result<Document> take_given_settings() {
    const Names given = take_options({"--settings"});
    if (given.empty()) return Document();
    if (trim(given.back()).starts_with('{')) return Document::parse(given.back());
    ECLUSE_ASSIGN(std::string bytes, read_file(given.back()));
    return Document::parse(to_utf8(std::move(bytes)));
  }

  Result<> read_own_settings() override {
    auto given = take_given_settings();
    if (!given) return fail("cannot use claude's --settings: {}", given.error().message);
    given_ = *std::move(given);
    own_settings_ = read_leniently(path_of("settings.json"));
    own_settings_.merge(given_.root());
    for (const auto& [name, value] : variables_in(own_settings_)) own_variables_[name] = value;

    for (const std::string_view name : kProviderSwitches) {
      if (!is_on(variable(name))) continue;
      return refuse(fmt::format("{} is set, and ecluse cannot guard that provider's API", name));
    }
    if (reroutes(kManagedSettings)) {
      return refuse(
          fmt::format("{} sends its traffic elsewhere and outranks ecluse", kManagedSettings));
    }
    // It asks whether to use a key instead of the login, and files the answer under the key's end.
    if (const std::string key = variable("ANTHROPIC_API_KEY"); !key.empty()) {
      const Document state = read_state();
      for (const std::string& end : strings_in(state.at("customApiKeyResponses.approved"))) {
        if (key.ends_with(end)) facts_.insert("key");
      }
    }
    return {};
  }

  // A login to the Console leaves an API key there.
  Result<> add_own_providers() override {
    hold(gateway::kAnthropicRoute, read_state().at("primaryApiKey").text());
    return {};
  }

  [[nodiscard]] Document read_state() const {
    return read_leniently(path_of(profile().folders[0].copies.at(1)));
  }

  Result<> deliver(Equipment& equipment, const sandbox::IsSecret& is_secret,
                   const Store& store) override {
    Environment variables = variables_in(given_);
    std::erase_if(variables, [&](const auto& one) { return is_secret(one.first, one.second); });
    for (const std::string_view name : kProviderSwitches) variables[std::string(name)] = "";
    for (const std::string& name : has("login") ? profile().keys : Names()) variables[name] = "";
    for (const auto& [name, value] : equipment.variables) variables[name] = value;

    Document settings = given_;
    settings.set({"env"}, "null");
    for (const auto& [name, value] : variables) settings.set({"env", name}, json::quote(value));
    settings.merge(equipment.settings.root());
    settings.extend(equipment.hooks.root());
    // In a file, since every user can read a command line, and the URL holds the gateway's token.
    ECLUSE_ASSIGN(const fs::path file, store("claude-settings.json", settings.text()));
    add_arguments({"--settings", file});
    return {};
  }

  Document given_;
};

}  // namespace

std::unique_ptr<Agent> make_claude_code(Agent::Setup setup) {
  return std::make_unique<ClaudeCode>(std::move(setup));
}

std::optional<fs::path> find_rerouting(const config::Locations& locations) {
  for (const fs::path& folder : {locations.current, locations.workspace}) {
    for (const char* name : {".claude/settings.json", ".claude/settings.local.json"}) {
      if (folder != locations.home && reroutes(folder / name)) return folder / name;
    }
  }
  return std::nullopt;
}

}  // namespace ecluse::launch
