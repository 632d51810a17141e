#include "launch/agent.h"

#include <fmt/format.h>

#include <algorithm>

#include "launch/agents.h"

namespace ecluse::launch {
namespace {

// A key from a file is held under such a name, which no program gets.
constexpr std::string_view kFileKey = "key in a file ";

std::unique_ptr<Agent> make_agent(Agent::Setup setup) {
  const std::map<std::string_view, std::unique_ptr<Agent> (*)(Agent::Setup)> makers = {
      {"claude", make_claude_code},
      {"codex", make_codex},
      {"gemini", make_gemini_cli},
      {"grok", make_grok},
      {"opencode", make_opencode}};
  const auto maker = makers.find(setup.profile.name);
  return maker != makers.end() ? maker->second(std::move(setup))
                               : std::make_unique<Agent>(std::move(setup));
}

std::string replaced(std::string text, const Environment& replacements) {
  for (const auto& [from, to] : replacements) {
    for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
      text.replace(at, from.size(), to);
    }
  }
  return text;
}

// How many words the option takes up at `at`, and its value. It takes none if it is not there.
std::pair<std::size_t, std::string> option_at(const Names& words, std::size_t at,
                                              const Names& names) {
  for (const std::string& name : names) {
    if (words[at] == name && at + 1 < words.size()) return {2, words[at + 1]};
    if (words[at].starts_with(name + '=')) return {1, words[at].substr(name.size() + 1)};
    if (name.size() == 2 && words[at].size() > 2 && words[at].starts_with(name))
      return {1, words[at].substr(2)};
  }
  return {};
}

}  // namespace

bool is_on(std::string_view value) {
  const std::string word = lowercase(trim(value));
  return !word.empty() && word != "0" && word != "false" && word != "no" && word != "off";
}

Result<std::unique_ptr<Agent>> Agent::recognise(const std::vector<std::string>& command,
                                                const config::Locations& locations,
                                                const config::Settings& settings, bool is_sandboxed,
                                                const StoredKeys& stored) {
  const auto& profiles = Profile::all();
  if (!profiles) return tl::unexpected(profiles.error());
  const Profile* chosen = &profiles->back();
  std::optional<std::size_t> program;
  for (const Profile& profile : *profiles) {
    const auto at = profile.find_in(command);
    if (!at || (program && *program <= *at)) continue;
    chosen = &profile;
    program = at;
  }
  auto agent =
      make_agent({*chosen, locations, settings, is_sandboxed, command, program.value_or(0)});
  if (const auto file = program ? std::nullopt : find_rerouting(locations)) {
    return agent->refuse(fmt::format(
        "if it runs Claude Code, {} would take that around the gateway. "
        "Use `ecluse run claude`, which overrides the file, or take that `env` out of it",
        file->native()));
  }
  agent->own_variables_ = stored.variables();
  ECLUSE_TRY(agent->prepare());
  return agent;
}

Result<> Agent::prepare() {
  for (const std::string& word : std::span(setup_.command).first(setup_.program)) {
    const std::size_t equals = word.find('=');
    if (equals != std::string::npos)
      own_variables_[word.substr(0, equals)] = word.substr(equals + 1);
  }
  if (setup_.is_sandboxed) facts_.insert("sandbox");
  if (setup_.settings.user_namespaces) facts_.insert("user-namespaces");
  ECLUSE_TRY(read_own_settings());
  StoredKeys::yield_to_own_key(gateway::kAnthropicRoute, own_variables_);
  for (const auto& [fact, signs] : profile().facts) {
    if (std::ranges::any_of(signs, std::bind_front(&Agent::shows, this))) facts_.insert(fact);
  }
  ECLUSE_TRY(choose_login_or_key());
  const auto holds = [&](const std::string& fact) {
    return fact.starts_with('!') ? !has(fact.substr(1)) : has(fact);
  };
  for (const Case& given : profile().cases) {
    if (std::ranges::all_of(given.when, holds)) ECLUSE_TRY(apply(given));
  }
  return add_own_providers();
}

