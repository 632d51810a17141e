#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/process.h"
#include "dialects/dialect.h"
#include "http/message.h"

// Where a request goes, and in what dialect it is read.
namespace ecluse::gateway {

inline constexpr const char* kAnthropicVariable = "ANTHROPIC_BASE_URL";
inline constexpr const char* kAnthropicRoute = "";
inline constexpr const char* kOpenAiRoute = "openai/v1";
inline constexpr const char* kGeminiRoute = "gemini";

// One upstream, served at the gateway's base URL + "/" + name.
struct Route {
  // If its first segment is "anthropic" (or empty), "openai", "gemini", "xai" or "kiro", that
  // provider's keys are put in here.
  std::string name;
  std::string upstream;  // If empty, that provider's own.
  // More variables that hold a key for this route.
  std::vector<std::string> key_variables;
};

struct Provider {
  std::string_view route;
  std::string_view variable;  // That gives its SDKs a base URL, if `serve` prints one.
  std::string_view upstream;
  // Lists, parted by spaces.
  std::string_view hosts;  // One that starts with a dot stands for all that end in it.
  std::string_view key_variables;
  std::string_view key_places;       // Headers, and "?name" for a query parameter.
  const dialects::Dialect* dialect;  // For errors on a path that has none.
};

// Null if the route is no known provider's.
const Provider* provider_of(const Route& route);
// Anthropic's, OpenAI's and Gemini's, each with the upstream that its variable names.
std::vector<Route> standard_routes(const Environment& variables);
// For a client that reached `host`, which may have a port, with no base URL.
Route route_to_host(std::string_view host);
// Fills in the default upstream, and refuses one that is no base URL.
Result<Route> checked(Route route);

// What a request is, on whichever route.
struct Endpoint {
  const dialects::Dialect* dialect = nullptr;  // With none, the body is JSON of any shape.
  bool is_model_call = false;                  // Its reply holds the model's output.
  // Never where data is stored or uploaded, and could be fetched later by someone else.
  bool may_use_key = false;
};

// `target` is what follows the route's name.
Endpoint find_endpoint(std::string_view method, std::string_view target,
                       const http::Headers& headers);

}  // namespace ecluse::gateway
