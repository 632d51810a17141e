#include "launch/agent_state.h"

#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "base/announce.h"
#include "paths/listing.h"

namespace ecluse::launch {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* kKeptInside = "/var/lib/agent";
constexpr std::array kVariableTables = {"env", "environment", "set"};
constexpr std::array kServerTables = {"mcpServers", "mcp_servers", "mcp"};

// Our own parser has bounded its depth.
Json as_json(const Result<Document>& document) {
  const Json parsed = document ? Json::parse(document->text(), nullptr, false) : Json();
  return parsed.is_object() ? parsed : Json();
}

// A file that is half written may be empty.
Json parse(const std::string& text, const fs::path& file = {}) {
  return trim(text).empty() ? Json() : as_json(Document::parse(text, Document::format_of(file)));
}

std::string text_of(const Json& document, const fs::path& file) {
  if (Document::format_of(file) == Document::Format::kJson) return document.dump(2);
  return Document::parse(document.dump()).value_or(Document()).text(Document::Format::kToml);
}

Json member_of(const Json& object, const std::string& key) {
  return object.is_object() ? object.value(key, Json()) : Json();
}

template <typename Test>
void erase_members(Json& object, const Test& is_unwanted) {
  if (!object.is_object()) return;
  Json kept = Json::object();
  for (const auto& item : object.items()) {
    if (!is_unwanted(item.key(), item.value())) kept[item.key()] = item.value();
  }
  object = std::move(kept);
}

// Calls `visit(name, value)` for each member at any depth, the inner ones first.
template <typename Visit>
void for_each_member(Json& value, const Visit& visit) {
  if (!value.is_object()) return;
  for (const auto& item : value.items()) {
    for_each_member(item.value(), visit);
    visit(item.key(), item.value());
  }
}

// An argument is named by the one before it, as in "--token VALUE".
bool holds_secret(const Json& value, std::string_view name, const sandbox::IsSecret& is_secret) {
  if (value.is_string()) return is_secret(name, value.get_ref<const std::string&>());
  if (!value.is_structured()) return false;
  for (const auto& item : value.items()) {
    const Json& inner = item.value();
    if (holds_secret(inner, value.is_object() ? item.key() : name, is_secret)) return true;
    name = inner.is_string() ? std::string_view(inner.get_ref<const std::string&>()) : "";
    name = name.starts_with('-') ? name.substr(name.starts_with("--") ? 2 : 1) : "";
  }
  return false;
}

// A header, URL or argument cannot be taken out as a variable can, so its whole server goes.
void remove_secrets(Json& document, const sandbox::IsSecret& is_secret) {
  const auto is_secret_variable = [&](const std::string& name, const Json& value) {
    return value.is_string() && is_secret(name, value.get_ref<const std::string&>());
  };
  const auto is_secret_server = [&](const std::string& name, const Json& server) {
    if (!holds_secret(server, "", is_secret)) return false;
    announce(fmt::format(
        "the MCP server {} is left out, since its settings hold a secret. Have them take "
        "it from a variable, and pass that with --env NAME",
        name));
    return true;
  };
  for_each_member(document, [&](const std::string& name, Json& table) {
    if (std::ranges::count(kVariableTables, name) > 0) erase_members(table, is_secret_variable);
    if (std::ranges::count(kServerTables, name) > 0) erase_members(table, is_secret_server);
  });
}

// By its name too, since a local server's key may be a word such as "ollama".
void swap_values(Json& document, const Environment& swaps) {
  for_each_member(document, [&](const std::string& name, Json& value) {
    if (!value.is_string() || !(gateway::is_credential_header(name) || name.ends_with("url")))
      return;
    const auto found = swaps.find(value.get_ref<const std::string&>());
    if (found != swaps.end()) value = found->second;
  });
}

// An object's changes are an object. Any other change is [before, after], with null for absent.
Json changes_between(const Json& before, const Json& after) {
  if (!after.is_object() || !(before.is_object() || before.is_null()))
    return Json::array({before, after});
  Json changes = Json::object();
  for (const Json* side : {&before, &after}) {
    if (!side->is_object()) continue;
    for (const auto& item : side->items()) {
      if (changes.contains(item.key())) continue;
      const Json was = member_of(before, item.key());
      const Json is = member_of(after, item.key());
      if (was != is) changes[item.key()] = changes_between(was, is);
    }
  }
  return changes;
}

// Where the person has since changed the same thing outside, theirs stands.
void apply_changes(const Json& changes, Json& value) {
  if (changes.is_array() && changes.size() == 2 &&
      nlohmann::json(value) == nlohmann::json(changes[0]))
    value = changes[1];
  if (!changes.is_object() || !(value.is_object() || value.is_null())) return;
  for (const auto& item : changes.items()) {
    apply_changes(item.value(), value[item.key()]);
    if (value[item.key()].is_null()) value.erase(item.key());
  }
}

// Takes the renewed members into `real`. Nothing is added: another kind of login can name a program
// to run, or settings to fetch. False if a token may be another account's, and so was left out.
bool renew(const Json& before, const Json& after, const Folder& folder, const Renewals* renewals,
           Json& real) {
  if (!real.is_object()) return true;
  const auto is_own = [&](const std::string& token) {
    return std::find(real.begin(), real.end(), Json(token)) != real.end();
  };
  bool are_parts_taken = true;
  bool is_proven = true;
  Json changes = Json::object();
  for (const auto& item : real.items()) {
    const std::string& name = item.key();
    const Json was = member_of(before, name);
    const Json is = member_of(after, name);
    const bool is_unseen = std::ranges::count(folder.unseen, name) > 0;
    are_parts_taken &= renew(was, is, folder, is_unseen ? nullptr : renewals, item.value());
    if (is == was || !(is.is_string() || is.is_number()) || item.value().is_structured() ||
        std::ranges::count(folder.renewed, name) == 0) {
      continue;
    }
    changes[name] = is;
    const bool is_time = contains(lowercase(name), "expir") || name == "last_refresh";
    is_proven &= is_time || renewals == nullptr ||
                 (is.is_string() && renewals->descends(is.get<std::string>(), is_own));
  }
  if (is_proven && are_parts_taken) real.update(changes);
  return is_proven && are_parts_taken;
}

// People link single skills and commands in from a folder of dotfiles.
void add_link_targets(const std::string& folder, int levels, sandbox::Layout& layout) {
  paths::list_folder(folder, [&](const std::string& path, paths::EntryType type) {
    if (type == paths::EntryType::kLink) layout.add_readable(path);
    if (type == paths::EntryType::kFolder && levels > 1) add_link_targets(path, levels - 1, layout);
    return true;
  });
}

void find_matches(const fs::path& folder, std::string_view pattern, std::vector<fs::path>& found) {
  const std::string step(pattern.substr(0, pattern.find('/')));
  paths::list_folder(folder, [&](const std::string& path, paths::EntryType) {
    if (::fnmatch(step.c_str(), fs::path(path).filename().c_str(), 0) != 0) return true;
    if (step == pattern) found.emplace_back(path);
    if (step != pattern) find_matches(path, pattern.substr(step.size() + 1), found);
    return true;
  });
}

// What goes over the person's own settings, whose hooks are kept.
Json settings_over(const Json& own, const Equipment& equipment) {
  Document ours = equipment.settings;
  if (equipment.hooks.at("hooks") && own.contains("hooks"))
    ours.set({"hooks"}, own["hooks"].dump());
  ours.extend(equipment.hooks.root());
  return ours.root().members().empty() ? Json() : as_json(ours);
}

}  // namespace

