#include <deque>

#include "dialects/labeller.h"
#include "dialects/openai.h"
#include "dialects/openai_call.h"

namespace ecluse::dialects {
namespace {

using json::Member;
using json::Value;

constexpr std::string_view kNotes = "internal_chat_message_metadata_passthrough";

bool is_fixed_word(std::string_view word) {
  if (word.size() == 4)
    return is_among(word, {"type", "role", "text", "name", "user", "tool", "mode"});
  if (word.size() <= 8) {
    return is_among(word,
                    {"id",    "content", "call_id", "function", "message",  "output",  "status",
                     "input", "custom",  "system",  "refusal",  "logprobs", "summary", "index",
                     "ttl",   "1h",      "5m",      "30m",      "12h",      "explicit"});
  }
  return word.size() <= 23 && is_among(word, {"assistant",        "arguments",
                                              "completed",        "tool_calls",
                                              "tool_call_id",     "input_text",
                                              "output_text",      "annotations",
                                              "function_call",    "function_call_output",
                                              "custom_tool_call", "custom_tool_call_output",
                                              "developer",        "namespace",
                                              "reasoning",        "summary_text",
                                              "cache_control",    "copilot_cache_control",
                                              "ephemeral",        "prompt_cache_breakpoint"});
}

// Text that was turned into a model's tokens.
bool holds_token_ids(Value input) {
  for (const Value each : input.elements()) {
    if (each.type() == json::Type::kNumber || holds_token_ids(each)) return true;
  }
  return false;
}

// Opaque fields are known by their place, so a tool's arguments cannot pose as one.
class OpenAiLabeller : Labeller {
 public:
  OpenAiLabeller() : Labeller(is_fixed_word) {}

  Request run(Value body) {
    if (!body.is_object()) return label_any_json(body);
    request_.streamed = body["stream"].raw() == "true";
    request_.fields.reserve(body.span().size() / 512);
    // Where the provider keeps the conversation, its id stands for all that came before.
    const auto names_the_past = [](Value key) {
      return key.is("previous_response_id") || key.is("conversation");
    };
    passage({.in_history = true}, [&] {
      for (const Member member : body.members()) {
        if (names_the_past(member.key)) nameless(member.value);
      }
    });
    // The small settings make one passage, so that a turn costs few ledger rows.
    std::vector<Member> settings;
    for (const Member member : body.members()) {
      const Value key = member.key;
      if (key.is("messages") || key.is("input") || key.is("prompt")) {
        conversation(member.value);
      } else if (key.is("instructions")) {
        passage({.channel = Channel::kSystem}, [&] { content(member.value); });
      } else if (key.is("tools") || key.is("functions")) {
        tools(member.value, false);
      } else if (!names_the_past(key)) {
        settings.push_back(member);
      }
    }
    passage({}, [&] {
      for (const Member member : settings) {
        if (member.key.is("prompt_cache_key") || member.key.is("client_metadata")) {
          nameless(member.value);
        } else {
          part_member(member);
        }
      }
    });
    // Codex changes its notes from turn to turn, so they are no part of the history. They can
    // repeat a call's arguments as they ran, with restored values.
    for (const auto& [notes, call_id] : notes_)
      passage({.call_id = call_id}, [&] { plain(notes); });
    return std::move(request_);
  }

 private:
  // For ids, which a name such as "key" would make look like secrets.
  void nameless(Value value) {
    json::for_each_string(value, [&](Value string, Value /*name*/) { plain(string); });
  }

  void tools(Value tools, bool in_history) {
    for_each(tools, [&](Value tool) {
      definition(tool, (tool["name"] ? tool : named_part(tool))["name"], in_history);
    });
  }

  static Value named_part(Value tool) {
    const Value function = tool["function"];
    return function.is_object() ? function : tool["custom"];
  }

  void conversation(Value input) {
    if (holds_token_ids(input)) {
      request_.unreadable =
          "its input is token numbers, in which no secret can be found. Send text (in LangChain, "
          "set check_embedding_ctx_length=False)";
    }
    for_each(input, [&](Value each) { item(each); });
  }

