#include <algorithm>
#include <deque>
#include <unordered_map>

#include "dialects/gemini.h"
#include "dialects/labeller.h"

namespace ecluse::dialects {
namespace {

using json::Member;
using json::Value;

bool is_fixed_word(std::string_view word) {
  return is_among(word, {"id", "name", "args", "text", "role", "user", "model", "parts", "error",
                         "output", "thought", "response", "function", "functionCall",
                         "function_call", "functionResponse", "function_response"});
}

// It may be in either alphabet. Gemini CLI fills in a few words where it has none.
bool is_base64(Value value) {
  return value.is_string() && std::ranges::all_of(value.contents(), [](char c) {
           return is_alnum(c) || c == '+' || c == '/' || c == '-' || c == '_' || c == '=' ||
                  c == '\\';
         });
}

class GeminiLabeller : Labeller {
 public:
  GeminiLabeller() : Labeller(is_fixed_word) {}

  Request run(Value body, bool streamed) {
    if (!body.is_object()) return label_any_json(body);
    request_.streamed = streamed;
    request_.fields.reserve(body.span().size() / 512);
    request(body);
    passage({}, [&] { plain(settings_); });
    return std::move(request_);
  }

 private:
  void request(Value body) {
    for (const Member member : body.members()) {
      const auto is = [&](std::string_view name) { return is_proto_name(member.key, name); };
      if (member.value.is_object() && (is("request") || is("generateContentRequest"))) {
        request(member.value);
      } else if (is("contents")) {
        for_each(member.value, [&](Value each) { content(each, false); });
      } else if (is("systemInstruction")) {
        content(member.value, true);
      } else if (is("tools")) {
        for_each(member.value, [&](Value each) { tools(each); });
      } else if (!is("continuationToken") || !is_base64(member.value)) {
        settings_.push_back(member);
      }
    }
    const Value calling = proto_member(proto_member(body, "toolConfig"), "functionCallingConfig");
    if (proto_member(calling, "streamFunctionCallArguments").raw() == "true") {
      request_.unreadable =
          "calls that come in pieces cannot be judged: turn streamFunctionCallArguments off";
    }
  }

  void tools(Value group) {
    if (!group.is_object()) definition(group, {});
    for (const Member member : group.members()) {
      if (!is_proto_name(member.key, "functionDeclarations")) {
        passage({.channel = Channel::kToolDefinition}, [&] { plain(member); });
        continue;
      }
      for_each(member.value, [&](Value tool) { definition(tool, tool["name"]); });
    }
  }

  void content(Value content, bool is_system) {
    const bool from_model = !is_system && content["role"].is("model");
    const Passage kind{.channel = is_system    ? Channel::kSystem
                                  : from_model ? Channel::kReply
                                               : Channel::kPrompt,
                       .in_history = !is_system};
    reply_opening_ = from_model;
    if (from_model && !std::exchange(model_spoke_last_, true)) unanswered_.clear();
    model_spoke_last_ = from_model;
    if (!content.is_object()) passage(kind, [&] { texts(content); });
    std::vector<Member> others;
    for (const Member member : content.members()) {
      if (member.key.is("parts")) {
        for_each(member.value, [&](Value each) { labelled_part(each, kind, from_model); });
      } else {
        others.push_back(member);
      }
    }
    passage(kind, [&] { plain(others); });
    reply_opening_ = false;
  }

  // The `block` of a call and of its result are both the functionResponse, which names the tool
  // too.
  void labelled_part(Value each, Passage labelled, bool from_model) {
    const Value call = proto_member(each, "functionCall");
    const Value result = proto_member(each, "functionResponse");
    if (call["name"].is_string()) {
      labelled.channel = Channel::kToolCall;
      labelled.tool = call["name"];
      labelled.input = call["args"];
      labelled.call_id = call["id"].is_string() ? call["id"] : call["name"];
      unanswered_[call["name"].contents()].push_back(request_.passages.size());
    } else if (result.is_object()) {
      labelled.channel = Channel::kToolResult;
      labelled.block = result;
      labelled.call_id = pair_with_call(result);
    }
    passage(labelled, [&] { part(each, from_model); });
  }

