#include "mcp/headers.h"

#include <algorithm>

#include "base/crypto.h"

namespace ecluse::mcp {
namespace {

std::string header_value(const std::string& text) {
  const bool is_plain = std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; }) &&
                        trim(text) == text &&
                        !(text.starts_with("=?base64?") && text.ends_with("?="));
  return is_plain ? text : fmt::format("=?base64?{}?=", to_base64(text));
}

}  // namespace

void MirroredHeaders::collect(json::Value schema, std::vector<std::string>& path,
                              std::vector<Parameter>& out) {
  for (const json::Member property : schema["properties"].members()) {
    path.push_back(property.key.text());
    const std::string name = property.value["x-mcp-header"].text();
    if (http::is_token(name)) out.push_back({path, "Mcp-Param-" + name});
    collect(property.value, path, out);
    path.pop_back();
  }
}

void MirroredHeaders::learn(json::Value result) {
  const std::lock_guard lock(mutex_);
  for (const json::Value tool : result["tools"].elements()) {
    std::vector<std::string> path;
    std::vector<Parameter>& parameters = by_tool_[tool["name"].text()];
    parameters.clear();
    collect(tool["inputSchema"], path, parameters);
  }
}

http::Headers MirroredHeaders::of(const dialects::mcp::Message& message) const {
  http::Headers headers;
  if (message.method()) headers.push_back({"Mcp-Method", header_value(message.method().text())});
  if (message.subject()) headers.push_back({"Mcp-Name", header_value(message.subject().text())});
  const std::lock_guard lock(mutex_);
  const auto tool = by_tool_.find(message.subject().text());
  if (!message.method().is("tools/call") || tool == by_tool_.end()) return headers;
  for (const Parameter& parameter : tool->second) {
    json::Value value = message.params()["arguments"];
    for (const std::string& name : parameter.path) value = value[name];
    if (value.is_string()) {
      headers.push_back({parameter.header, header_value(value.text())});
    } else if (value.type() == json::Type::kNumber || value.type() == json::Type::kBoolean) {
      headers.push_back({parameter.header, std::string(value.raw())});
    }
  }
  return headers;
}

}  // namespace ecluse::mcp
