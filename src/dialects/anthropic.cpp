#include "dialects/anthropic.h"

#include <utility>

#include "dialects/labeller.h"

namespace ecluse::dialects {
namespace {

using json::Member;
using json::Value;

bool is_fixed_word(std::string_view word) {
  switch (word.size()) {
    case 2:
      return word == "id" || word == "1h" || word == "5m";
    case 4:
      return word == "type" || word == "text" || word == "role" || word == "user" || word == "name";
    case 8:
      return word == "tool_use" || word == "is_error" || word == "thinking";
    case 9:
      return word == "assistant" || word == "ephemeral" || word == "signature";
    default:
      return word == "content" || word == "input" || word == "tool_result" ||
             word == "tool_use_id" || word == "system" || word == "ttl" || word == "cache_control";
  }
}

// A kind of call that is new to us is the agent's, until we know better.
bool is_call(Value block) {
  const std::string type = block["type"].text();
  return type.ends_with("tool_use") && type != "server_tool_use" && type != "mcp_tool_use";
}

// What the provider gave for the agent to send back, under a name that says "secret".
Value providers_token(Member setting) {
  if (!setting.key.is("resumption") && !setting.key.is("fallback_credit_token")) return {};
  return setting.value.is_string() ? setting.value : setting.value.unique("token");
}

class MessagesLabeller : Labeller {
 public:
  MessagesLabeller() : Labeller(is_fixed_word) {}

  Request run(Value body) {
    request_.streamed = body["stream"].raw() == "true";
    request_.fields.reserve(body.span().size() / 512);
    if (!body.is_object()) return label_any_json(body);
    const Value past = body["thread"]["previous_message_id"];
    // Where the provider keeps the conversation, its id stands for all that came before.
    passage({.in_history = true}, [&] { plain(past); });
    // The small settings make one passage, so that a turn costs few ledger rows.
    std::vector<Member> settings;
    for (const Member member : body.members()) {
      if (member.key.is("messages") && member.value.is_array()) {
        for (const Value each : member.value.elements()) message(each);
      } else if (member.key.is("system")) {
        content(member.value, {.channel = Channel::kSystem}, false);
      } else if (member.key.is("tools") && member.value.is_array()) {
        for (const Value tool : member.value.elements()) definition(tool, tool["name"]);
      } else {
        settings.push_back(member);
      }
    }
    passage({}, [&] {
      for (const Member member : settings) {
        plain(member.key);
        all_but(member.value, {past, providers_token(member)}, member.key);
      }
    });
    return std::move(request_);
  }

 private:
  void message(Value message) {
    const Value role = message["role"];
    const bool from_model = role.is("assistant");
    const Passage kind{.channel = from_model          ? Channel::kReply
                                  : role.is("system") ? Channel::kSystem
                                                      : Channel::kPrompt,
                       .in_history = true};
    reply_opening_ = from_model;
    if (!message.is_object()) passage(kind, [&] { plain(message); });
    std::vector<Member> others;
    for (const Member member : message.members()) {
      if (member.key.is("content")) {
        content(member.value, kind, from_model);
      } else if (member.value != role || !is_fixed_word(role.contents())) {
        others.push_back(member);
      }
    }
    passage(kind, [&] { plain(others); });
    reply_opening_ = false;
  }

  void content(Value content, const Passage& kind, bool from_model) {
    if (!content.is_array()) passage(kind, [&] { nested(content, {}); });
    for (const Value each : content.elements()) {
      Passage labelled = kind;
      labelled.block = each;
      const Value type = each.unique("type");
      if (type && is_call(each) && each["name"] && each["input"]) {
        labelled.channel = Channel::kToolCall;
        labelled.call_id = each["id"];
        labelled.tool = each["name"];
        labelled.input = each["input"];
      } else if (type.is("tool_result")) {
        labelled.channel = Channel::kToolResult;
        labelled.call_id = each["tool_use_id"];
      } else if (type.is("tool_addition")) {
        labelled.channel = Channel::kToolDefinition;
        labelled.tool = each["tool"]["definition"]["name"];
      }
      passage(labelled, [&] { block(each, from_model); });
    }
  }

  // A block's content: text, a block, or a list of blocks.
  void nested(Value content, Value name) {
    if (content.is_string()) {
      request_.fields.push_back({content, name, true});
    } else if (content.is_array()) {
      for (const Value each : content.elements()) nested(each, name);
    } else {
      block(content, false);
    }
  }

  // Opaque fields are known by their place, so a tool's arguments cannot pose as one.
  void block(Value block, bool from_model) {
    if (!block.is_object()) return plain(block);
    const Value type = block.unique("type");
    const bool is_signed = from_model && !block.unique("signature").contents().empty() &&
                           is_among(type.contents(), {"thinking", "connector_text", "compaction"});
    const auto is_opaque = [&](Value key) {
      if (is_signed &&
          (key.is("signature") || key.is(type.is("compaction") ? "content" : type.contents()))) {
        return true;
      }
      if (key.is("data")) return from_model && type.is("redacted_thinking");
      if (key.is("encrypted_content")) {
        return is_among(type.contents(),
                        {"web_search_result", "compaction", "advisor_redacted_result"});
      }
      if (key.is("encrypted_index")) return type.is("web_search_result_location");
      return key.is("encrypted_stdout") && type.is("encrypted_code_execution_result");
    };
    for (const Member member : block.members()) {
      if (member.value.is_string() && is_opaque(member.key)) continue;
      if (member.key.is("text") || member.key.is("content") || member.key.is("citations")) {
        nested(member.value, {});
      } else if (member.key.is("source") && (type.is("image") || type.is("document"))) {
        source(member.value);
      } else {
        plain(member);
      }
    }
  }

  void source(Value source) {
    const Value data = source.unique("data");
    const Value type = source.unique("type");
    if (!data.is_string() || (!type.is("base64") && !type.is("text"))) return block(source, false);
    type.is("text") ? texts(data) : encoded(data, source.unique("media_type").contents());
    all_but(source, {data});
  }
};

constexpr std::string_view kEndings[] = {"message_stop"};
constexpr std::string_view kLists[] = {"content"};

constexpr BlockFormat kFormat{.type_key = "type",
                              .start = "content_block_start",
                              .delta = "content_block_delta",
                              .stop = "content_block_stop",
                              .endings = kEndings,
                              .message_key = "message",
                              .list_keys = kLists,
                              .block_key = "content_block",
                              .text_block = "text",
                              .text_delta = "text_delta",
                              .is_call = is_call,
                              .input_key = "input",
                              .input_delta = "input_json_delta",
                              .input_delta_key = "partial_json",
                              .keep_alive = "event: ping\ndata: {\"type\": \"ping\"}\n\n",
                              .is_stored = false};

}  // namespace

Request Anthropic::label(Value body) const { return MessagesLabeller().run(body); }

std::string Anthropic::error_body(int status, std::string_view message) const {
  const std::string_view type = status >= 500   ? "api_error"
                                : status == 404 ? "not_found_error"
                                                : "invalid_request_error";
  return fmt::format(R"({{"type":"error","error":{{"type":"{}","message":{}}}}})", type,
                     json::quote(message));
}

const BlockFormat& Anthropic::format() const { return kFormat; }

}  // namespace ecluse::dialects
