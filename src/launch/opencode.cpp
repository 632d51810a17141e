#include <fmt/format.h>

#include <algorithm>

#include "launch/agents.h"
#include "launch/hook_setup.h"

namespace ecluse::launch {
namespace {

constexpr const char* kInlineSettings = "OPENCODE_CONFIG_CONTENT";
constexpr const char* kManagedFolder = "/etc/opencode";
constexpr std::size_t kSettingsFolder = 1;

bool lists(json::Value list, const std::string& name) {
  return std::ranges::count(strings_in(list), name) > 0;
}

// It has many providers at once. Each that can be guarded gets a route, and only those are enabled,
// so that a repository cannot add one.
class OpenCode final : public Agent {
 public:
  using Agent::Agent;
  [[nodiscard]] bool takes_settings_inline() const override { return true; }

 private:
  Result<> read_own_settings() override {
    std::vector<fs::path> files;
    for (const std::string& name : profile().folders[kSettingsFolder].copies) {
      files.push_back(path_of(name, kSettingsFolder));
    }
    const fs::path more = variable("OPENCODE_CONFIG_DIR");
    for (const char* name : {"opencode.json", "opencode.jsonc"}) {
      if (!more.empty()) files.push_back(more / name);
      const fs::path managed = fs::path(kManagedFolder) / name;
      const Document settings = Document::read(managed).value_or(Document());
      if (settings.at("provider") || settings.at("enabled_providers")) {
        return refuse(fmt::format("{} sets its providers and outranks ecluse", managed.native()));
      }
    }
    for (const fs::path& file : files) {
      const auto layer = Document::read(file);
      if (!layer) return refuse(layer.error().message);
      own_settings_.merge(layer->root());
    }
    auto given = Document::parse(variable(kInlineSettings));
    if (!given) return refuse(fmt::format("{}: {}", kInlineSettings, given.error().message));
    given_ = *std::move(given);
    own_settings_.merge(given_.root());
    stored_ = Document::read(path_of("auth.json")).value_or(Document());
    return {};
  }

  // A value may be "{env:NAME}" or "{file:PATH}".
  [[nodiscard]] std::string resolved(json::Value value) const {
    std::string text = value.text();
    if (text.starts_with("{file:") && text.ends_with('}')) {
      const fs::path file = path_of(text.substr(6, text.size() - 7), kSettingsFolder);
      return std::string(trim(read_file(file).value_or("")));
    }
    for (std::size_t at = 0; (at = text.find("{env:", at)) != std::string::npos; ++at) {
      const std::size_t end = std::min(text.find('}', at), text.size());
      text.replace(at, end + 1 - at, variable(text.substr(at + 5, end - at - 5)));
    }
    return text;
  }

  [[nodiscard]] json::Value known(const std::string& id) const {
    return profile().extra["providers"][id];
  }
  [[nodiscard]] json::Value own(const std::string& id) const {
    return own_settings_.at("provider")[id];
  }

  [[nodiscard]] std::string key_of(const std::string& id) const {
    std::string key = resolved(own(id)["options"]["apiKey"]);
    if (key.empty()) key = stored_.root()[id]["key"].text();
    for (const json::Value names : {own(id)["env"], known(id)["keys"]}) {
      for (const std::string& name : strings_in(names)) key = key.empty() ? variable(name) : key;
    }
    return key;
  }

  [[nodiscard]] std::string upstream_of(const std::string& id) const {
    for (const json::Value given : {own(id)["options"]["baseURL"], own(id)["api"]}) {
      if (given.is_string()) return resolved(given);
    }
    std::string url = variable(known(id)["variable"].text());
    if (url.empty()) url = known(id)["upstream"].text();
    while (url.ends_with('/')) url.pop_back();
    const std::string version = known(id)["version"].text();
    return url.ends_with(version) ? url : url + version;
  }

  // One that cannot be read, or whose names come from variables, could move any provider.
  void read_project_settings() {
    for (fs::path folder = locations().current;; folder = folder.parent_path()) {
      for (const char* name : {"opencode.json", "opencode.jsonc", ".opencode/opencode.json",
                               ".opencode/opencode.jsonc"}) {
        const auto project = Document::read(folder / name);
        is_project_plain_ = is_project_plain_ && project;
        if (!project) continue;
        json::for_each_string(project->root(), [&](json::Value string, json::Value key) {
          is_project_plain_ = is_project_plain_ && (key || !contains(string.text(), "{"));
        });
        for (const auto [id, provider] : project->at("provider").members()) {
          json::for_each_string(provider, [&, moved = id](json::Value, json::Value key) {
            if (key.is("baseURL") || key.is("api")) moved_by_project_[moved.text()] = folder / name;
          });
        }
      }
      if (folder == locations().workspace || !folder.has_relative_path()) return;
    }
  }

