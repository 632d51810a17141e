#include "dialects/labeller.h"

#include <array>

#include "dialects/attachment.h"

namespace ecluse::dialects {
namespace {

// By itself, or in one of the requests of a batch.
bool offers_tools(json::Value request) {
  for (const json::Value each : request.elements()) {
    if (offers_tools(each)) return true;
  }
  for (const auto [key, value] : request.members()) {
    const std::string name = key.text();
    if (is_among(name, {"tools", "functions", "toolConfig", "tool_config"})
            ? !value.elements().empty() || !value.members().empty()
            : is_among(name, {"batch", "inputConfig", "input_config", "requests", "request",
                              "params", "instances"}) &&
                  offers_tools(value)) {
      return true;
    }
  }
  return false;
}

}  // namespace

std::string_view name_of(Channel channel) {
  constexpr std::array<std::string_view, 7> kNames = {
      "prompt", "system prompt", "tool definition", "tool call", "tool result", "reply", "request"};
  return kNames.at(static_cast<std::size_t>(channel));
}

std::string qualified_name(json::Value space, json::Value tool) {
  std::string name = space.text();
  if (!name.starts_with("mcp__")) return tool.text();
  return name + (name.ends_with("__") ? "" : "__") + tool.text();
}

std::string wrap_free_text(json::Value text) {
  return fmt::format(R"({{"input":"{}"}})", text.contents());
}

std::string unwrap_free_text(std::string_view input) {
  const auto document = json::Document::parse(input);
  return document && document->root()["input"].is_string() ? document->root()["input"].text()
                                                           : std::string(input);
}

Request label_any_json(json::Value body) {
  Request request;
  json::for_each_string(body, [&](json::Value string, json::Value name) {
    request.fields.push_back({string, name});
  });
  request.passages.push_back({.in_history = true, .fields = {0, request.fields.size()}});
  if (offers_tools(body)) {
    request.unreadable =
        "it offers tools to a model, in a format whose tool calls ecluse cannot judge. Use the "
        "provider's Messages, Chat Completions, Responses or generateContent endpoint";
  }
  return request;
}

void Labeller::close(Passage labelled) {
  labelled.fields.end = request_.fields.size();
  if (labelled.fields.size() > 0 || labelled.call_id) {
    labelled.opens_reply = std::exchange(reply_opening_, false);
    request_.passages.push_back(labelled);
  }
  for (const auto& [string, text] : attached_) {
    request_.fields.push_back({.string = text, .is_text = true, .is_carried = true});
    request_.passages.push_back({.channel = labelled.channel,
                                 .in_history = labelled.in_history,
                                 .fields = {request_.fields.size() - 1, request_.fields.size()},
                                 .block = labelled.block,
                                 .call_id = labelled.call_id,
                                 .input = text,
                                 .carrier = string,
                                 .form = InputForm::kBase64});
  }
  attached_.clear();
}

void Labeller::definition(json::Value tool, json::Value name, bool in_history) {
  passage({.channel = Channel::kToolDefinition, .in_history = in_history, .tool = name},
          [&] { plain(tool); });
}

void Labeller::plain(json::Value value, json::Value name) {
  const auto add = [this](json::Value string, json::Value key) {
    if (!is_fixed_word_(string.contents())) request_.fields.push_back({string, key});
  };
  json::for_each_string(value, add, name);
}

void Labeller::plain(json::Member member) {
  plain(member.key);
  plain(member.value, member.key);
}

void Labeller::plain(std::span<const json::Member> members) {
  for (const json::Member member : members) plain(member);
}

void Labeller::all_but(json::Value value, std::initializer_list<json::Value> left_out,
                       json::Value name) {
  const auto add = [&](json::Value string, json::Value key) {
    if (std::ranges::count(left_out, string) == 0) plain(string, key);
  };
  json::for_each_string(value, add, name);
}

void Labeller::texts(json::Value value, json::Value name) {
  if (value.is_string()) request_.fields.push_back({value, name, true});
  for (const json::Value element : value.elements()) texts(element, name);
  for (const json::Member member : value.members()) {
    plain(member.key);
    texts(member.value, member.key);
  }
}

json::Value Labeller::keep(std::string text) {
  Request::Carried& held = request_.carried.emplace_back(std::move(text));
  auto document = json::Document::parse(held.text);
  return document ? (held.document = std::move(*document)).root() : json::Value();
}

void Labeller::encoded(json::Value data, std::string_view media_type) {
  if (is_binary_media(data, media_type)) return;
  const std::optional<std::string> text = attached_text(data);
  // A call's fields stay in one passage, since the model's own call may take their place.
  if (!text || in_call_) return plain(data);
  attached_.emplace_back(data, keep(json::quote(*text)));
}

void Labeller::carry(Passage& call, json::Value string, InputForm form) {
  call.carrier = string;
  call.form = form;
  call.input = keep(form == InputForm::kFreeText ? wrap_free_text(string) : string.text());
}

void Labeller::carried(const Passage& call) {
  if (call.form == InputForm::kFreeText || !call.input) return plain(call.carrier);
  const std::size_t first = request_.fields.size();
  plain(call.input);
  for (Field& field : std::span(request_.fields).subspan(first)) field.is_carried = true;
}

}  // namespace ecluse::dialects
