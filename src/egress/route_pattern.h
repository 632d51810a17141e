#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.h"
#include "egress/names.h"
#include "http/message.h"

namespace ecluse::egress {

// An entry of InspectedRoutes.
struct RoutePattern {
  std::string method;
  std::string host;
  std::uint16_t port = kHttpsPort;
  std::string path;
  std::string operation;  // X-Amz-Target. If empty, the request may have none.

  static Result<RoutePattern> parse(std::string_view text);
  // The entry that a person would write for this request.
  static std::string describe(const Destination& destination, const http::RequestHead& head);

  // The host's labels after the last one that is a pattern.
  [[nodiscard]] std::string domain() const;
  [[nodiscard]] bool matches(const Destination& destination) const;
  [[nodiscard]] bool matches(const http::RequestHead& head) const;
};

// Fails if a server could take the request for another host, method or path than it seems to name.
Result<> check_unambiguous(const Destination& destination, const http::RequestHead& head);

}  // namespace ecluse::egress
