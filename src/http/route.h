#pragma once

#include <optional>
#include <string>

#include "base/error.h"
#include "http/curl.h"

// How a host is reached and whom to trust there, as the user's environment has it.
namespace ecluse::http {

struct Route {
  std::string name;  // Host and port: all that an error may say of a URL.
  bool secure = false;
  // Empty for none. If absent, libcurl chooses from the proxy variables.
  std::optional<std::string> proxy;
};

Result<Route> route_to(const Curl& curl, const std::string& url);

// What is absent keeps the system's default.
struct Trust {
  std::optional<std::string> file;
  std::optional<std::string> folder;
  std::optional<std::string> certificates;  // PEM text, in the place of `file`.
  std::optional<Error> ignored;             // Why the user's extra certificates are not among them.
};

// The file that holds the certificates which this system trusts.
std::string system_bundle(const Curl& curl);
Trust trust_from_environment(const Curl& curl);

}  // namespace ecluse::http
