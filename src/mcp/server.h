#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "mcp/tool.h"

namespace ecluse::mcp {

// Offers tools, in both eras, one call at a time.
struct Server {
  struct Offer {
    Tool tool;
    // `arguments` is an object, or missing. It is not checked against the schema.
    std::function<ToolResult(json::Value arguments)> call;
  };

  std::string name;
  std::string instructions;
  std::vector<Offer> offers;

  // The response to one message. Empty if it needs none.
  [[nodiscard]] std::string answer(std::string_view message) const;
  // Serves as a stdio server until `input` ends.
  void serve(int input, int output) const;
};

}  // namespace ecluse::mcp
