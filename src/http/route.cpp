#include "http/route.h"

#include <arpa/inet.h>

#include <memory>

#include "base/files.h"
#include "base/process.h"
#include "base/text.h"

namespace ecluse::http {
namespace {

bool is_loopback(const std::string& host) {
  in_addr address{};
  if (::inet_pton(AF_INET, host.c_str(), &address) == 1) {
    return address.s_addr == INADDR_ANY ||
           ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  }
  return host == "[::1]" || host == "localhost" || host.ends_with(".localhost");
}

}  // namespace

std::string system_bundle(const Curl& curl) {
  const std::unique_ptr<CURL, decltype(curl.easy_cleanup)> easy(curl.easy_init(),
                                                                curl.easy_cleanup);
  const char* path = nullptr;
  curl.easy_getinfo(easy.get(), CURLINFO_CAINFO, &path);
  return path != nullptr ? path : "";
}

Result<Route> route_to(const Curl& curl, const std::string& url) {
  const std::unique_ptr<CURLU, decltype(curl.url_cleanup)> parsed(curl.url(), curl.url_cleanup);
  const auto part = [&](CURLUPart which) {
    char* text = nullptr;
    curl.url_get(parsed.get(), which, &text, 0);
    const std::unique_ptr<char, decltype(curl.free)> owner(text, curl.free);
    return lowercase(text != nullptr ? text : "");
  };
  const bool valid = url.find('\0') == std::string::npos &&
                     curl.url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) == CURLUE_OK;
  const std::string scheme = valid ? part(CURLUPART_SCHEME) : "";
  if (scheme != "http" && scheme != "https") {
    return fail("the upstream address is not a valid http:// or https:// URL");
  }
  const std::string host = part(CURLUPART_HOST);
  const std::string port = part(CURLUPART_PORT);
  Route route{.name = printable(port.empty() ? host : host + ":" + port),
              .secure = scheme == "https"};
  if (is_loopback(host)) {
    route.proxy = "";
  } else if (!route.secure && !environment_variable("http_proxy")) {
    route.proxy = environment_variable("HTTP_PROXY");  // Agents follow it; libcurl does not.
  }
  return route;
}

Trust trust_from_environment(const Curl& curl) {
  Trust trust{.file = environment_variable("CURL_CA_BUNDLE"),
              .folder = environment_variable("SSL_CERT_DIR")};
  if (!trust.file) trust.file = environment_variable("SSL_CERT_FILE");

  const auto extra_file = environment_variable("NODE_EXTRA_CA_CERTS");
  if (!extra_file) return trust;
  // As in Node, a stale variable does not stop connections that never needed it.
  const auto extra = read_file(*extra_file);
  if (!extra) {
    trust.ignored = Error{"NODE_EXTRA_CA_CERTS was ignored: " + extra.error().message};
  } else if (const auto first = extra->find("-----BEGIN"); first == std::string::npos) {
    trust.ignored = Error{"NODE_EXTRA_CA_CERTS was ignored: it holds no PEM certificate"};
  } else {
    const auto bundle = read_file(trust.file ? *trust.file : system_bundle(curl));
    trust.certificates = bundle.value_or("") + "\n" + extra->substr(first);
  }
  return trust;
}

}  // namespace ecluse::http
