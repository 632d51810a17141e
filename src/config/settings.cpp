#include "config/settings.h"

#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <thread>

#include "base/json.h"
#include "base/text.h"
#include "config/spelling.h"
#include "config/toml_text.h"
#include "config/trust.h"

// No error here quotes the file: a repository can make its settings file a link to a secret.
namespace ecluse::config {
namespace {

std::string origin_of(const toml::source_region& source) {
  return fmt::format("{}:{}", source.path ? *source.path : "", source.begin.line);
}

// A value in a file, and the name of the setting that it is for.
struct Value {
  const toml::node& node;
  std::string_view name;

  [[nodiscard]] tl::unexpected<Error> must_be(std::string_view wanted) const {
    return fail("{}: {} must be {}", origin_of(node.source()), name, wanted);
  }
};

Result<> read(Value value, bool& out) {
  if (!value.node.is_boolean()) return value.must_be("true or false, without quotes");
  out = value.node.as_boolean()->get();
  return {};
}

Result<> read(Value value, std::string& out) {
  if (!value.node.is_string()) return value.must_be("text in quotes");
  out = value.node.as_string()->get();
  return {};
}

// The place among `names` of the value, in any letter case.
Result<std::size_t> read_choice(Value value, std::span<const std::string_view> names) {
  const auto name = std::ranges::find(names, lowercase(value.node.value_or(std::string_view())));
  if (name != names.end()) return name - names.begin();
  return value.must_be(fmt::format(
      R"("{}" or "{}")", fmt::join(names.first(names.size() - 1), R"(", ")"), names.back()));
}

constexpr std::array<std::string_view, 4> kActionNames = {"log", "wrap", "ask", "block"};

Result<> read(Value value, InjectionAction& out) {
  return read_choice(value, kActionNames).map([&](std::size_t at) { out = InjectionAction(at); });
}

constexpr std::array<std::string_view, 3> kAuthNames = {"auto", "login", "key"};

Result<> read(Value value, Auth& out) {
  return read_choice(value, kAuthNames).map([&](std::size_t at) { out = Auth(at); });
}

Result<> read(Value value, HeaderTemplates& out) {
  constexpr std::string_view kForm = R"(a table, as in { Authorization = "Bearer {key:NAME}" })";
  if (!value.node.is_table()) return value.must_be(kForm);
  for (const auto& [name, text] : *value.node.as_table()) {
    if (!text.is_string()) return value.must_be(kForm);
    out[lowercase(name.str())] = text.as_string()->get();
  }
  return {};
}

Result<> read(Value value, SecretRule& out);
Result<> read(Value value, McpKey& out);

// A list grows with each file and section.
template <typename Item>
Result<> read(Value value, std::vector<Item>& out) {
  if (!value.node.is_array()) {
    return value.must_be(std::is_same_v<Item, std::string>
                             ? R"(a list, as in ["one", "two"])"
                             : fmt::format("a list of tables, each under [[{}]]", value.name));
  }
  const std::string name = fmt::format("each item of {}", value.name);
  for (const toml::node& item : *value.node.as_array()) {
    ECLUSE_TRY(read({item, name}, out.emplace_back()));
  }
  return {};
}

std::string show(bool value) { return value ? "true" : "false"; }
std::string show(const std::string& text) { return json::quote(text); }
std::string show(InjectionAction action) { return json::quote(name_of(action)); }
std::string show(Auth auth) { return json::quote(kAuthNames.at(static_cast<std::size_t>(auth))); }
std::string show(const McpKey& key) { return fmt::format("{{ name = {} }}", show(key.name)); }
std::string show(const SecretRule& rule) { return fmt::format("{{ id = {} }}", show(rule.id)); }

// A value may be a secret.
std::string show(const HeaderTemplates& headers) {
  std::string text;
  for (const auto& header : headers) {
    text += fmt::format(R"({} {} = "********")", text.empty() ? "" : ",", show(header.first));
  }
  return '{' + text + (text.empty() ? "}" : " }");
}

template <typename Item>
std::string show(const std::vector<Item>& items) {
  std::string text;
  for (const Item& item : items) text += (text.empty() ? "" : ", ") + show(item);
  return '[' + text + ']';
}

template <typename Target>
struct Access {
  Result<> (*assign)(Value, Target&);
  std::string (*show)(const Target&);
};

template <typename Class, typename Member>
Class owner_of(Member Class::*);

// NOLINTBEGIN(readability-identifier-naming): they read as kinds of setting in the tables below.
template <auto kMember, typename Target = decltype(owner_of(kMember))>
constexpr Access<Target> plain{[](Value value, Target& out) { return read(value, out.*kMember); },
                               [](const Target& from) { return show(from.*kMember); }};

template <auto kMember, std::int64_t kLeast, std::int64_t kMost, std::int64_t kUnit = 1>
constexpr Access<Settings> number{
    [](Value value, Settings& out) -> Result<> {
      const std::int64_t given = value.node.value_exact<std::int64_t>().value_or(kLeast - 1);
      if (given < kLeast || given > kMost) {
        return value.must_be(fmt::format("a whole number from {} to {}", kLeast, kMost));
      }
      out.*kMember = static_cast<std::remove_reference_t<decltype(out.*kMember)>>(given * kUnit);
      return {};
    },
    [](const Settings& from) {
      return std::to_string(from.*kMember / std::remove_cvref_t<decltype(from.*kMember)>(kUnit));
    }};
// NOLINTEND(readability-identifier-naming)

Result<> read_precision(Value value, Settings& out) {
  constexpr std::array<std::string_view, 3> kNames = {"bf16", "f32", "int8"};
  return read_choice(value, kNames).map([&](std::size_t at) {
    out.model_precision = kNames.at(at);
  });
}

Result<> read_endpoint(Value value, Settings& out) {
  constexpr std::string_view kLogs = "/v1/logs";
  std::string& url = out.audit_endpoint;
  ECLUSE_TRY(read(value, url));
  // They were meant for another collector. A table's keys come sorted, so its own headers follow.
  out.audit_headers.clear();
  if (url.empty()) return {};
  while (url.ends_with('/')) url.pop_back();
  if (!(url.starts_with("http://") || url.starts_with("https://")) ||
      url.find_first_of("@?# ") != std::string::npos) {
    return value.must_be(R"(a URL with no login or query, as in "https://otel.example:4318")");
  }
  if (!url.ends_with(kLogs)) url += kLogs;
  return {};
}

// What the repository's file may do with a setting.
enum class Repository : std::uint8_t {
  kMayNotSet,
  kMayTurnOn,
  kMayAdd,
  kMayBeStricter,
  kNever,        // Not even when it is trusted.
  kGeneralOnly,  // Nor may a workspace's section.
};
using enum Repository;

template <typename Target>
struct Key {
  std::string_view name;
  Access<Target> access;
  Repository repository = kMayNotSet;
};

constexpr auto kSettings = std::to_array<Key<Settings>>({
    {"agent.auth", plain<&Settings::auth>},
    {"audit.endpoint", {read_endpoint, plain<&Settings::audit_endpoint>.show}, kNever},
    {"audit.headers", plain<&Settings::audit_headers>, kNever},
    {"audit.private", plain<&Settings::private_mode>},
    {"egress.allow", plain<&Settings::allowed_hosts>},
    {"egress.allow_private", plain<&Settings::allowed_private_hosts>},
    {"egress.inspect", plain<&Settings::inspected_routes>},
    {"egress.logins", plain<&Settings::login_routes>},
    {"egress.offer", plain<&Settings::offer_hosts>},
    {"gateway.max_body_mb", number<&Settings::max_body_bytes, 1, 2047, kMiB>},
    {"gateway.upstream_timeout_seconds", number<&Settings::upstream_timeout, 1, 86'400>},
    {"git.strip_attribution", plain<&Settings::strip_attribution>, kMayTurnOn},
    {"injection.action", plain<&Settings::injection_action>, kMayBeStricter},
    {"injection.budget_ms", number<&Settings::classifier_budget, 1, 50'000>},
    {"injection.content", plain<&Settings::detect_in_content>, kMayTurnOn},
    {"injection.content_model", plain<&Settings::content_model>},
    {"injection.rules", plain<&Settings::detect_in_rules>, kMayTurnOn},
    {"injection.rules_model", plain<&Settings::rules_model>},
    {"journal.keep_days", number<&Settings::journal_age, 1, 36'500>, kGeneralOnly},
    {"journal.keep_events", number<&Settings::journal_events, 100, 1'000'000'000>, kGeneralOnly},
    {"keys.helper", plain<&Settings::key_helper>},
    {"mcp.key", plain<&Settings::mcp_keys>},
    {"models.memory_mb", number<&Settings::model_memory_bytes, 1, 1'000'000, kMiB>},
    {"models.precision", {read_precision, plain<&Settings::model_precision>.show}},
    {"models.threads", number<&Settings::model_threads, 1, 256>},
    {"questions.timeout_seconds", number<&Settings::question_timeout, 1, 86'400>},
    {"sandbox.expose", plain<&Settings::exposed_files>},
    {"sandbox.pass_env", plain<&Settings::passed_variables>},
    {"sandbox.read", plain<&Settings::readable_paths>},
    {"sandbox.user_namespaces", plain<&Settings::user_namespaces>},
    {"sandbox.write", plain<&Settings::writable_paths>},
    {"scan.allow_fingerprints", plain<&Settings::allowed_fingerprints>, kMayAdd},
    {"scan.allow_paths", plain<&Settings::allowed_paths>, kMayAdd},
    {"secrets.rule", plain<&Settings::rules>, kMayAdd},
    {"triage.agent", plain<&Settings::triage_agent>},
    {"triage.agent_arguments", plain<&Settings::triage_agent_arguments>},
    {"triage.base_url", plain<&Settings::triage_base_url>},
    {"triage.max_turns", number<&Settings::triage_max_turns, 1, 1000>},
    {"triage.model", plain<&Settings::triage_model>},
    {"triage.prompt", plain<&Settings::triage_prompt>},
    {"triage.schema", plain<&Settings::triage_schema>},
    {"triage.small_model", plain<&Settings::triage_small_model>},
    {"triage.timeout_seconds", number<&Settings::triage_timeout, 1, 86'400>},
    {"triage.tracker_read_tool", plain<&Settings::tracker_read_tool>},
    {"triage.tracker_url", plain<&Settings::tracker_url>},
    {"triage.tracker_write_tool", plain<&Settings::tracker_write_tool>},
    {"triage.vex_author", plain<&Settings::vex_author>, kMayAdd},
    {"triage.vex_product", plain<&Settings::vex_product>, kMayAdd},
});

constexpr auto kRuleKeys = std::to_array<Key<SecretRule>>({
    {"id", plain<&SecretRule::id>},
    {"pattern", plain<&SecretRule::pattern>},
    {"keywords", plain<&SecretRule::keywords>},
    {"matches", plain<&SecretRule::matches>},
    {"ignores", plain<&SecretRule::ignores>},
});

constexpr auto kMcpKeyKeys = std::to_array<Key<McpKey>>({
    {"name", plain<&McpKey::name>},
    {"url", plain<&McpKey::url>},
    {"header", plain<&McpKey::header>},
});

tl::unexpected<Error> unknown(const toml::key& key, std::string_view name, const auto& known) {
  std::vector<std::string_view> names;
  names.reserve(known.size());
  for (const auto& row : known) names.push_back(row.name);
  const auto meant = likely_meant(name, names);
  return fail("{}: unknown setting; {}", origin_of(key.source()),
              meant ? fmt::format("did you mean {}?", *meant)
                    : fmt::format("the known ones are {}", fmt::join(names, ", ")));
}

Result<> read_table(Value value, const auto& keys, auto& out) {
  if (!value.node.is_table()) return value.must_be("a table");
  for (const auto& [key, node] : *value.node.as_table()) {
    const auto* row =
        std::ranges::find(keys, key.str(), [](const auto& each) { return each.name; });
    if (row == keys.end()) return unknown(key, key.str(), keys);
    ECLUSE_TRY(row->access.assign({node, row->name}, out));
  }
  return {};
}

Result<> read(Value value, McpKey& out) {
  ECLUSE_TRY(read_table(value, kMcpKeyKeys, out));
  if (out.name.empty() || out.url.empty()) return value.must_be("a table with a name and a url");
  return {};
}

Result<> read(Value value, SecretRule& out) {
  out.origin = origin_of(value.node.source());
  ECLUSE_TRY(read_table(value, kRuleKeys, out));
  if (out.id.empty() || out.pattern.empty()) {
    return fail("{}: a rule needs an id and a pattern", out.origin);
  }
  return {};
}

constexpr std::string_view kWorkspaces = "workspace";

enum class Place : std::uint8_t { kPersonalFile, kWorkspaceSection, kRepositoryFile, kTrustedFile };

Result<> assign(const Key<Settings>& row, const toml::node& node, Place place, Settings& out) {
  Settings alone;
  ECLUSE_TRY(row.access.assign({node, row.name}, alone));
  const std::string origin = origin_of(node.source());
  const bool tightens =
      row.repository == kMayAdd || (row.repository == kMayTurnOn && node.value_or(false)) ||
      (row.repository == kMayBeStricter && alone.injection_action >= out.injection_action);
  if (place == Place::kWorkspaceSection && row.repository == kGeneralOnly) {
    return Value{node, row.name}.must_be("set outside [workspace], since it holds for them all");
  }
  if (place >= Place::kRepositoryFile && row.repository >= kNever) {
    out.warnings.push_back(
        fmt::format("{}: {} is ignored, since only your own file may set it", origin, row.name));
    return {};
  }
  if (place == Place::kRepositoryFile && !tightens) {
    out.ignored.push_back({row.name, row.access.show(alone), origin});
    out.warnings.push_back(
        fmt::format("{}: {} is ignored, since a repository may only tighten; see `ecluse config` "
                    "and `ecluse trust`",
                    origin, row.name));
    return {};
  }
  std::string& origins = out.origins[row.name];
  origins = node.is_array() && !origins.empty() ? fmt::format("{}, {}", origins, origin) : origin;
  return row.access.assign({node, row.name}, out);
}

tl::unexpected<Error> unknown_setting(const toml::key& key, std::string_view name,
                                      const toml::node& node, Place place) {
  const std::string_view section = name.substr(0, name.find('.'));
  const std::string origin = origin_of(key.source());
  if (section == kWorkspaces && place != Place::kPersonalFile) {
    return fail("{}: [workspace] sections stand only at the top of your own file", origin);
  }
  std::vector<std::string_view> sections = {kWorkspaces};
  for (const Key<Settings>& row : kSettings)
    sections.push_back(row.name.substr(0, row.name.find('.')));
  const auto meant = likely_meant(section, sections);
  if (node.is_table() && meant && *meant != section) {
    return fail("{}: unknown section; did you mean {}?", origin, *meant);
  }
  return unknown(key, name, kSettings);
}

Result<> apply_table(const toml::table& table, const std::string& prefix, Place place,
                     Settings& out) {
  for (const auto& [key, node] : table) {
    const std::string name = prefix + std::string(key.str());
    if (name == kWorkspaces && place == Place::kPersonalFile) continue;
    const auto* row = std::ranges::find(kSettings, name, &Key<Settings>::name);
    const bool is_section = std::ranges::any_of(
        kSettings, [&](const auto& known) { return known.name.starts_with(name + "."); });
    if (row != kSettings.end()) {
      ECLUSE_TRY(assign(*row, node, place, out));
    } else if (node.is_table() && (is_section || (prefix.empty() && !node.as_table()->empty()))) {
      // An unknown section is entered too: its keys tell what was meant.
      ECLUSE_TRY(apply_table(*node.as_table(), name + ".", place, out));
    } else if (is_section) {
      return Value{node, name}.must_be(fmt::format("a section, written [{}]", name));
    } else {
      return unknown_setting(key, name, node, place);
    }
  }
  return {};
}

// Sections for other workspaces are checked too, so that a mistake shows when it is made.
Result<> apply_workspaces(const toml::node& sections, const Locations& locations, Settings& out) {
  constexpr std::string_view kForm = R"(followed by a full path, as in [workspace."~/shop".git])";
  if (!sections.is_table()) return Value{sections, kWorkspaces}.must_be(kForm);
  std::multimap<fs::path, const toml::table*> outermost_first;
  for (const auto& [key, node] : *sections.as_table()) {
    const std::string_view written = key.str();
    if (!(written.starts_with("~/") || written.starts_with('/')) || !node.is_table()) {
      return Value{node, kWorkspaces}.must_be(kForm);
    }
    outermost_first.emplace(section_folder(written, locations), node.as_table());
  }
  for (const auto& [folder, table] : outermost_first) {
    const bool applies =
        !folder.empty() && (locations.workspace / "").native().starts_with(folder.native());
    Settings checked_only;
    ECLUSE_TRY(apply_table(*table, "", Place::kWorkspaceSection, applies ? out : checked_only));
  }
  return {};
}

Result<std::string> read_if_there(const fs::path& file) {
  std::error_code ignored;
  if (fs::symlink_status(file, ignored).type() == fs::file_type::not_found) return "";
  return read_file(file, kLargestToml);
}

}  // namespace

fs::path section_folder(std::string_view written, const Locations& locations) {
  const fs::path folder =
      written.starts_with("~/") ? locations.home / written.substr(2) : fs::path(written);
  std::error_code unreachable;
  return fs::weakly_canonical(folder, unreachable) / "";
}

Result<std::string> Settings::read_personal(const Locations& locations) {
  return read_if_there(locations.settings / kPersonalSettingsFile);
}

Result<Settings> Settings::parse_personal(std::string bytes, const Locations& locations) {
  Settings settings;
  ECLUSE_ASSIGN(const toml::table personal,
                parse_toml(std::move(bytes), locations.settings / kPersonalSettingsFile));
  ECLUSE_TRY(apply_table(personal, "", Place::kPersonalFile, settings));
  if (const toml::node* sections = personal.get(kWorkspaces)) {
    ECLUSE_TRY(apply_workspaces(*sections, locations, settings));
  }
  return settings;
}

Result<Settings> Settings::load(const Locations& locations) {
  const fs::path repository_file = locations.workspace / kRepositorySettingsFile;
  Files files;
  ECLUSE_ASSIGN(files.personal, read_personal(locations));
  ECLUSE_ASSIGN(files.repository, read_if_there(repository_file));
  files.is_trusted =
      !files.repository.empty() && is_trusted(locations, repository_file, files.repository);
  return combine(std::move(files), locations);
}

Result<Settings> Settings::combine(Files files, const Locations& locations) {
  ECLUSE_ASSIGN(Settings settings, parse_personal(files.personal, locations));
  ECLUSE_ASSIGN(const toml::table repository,
                parse_toml(files.repository, locations.workspace / kRepositorySettingsFile));
  ECLUSE_TRY(apply_table(
      repository, "", files.is_trusted ? Place::kTrustedFile : Place::kRepositoryFile, settings));
  settings.files = std::move(files);
  return settings;
}

std::vector<Settings::Assignment> Settings::describe() const {
  std::vector<Assignment> described;
  for (const Key<Settings>& row : kSettings) {
    const auto origin = origins.find(row.name);
    described.push_back(
        {row.name, row.access.show(*this), origin == origins.end() ? "default" : origin->second});
  }
  return described;
}

unsigned default_model_threads() {
  // Asking reads a file, and settings are made once for each value that is checked.
  static const unsigned kThreads = std::clamp(std::thread::hardware_concurrency(), 1U, 4U);
  return kThreads;
}

std::string_view name_of(InjectionAction action) {
  return kActionNames.at(static_cast<std::size_t>(action));
}

}  // namespace ecluse::config
