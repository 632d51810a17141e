#include "egress/parent_proxy.h"

#include <algorithm>

#include "base/crypto.h"
#include "base/percent.h"
#include "base/text.h"

namespace ecluse::egress {
namespace {

std::string first_set(const Environment& environment, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const auto found = environment.find(name);
    if (found != environment.end() && !found->second.empty()) return found->second;
  }
  return "";
}

bool exempts(std::string_view entry, const Destination& destination) {
  const Host& host = destination.host;
  if (entry == "*" || (host.address && host.address->is_in(entry))) return true;
  entry.remove_prefix(std::min(entry.find_first_not_of("*."), entry.size()));
  const Result<Destination> named = Destination::parse(entry, destination.port);
  return named && named->port == destination.port &&
         (host.name == named->host.name || host.name.ends_with('.' + named->host.name));
}

}  // namespace

Result<std::optional<ParentProxy>> ParentProxy::choose(const Environment& environment,
                                                       const Destination& destination,
                                                       bool tunnel) {
  // Some clients tunnel plain HTTP too.
  std::string text =
      tunnel && destination.port != kHttpPort
          ? first_set(environment, {"https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"})
          : first_set(environment, {"http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"});
  const Host& host = destination.host;
  if (text.empty() || host.is_local() ||
      (host.address && host.address->zone() == Zone::kLoopback)) {
    return std::nullopt;
  }
  std::string exempt = first_set(environment, {"no_proxy", "NO_PROXY"});
  std::ranges::replace(exempt, ' ', ',');
  for (const std::string_view entry : split(exempt, ',')) {
    if (exempts(entry, destination)) return std::nullopt;
  }

  if (!contains(text, "://")) text.insert(0, "http://");
  if (!lowercase(text).starts_with("http://")) {
    return fail("your own proxy variable names a proxy that is not http://, which ecluse needs");
  }
  const Result<Url> url = Url::parse(text);
  if (!url) return fail("your own proxy variable is not valid: {}", url.error().message);
  ParentProxy proxy{url->destination};
  if (url->user) {
    const std::string login = percent_decoded(*url->user) + (contains(*url->user, ":") ? "" : ":");
    proxy.authorization = fmt::format("Proxy-Authorization: Basic {}\r\n", to_base64(login));
  }
  return proxy;
}

}  // namespace ecluse::egress
