#include "guard/request_item.h"

namespace ecluse::guard {

std::string Item::naming_text(const dialects::Field& field) const {
  constexpr std::size_t kLongest = 8192;
  const dialects::Field* after = &field;
  while (after != fields.data() && !(after - 1)->is_text) --after;
  const json::Value previous = after != fields.data() ? (after - 1)->string : previous_text;
  return previous.span().size() <= kLongest ? previous.text() : "";
}

std::vector<std::string> Item::delivered_names() const {
  if (passage->channel == dialects::Channel::kToolResult && call == nullptr) return {""};
  if (passage->channel != dialects::Channel::kToolCall) return {};
  std::vector<std::string> names{passage->tool_name()};
  // A call that is given another name stays in its namespace, and a built-in one takes no name.
  if (passage->space || !passage->built_in.empty()) names.push_back(passage->tool.text());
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