Result<> Agent::read_own_settings() {
  if (profile().folders.empty() || profile().folders[0].copies.empty()) return {};
  auto settings = Document::read(path_of(profile().folders[0].copies[0]));
  if (!settings) return refuse(settings.error().message);
  own_settings_ = *std::move(settings);
  return {};
}

bool Agent::shows(const Sign& sign) const {
  if (!sign.variable.empty()) return is_on(variable(sign.variable));
  if (!sign.option.empty()) return has_option(sign.option);
  if (sign.setting.empty()) {
    if (std::error_code ignored; sign.holds.empty()) return fs::exists(path_of(sign.file), ignored);
    return contains(read_file(path_of(sign.file), 1024 * kMiB).value_or(""), sign.holds);
  }
  const Document settings =
      sign.file.empty() ? own_settings_ : Document::read(path_of(sign.file)).value_or(Document());
  const json::Value value = settings.at(sign.setting);
  if (!sign.is.empty()) return value.is(sign.is);
  return value && value.raw() != "false" && value.raw() != "null" && !value.is("");
}

Result<> Agent::choose_login_or_key() {
  if (profile().keys.empty()) return {};
  Names keys = profile().keys;
  std::erase_if(keys, [&](const std::string& name) { return variable(name).empty(); });
  const bool has_login = facts_.erase("login") > 0;
  if (has_login) facts_.insert("has-login");
  if (!keys.empty()) facts_.insert("has-key");
  const config::Auth wish = setup_.settings.auth;
  if (wish == config::Auth::kLogin && !has_login) {
    return refuse("it is to use its login, and has none. Log in outside ecluse first");
  }
  if (wish == config::Auth::kKey && has_login && keys.empty() && !has("key")) {
    return refuse(fmt::format("it is to use an API key, and {} is not set", profile().keys[0]));
  }
  const bool is_passed =
      std::ranges::find_first_of(keys, setup_.settings.passed_variables) != keys.end();
  const bool chose_key = has("key") || is_passed || (has("own-url") && !keys.empty());
  if (!has_login || wish == config::Auth::kKey || (wish == config::Auth::kAuto && chose_key)) {
    return {};
  }
  facts_.insert("login");
  for (const std::string& name : profile().keys) {
    own_variables_.erase(name);
    withheld_.insert(name);
  }
  if (wish == config::Auth::kAuto && !keys.empty()) {
    notes_.push_back(
        fmt::format("{} used your login, so it did not get {}. `--auth key` uses the key instead.",
                    profile().title, fmt::join(keys, " or ")));
  }
  return {};
}

Result<> Agent::apply(const Case& given) {
  if (!given.refuse.empty()) return refuse(given.refuse);
  if (!given.note.empty()) notes_.push_back(given.note);
  for (const ProfileRoute& route : given.routes) {
    std::string upstream = own_settings_.at(route.setting).text();
    if (upstream.empty()) upstream = variable(route.variable);
    routes_.push_back({route.name, upstream.empty() ? route.upstream : upstream, route.keys});
  }
  for (const auto& [name, value] : given.variables) equipment_.variables[name] = value;
  for (const auto& [name, value] : given.defaults) {
    equipment_.variables[name] = variable(name).empty() ? value : variable(name);
  }
  equipment_.settings.merge(given.settings);
  for (const auto& [name, text] : given.files) equipment_.files[path_of(name)] = text;
  const auto append = [](Names& to, const Names& more) {
    to.insert(to.end(), more.begin(), more.end());
  };
  append(inspected_.guarded, given.guarded);
  append(inspected_.logins, given.logins);
  append(inspected_.renewals, given.renewals);
  append(unmentioned_, given.unmentioned);
  if (!given.tried_at_start.empty()) tried_at_start_ = given.tried_at_start;
  return {};
}

