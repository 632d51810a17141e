#pragma once

#include <string>

namespace ecluse::mcp {

struct Tool {
  std::string name;
  std::string description;
  std::string input_schema = R"({"type":"object"})";  // JSON.
  std::string meta = "{}";                            // Its _meta, which only a Server gives.
};

struct ToolResult {
  std::string text;  // All its text blocks, a line between each two.
  bool failed = false;
  std::string structured;  // JSON, or empty.
};

}  // namespace ecluse::mcp
