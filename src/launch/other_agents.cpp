#include <algorithm>

#include "base/utf16.h"
#include "launch/agents.h"

namespace ecluse::launch {
namespace {

Environment read_dotenv(const fs::path& file) {
  const std::string text = to_utf8(read_file(file, kMiB).value_or(""));
  Environment variables;
  for (std::string_view line : split(without_byte_order_mark(text), '\n')) {
    line = trim(line);
    if (line.starts_with("export ")) line.remove_prefix(7);
    const std::size_t equals = line.find('=');
    if (equals == std::string_view::npos || line.starts_with('#')) continue;
    std::string_view value = trim(line.substr(equals + 1));
    const bool is_quoted = value.starts_with('"') || value.starts_with('\'');
    value = is_quoted ? value.substr(1, value.find(value[0], 1) - 1)
                      : trim(value.substr(0, value.find('#')));
    variables[std::string(trim(line.substr(0, equals)))] = value;
  }
  return variables;
}

// It also takes variables from .env files, which in the sandbox are absent or hold markers.
class GeminiCli final : public Agent {
 public:
  using Agent::Agent;

 private:
  Result<> read_own_settings() override {
    // A project's file may give a key, but never an address.
    for (const fs::path& folder : {locations().current, locations().workspace}) {
      for (const char* name : {".gemini/.env", ".env"}) {
        Environment found = read_dotenv(folder / name);
        own_variables_.insert(found.extract(profile().keys[0]));
      }
    }
    for (const fs::path& file : {path_of(".env"), locations().home / ".env"}) {
      for (const auto& [name, value] : read_dotenv(file)) {
        if (!name.starts_with("GEMINI_") && !name.starts_with("GOOGLE_") &&
            !name.starts_with("CODE_ASSIST_")) {
          continue;
        }
        if (!value.empty() && StoredKeys::is_reference(variable(name))) own_variables_.erase(name);
        const bool is_new = own_variables_.try_emplace(name, value).second;
        if (is_new && !gateway::is_credential_header(name)) equipment_.variables[name] = value;
      }
    }
    StoredKeys::yield_to_own_key(gateway::kGeminiRoute, own_variables_);
    return Agent::read_own_settings();
  }
};

// Its settings can give each model a base URL, which no variable overrides.
class Grok final : public Agent {
 public:
  using Agent::Agent;

 private:
  Result<> add_own_providers() override {
    for (const auto [name, url] : own_settings_.at("endpoints").members()) {
      if (name.text().ends_with("base_url")) ECLUSE_TRY(add("xai/", url.text(), {}));
    }
    for (const auto [name, model] : own_settings_.at("model").members()) {
      if (model["base_url"].is_string()) ECLUSE_TRY(add("", model["base_url"].text(), model));
    }
    return {};
  }

  Result<> add(std::string_view family, const std::string& url, json::Value model) {
    if (!has("sandbox")) {
      return refuse(
          "its config.toml names a base URL, which ecluse can replace only in the sandbox");
    }
    auto route = std::ranges::find(routes_, url, &gateway::Route::upstream);
    if (route == routes_.end()) {
      route = routes_.insert(route, {fmt::format("{}own-{}", family, routes_.size()), url});
    }
    equipment_.swaps[url] = fmt::format("{{url:{}}}", route->name);
    Names& keys = route->key_variables;
    for (const std::string& name : strings_in(model["env_key"])) keys.push_back(name);
    keys.push_back(model["env_key"].text());
    hold(route->name, model["api_key"].text());
    return {};
  }
};

}  // namespace

std::unique_ptr<Agent> make_gemini_cli(Agent::Setup setup) {
  return std::make_unique<GeminiCli>(std::move(setup));
}

std::unique_ptr<Agent> make_grok(Agent::Setup setup) {
  return std::make_unique<Grok>(std::move(setup));
}

}  // namespace ecluse::launch