  // A message of Chat Completions, or an item of Responses.
  void item(Value item) {
    const Value role = item["role"];
    const Value type = item.unique("type");
    const bool is_system = role.is("system") || role.is("developer");
    const bool from_model = role.is("assistant") || type.is("reasoning") ||
                            type.is("item_reference") || type.contents().ends_with("_call");
    reply_opening_ = from_model && (reply_opening_ || !after_model_);
    if (from_model && !after_model_) unanswered_.clear();
    after_model_ = from_model;
    // The leading ones are the system prompt, which may change while the conversation stays.
    begun_ |= !is_system;
    Passage kind{.channel = from_model  ? Channel::kReply
                            : is_system ? Channel::kSystem
                                        : Channel::kPrompt,
                 .in_history = begun_,
                 .block = item};
    if (!item.is_object()) return passage(kind, [&] { content(item); });
    const Value call_id = item["call_id"];
    for (const Member member : item.members()) {
      if (member.key.is(kNotes)) notes_.emplace_back(member.value, call_id);
    }

    if (const auto parts = role ? std::nullopt : OpenAiCall::of_item(item)) {
      return call(*parts, call_id, item, item);
    }
    if (role.is("tool") || role.is("function") || type.contents().ends_with("_call_output")) {
      kind.channel = Channel::kToolResult;
      kind.call_id = answered_id(item);
    }
    std::vector<Member> apart;
    passage(kind, [&] {
      for (const Member member : item.members()) {
        const Value key = member.key;
        if (key.is("content") || key.is("output") || key.is("summary") || key.is("text")) {
          content(member.value);
        } else if (key.is("tools") ||
                   (from_model && (key.is("tool_calls") || key.is("function_call")))) {
          apart.push_back(member);
        } else if (from_model && (key.is("reasoning_details") || key.is("thinking_blocks"))) {
          thoughts(member.value);
        } else if (type.is("image_generation_call") && key.is("result")) {
          encoded(member.value, "image");
        } else if (!is_opaque(member, type, from_model)) {
          part_member(member);
        }
      }
    });
    for (const Member member : apart) {
      if (member.key.is("tools")) {
        tools(member.value, begun_);
      } else if (member.value.is_array()) {
        for (const Value each : member.value.elements()) chat_call(each, named_part(each));
      } else {
        chat_call(member.value, member.value);
      }
    }
  }

  // Of an item. Agents keep or drop its id as they please, and their notes are labelled apart.
  static bool is_opaque(Member member, Value type, bool from_model) {
    const Value key = member.key;
    if (key.is(kNotes)) return true;
    if (!member.value.is_string()) return false;
    if (key.is("id")) return type && !type.is("item_reference");
    if (key.is("encrypted_content")) return from_model || contains(type.contents(), "compaction");
    return from_model && key.is("reasoning_opaque");
  }

  Value answered_id(Value result) {
    if (!result["role"]) return result[result["call_id"] ? "call_id" : "id"];
    if (result["tool_call_id"] || unanswered_.empty()) return result["tool_call_id"];
    // Ollama's results have no id, and come in the order of the calls.
    const Value id = unanswered_.front();
    unanswered_.pop_front();
    return id;
  }

  void chat_call(Value entry, Value named) {
    if (!named["name"].is_string()) {
      return passage({.channel = Channel::kReply, .in_history = true}, [&] { plain(entry); });
    }
    unanswered_.push_back(entry["id"]);
    call(OpenAiCall::of_named(named), entry["id"], entry, named);
  }

