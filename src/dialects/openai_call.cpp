#include "dialects/openai_call.h"

#include <algorithm>

#include "dialects/reply.h"

namespace ecluse::dialects {
namespace {

using json::Value;

constexpr std::string_view kLocalShell = "local_shell";
constexpr std::string_view kShell = "shell";
constexpr std::string_view kPatch = "apply_patch";
constexpr std::string_view kPatchEnd = "\n*** End Patch";

// In the form that Codex's tool of that name takes.
std::string as_patch(Value operation) {
  const Value type = operation["type"];
  const std::string_view verb = type.is("create_file")   ? "Add"
                                : type.is("delete_file") ? "Delete"
                                                         : "Update";
  std::string patch = fmt::format("*** Begin Patch\n*** {} File: {}\n{}", verb,
                                  operation["path"].text(), operation["diff"].text());
  // The patch ends in a newline if the diff does.
  return patch.insert(patch.size() - (patch.ends_with('\n') ? 1 : 0), kPatchEnd);
}

// The reverse. Text of another shape gives an update that no file fits.
std::string as_operation(std::string_view patch) {
  constexpr std::string_view kStart = "*** Begin Patch\n*** ";
  constexpr std::string_view kFile = " File: ";
  const bool has_last_newline = patch.ends_with('\n');
  if (has_last_newline) patch.remove_suffix(1);
  if (!patch.starts_with(kStart) || !patch.ends_with(kPatchEnd) || !contains(patch, kFile)) {
    return fmt::format(R"({{"type":"update_file","path":"ecluse_refused","diff":{}}})",
                       json::quote(patch));
  }
  const std::string_view body = patch.substr(0, patch.size() - kPatchEnd.size() + 1);
  const std::string_view verb = body.substr(kStart.size());
  const std::size_t path = std::min(body.find(kFile), body.size() - kFile.size()) + kFile.size();
  const std::size_t path_end = std::min(body.find('\n', path), body.size());
  const std::string quoted_path = json::quote(Span{path, path_end}.of(body));
  if (verb.starts_with("Delete")) {
    return fmt::format(R"({{"type":"delete_file","path":{}}})", quoted_path);
  }
  std::string_view diff = body.substr(std::min(path_end + 1, body.size()));
  if (diff.ends_with('\n') && !has_last_newline) diff.remove_suffix(1);
  return fmt::format(R"({{"type":"{}_file","path":{},"diff":{}}})",
                     verb.starts_with("Add") ? "create" : "update", quoted_path, json::quote(diff));
}

// These tools cannot be renamed, so a call that must not run becomes one that only fails.
std::string built_in_arguments(const OpenAiCall& parts, const ToolCall& call) {
  if (parts.built_in == kPatch) return as_operation(unwrap_free_text(call.input));
  const auto input = json::Document::parse(call.input);
  const Value command = input ? input->root()["command"] : Value();
  if (call.tool != parts.built_in || !command) return R"(["false"])";
  return command.is_array() ? std::string(command.raw()) : fmt::format("[{}]", command.raw());
}

}  // namespace

OpenAiCall OpenAiCall::of_named(Value named) {
  OpenAiCall call{named["name"], named["namespace"], named["arguments"]};
  if (call.arguments.is_string()) {
    call.form = InputForm::kJsonText;
  } else if (const Value text = named["input"]; !call.arguments && text.is_string()) {
    call.arguments = text;
    call.form = InputForm::kFreeText;
  }
  return call;
}

bool is_agents_call(Value item) {
  const Value type = item["type"];
  return type.contents().ends_with("_call") && item["call_id"].is_string() &&
         !item["execution"].is("server") && !type.is("multi_agent_call") &&
         !item["environment"]["type"].contents().starts_with("container");
}

std::optional<OpenAiCall> OpenAiCall::of_item(Value item) {
  const Value type = item["type"];
  if (type.is("function_call")) return of_named(item);
  if (type.is("custom_tool_call")) {
    return OpenAiCall{item["name"], item["namespace"], item["input"], InputForm::kFreeText};
  }
  if (type.is("apply_patch_call")) {
    const Value operation = item["operation"];
    return OpenAiCall{.arguments = operation, .built_in = kPatch, .action = operation};
  }
  const bool is_local = type.is("local_shell_call");
  if (!is_local && !type.is("shell_call")) {
    if (is_agents_call(item) && item["name"].is_string()) return of_named(item);
    return std::nullopt;
  }
  // The provider runs these in a container of its own.
  if (item["environment"]["type"].contents().starts_with("container")) return std::nullopt;
  const Value action = item["action"];
  return OpenAiCall{.arguments = action[is_local ? "command" : "commands"],
                    .built_in = is_local ? kLocalShell : kShell,
                    .action = action};
}

Result<ToolCall> OpenAiCall::read(std::string id) const {
  if (built_in.empty() && name.contents().empty()) return fail("a tool call has no name");
  if (!built_in.empty() && !arguments) return fail("a tool call has no arguments");
  ToolCall call{std::move(id),
                built_in.empty() ? qualified_name(space, name) : std::string(built_in)};
  if (built_in == kPatch) {
    call.input = fmt::format(R"({{"input":{}}})", json::quote(as_patch(action)));
  } else if (built_in == kShell) {
    std::string script;
    for (const Value command : arguments.elements()) {
      script += (script.empty() ? "" : "\n") + command.text();
    }
    call.input = fmt::format(R"({{"command":{}}})", json::quote(script));
  } else if (built_in == kLocalShell) {
    call.input = fmt::format(R"({{"command":{},"workdir":{}}})", arguments.raw(),
                             json::quote(action["working_directory"].text()));
  } else if (form == InputForm::kFreeText) {
    call.input = wrap_free_text(arguments);
  } else {
    call.input = arguments_or_none(form == InputForm::kJsonText ? arguments.text()
                                                                : std::string(arguments.raw()));
  }
  return call;
}

std::vector<Splice> OpenAiCall::write(const ToolCall& call) const {
  if (!built_in.empty()) {
    if (!arguments) return {};
    return {{arguments.span(), built_in_arguments(*this, call)}};
  }
  if (!name) return {};
  const std::string prefix = qualified_name(space, {});
  const std::string tool =
      json::quote(call.tool.substr(call.tool.starts_with(prefix) ? prefix.size() : 0));
  const std::string input = arguments.is_object() ? arguments_or_none(call.input)
                                                  : json::quote(arguments_text(call, form));
  if (arguments) return {{name.span(), tool}, {arguments.span(), input}};
  const std::string_view key = form == InputForm::kFreeText ? "input" : "arguments";
  return {{name.span(), fmt::format(R"({},"{}":{})", tool, key, input)}};
}

std::string arguments_text(const ToolCall& call, InputForm form) {
  return form == InputForm::kFreeText ? unwrap_free_text(call.input) : call.input;
}

}  // namespace ecluse::dialects
