#include "dialects/dialect.h"

#include <array>

#include "base/crypto.h"
#include "dialects/labeller.h"

namespace ecluse::dialects {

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

std::string new_call_id() { return "call_" + to_hex(random_bytes(12)); }

Request label_any_json(json::Value body) {
  Request request;
  json::for_each_string(body, [&](json::Value string, json::Value name) {
    request.fields.push_back({string, name});
  });
  request.passages.push_back({.in_history = true, .fields = {0, request.fields.size()}});
  return request;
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

void Labeller::texts(json::Value value, json::Value name) {
  if (value.is_string()) request_.fields.push_back({value, name, true});
  for (const json::Value element : value.elements()) texts(element, name);
  for (const json::Member member : value.members()) {
    plain(member.key);
    texts(member.value, member.key);
  }
}

void Labeller::carry(Passage& call, json::Value string, InputForm form) {
  call.carrier = string;
  call.form = form;
  Request::Carried& held = request_.carried.emplace_back();
  held.text = form == InputForm::kFreeText ? wrap_free_text(string) : string.text();
  if (auto document = json::Document::parse(held.text)) {
    held.document = std::move(*document);
    call.input = held.document.root();
  }
}

void Labeller::carried(const Passage& call) {
  if (call.form == InputForm::kFreeText || !call.input) return plain(call.carrier);
  const std::size_t first = request_.fields.size();
  plain(call.input);
  for (Field& field : std::span(request_.fields).subspan(first)) field.is_carried = true;
}

bool is_binary_media(std::string_view media_type) {
  return (media_type.starts_with("image") && !contains(media_type, "svg")) ||
         media_type.starts_with("audio") || media_type.starts_with("video") ||
         media_type.ends_with("/pdf");
}

}  // namespace ecluse::dialects