  // Nothing, once it has a route.
  std::string why_not_guarded(const std::string& id) {
    const json::Value extra = profile().extra;
    const bool has_login = stored_.root()[id]["type"].is("oauth") &&
                           !equipment_.variables.contains("OPENCODE_AUTH_CONTENT");
    const bool is_inspected = lists(extra["inspected"], id);
    if ((has_login || is_inspected) && !has("sandbox")) return "only the sandbox can guard it";
    bool is_readable = !lists(extra["unreadable"], id);
    const auto check = [&](json::Value library) {
      is_readable = is_readable && (!library || lists(extra["libraries"], library.text()));
    };
    check(own(id)["npm"]);
    for (const json::Member model : own(id)["models"].members())
      check(model.value["provider"]["npm"]);
    if (!is_readable) return "ecluse cannot read its format";
    if (has_login && id == "openai") {
      equipment_.settings.set({"provider", id, "options", "baseURL"}, known(id)["upstream"].raw());
      return "";
    }

    std::string route = "opencode";
    if (const std::string upstream = upstream_of(id); !upstream.empty()) {
      route = fmt::format("provider-{}", routes_.size());
      routes_.push_back({route, upstream});
      equipment_.settings.set({"provider", id, "options", "baseURL"},
                              json::quote(fmt::format("{{url:{}}}", route)));
    } else if (!is_inspected) {
      return "ecluse does not know its address: set its options.baseURL in your own opencode.json";
    } else if (!is_project_plain_ || moved_by_project_.contains(id)) {
      return "this repository's settings could send it elsewhere";
    }
    if (const std::string token = hold(route, key_of(id)); !token.empty() && !has_login) {
      equipment_.settings.set({"provider", id, "options", "apiKey"}, json::quote(token));
    }
    return "";
  }

  // The providers that the person has set up.
  std::set<std::string> find_providers() {
    std::set<std::string> ids;
    for (const json::Value table : {own_settings_.at("provider"), stored_.root()}) {
      for (const auto [id, value] : table.members()) {
        if (!value["type"].is("wellknown")) ids.insert(id.text());
      }
    }
    for (const json::Member provider : profile().extra["providers"].members()) {
      if (!key_of(provider.key.text()).empty()) ids.insert(provider.key.text());
    }
    for (const std::string& id : ids) {
      // A key that no route comes to hold is blank in the sandbox.
      for (const json::Value key : {own(id)["options"]["apiKey"], stored_.root()[id]["key"]}) {
        equipment_.swaps[key.text()] = "";
      }
    }
    for (const std::string& id : strings_in(profile().extra["inspected"])) {
      if (has("sandbox")) ids.insert(id);
    }
    const json::Value enabled = own_settings_.at("enabled_providers");
    std::erase_if(ids, [&](const std::string& id) {
      return lists(own_settings_.at("disabled_providers"), id) || (enabled && !lists(enabled, id));
    });
    return ids;
  }

  Result<> add_own_providers() override {
    const Names models = find_options({"-m", "--model"});
    const std::string model = models.empty() ? own_settings_.at("model").text() : models.back();
    const std::string chosen = model.substr(0, model.find('/'));
    read_project_settings();
    std::set<std::string> ids = find_providers();
    if (contains(model, "/") && !known(chosen)) ids.insert(chosen);
    Names enabled;
    for (const std::string& id : ids) {
      const std::string why = why_not_guarded(id);
      if (why.empty()) {
        enabled.push_back(json::quote(id));
      } else if (id == chosen) {
        return refuse(fmt::format("its provider is {}, and {}", printable(id), why));
      } else {
        notes_.push_back(fmt::format("OpenCode's provider {} was left out: {}.", id, why));
      }
    }
    for (const auto& [id, file] : moved_by_project_) {
      notes_.push_back(fmt::format(
          "A repository cannot say where OpenCode's provider {} is. If you trust {}, copy that "
          "provider into your own settings.",
          id, file));
    }
    equipment_.settings.set({"enabled_providers"}, fmt::format("[{}]", fmt::join(enabled, ",")));
    return {};
  }

  Result<> deliver(Equipment& equipment, const sandbox::IsSecret& /*is_secret*/,
                   const Store& store) override {
    Document settings = given_;
    for (const json::Member provider : given_.at("provider").members()) {
      if (!provider.value["options"]["apiKey"]) continue;
      settings.set({"provider", provider.key.text(), "options", "apiKey"}, R"("")");
    }
    settings.merge(equipment.settings.root());
    ECLUSE_ASSIGN(const fs::path plugin, store("ecluse-plugin.js", hook_settings("opencode").text));
    equipment.hooks.set({"plugin"}, fmt::format("[{}]", json::quote("file://" + plugin.native())));
    settings.extend(equipment.hooks.root());
    equipment.variables[kInlineSettings] = settings.text();
    return {};
  }

  Environment moved_by_project_;  // Providers, and the files that give each an address.
  bool is_project_plain_ = true;
  Document given_;
  Document stored_;  // Its logins and keys.
};

}  // namespace

std::unique_ptr<Agent> make_opencode(Agent::Setup setup) {
  return std::make_unique<OpenCode>(std::move(setup));
}

}  // namespace ecluse::launch
