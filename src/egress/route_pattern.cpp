#include "egress/route_pattern.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "http/overrides.h"

namespace ecluse::egress {
namespace {

constexpr std::string_view kOperationHeader = "x-amz-target";

bool fits(const std::string& pattern, std::string_view text) {
  return ::fnmatch(pattern.c_str(), std::string(text).c_str(), FNM_PATHNAME) == 0;
}

// So that a * stays within one label.
std::string as_path(std::string host) {
  std::ranges::replace(host, '.', '/');
  return host;
}

std::string_view path_of(const http::RequestHead& head) {
  return std::string_view(head.target).substr(0, head.target.find('?'));
}

}  // namespace

Result<RoutePattern> RoutePattern::parse(std::string_view text) {
  std::vector<std::string_view> words = split(trim(text), ' ');
  std::erase(words, "");
  if (words.size() < 2 || words.size() > 3 || !std::ranges::all_of(words[0], is_upper) ||
      !contains(words[1], "/") || contains(words[1], "//") || contains(words[1], "?")) {
    return fail(R"(write it as "POST api.example.com/v1/path", with no scheme and no query)");
  }
  std::string_view host = words[1].substr(0, words[1].find('/'));
  RoutePattern pattern{.method = std::string(words[0]),
                       .path = std::string(words[1].substr(host.size())),
                       .operation = std::string(words.size() == 3 ? words[2] : "")};
  if (const std::size_t colon = host.rfind(':'); colon != std::string_view::npos) {
    ECLUSE_ASSIGN(pattern.port, parse_port(host.substr(colon + 1)));
    host = host.substr(0, colon);
  }
  pattern.host = lowercase(host);
  const Result<Host> domain = Host::parse(pattern.domain());
  if (!domain || domain->address || domain->name != pattern.domain() ||
      !contains(domain->name, ".")) {
    return fail("its host must be a name that ends in a domain, such as example.com");
  }
  return pattern;
}

std::string RoutePattern::describe(const Destination& destination, const http::RequestHead& head) {
  const auto operation = http::find_header(head.headers, kOperationHeader);
  return fmt::format("{} {}{}{}{}", head.method,
                     destination.port == kHttpsPort ? destination.host.name : destination.text(),
                     path_of(head), operation ? " " : "", operation.value_or(""));
}

std::string RoutePattern::domain() const {
  const std::size_t last = host.find_last_of("*]");
  if (last == std::string::npos) return host;
  const std::size_t dot = host.find('.', last);
  return dot == std::string::npos ? "" : host.substr(dot + 1);
}

bool RoutePattern::matches(const Destination& destination) const {
  return port == destination.port && fits(as_path(host), as_path(destination.host.name));
}

bool RoutePattern::matches(const http::RequestHead& head) const {
  return method == head.method && fits(path, path_of(head)) &&
         fits(operation, http::find_header(head.headers, kOperationHeader).value_or(""));
}

Result<> check_unambiguous(const Destination& destination, const http::RequestHead& head) {
  const std::string target = lowercase(head.target);
  const std::string_view path = std::string_view(target).substr(0, target.find('?'));
  const auto holds = [&](const char* part) { return contains(path, part); };
  if (!path.starts_with('/') || contains(target, "#") ||
      std::ranges::any_of(std::array{"/.", "\\", ";", "%2e", "%2f", "%5c", "%25", "%3f"}, holds)) {
    return fail("its path could be read in two ways");
  }
  for (const auto& [name, value] : head.headers) {
    if (!equals_ignoring_case(name, "host")) continue;
    const Result<Destination> named = Destination::parse(value, destination.port);
    if (!named || !named->same_as(destination)) return fail("its Host header names another host");
  }
  return http::check_no_override(head.target, head.headers);
}

}  // namespace ecluse::egress