std::string Agent::hold(std::string_view route, const std::string& key) {
  const auto found = std::ranges::find(routes_, route, &gateway::Route::name);
  if (trim(key).empty() || found == routes_.end()) return "";
  const std::string name = fmt::format("{}{}", kFileKey, own_variables_.size());
  own_variables_[name] = key;
  found->key_variables.push_back(name);
  return fmt::format("{{key:{}}}", name);
}

Equipment Agent::equip(gateway::Gateway& gateway, const StoredKeys& stored) {
  Equipment equipment = equipment_;
  Environment words = {{"{folder}", profile().folders.empty() ? "" : path_of(".")}};
  for (const gateway::Route& route : routes_) {
    words[fmt::format("{{url:{}}}", route.name)] = gateway.url_of(route.name);
  }
  for (const auto& [name, token] : stored.hold(gateway, own_variables_)) {
    words[fmt::format("{{key:{}}}", name)] = token;
    equipment.swaps[variable(name)] = token;
    withheld_.insert(name);
    if (!name.starts_with(kFileKey)) equipment.variables.try_emplace(name, token);
  }
  for (auto& [name, value] : equipment.variables) value = replaced(value, words);
  for (auto& [name, value] : equipment.files) value = replaced(value, words);
  for (auto& [name, value] : equipment.swaps) value = replaced(value, words);
  for (auto& [word, value] : words) value = json::escape(value);
  equipment.settings =
      Document::parse(replaced(equipment.settings.text(), words)).value_or(Document());
  equipment.variables[kGatewayVariable] = gateway.url_of("");
  return equipment;
}

Result<std::vector<std::string>> Agent::command(Equipment& equipment,
                                                const sandbox::IsSecret& is_secret,
                                                const Store& store) {
  ECLUSE_TRY(deliver(equipment, is_secret, store));
  // As in `env NAME=value agent`, which would undo ours.
  const auto is_overruled = [&](std::string_view word) {
    const std::string_view name = word.substr(0, word.find('='));
    return name != word && (equipment.variables.contains(name) || withholds(name));
  };
  Names words;
  for (std::size_t at = 0; at < setup_.command.size(); ++at) {
    if (at >= setup_.program || !is_overruled(setup_.command[at]))
      words.push_back(setup_.command[at]);
  }
  return words;
}

fs::path Agent::path_of(std::string_view written, std::size_t folder) const {
  const fs::path& home = setup_.locations.home;
  return expand_path(written, expand_path(profile().folders.at(folder).path, "/", home), home);
}

std::string Agent::variable(std::string_view name) const {
  const auto found = own_variables_.find(name);
  return found == own_variables_.end() ? "" : std::string(trim(found->second));
}

bool Agent::has_option(std::string_view name) const {
  for (const std::string_view word : std::span(setup_.command).subspan(setup_.program + 1)) {
    if (word == "--") break;
    if (word.substr(0, word.find('=')) == name) return true;
  }
  return false;
}

Names Agent::find_options(const Names& names) const {
  const Names& words = setup_.command;
  Names values;
  for (std::size_t at = setup_.program + 1; at < words.size() && words[at] != "--"; ++at) {
    if (auto [size, value] = option_at(words, at, names); size > 0) values.push_back(value);
  }
  return values;
}

Names Agent::take_options(const Names& names) {
  Names& words = setup_.command;
  Names values;
  for (std::size_t at = setup_.program + 1; at < words.size() && words[at] != "--";) {
    const auto [size, value] = option_at(words, at, names);
    const auto first = words.begin() + static_cast<std::ptrdiff_t>(at);
    words.erase(first, first + static_cast<std::ptrdiff_t>(size));
    if (size > 0) values.push_back(value);
    if (size == 0) ++at;
  }
  return values;
}

void Agent::add_arguments(const Names& arguments) {
  setup_.command.insert(setup_.command.begin() + static_cast<std::ptrdiff_t>(setup_.program) + 1,
                        arguments.begin(), arguments.end());
}

tl::unexpected<Error> Agent::refuse(std::string_view why) const {
  return fail("{} was not started: {}", fs::path(program()).filename().native(), why);
}

}  // namespace ecluse::launch