  // `named` is `entry`, or a member of it.
  void call(const OpenAiCall& parts, Value id, Value entry, Value named) {
    Passage labelled{.channel = Channel::kToolCall,
                     .in_history = true,
                     .block = named,
                     .call_id = id,
                     .tool = parts.name,
                     .space = parts.space,
                     .input = parts.action ? parts.action : parts.arguments,
                     .carrier = parts.action ? parts.arguments : Value(),
                     .built_in = parts.built_in};
    const bool is_carried = parts.form != InputForm::kObject && parts.arguments.is_string();
    if (is_carried) {
      labelled.input = {};
      carry(labelled, parts.arguments, parts.form);
    }
    const Value type = entry.unique("type");
    passage(labelled, [&] {
      for (const Member member : entry.members()) {
        if (member.value == named) continue;
        if (member.key.is("extra_content") || member.key.is("provider_specific_fields")) {
          without_signature(member.value);
        } else if (entry != named) {
          plain(member);
        }
      }
      for (const Member member : named.members()) {
        if (is_carried && member.value == parts.arguments) {
          carried(labelled);
        } else if (entry != named || !is_opaque(member, type, true)) {
          plain(member);
        }
      }
    });
  }

  // Gemini signs its calls in this format too.
  void without_signature(Value extra) {
    json::for_each_string(extra, [&](Value string, Value name) {
      if (!name.is("thought_signature")) plain(string, name);
    });
  }

  // Other providers' reasoning, as OpenRouter and LiteLLM hand it on.
  void thoughts(Value list) {
    if (!list.is_array()) plain(list);
    for (const Value thought : list.elements()) {
      const Value type = thought.unique("type");
      const bool is_sealed = !thought.unique("signature").contents().empty() ||
                             type.is("reasoning.encrypted") || type.is("redacted_thinking");
      if (!thought.is_object()) plain(thought);
      for (const Member member : thought.members()) {
        if (!is_sealed || !member.value.is_string() ||
            !is_among(member.key.contents(), {"text", "thinking", "signature", "data", "id"})) {
          plain(member);
        }
      }
    }
  }

  // Text, a part, or a list of parts.
  void content(Value value) {
    if (value.is_string()) request_.fields.push_back({value, {}, true});
    for (const Value each : value.elements()) content(each);
    const bool is_sealed = value.unique("type").is("encrypted_content");
    for (const Member member : value.members()) {
      const Value key = member.key;
      if (key.is("text") || key.is("stdout") || key.is("stderr")) {
        content(member.value);
      } else if (!is_sealed || !key.is("encrypted_content") || !member.value.is_string()) {
        part_member(member);
      }
    }
  }

  void part_member(Member member) {
    const std::string_view key = member.key.contents();
    if (!is_among(key, {"image_url", "images", "file", "file_data", "input_audio", "audio_url",
                        "video_url"})) {
      return plain(member);
    }
    const auto add = [&](Value string, Value name) {
      if (string.contents().starts_with("data:") || name.is("file_data"))
        return encoded(string, "");
      if (name.is("images")) return encoded(string, "image");
      key == "input_audio" && name.is("data") ? encoded(string, "audio") : plain(string, name);
    };
    json::for_each_string(member.value, add, member.key);
  }

  std::vector<std::pair<Value, Value>> notes_;  // Each with its item's call id.
  std::deque<Value> unanswered_;                // The ids of the last message's calls.
  bool begun_ = false;
  bool after_model_ = false;
};

}  // namespace

Request OpenAi::label(Value body) const { return OpenAiLabeller().run(body); }

std::vector<Splice> OpenAi::replace_call(const Passage& passage, const ToolCall& call) const {
  return OpenAiCall::of_item(passage.block)
      .value_or(OpenAiCall::of_named(passage.block))
      .write(call);
}

// Other results have nowhere to say so.
std::vector<Splice> OpenAi::mark_result(const Passage& result, bool failed) const {
  const Value status = result.block["status"];
  if (!status || !result.block["type"].is("apply_patch_call_output")) return {};
  return {{status.span(), failed ? R"("failed")" : R"("completed")"}};
}

std::string OpenAi::error_body(int status, std::string_view message) const {
  return fmt::format(R"({{"error":{{"message":{},"type":"{}","param":null,"code":null}}}})",
                     json::quote(message),
                     status >= 500 ? "server_error" : "invalid_request_error");
}

}  // namespace ecluse::dialects