std::unique_ptr<AgentState> AgentState::of(const Agent& agent, const config::Locations& locations,
                                           const sandbox::Places& places) {
  if (agent.profile().name == "claude") return make_claude_state(agent, locations, places);
  return std::make_unique<AgentState>(agent, locations, places);
}

AgentState::AgentState(const Agent& agent, const config::Locations& locations,
                       const sandbox::Places& places)
    : agent_(agent), locations_(locations), places_(places) {}

Json AgentState::read_json(const fs::path& file) {
  std::error_code ignored;
  return fs::exists(file, ignored) ? as_json(Document::read(file)) : Json();
}

Json AgentState::member(const Json& object, const std::string& key) {
  return member_of(object, key);
}

Result<> AgentState::save(const fs::path& file, std::string_view text) {
  ECLUSE_TRY(make_private_folder(file.parent_path()));
  return write_file(sandbox::real_path(file), text, 0600);
}

fs::path AgentState::real_folder(const Folder& folder) const {
  return sandbox::real_path(expand_path(folder.path, "/", places_.home));
}

std::vector<fs::path> AgentState::paths_in(const Folder& folder, const Names& names) const {
  const fs::path real = real_folder(folder);
  std::vector<fs::path> found;
  for (const std::string& name : names) {
    if (contains(name, "*")) {
      find_matches(real, name, found);
    } else if (const fs::path path = expand_path(name, real, places_.home); !path.empty()) {
      const fs::path parent = path.parent_path();
      found.push_back(parent == real ? path : sandbox::real_path(parent) / path.filename());
    }
  }
  return found;
}

