#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "guard/ask.h"

namespace ecluse::guard {

class Services;

// Something that passes between an agent and an MCP server.
struct McpTraffic {
  enum class Leg : std::uint8_t { kToServer, kFromServer, kLog };

  Leg leg = Leg::kToServer;
  std::string server;    // Its name, for the person.
  std::string identity;  // What tells it from other servers, from one run to the next.
  std::string method;    // For a response, its request's method, and what that was about.
  std::string subject;
  std::string_view text;  // One message, or whole lines of the server's standard error.
  // Anything in the sandbox can pose as `ecluse mcp`. So the verdict must not depend on any known
  // value, or it would confirm guesses. The gateway masks those on their way to the model.
  bool from_sandbox = false;

  // To cross from the sandbox to the gateway. What is decoded points into `bytes`.
  [[nodiscard]] std::string encode() const;
  static Result<McpTraffic> decode(std::string_view bytes);
};

struct McpVerdict {
  enum class Outcome : char { kPasses = 'p', kEdited = 'e', kRefused = 'r' };

  Outcome outcome = Outcome::kPasses;
  std::string text;  // What passes instead, or why a request to the server does not.
  std::function<void()> later_work;  // If any, to be run while the message goes on.
};

// After an error, nothing may pass.
Result<McpVerdict> judge_mcp(Services& services, const McpTraffic& traffic, const Ask& ask);

}  // namespace ecluse::guard
