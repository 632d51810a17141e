// One workspace's settings, its models, and the stored keys.

#include <algorithm>
#include <array>

#include "config/editing.h"
#include "console/api.h"
#include "egress/providers.h"
#include "keychain/keychain.h"
#include "models/install.h"
#include "models/selection.h"
#include "sandbox/exposure.h"

namespace ecluse::console {
namespace {

using config::Locations;
using config::Scope;
using config::Settings;

// The console changes these and no others: some of the rest name programs to run.
constexpr auto kValues = std::to_array<std::string_view>(
    {"injection.content", "injection.rules", "injection.action", "audit.private"});
constexpr auto kLists =
    std::to_array<std::string_view>({"egress.allow", "egress.allow_private", "sandbox.expose"});

Result<std::string> setting_among(const Request& request, std::span<const std::string_view> names) {
  std::string name = request.body["name"].text();
  if (std::ranges::count(names, name) == 0) return fail("the console does not change that setting");
  return name;
}

// Each entry says where it is written, since lists add up.
Result<Json> list_json(const Locations& where, std::string_view name,
                       const std::vector<std::string>& entries) {
  ECLUSE_ASSIGN(auto everywhere, read_list(where, Scope::kEverywhere, name));
  ECLUSE_ASSIGN(auto here, read_list(where, Scope::kWorkspace, name));
  return array_of(entries, [&](const std::string& entry) {
    const std::string_view scope = std::erase(everywhere, entry) > 0 ? "everywhere"
                                   : std::erase(here, entry) > 0     ? "workspace"
                                                                     : "elsewhere";
    return object({{"name", name}, {"value", entry}, {"scope", scope}});
  });
}

Json models_json(const Locations& where, const Settings& settings) {
  std::vector<std::string> names;
  const auto add = [&](const std::string& name) {
    if (name == models::kBuiltIn || name == models::kNone) return;
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  };
  for (const models::CatalogueEntry& entry : models::catalogue()) add(entry.id);
  for (const models::Stored& model : models::installed(where)) add(models::full_name(model.name));
  for (const auto source : models::kSources) add(models::switched_on(settings, source));
  names.emplace_back(models::kNone);
  return array_of(names, [&](const std::string& name) {
    std::vector<std::string_view> detectors;
    for (const auto source : models::kSources) {
      if (models::switched_on(settings, source) == name) {
        detectors.push_back(models::name_of(source));
      }
    }
    const models::CatalogueEntry* listed = models::in_catalogue(name);
    const models::CatalogueEntry facts = listed ? *listed : models::CatalogueEntry();
    return object({{"name", name},
                   {"about", facts.about},
                   {"licence", facts.licence},
                   {"gated", facts.gated},
                   {"untested", listed != nullptr && !facts.tested},
                   {"installed", models::find_installed(where, name).has_value()},
                   {"detectors", array_of(detectors)}});
  });
}

// Switching off leaves a detector alone that uses another model.
Result<> switch_model(const Locations& where, const std::string& name, bool on) {
  ECLUSE_ASSIGN(const Settings settings, Settings::load(where));
  for (const auto source : models::kSources) {
    if (!on && models::switched_on(settings, source) != name) continue;
    ECLUSE_TRY(config::set_value(where, Scope::kWorkspace, models::setting_for(source),
                                 on ? name : std::string(models::kBuiltIn)));
  }
  return {};
}

// With no plan, the model is here already.
Result<Json> bring_up(const Locations& where, const std::string& name,
                      const std::optional<models::Plan>& plan, Task& task,
                      const std::stop_token& stop) {
  const models::Job job{[&](models::Stage stage, std::uint64_t done, std::uint64_t total) {
                          task.advance(stage == models::Stage::kFetching ? "fetching" : "measuring",
                                       done, total);
                        },
                        [&] { return stop.stop_requested(); }};
  ECLUSE_ASSIGN(const Settings settings, Settings::load(where));
  if (plan) {
    ECLUSE_TRY(models::install(where, settings, *plan, job));
  } else if (name != models::kNone) {
    ECLUSE_ASSIGN(models::Loaded model, models::load_by_name(where, settings, name));
    ECLUSE_TRY(models::with_thresholds(where, settings, std::move(model), job));
  }
  ECLUSE_TRY(job.go_on());
  ECLUSE_TRY(switch_model(where, name, true));
  return Json();
}

Result<std::string> list_entry(const Locations& where, std::string_view list,
                               std::string_view typed) {
  if (list != "sandbox.expose") {
    const Result<egress::Rule> rule = egress::rule_to_allow(typed);
    if (!rule) return fail("that host cannot be allowed: {}", rule.error().message);
    return rule->text();
  }
  Result<std::string> name = sandbox::name_to_expose(
      typed.starts_with("~/") ? where.home / typed.substr(2) : fs::path(typed), where);
  if (!name) return fail("that file cannot be exposed: {}", name.error().message);
  return name;
}

}  // namespace

Result<Json> get_settings(const Request& request) {
  ECLUSE_ASSIGN(const Locations where, request.locations());
  ECLUSE_ASSIGN(const Settings settings, Settings::load(where));
  ECLUSE_ASSIGN(const Json hosts, list_json(where, "egress.allow", settings.allowed_hosts));
  ECLUSE_ASSIGN(const Json private_hosts,
                list_json(where, "egress.allow_private", settings.allowed_private_hosts));
  ECLUSE_ASSIGN(const Json exposed, list_json(where, "sandbox.expose", settings.exposed_files));
  const auto keys = keychain::Keychain(where.state, settings.key_helper).names();
  return object({{"file", (where.settings / config::kPersonalSettingsFile).native()},
                 {"content", settings.detect_in_content},
                 {"rules", settings.detect_in_rules},
                 {"action", name_of(settings.injection_action)},
                 {"private", settings.private_mode},
                 {"hosts", hosts},
                 {"private_hosts", private_hosts},
                 {"exposed", exposed},
                 {"keys", array_of(keys)},
                 {"models", models_json(where, settings)},
                 {"warnings", array_of(settings.warnings)}});
}

Result<Json> post_setting(const Request& request) {
  ECLUSE_ASSIGN(const Locations where, request.locations());
  ECLUSE_ASSIGN(const std::string name, setting_among(request, kValues));
  const json::Value value = request.body["value"];
  ECLUSE_TRY(config::set_value(where, Scope::kWorkspace, name,
                               value.type() == json::Type::kBoolean
                                   ? config::Scalar(value.raw() == "true")
                                   : config::Scalar(value.text())));
  ECLUSE_ASSIGN(const Settings settings, Settings::load(where));
  for (const Settings::Assignment& now : settings.describe()) {
    if (now.name == name && now.value != value.raw()) {
      return fail("that was saved, but {} keeps {} at {}", now.origin, name, now.value);
    }
  }
  return Json();
}

Result<Json> post_list(const Request& request) {
  ECLUSE_ASSIGN(const Locations where, request.locations());
  ECLUSE_ASSIGN(const std::string name, setting_among(request, kLists));
  const Scope scope =
      request.body["scope"].is("everywhere") ? Scope::kEverywhere : Scope::kWorkspace;
  if (const json::Value unwanted = request.body["remove"]) {
    ECLUSE_TRY(config::remove_from_list(where, scope, name, unwanted.text()));
    return Json();
  }
  ECLUSE_ASSIGN(const std::string entry, list_entry(where, name, trim(request.body["add"].text())));
  ECLUSE_TRY(config::add_to_list(where, scope, name, entry));
  return Json();
}

// A value goes in, and no route gives one out.
Result<Json> post_key(const Request& request) {
  ECLUSE_ASSIGN(const Locations where, request.locations());
  ECLUSE_ASSIGN(const Settings settings, Settings::load(where));
  const keychain::Keychain keys(where.state, settings.key_helper, [](std::string_view) {});
  if (const json::Value unwanted = request.body["remove"]) {
    ECLUSE_ASSIGN(const bool was_shown, keys.remove(unwanted.text()));
    if (!was_shown) return fail("the keychain did not show that key, so it may still be there");
    return Json();
  }
  ECLUSE_TRY(keys.set(request.body["name"].text(), request.body["value"].text()));
  return Json();
}

// A download starts only once the request names its exact size and revision. Until then, the reply
// is an offer.
Result<Json> post_model(const Request& request) {
  ECLUSE_ASSIGN(const Locations where, request.locations());
  const std::string name = models::full_name(request.body["name"].text());
  if (request.body["on"].raw() != "true") {
    return switch_model(where, name, false).map([] { return Json(); });
  }
  std::optional<models::Plan> plan;
  if (name != models::kNone && !models::find_installed(where, name)) {
    ECLUSE_ASSIGN(plan, models::plan_download(
                            where, name, {.is_cancelled = [&] { return request.is_abandoned(); }}));
    const json::Value agreed = request.body["agreed"];
    if (agreed["bytes"].raw() != std::to_string(plan->bytes) ||
        !agreed["revision"].is(plan->offer.revision)) {
      return object({{"bytes", plan->bytes},
                     {"size", models::show_size(plan->bytes)},
                     {"bytes_here", plan->bytes_here},
                     {"revision", plan->offer.revision},
                     {"folder", where.models.native()}});
    }
  }
  Task& task = request.shared.download;
  ECLUSE_TRY(task.start(object({{"workspace", where.workspace.native()}, {"name", name}}),
                        std::bind_front(bring_up, where, name, plan, std::ref(task))));
  return Json();
}

}  // namespace ecluse::console
