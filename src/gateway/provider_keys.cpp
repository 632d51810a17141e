#include "gateway/provider_keys.h"

#include <algorithm>
#include <array>

namespace ecluse::gateway {
namespace {

constexpr std::string_view kAnyKeyPlace = "authorization x-api-key x-goog-api-key api-key ?key";
// Lines of "Name: value".
constexpr std::string_view kCustomHeaders = "ANTHROPIC_CUSTOM_HEADERS";
constexpr std::string_view kBearer = "Bearer ";

}  // namespace

bool is_credential_header(std::string_view name) {
  const std::string lower = lowercase(name);
  return std::ranges::any_of(std::array{"auth", "key", "token", "secret", "cookie", "credential",
                                        "jwt", "attestation", "assertion"},
                             [&](const char* word) { return contains(lower, word); });
}

std::optional<Span> find_parameter(std::string_view url, std::string_view name) {
  for (std::size_t at = url.find('?'); at < url.size();) {
    const std::size_t end = std::min(url.find('&', ++at), url.size());
    if (url.substr(at).starts_with(std::string(name) + '=')) return Span{at + name.size() + 1, end};
    at = end;
  }
  return std::nullopt;
}

std::string ProviderKeys::add(const Route& route, std::string_view places, std::string_view value,
                              guard::Guard& guard) {
  // The same on every run, since Claude Code asks the person about each key that is new to it.
  std::string token = "ecluse-placeholder-" + guard.conceal(value);
  const std::lock_guard lock(mutex_);
  keys_.push_back({route.name, std::string(places), token, arena_.store(value)});
  return token;
}

Environment ProviderKeys::hold(std::span<const Route> routes, const Environment& variables,
                               guard::Guard& guard) {
  Environment tokens;
  for (const Route& route : routes) {
    const auto take = [&](std::string_view name, std::string_view places) {
      const auto found = variables.find(name);
      if (found == variables.end() || trim(found->second).empty()) return;
      tokens[found->first] = add(route, places, trim(found->second), guard);
    };
    for (const std::string& name : route.key_variables) take(name, kAnyKeyPlace);
    const Provider* provider = provider_of(route);
    if (provider == nullptr) continue;
    for (const std::string_view name : split(provider->key_variables, ' ')) {
      take(name, provider->key_places);
    }
    const auto custom = variables.find(kCustomHeaders);
    if (provider->route != kAnthropicRoute || custom == variables.end()) continue;
    std::string& lines = tokens[custom->first] = "";
    for (const std::string_view line : split(custom->second, '\n')) {
      const std::string_view name = trim(line.substr(0, line.find(':')));
      const std::string_view value = trim(line.substr(line.find(':') + 1));
      if (!lines.empty()) lines += '\n';
      lines += contains(line, ":") && is_credential_header(name)
                   ? fmt::format("{}: {}", name, add(route, name, value, guard))
                   : line;
    }
  }
  return tokens;
}

void ProviderKeys::put_in(const Route& route, http::RequestHead& head) const {
  const std::lock_guard lock(mutex_);
  for (const Key& key : keys_) {
    if (key.route != route.name) continue;
    const auto put = [&](std::string& text, Span token) {
      if (token.of(text) == key.token) text.replace(token.begin, token.size(), key.value);
    };
    for (const std::string_view place : split(key.places, ' ')) {
      if (place.starts_with('?')) {
        put(head.target, find_parameter(head.target, place.substr(1)).value_or(Span{}));
      }
      for (auto& [name, value] : head.headers) {
        if (!equals_ignoring_case(name, place)) continue;
        put(value, {value.starts_with(kBearer) ? kBearer.size() : 0, value.size()});
      }
    }
  }
}

void ProviderKeys::take_out(std::string& text) const {
  // A local server's key is often a word such as "none", which an error may use as a word.
  constexpr std::size_t kShortestKey = 12;
  const std::lock_guard lock(mutex_);
  for (const Key& key : keys_) {
    if (key.value.size() < kShortestKey) continue;
    for (std::size_t at = 0; (at = text.find(key.value, at)) != std::string::npos;
         at += key.token.size()) {
      text.replace(at, key.value.size(), key.token);
    }
  }
}

}  // namespace ecluse::gateway
