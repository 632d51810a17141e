#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "dialects/dialect.h"

namespace ecluse::dialects {

// Whether an item of the Responses API waits for the agent's result, whatever its kind.
bool is_agents_call(json::Value item);

// Where the parts of a call stand, in a request or in a reply.
struct OpenAiCall {
  // An item of the Responses API, if it is a call that the agent is to run.
  static std::optional<OpenAiCall> of_item(json::Value item);
  // What holds the name: such an item, or Chat's `function` or `custom`.
  static OpenAiCall of_named(json::Value named);

  [[nodiscard]] Result<ToolCall> read(std::string id) const;
  // Splices that put `call` in its place.
  [[nodiscard]] std::vector<Splice> write(const ToolCall& call) const;

  json::Value name;
  json::Value space;
  json::Value arguments;
  InputForm form = InputForm::kObject;
  // The API's own shell and patch tools have no name. The guard knows them by this one, and
  // `arguments` is the command or the diff in their `action`.
  std::string_view built_in;
  json::Value action;
};

// The text that stands for a call's arguments in a string.
std::string arguments_text(const ToolCall& call, InputForm form);

}  // namespace ecluse::dialects