void AgentState::add_to(sandbox::Layout& layout) const {
  const fs::path kept = places_.records / "agents" / agent_.profile().name;
  for (const Folder& folder : agent_.profile().folders) {
    const fs::path real = real_folder(folder);
    if (!sandbox::is_within(real, places_.home)) layout.add_scratch(real);
    layout.add_links_to(expand_path(folder.path, "/", places_.home));
    for (const fs::path& path : paths_in(folder, folder.readable)) {
      layout.add_readable(path);
      if (!layout.can_influence(path)) add_link_targets(sandbox::real_path(path), 2, layout);
    }
    for (const std::string& name : folder.cached) {
      sandbox::add_lasting_folder(real / name, places_, layout);
    }
    if (folder.kept.empty() || !make_private_folder(kept)) continue;
    layout.add_moved(kept, kKeptInside);
    for (const std::string& written : folder.kept) {
      const std::string name = written.substr(0, written.find('/'));
      // One level deep, since the agent may have left symlinks there.
      if (name != written) ::mkdir((kept / name).c_str(), 0700);
      layout.add_link(real / name, fs::path(kKeptInside) / name);
    }
  }
}

std::vector<fs::path> AgentState::files_to_seal() const {
  std::vector<fs::path> files;
  for (const Profile& profile : *Profile::all()) {
    for (const Folder& folder : profile.folders) {
      for (const Names* names : {&folder.copies, &folder.readable}) {
        // A pattern's files are rules, which the agent may change where it can reach them.
        Names plain = *names;
        std::erase_if(plain, [](const std::string& name) { return name.starts_with('*'); });
        const std::vector<fs::path> found = paths_in(folder, plain);
        files.insert(files.end(), found.begin(), found.end());
      }
    }
    for (const fs::path& folder : std::set{places_.workspace, locations_.current}) {
      for (const std::string& name : profile.sealed) files.push_back(folder / name);
    }
  }
  return files;
}

Names AgentState::names_to_guard() {
  Names names;
  for (const Profile& profile : *Profile::all()) {
    // In a subfolder, a name as plain as tui.json is more likely the project's own.
    std::ranges::copy_if(profile.sealed, std::back_inserter(names), [&](const std::string& name) {
      return name.starts_with('.') || name.starts_with(profile.name);
    });
  }
  return names;
}

std::vector<fs::path> AgentState::login_files() const {
  if (!agent_.has("login")) return {};
  const Folder& folder = agent_.profile().folders.at(0);
  return paths_in(folder, folder.logins);
}

fs::path AgentState::changes_of(const Copy& copy) const {
  std::string name = copy.file.filename();
  if (name.starts_with('.')) name = "state.json";
  if (!name.ends_with(".json")) name += ".json";
  return places_.records / fmt::format("{}-{}", agent_.profile().name, name);
}

Result<> AgentState::provide(sandbox::Sandbox& sandbox, const sandbox::IsSecret& is_secret,
                             const Equipment& equipment) {
  swaps_ = equipment.swaps;
  swaps_.erase("");
  std::set<fs::path> given;
  for (const auto& [file, text] : equipment.files) {
    given.insert(sandbox::real_path(file.parent_path()) / file.filename());
    ECLUSE_TRY(sandbox.provide(file, text));
  }
  const Equipment* settings = agent_.takes_settings_inline() ? nullptr : &equipment;
  for (const Folder& folder : agent_.profile().folders) {
    for (const fs::path& file : paths_in(folder, folder.copies)) {
      if (!given.insert(file).second) continue;
      ECLUSE_TRY(provide_copy(file, std::exchange(settings, {}), sandbox, is_secret));
    }
    for (const fs::path& file : paths_in(folder, folder.logins)) {
      if (!given.contains(file)) logins_.push_back({file, folder, "", ""});
    }
    for (const fs::path& file : paths_in(folder, folder.hidden)) {
      const fs::path real = sandbox::real_path(file);
      if (sandbox.layout().shows(real) && sandbox.files().stamp(real))
        ECLUSE_TRY(sandbox.hide(real));
    }
    if (folder.frozen) ECLUSE_TRY(sandbox.seal(real_folder(folder)));
  }
  return exchange_logins(sandbox);
}

