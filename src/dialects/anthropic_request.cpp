#include <utility>

#include "dialects/anthropic.h"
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

bool holds_binary_media(Value source) {
  return source.unique("type").is("base64") &&
         is_binary_media(source.unique("media_type").contents());
}

class MessagesLabeller : Labeller {
 public:
  MessagesLabeller() : Labeller(is_fixed_word) {}

  Request run(Value body) {
    request_.streamed = body["stream"].raw() == "true";
    request_.fields.reserve(body.span().size() / 512);
    if (!body.is_object()) return label_any_json(body);
    // The small settings make one passage, so that a turn costs few ledger rows.
    std::vector<Member> settings;
    for (const Member member : body.members()) {
      if (member.key.is("messages") && member.value.is_array()) {
        for (const Value each : member.value.elements()) message(each);
      } else if (member.key.is("system")) {
        content(member.value, {.channel = Channel::kSystem}, false);
      } else if (member.key.is("tools") && member.value.is_array()) {
        for (const Value tool : member.value.elements()) {
          passage({.channel = Channel::kToolDefinition, .tool = tool["name"]},
                  [&] { plain(tool); });
        }
      } else {
        settings.push_back(member);
      }
    }
    passage({}, [&] { plain(settings); });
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
      if (type.is("tool_use") && each["name"] && each["input"]) {
        labelled.channel = Channel::kToolCall;
        labelled.call_id = each["id"];
        labelled.tool = each["name"];
        labelled.input = each["input"];
      } else if (type.is("tool_result")) {
        labelled.channel = Channel::kToolResult;
        labelled.call_id = each["tool_use_id"];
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
    const bool is_signed =
        from_model && type.is("thinking") && !block.unique("signature").contents().empty();
    const auto is_opaque = [&](Value key) {
      if (is_signed) return key.is("thinking") || key.is("signature");
      if (key.is("data")) return from_model && type.is("redacted_thinking");
      if (key.is("encrypted_content")) return type.is("web_search_result") || type.is("compaction");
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
    if (!holds_binary_media(source)) return block(source, false);
    for (const Member member : source.members()) {
      if (!member.key.is("data") || !member.value.is_string()) plain(member);
    }
  }
};

}  // namespace

Request Anthropic::label(Value body) const { return MessagesLabeller().run(body); }

std::vector<Splice> Anthropic::replace_call(const Passage& passage, const ToolCall& call) const {
  return {{passage.tool.span(), json::quote(call.tool)}, {passage.input.span(), call.input}};
}

std::vector<Splice> Anthropic::mark_result(const Passage& result, bool failed) const {
  if (const Value flag = result.block["is_error"])
    return {{flag.span(), failed ? "true" : "false"}};
  if (!failed) return {};
  const std::size_t closing_brace = result.block.span().end - 1;
  return {{{closing_brace, closing_brace}, R"(,"is_error":true)"}};
}

}  // namespace ecluse::dialects
