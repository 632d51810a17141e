#include "dialects/mcp.h"

#include <algorithm>

#include "dialects/attachment.h"

namespace ecluse::dialects::mcp {
namespace {

using Role = Text::Role;

bool is_id(json::Value id) { return id.is_string() || id.type() == json::Type::kNumber; }

bool is_one_of(json::Value key, std::initializer_list<std::string_view> names) {
  return std::ranges::any_of(names, [&](std::string_view name) { return key.is(name); });
}

bool repeats(json::Value object, std::initializer_list<std::string_view> names) {
  return std::ranges::any_of(names,
                             [&](auto name) { return object[name] && !object.unique(name); });
}

class Walk {
 public:
  explicit Walk(std::string_view method) : method_(method) {}

  std::vector<Text> run(const Message& message) {
    const bool is_request = message.kind() == Message::Kind::kRequest;
    for (const json::Member member : message.root().members()) {
      if (member.key.is("jsonrpc") ? member.value.is("2.0")
                                   : member.key.is("id") && is_id(member.value))
        continue;
      if (is_one_of(member.key, {"params", "result"}) && member.value.is_object()) {
        for (const json::Member part : member.value.members()) add_part(part, is_request);
      } else {
        add(member, {});
      }
    }
    return std::move(texts_);
  }

 private:
  void add_part(json::Member part, bool is_request) {
    const bool is_token = is_one_of(
        part.key, {"cursor", "nextCursor", "requestState", "requestId", "progressToken", "taskId"});
    if (is_token && part.value.is_string()) return;
    if (part.key.is("tools") && part.value.is_array()) {
      for (const json::Value tool : part.value.elements()) add(tool, {.tool = tool["name"]});
    } else if (is_one_of(part.key, {"messages", "systemPrompt"}) &&
               (method_ == "prompts/get" || method_ == "sampling/createMessage")) {
      add(part, {.role = Role::kPrompt});
    } else if (is_request && !is_one_of(part.key, {"_meta", "inputResponses"})) {
      add(part, {.role = Role::kArgument});
    } else {
      add(part, {});
    }
  }

  void add(json::Member member, Text like) {
    add(member.key, {.role = like.role, .tool = like.tool});
    like.name = member.key;
    add(member.value, like);
  }

  void add(json::Value value, Text like) {
    if (value.is_string()) {
      like.string = value;
      texts_.push_back(like);
    }
    for (const json::Value element : value.elements()) add(element, like);
    if (!value.is_object()) return;
    // Arguments are the tool's own, whatever they look like.
    const bool is_protocol = like.role != Role::kArgument || method_ == "sampling/createMessage";
    const json::Value media_type = value["mimeType"];
    const json::Value uri = is_protocol ? value["uri"] : json::Value();
    const bool samples = is_protocol && value["method"].is("sampling/createMessage");
    for (const json::Member member : value.members()) {
      if (is_protocol && like.name.is("_meta") && member.key.is("progressToken") &&
          member.value.is_string()) {
        continue;
      }
      const bool is_file = is_protocol && member.value.is_string() &&
                           (uri ? member.key.is("blob") : member.key.is("data") && media_type);
      const bool is_media = is_file && is_binary_media(member.value, media_type.contents());
      if (is_media && !uri) continue;
      Text inner{.role = samples ? Role::kPrompt : like.role, .tool = like.tool};
      if (uri && is_one_of(member.key, {"text", "blob"})) inner.uri = uri;
      // Outside a resource, `data` may be any text, such as a token that is valid base64 too.
      if (is_file && like.role != Role::kArgument && (uri || attached_text(member.value)))
        inner.role = is_media ? Role::kMedia : Role::kBlob;
      add(member, inner);
    }
  }

  std::string_view method_;
  std::vector<Text> texts_;
};

std::string opening(std::string_view id) {
  return id.empty() ? R"({"jsonrpc":"2.0")" : fmt::format(R"({{"jsonrpc":"2.0","id":{})", id);
}

}  // namespace

Result<Message> Message::read(std::string_view text) {
  Message message;
  ECLUSE_ASSIGN(message.document_, json::Document::parse(text));
  if (repeats(message.root(), {"id", "method", "params", "result", "error"}) ||
      repeats(message.params(), {"name", "uri", "arguments"}) ||
      repeats(message.result(), {"tools"})) {
    return fail("it has two members of the same name");
  }
  const json::Value id = message.id();
  if (message.method().is_string() && !message.result() && !message.error() && (!id || is_id(id))) {
    message.kind_ = id ? Kind::kRequest : Kind::kNotification;
  } else if (message.method() || (message.result() ? !is_id(id) : !message.error())) {
    return fail("it is no JSON-RPC request, response or notification");
  }
  return message;
}

json::Value Message::version() const {
  return params()["_meta"]["io.modelcontextprotocol/protocolVersion"];
}

json::Value Message::subject() const {
  if (is_one_of(method(), {"tools/call", "prompts/get"})) return params()["name"];
  return method().is("resources/read") ? params()["uri"] : json::Value();
}

json::Value Message::cancelled_id() const {
  return method().is("notifications/cancelled") ? params()["requestId"] : json::Value();
}

bool Message::is_error(int code) const { return error()["code"].raw() == std::to_string(code); }

std::string key_of(json::Value id) {
  if (!is_id(id)) return {};
  return id.is_string() ? json::quote(id.text()) : std::string(id.raw());
}

std::vector<std::string_view> unbatch(std::string_view text) {
  if (!trim(text).starts_with('[')) return {text};
  const auto document = json::Document::parse(text);
  if (!document || document->root().elements().empty()) return {text};
  std::vector<std::string_view> messages;
  for (const json::Value message : document->root().elements()) messages.push_back(message.raw());
  return messages;
}

std::string write_request(std::string_view id, std::string_view method, std::string_view params) {
  return fmt::format(R"({},"method":{},"params":{{{}}}}})", opening(id), json::quote(method),
                     params);
}

std::string write_result(std::string_view id, std::string_view members, bool stateless) {
  return fmt::format(R"({},"result":{{{}{}{}}}}})", opening(id), members,
                     stateless && !members.empty() ? "," : "",
                     stateless ? R"("resultType":"complete")" : "");
}

std::string write_error(std::string_view id, int code, std::string_view message,
                        std::string_view data) {
  return fmt::format(R"({},"error":{{"code":{},"message":{}{}{}}}}})", opening(id), code,
                     json::quote(message), data.empty() ? "" : R"(,"data":)", data);
}

std::string text_content(std::string_view text, bool failed) {
  return fmt::format(R"("content":[{{"type":"text","text":{}}}],"isError":{})", json::quote(text),
                     failed);
}

std::string write_refusal(const Message& request, std::string_view why) {
  const std::string id = key_of(request.id());
  if (!request.method().is("tools/call")) return write_error(id, kInvalidParams, why);
  return write_result(id, text_content(why, true), request.version().is_string());
}

std::vector<Text> label(const Message& message, std::string_view method) {
  const std::string own = message.method().text();
  return Walk(message.method() ? own : method).run(message);
}

}  // namespace ecluse::dialects::mcp