Result<> AgentState::provide_copy(const fs::path& file, const Equipment* equipment,
                                  sandbox::Sandbox& sandbox, const sandbox::IsSecret& is_secret) {
  if (file.extension().native().starts_with(".sqlite")) {
    const auto bytes = read_file(file, 1024 * kMiB);
    return bytes ? sandbox.provide(file, *bytes) : Result<>();
  }
  Json document = read_json(file);
  if (const auto read = document.is_null() ? Document::read(file) : Document(); !read) {
    announce(fmt::format("{}. {} runs without it", read.error().message, agent_.profile().title));
  }
  if (document.contains("projects")) {
    erase_members(document["projects"], [&](const std::string& project, const Json&) {
      return !sandbox::is_within(project, places_.workspace) &&
             !sandbox::is_within(places_.workspace, project) &&
             project != places_.common_git_folder.parent_path();
    });
  }
  remove_secrets(document, is_secret);
  swap_values(document, swaps_);
  fit_copy(file, document);
  // Ours are no change of the agent's, and outrank those.
  const Json ours = equipment != nullptr ? settings_over(document, *equipment) : Json();
  if (ours.is_object()) document.merge_patch(ours);
  const Copy& copy = copies_.emplace_back(Copy{file, document.dump()});
  apply_changes(read_json(changes_of(copy)), document);
  if (ours.is_object()) document.merge_patch(ours);
  return document.is_object() ? sandbox.provide(file, text_of(document, file)) : Result<>();
}

Result<> AgentState::exchange_logins(const sandbox::Sandbox& sandbox) {
  for (Login& login : logins_) {
    if (!sandbox.layout().shows(login.file)) ECLUSE_TRY(exchange(login, sandbox));
  }
  return {};
}

Result<> AgentState::exchange(Login& login, const sandbox::Sandbox& sandbox) const {
  const auto is_new = [](const Result<std::string>& text, const std::string& last) {
    return text && *text != last && parse(*text).is_object();
  };
  if (const auto outside = read_file(login.file); is_new(outside, login.outside)) {
    Json shown = parse(*outside);
    swap_values(shown, swaps_);
    const std::string text = shown == parse(*outside) ? *outside : shown.dump(2);
    ECLUSE_TRY(sandbox.files().write(login.file, text));
    login.outside = *outside;
    login.inside = text;
  } else if (const auto inside = sandbox.files().read(login.file); is_new(inside, login.inside)) {
    Json real = parse(login.outside);
    login.was_replaced |=
        !renew(parse(login.inside), parse(*inside), login.folder, &renewals_, real) ||
        login.outside.empty();
    // After a logout outside, there is nothing to renew.
    if (outside && real != parse(login.outside)) {
      ECLUSE_TRY(save(login.file, real.dump(2)));
      login.outside = real.dump(2);
    }
    login.inside = *inside;
  }
  return {};
}

Names AgentState::remarks() const {
  Names lines;
  for (const Login& login : logins_) {
    if (!login.was_replaced) continue;
    lines.push_back(
        fmt::format("{} did not take a login that was made in the sandbox, since it could be "
                    "another account's. "
                    "If {} asks, log in outside.",
                    login.file.native(), agent_.profile().title));
  }
  return lines;
}

Result<> AgentState::keep_changes(const Copy& copy, const sandbox::Sandbox& sandbox) const {
  Json before = parse(copy.outside);
  Json after = parse(sandbox.files().read(copy.file).value_or(""), copy.file);
  if (!after.is_object()) return {};
  ECLUSE_TRY(take_from_copy(copy.file, before, after));
  const Json changes = changes_between(before, after);
  const Json kept = read_json(changes_of(copy));
  if (changes == kept || (changes.empty() && kept.empty())) return {};
  return save(changes_of(copy), changes.dump());
}

Result<> AgentState::take_back(const sandbox::Sandbox& sandbox) {
  ECLUSE_TRY(exchange_logins(sandbox));
  for (const Copy& copy : copies_) {
    if (!sandbox.layout().shows(copy.file.parent_path())) ECLUSE_TRY(keep_changes(copy, sandbox));
  }
  return {};
}

}  // namespace ecluse::launch