  // A result need not have an id. Then it answers the first call of its name that is left.
  Value pair_with_call(Value result) {
    constexpr std::size_t kMostSearched = 256;
    std::deque<std::size_t>& waiting = unanswered_[result["name"].contents()];
    const Value id = result["id"];
    for (std::size_t i = 0; i < std::min(waiting.size(), kMostSearched); ++i) {
      Passage& call = request_.passages[waiting[i]];
      if (id && call.call_id != call.tool && call.call_id.raw() != id.raw()) continue;
      call.block = result;
      waiting.erase(waiting.begin() + static_cast<std::ptrdiff_t>(i));
      return call.call_id;
    }
    return id ? id : result["name"];
  }

  // Opaque fields are known by their place, so a tool's arguments cannot pose as one.
  void part(Value part, bool from_model) {
    if (!part.is_object()) return texts(part);
    for (const Member member : part.members()) {
      const auto is = [&](std::string_view name) { return is_proto_name(member.key, name); };
      if (is("text") && member.value.is_string()) {
        request_.fields.push_back({member.value, {}, true});
      } else if (is("inlineData") && member.value.is_object()) {
        blob(member.value);
      } else if (is("functionResponse") && member.value.is_object()) {
        result(member.value);
      } else if (!from_model || !is("thoughtSignature") || !is_base64(member.value)) {
        plain(member);
      }
    }
  }

  void blob(Value blob) {
    const Value data = blob.unique("data");
    if (data.is_string()) encoded(data, proto_member(blob, "mimeType").contents());
    all_but(blob, {data});
  }

  void result(Value result) {
    for (const Member member : result.members()) {
      if (member.key.is("response")) {
        texts(member.value);
      } else if (member.key.is("parts")) {
        for_each(member.value, [&](Value each) { part(each, false); });
      } else {
        plain(member);
      }
    }
  }

  std::vector<Member> settings_;
  std::unordered_map<std::string_view, std::deque<std::size_t>> unanswered_;  // By the tool's name.
  bool model_spoke_last_ = false;
};

}  // namespace

bool is_proto_name(Value key, std::string_view name) {
  if (key.is(name)) return true;
  const std::string_view written = key.contents();
  if (written.size() <= name.size() || written.find_first_of("_\\") == std::string_view::npos) {
    return false;
  }
  std::string snake;
  for (const char c : name)
    snake += is_upper(c) ? std::string{'_', to_lower(c)} : std::string(1, c);
  return key.is(snake);
}

Value proto_member(Value object, std::string_view name) {
  Value last;
  for (const Member member : object.members()) {
    if (is_proto_name(member.key, name)) last = member.value;
  }
  return last;
}

Request Gemini::label(Value body) const {
  return GeminiLabeller().run(body, framing_ != Framing::kWhole);
}

std::vector<Splice> Gemini::replace_call(const Passage& passage, const ToolCall& call) const {
  std::vector<Splice> splices{{passage.tool.span(), json::quote(call.tool)}};
  if (passage.input) splices.push_back({passage.input.span(), call.input});
  if (const Value name = passage.block["name"])
    splices.push_back({name.span(), json::quote(call.tool)});
  return splices;
}

std::vector<Splice> Gemini::mark_result(const Passage& result, bool failed) const {
  const Value response = result.block["response"];
  const std::string_view wanted = failed ? "error" : "output";
  if (response[wanted]) return {};
  for (const Member member : response.members()) {
    if (member.key.is(failed ? "output" : "error"))
      return {{member.key.span(), json::quote(wanted)}};
  }
  return {};
}

}  // namespace ecluse::dialects
