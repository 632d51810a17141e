#include <algorithm>

#include "launch/agents.h"

namespace ecluse::launch {
namespace {

constexpr const char* kSystemSettings = "/etc/codex/config.toml";
constexpr const char* kManagedSettings = "/etc/codex/managed_config.toml";
constexpr const char* kKeyVariable = "CODEX_API_KEY";
constexpr const char* kCustomRoute = "custom";

// Its option parts a name at each dot, quoted or not.
void flatten(const std::string& name, json::Value value, Names& arguments) {
  bool has_plain_names = !value.members().empty();
  for (const json::Member member : value.members()) {
    has_plain_names = has_plain_names && member.key.text().find_first_of(".=") == std::string::npos;
  }
  if (!has_plain_names) {
    arguments.insert(arguments.end(), {"-c", fmt::format("{}={}", name, as_toml(value))});
    return;
  }
  for (const auto [key, inner] : value.members()) {
    flatten(fmt::format("{}.{}", name, key.text()), inner, arguments);
  }
}

// Its settings come in layers, of which the last -c is the highest.
class Codex final : public Agent {
 public:
  using Agent::Agent;
  [[nodiscard]] bool takes_settings_inline() const override { return true; }

 private:
  Result<> read_own_settings() override {
    std::vector<fs::path> files = {kSystemSettings};
    if (!has_option("--ignore-user-config")) files.push_back(path_of("config.toml"));
    for (const std::string& name : find_options({"-p", "--profile"})) {
      files.push_back(path_of(name + ".config.toml"));
    }
    for (const fs::path& file : files) {
      const auto layer = Document::read(file);
      if (!layer) return refuse(layer.error().message);
      own_settings_.merge(layer->root());
    }
    given_ = take_options({"-c", "--config"});
    for (const std::string_view option : given_) add_own_setting(option);

    const Document managed = Document::read(kManagedSettings).value_or(Document());
    for (const char* name : {"openai_base_url", "model_provider", "model_providers"}) {
      if (!managed.at(name)) continue;
      return refuse(fmt::format("{} sets {} and outranks ecluse", kManagedSettings, name));
    }
    choose_provider();
    return {};
  }

  // A value that is not TOML is a string.
  void add_own_setting(std::string_view option) {
    const std::size_t equals = std::min(option.find('='), option.size());
    const std::vector<std::string_view> path = split(trim(option.substr(0, equals)), '.');
    const std::string_view value = trim(option.substr(std::min(equals + 1, option.size())));
    const auto parsed = Document::parse(fmt::format("value = {}", value), Document::Format::kToml);
    const std::string text = parsed ? std::string(parsed->at("value").raw()) : json::quote(value);
    own_settings_.set({path.begin(), path.end()}, text);
    if (path[0] == "hooks") given_hooks_.set({path.begin(), path.end()}, text);
  }

  void choose_provider() {
    provider_ = own_settings_.at("model_provider").text();
    if (has_option("--oss")) {
      const Names given = find_options({"--local-provider"});
      provider_ = given.empty() ? own_settings_.at("oss_provider").text() : given.back();
      if (provider_.empty()) provider_ = "ollama";
    }
    if (!provider_.empty() && provider_ != "openai") {
      facts_.insert("custom");
      if (own_provider()["requires_openai_auth"].raw() != "true") facts_.insert("key");
    }
    // In its own order of rank. It takes OPENAI_API_KEY only when it logs in.
    stored_key_ =
        Document::read(path_of("auth.json")).value_or(Document()).at("OPENAI_API_KEY").text();
    if (!variable(kKeyVariable).empty()) return;
    if (!stored_key_.empty() && own_settings_.at("forced_login_method").text() != "chatgpt" &&
        !has_stored_login()) {
      own_variables_[kKeyVariable] = stored_key_;
    } else if (!variable("OPENAI_API_KEY").empty()) {
      own_variables_[kKeyVariable] = variable("OPENAI_API_KEY");
    }
  }

  [[nodiscard]] bool has_stored_login() const {
    const Document stored = Document::read(path_of("auth.json")).value_or(Document());
    return stored.at("tokens").is_object() && !stored.at("auth_mode").is("apikey");
  }

  [[nodiscard]] json::Value own_provider() const {
    return own_settings_.at("model_providers")[provider_];
  }

  Result<> add_own_providers() override {
    // Those that this run does not use are left with no key.
    equipment_.swaps[stored_key_] = "";
    for (const json::Member provider : own_settings_.at("model_providers").members()) {
      equipment_.swaps[provider.value["experimental_bearer_token"].text()] = "";
    }
    if (!has("custom")) return {};
    equipment_.settings.set({"model_provider"}, json::quote(provider_));
    if (provider_ == "ollama" || provider_ == "lmstudio") return add_local_provider();

    const json::Value provider = own_provider();
    if (!provider["base_url"].is_string() || provider["aws"] ||
        provider_.starts_with("amazon-bedrock")) {
      return refuse(
          fmt::format("ecluse can guard the provider {} only if it has a base_url and does not "
                      "sign its requests",
                      printable(provider_)));
    }
    Names keys = {provider["env_key"].text()};
    if (provider["requires_openai_auth"].raw() == "true") keys.emplace_back(kKeyVariable);
    routes_.push_back({kCustomRoute, provider["base_url"].text(), keys});
    hold(kCustomRoute, provider["experimental_bearer_token"].text());
    if (provider["requires_openai_auth"].raw() == "true") hold(kCustomRoute, stored_key_);
    equipment_.settings.set({"model_providers", provider_, "base_url"}, R"("{url:custom}")");
    return {};
  }

  Result<> add_local_provider() {
    std::string port = variable("CODEX_OSS_PORT");
    if (port.empty()) port = provider_ == "ollama" ? "11434" : "1234";
    std::string upstream = variable("CODEX_OSS_BASE_URL");
    if (upstream.empty()) upstream = fmt::format("http://localhost:{}/v1", port);
    // It asks Ollama for its models beside /v1, not under it.
    const std::string_view version = upstream.ends_with("/v1") ? "/v1" : "";
    routes_.push_back({kCustomRoute, upstream.substr(0, upstream.size() - version.size())});
    equipment_.variables["CODEX_OSS_BASE_URL"] = fmt::format("{{url:custom}}{}", version);
    if (has_option("--oss")) equipment_.settings.set({"oss_provider"}, json::quote(provider_));
    return {};
  }

  Result<> deliver(Equipment& equipment, const sandbox::IsSecret& /*is_secret*/,
                   const Store& /*store*/) override {
    Names arguments;
    for (const std::string& option : given_) arguments.insert(arguments.end(), {"-c", option});
    given_hooks_.extend(equipment.hooks.root());
    equipment.hooks = given_hooks_;
    equipment.settings.merge(equipment.hooks.root());
    for (const auto [key, value] : equipment.settings.root().members()) {
      flatten(key.text(), value, arguments);
    }
    add_arguments(arguments);
    return {};
  }

  Names given_;
  Document given_hooks_;
  std::string provider_;
  std::string stored_key_;
};

}  // namespace

std::unique_ptr<Agent> make_codex(Agent::Setup setup) {
  return std::make_unique<Codex>(std::move(setup));
}

}  // namespace ecluse::launch
