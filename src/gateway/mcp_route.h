#pragma once

#include <functional>
#include <string_view>

#include "approval/question.h"
#include "config/settings.h"
#include "guard/guard.h"
#include "http/client.h"
#include "http/server.h"

namespace ecluse::gateway {

// What `ecluse mcp` needs when it runs in the sandbox.
struct McpRoute {
  // After the base URL. It takes an encoded McpTraffic. The answer is blank lines while the person
  // is asked, then the outcome's letter and the verdict's text. Any other letter starts an error.
  static constexpr std::string_view kJudgePath = "/ecluse/mcp";
  // Stands in for the server that these two headers name, and adds the key on the way, if the
  // person's settings bind that key to that URL.
  static constexpr std::string_view kServerPath = "/ecluse/mcp/server";
  static constexpr std::string_view kUrlHeader = "Ecluse-Url";
  static constexpr std::string_view kKeyHeader = "Ecluse-Key";

  using FindKey = std::function<Result<std::string_view>(std::string_view name)>;

  // False if the path is neither of those.
  bool serve(http::Exchange& exchange, std::string_view path) const;

  guard::Guard& guard;
  const config::Settings& settings;
  http::Client& client;
  approval::Asker* asker;
  const FindKey& find_key;
  std::function<void(std::function<void()>)> run_beside;
};

// The header that carries a key to `url`. With no `header`, it is a bearer token.
Result<http::Header> key_header(const std::string& url, std::string_view header,
                                std::string_view key);

}  // namespace ecluse::gateway
