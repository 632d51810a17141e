#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "mcp/connection.h"
#include "mcp/tool.h"

namespace ecluse::mcp {

// Uses a server's tools. It has no guard: all that it returns, errors too, is the server's own
// text. It may be used by many threads at once.
class Client {
 public:
  // Tries the stateless era, then `initialize`. `patience` is for each request.
  static Result<std::unique_ptr<Client>> connect(const Address& address,
                                                 std::chrono::milliseconds patience);
  virtual ~Client() = default;

  [[nodiscard]] virtual const std::string& version() const = 0;
  // Those of all pages.
  virtual Result<std::vector<Tool>> list_tools() = 0;
  // `arguments` is a JSON object. A tool that ran and failed is no error.
  virtual Result<ToolResult> call_tool(std::string_view name, std::string_view arguments) = 0;
};

}  // namespace ecluse::mcp
