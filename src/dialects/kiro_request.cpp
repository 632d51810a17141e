#include "dialects/kiro.h"
#include "dialects/labeller.h"
#include "dialects/reply.h"

namespace ecluse::dialects {
namespace {

using json::Member;
using json::Value;

bool is_fixed_word(std::string_view word) {
  return is_among(word, {"", "name", "input", "text", "json", "content", "status", "success",
                         "error", "toolUseId"});
}

class KiroLabeller : Labeller {
 public:
  KiroLabeller() : Labeller(is_fixed_word) {}

  Request run(Value body) {
    const Value state = body.unique("conversationState");
    if (!state.is_object()) return label_any_json(body);
    request_.streamed = true;
    const Value history = state.unique("history");
    const Value current = state.unique("currentMessage");
    // The message at hand may come first in the body, and it is the history's last on the next
    // turn.
    for (const Value entry : history.elements()) message(entry);
    message(current);
    passage({}, [&] {
      for (const Member member : body.members()) {
        if (member.value != state) plain(member);
      }
      for (const Member member : state.members()) {
        if (member.value != current && (member.value != history || !history.is_array()))
          plain(member);
      }
    });
    return std::move(request_);
  }

 private:
  void message(Value entry) {
    if (!entry.is_object()) passage({}, [&] { plain(entry); });
    for (const Member member : entry.members()) {
      if (member.value.is_object() && member.key.is("userInputMessage")) {
        parts(member.value, Channel::kPrompt);
      } else if (member.value.is_object() && member.key.is("assistantResponseMessage")) {
        reply_opening_ = true;
        parts(member.value, Channel::kReply);
        reply_opening_ = false;
      } else {
        others_.push_back(member);
      }
    }
    // The model's name, the shell's state and the like are not sent alike on each turn.
    passage({}, [&] { plain(others_); });
    others_.clear();
  }

  void parts(Value message, Channel channel) {
    for (const Member member : message.members()) {
      const auto is_list = [&](std::string_view name) {
        return member.value.is_array() && member.key.is(name);
      };
      if (member.key.is("content")) {
        passage({.channel = channel, .in_history = true}, [&] {
          if (member.value.raw() != R"("")") texts(member.value);
        });
      } else if (member.key.is("userInputMessageContext") && member.value.is_object()) {
        parts(member.value, channel);
      } else if (is_list("toolUses")) {
        for (const Value each : member.value.elements()) call(each);
      } else if (is_list("toolResults")) {
        for (const Value each : member.value.elements()) result(each);
      } else if (is_list("tools")) {
        for (const Value each : member.value.elements()) {
          definition(each, each["toolSpecification"]["name"]);
        }
      } else if (is_list("images") || is_list("documents")) {
        for (const Value each : member.value.elements()) file(each, is_list("images"));
      } else if (member.key.is("reasoningContent") && channel == Channel::kReply) {
        const Value thought = member.value["reasoningText"];
        const bool is_signed = !thought["signature"].contents().empty();
        passage({}, [&] {
          all_but(member.value, {member.value["redactedContent"], thought["signature"],
                                 is_signed ? thought["text"] : Value()});
        });
      } else {
        others_.push_back(member);
      }
    }
  }

  void file(Value file, bool is_image) {
    const Value bytes = file["source"]["bytes"];
    passage({}, [&] {
      if (bytes.is_string()) encoded(bytes, is_image ? "image" : "");
      all_but(file, {bytes});
    });
  }

  void call(Value call) {
    Passage labelled{.channel = Channel::kReply, .in_history = true};
    if (call["name"].is_string() && call["input"]) {
      labelled.channel = Channel::kToolCall;
      labelled.call_id = call["toolUseId"];
      labelled.tool = call["name"];
      labelled.input = call["input"];
      if (call["name"].is("dummy"))
        labelled.built_in = call["input"][Kiro::kNameArgument].contents();
    }
    passage(labelled, [&] { plain(call); });
  }

  void result(Value result) {
    passage({.channel = Channel::kToolResult,
             .in_history = true,
             .block = result,
             .call_id = result["toolUseId"]},
            [&] {
              if (!result.is_object()) plain(result);
              for (const Member member : result.members()) {
                if (member.key.is("content")) {
                  texts(member.value);
                } else {
                  plain(member);
                }
              }
            });
  }

  std::vector<Member> others_;
};

}  // namespace

Request Kiro::label(Value body) const { return KiroLabeller().run(body); }

std::vector<Splice> Kiro::replace_call(const Passage& passage, const ToolCall& call) const {
  return {{passage.tool.span(), json::quote(call.tool)}, {passage.input.span(), call.input}};
}

std::vector<Splice> Kiro::mark_result(const Passage& result, bool failed) const {
  return {set_member(result.block, "status", failed ? R"("error")" : R"("success")")};
}

}  // namespace ecluse::dialects
