#include "guard/request_item.h"

namespace ecluse::guard {

std::string Item::naming_text() const {
  constexpr std::size_t kLongest = 8192;
  return previous_text.span().size() <= kLongest ? previous_text.text() : "";
}

std::vector<std::string> Item::delivered_names() const {
  if (passage->channel == dialects::Channel::kToolResult && call == nullptr) {
    return {"ecluse_refused", "ecluse_applied"};
  }
  if (passage->channel != dialects::Channel::kToolCall) return {};
  std::vector<std::string> names{passage->tool_name()};
  // A call that is given another name stays in its namespace.
  if (passage->space) names.push_back(passage->tool.text());
  // OpenCode renames a call that it cannot run.
  if (passage->tool.is("invalid")) names.push_back(passage->input["tool"].text());
  return names;
}

std::string Item::path() const {
  const json::Value input = (call != nullptr ? call : this)->passage->input;
  for (const std::string_view name :
       {"file_path", "filePath", "absolute_path", "notebook_path", "path"}) {
    if (input[name].is_string()) return input[name].text();
  }
  return {};
}

}  // namespace ecluse::guard
