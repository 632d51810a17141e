#include "dialects/interactions.h"

#include "dialects/labeller.h"

namespace ecluse::dialects {
namespace {

using json::Member;
using json::Value;

bool is_fixed_word(std::string_view word) {
  return is_among(word, {"type", "id", "name", "text", "content", "arguments", "call_id",
                         "is_error", "user_input", "model_output", "function_call",
                         "function_result", "thought", "summary"});
}

bool is_call(Value step) { return step["type"].is("function_call"); }

class StepsLabeller : Labeller {
 public:
  StepsLabeller() : Labeller(is_fixed_word) {}

  Request run(Value body) {
    if (!body.is_object()) return label_any_json(body);
    request_.streamed = body["stream"].raw() == "true";
    const Value past = body.unique("previous_interaction_id");
    passage({.in_history = true}, [&] { plain(past); });
    std::vector<Member> settings;
    for (const Member member : body.members()) {
      if (member.key.is("input")) {
        for_each(member.value, [&](Value each) { step(each); });
      } else if (member.key.is("system_instruction")) {
        passage({.channel = Channel::kSystem}, [&] { texts(member.value); });
      } else if (member.key.is("tools")) {
        for_each(member.value, [&](Value tool) { definition(tool, tool["name"]); });
      } else if (member.value != past &&
                 (!member.key.is("continuation_token") || !member.value.is_string())) {
        settings.push_back(member);
      }
    }
    passage({}, [&] { plain(settings); });
    return std::move(request_);
  }

 private:
  // Or a part of the person's message, which may stand in the place of one.
  void step(Value step) {
    const Value type = step.unique("type");
    const bool is_result = type.is("function_result");
    const bool from_model = type.is("model_output") || type.is("thought") ||
                            type.contents().ends_with("_call") ||
                            (type.contents().ends_with("_result") && !is_result);
    reply_opening_ = from_model && (reply_opening_ || !after_model_);
    after_model_ = from_model;
    Passage labelled{.channel = from_model                ? Channel::kReply
                                : type.is("system_input") ? Channel::kSystem
                                                          : Channel::kPrompt,
                     .in_history = true,
                     .block = step};
    if (is_call(step) && step["name"].is_string()) {
      labelled.channel = Channel::kToolCall;
      labelled.call_id = step["id"];
      labelled.tool = step["name"];
      labelled.input = step["arguments"];
    } else if (is_result) {
      labelled.channel = Channel::kToolResult;
      labelled.call_id = step["call_id"];
    }
    passage(labelled, [&] { content(step, from_model); });
  }

  // Text, a step, a part, or a list of parts.
  void content(Value value, bool is_models_step = false) {
    if (value.is_string()) texts(value);
    for (const Value each : value.elements()) content(each);
    const Value type = value.unique("type");
    const Value media_type = value.unique("mime_type");
    const bool is_signed = is_models_step && !value.unique("signature").contents().empty();
    for (const Member member : value.members()) {
      const Value key = member.key;
      if (is_signed && (key.is("signature") || (type.is("thought") && key.is("summary")))) continue;
      if (key.is("result") && member.value.is_object()) {
        texts(member.value);
      } else if (key.is("text") || key.is("content") || key.is("result")) {
        content(member.value);
      } else if (key.is("data")) {
        encoded(member.value, (media_type ? media_type : type).contents());
      } else {
        plain(member);
      }
    }
  }

  bool after_model_ = false;
};

constexpr std::string_view kEndings[] = {"interaction.completed", "[DONE]"};
constexpr std::string_view kLists[] = {"steps", "outputs"};

constexpr BlockFormat kFormat{.type_key = "event_type",
                              .start = "step.start",
                              .delta = "step.delta",
                              .stop = "step.stop",
                              .endings = kEndings,
                              .message_key = "interaction",
                              .list_keys = kLists,
                              .block_key = "step",
                              .text_block = "model_output",
                              .text_delta = "text",
                              .is_call = is_call,
                              .input_key = "arguments",
                              .input_delta = "arguments_delta",
                              .input_delta_key = "arguments",
                              .keep_alive = "\n",
                              .is_stored = true};

}  // namespace

Request Interactions::label(Value body) const { return StepsLabeller().run(body); }

std::vector<Splice> Interactions::mark_result(const Passage& result, bool failed) const {
  std::vector<Splice> splices = BlockDialect::mark_result(result, failed);
  // It is the name that the agent was given, and a result needs none.
  if (const Value name = result.block["name"]) splices.push_back({name.span(), "null"});
  return splices;
}

std::string Interactions::error_body(int status, std::string_view message) const {
  return fmt::format(R"({{"event_type":"error","error":{{"code":"{}","message":{}}}}})",
                     status >= 500 ? "api_error" : "invalid_request", json::quote(message));
}

const BlockFormat& Interactions::format() const { return kFormat; }

}  // namespace ecluse::dialects
