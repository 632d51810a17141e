#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "dialects/openai.h"
#include "dialects/openai_call.h"
#include "dialects/reply.h"

// A stream says everything up to five times: in deltas, and whole as the text, the part, the item
// and the response end. Clients differ in which copy they use, so all copies are made to agree.
namespace ecluse::dialects {
namespace {

using json::Value;

// The events' names, less "response." and the last word.
constexpr std::array<std::string_view, 4> kProseEvents = {
    "output_text", "refusal", "reasoning_summary_text", "reasoning_text"};
constexpr std::array<std::string_view, 4> kCallEvents = {
    "function_call_arguments", "custom_tool_call_input", "shell_call_command",
    "apply_patch_call_operation_diff"};

// Of a part, or of the event that ends its text.
Value text_of(Value part) { return part["refusal"].is_string() ? part["refusal"] : part["text"]; }

std::vector<Value> texts_of(Value item) {
  std::vector<Value> texts;
  for (const std::string_view list : {"summary", "content"}) {
    for (const Value part : item[list].elements()) texts.push_back(text_of(part));
  }
  return texts;
}

// A call with no name, such as a computer action, cannot be turned into a harmless one. So the
// whole reply passes only if the call may run as it is.
Result<> check_nameless_call(Value item, ReplyJudge& judge) {
  if (!is_agents_call(item) || OpenAiCall::of_item(item)) return {};
  const ToolCall call{item["call_id"].text(), item["type"].text(), std::string(item.raw())};
  ECLUSE_ASSIGN(const std::optional<ToolCall> instead, judge.judge(call));
  if (!instead) return {};
  return fail("its {} may not run as it is, and cannot be rewritten: {}", call.tool,
              instead->tool == call.tool ? "it holds a marker" : instead->input);
}

Result<> add_items(WholeReply& reply, Value response, ReplyJudge& judge) {
  for (const Value item : response["output"].elements()) {
    for (const Value text : texts_of(item)) ECLUSE_TRY(reply.add_prose(text));
    ECLUSE_TRY(check_nameless_call(item, judge));
    const auto parts = OpenAiCall::of_item(item);
    if (!parts) continue;
    ECLUSE_ASSIGN(ToolCall call, parts->read(item["call_id"].text()));
    reply.add_call(std::move(call), std::bind_front(&OpenAiCall::write, *parts));
  }
  return {};
}

std::string response_event(std::string_view kind, std::string_view members) {
  const std::string type = fmt::format("response.{}", kind);
  return write_event(type, fmt::format(R"({{"type":"{}",{}}})", type, members));
}

// Those of the members that the event has, each followed by a comma.
std::string copy_members(Value data, std::initializer_list<std::string_view> keys) {
  std::string members;
  for (const std::string_view key : keys) {
    if (data[key]) members += fmt::format(R"("{}":{},)", key, data[key].raw());
  }
  return members;
}

// A call whose events are held.
struct OpenCall {
  CallEvents events;
  bool has_begun = false;
  std::string first_place;    // The members that number and place the first of them.
  std::string escaped_input;  // All that its deltas add up to.
  // What its events say that it is, and that its arguments are. One of each, if they agree.
  std::set<std::string> identities;
  std::set<std::string> names;
  std::set<std::string> inputs;
  std::string item;   // As it ends.
  std::string place;  // Of its last event.

  void note_item(Value noted) {
    identities.insert(copy_members(noted, {"type", "call_id", "namespace"}));
    names.insert(noted["name"].text());
  }
};

// Clients run the arguments that the item ends with, so those are the ones that were judged.
Result<> write_call(const OpenCall& open, const ToolCall& written,
                    const std::optional<ToolCall>& instead, std::string& out) {
  ECLUSE_ASSIGN(const json::Document document, parse_reply(open.item));
  const OpenAiCall parts = OpenAiCall::of_item(document.root()).value_or(OpenAiCall());
  const bool has_deltas = parts.built_in.empty();
  const std::string input = open.events.are_kept() ? parts.arguments.text() : "";
  const bool events_agree = has_deltas && open.events.are_kept() && open.identities.size() == 1 &&
                            open.names.size() == 1 && json::unescape(open.escaped_input) == input &&
                            open.inputs.size() == open.inputs.count(input);
  if (!instead && events_agree) {
    out += open.events.bytes();
    return {};
  }
  const ToolCall& call = instead ? *instead : written;
  const auto item_with = [&](const ToolCall& shown) {
    return R"("item":)" +
           (instead || has_deltas ? splice_any_order(open.item, parts.write(shown)) : open.item);
  };
  out += response_event(
      "output_item.added",
      open.first_place + item_with(has_deltas ? ToolCall{call.id, call.tool} : call));
  if (has_deltas) {
    const bool is_custom = parts.form == InputForm::kFreeText;
    const std::string kind(kCallEvents.at(is_custom ? 1 : 0));
    const std::string text = json::quote(arguments_text(call, parts.form));
    const std::string place =
        fmt::format(R"({}"item_id":{},)", open.place, json::quote(document.root()["id"].text()));
    out += response_event(kind + ".delta", fmt::format(R"({}"delta":{})", place, text));
    out += response_event(kind + ".done", fmt::format(R"({}"{}":{})", place,
                                                      is_custom ? "input" : "arguments", text));
  }
  out += response_event("output_item.done", open.place + item_with(call));
  return {};
}

class Stream final : JudgesCopiesAlike, public SseStream {
 public:
  explicit Stream(ReplyJudge& judge)
      : JudgesCopiesAlike{SameEachTime(judge)}, SseStream(same_each_time) {}

  [[nodiscard]] bool holding() const override {
    return !calls_.empty() || !texts_.empty() || SseStream::holding();
  }
  // Codex does not count a comment as a sign of life.
  [[nodiscard]] std::string keep_alive() const override {
    return response_event("in_progress", snapshot(R"("status":"in_progress")"));
  }
  // Codex reads the response's error, and OpenAI's SDKs the event's.
  [[nodiscard]] std::string error_event(std::string_view message) const override {
    const std::string error =
        fmt::format(R"("error":{{"type":"server_error","code":"server_error","message":{}}})",
                    json::quote(message));
    return response_event("failed", error + "," + snapshot(R"("status":"failed",)" + error));
  }

 private:
  struct OpenText {
    std::size_t block;
    std::string kind;
    std::string place;  // The members that its deltas start with.
  };

  [[nodiscard]] std::string snapshot(std::string_view members) const {
    return fmt::format(R"("sequence_number":{},"response":{{{}"output":[],{}}})", sequence_number_,
                       identity_, members);
  }

  Result<> on_event(const Event& event, Value data, std::string& out) override {
    const std::string type = data["type"].text();
    if (data["sequence_number"]) sequence_number_ = data["sequence_number"].raw();
    if (type == "error") give_up();
    if (data["response"].is_object() && !data["item"] && !data["delta"])
      return on_response(event, data, type, out);

    constexpr std::string_view kPrefix = "response.";
    const std::string_view name =
        std::string_view(type).substr(type.starts_with(kPrefix) ? kPrefix.size() : 0);
    const std::string_view kind = name.substr(0, name.rfind('.'));
    const Value item = data["item"];
    const Value index = data["output_index"];
    const std::string key((index ? index : item ? item["id"] : data["item_id"]).raw());
    if (calls_.contains(key) || OpenAiCall::of_item(item) ||
        std::ranges::count(kCallEvents, kind) > 0) {
      return on_call(event, data, key, name, out);
    }

    const bool is_prose = std::ranges::count(kProseEvents, kind) > 0;
    if (is_prose && name.ends_with(".delta")) return on_delta(event, data, key, kind, out);
    if (name.ends_with(".done")) ECLUSE_TRY(close_text(key, out));
    ECLUSE_TRY(check_nameless_call(item, judge_));
    WholeReply copies(judge_);
    for (const Value text : texts_of(item)) ECLUSE_TRY(copies.add_prose(text));
    ECLUSE_TRY(copies.add_prose(text_of(is_prose ? data : data["part"])));
    return emit_edited(event, type, copies, out);
  }

  Result<> emit_edited(const Event& event, std::string_view type, WholeReply& edits,
                       std::string& out) {
    ECLUSE_ASSIGN(const std::vector<Splice> splices, edits.finish());
    if (splices.empty()) return emit(event.raw, out);
    return emit(write_event(printable(type), splice(event.data, splices)), out);
  }

  Result<> on_response(const Event& event, Value data, std::string_view type, std::string& out) {
    const Value response = data["response"];
    if (identity_.empty())
      identity_ = copy_members(response, {"id", "object", "created_at", "model"});
    WholeReply copies(judge_);
    // The last is OpenRouter's.
    if (type == "response.completed" || type == "response.incomplete" || type == "response.done") {
      while (!texts_.empty()) ECLUSE_TRY(close_text(std::string(texts_.begin()->first), out));
      std::size_t index = 0;
      for (const Value item : response["output"].elements()) {
        const std::string key = std::to_string(index++);
        if (calls_.contains(key)) ECLUSE_TRY(close_call(key, item, "", out));
      }
      calls_.clear();
      ended_ = true;
      // The response may hold calls that no event told of, and the waiting ones depend on those.
      ECLUSE_TRY(add_items(copies, response, judge_));
      ECLUSE_TRY(release_all(out));
    } else {
      if (type == "response.failed" || type == "response.cancelled") give_up();
      // Its calls are not whole, or not meant to run.
      const Value output = response["output"];
      if (!output.elements().empty()) copies.add_splice({output.span(), "[]"});
    }
    return emit_edited(event, type, copies, out);
  }

  void give_up() {
    ended_ = true;
    calls_.clear();
    texts_.clear();
    drop_all();
  }

  Result<> on_delta(const Event& event, Value data, const std::string& key, std::string_view kind,
                    std::string& out) {
    auto open = texts_.find(key);
    if (open == texts_.end()) {
      const std::string place =
          copy_members(data, {"item_id", "output_index", "content_index", "summary_index"});
      open = texts_.emplace(key, OpenText{new_block(), std::string(kind), place}).first;
    }
    const std::string piece = data["delta"].text();
    ECLUSE_ASSIGN(const std::string released, prose(open->second.block, piece, false));
    if (released == piece) return emit(event.raw, out);
    if (released.empty()) return {};
    const Splice replaced{data["delta"].span(), json::quote(released)};
    return emit(write_event(data["type"].contents(), splice(event.data, {&replaced, 1})), out);
  }

  Result<> close_text(const std::string& key, std::string& out) {
    const auto node = texts_.extract(key);
    if (!node) return {};
    const OpenText& open = node.mapped();
    ECLUSE_ASSIGN(const std::string rest, prose(open.block, "", true));
    if (rest.empty()) return {};
    return emit(
        response_event(
            open.kind + ".delta",
            fmt::format(R"("sequence_number":{},{}{}"delta":{})", sequence_number_, open.place,
                        open.kind == "output_text" ? R"("logprobs":[],)" : "", json::quote(rest))),
        out);
  }

  Result<> on_call(const Event& event, Value data, const std::string& key, std::string_view name,
                   std::string& out) {
    if (ended_) return fail("a tool call follows the end of the response");
    OpenCall& open = calls_[key];
    if (name.ends_with(".delta") && !open.events.are_kept()) return {};
    open.place = copy_members(data, {"sequence_number", "output_index"});
    if (!std::exchange(open.has_begun, true)) open.first_place = open.place;
    const Value item = data["item"];
    if (name == "output_item.done") return close_call(key, item, event.raw, out);
    if (item) open.note_item(item);
    if (data["name"]) open.names.insert(data["name"].text());
    open.events.add(event.raw);
    // Then the call is written anew, from the item that it ends with.
    if (!open.events.are_kept()) return {};
    if (const Value whole = OpenAiCall::of_named(data).arguments) open.inputs.insert(whole.text());
    open.escaped_input += (item ? OpenAiCall::of_named(item).arguments : data["delta"]).contents();
    return count_held(event.raw.size());
  }

  // With no `last_event`, the provider never said that the call was whole.
  Result<> close_call(const std::string& key, Value item, std::string_view last_event,
                      std::string& out) {
    OpenCall open = std::move(calls_.extract(key).mapped());
    const auto parts = OpenAiCall::of_item(item);
    // It turned out to be one that the provider runs.
    if (!parts && item["type"].is("shell_call")) {
      if (!open.events.are_kept()) {
        ECLUSE_TRY(emit(response_event("output_item.added",
                                       fmt::format(R"({}"item":{})", open.first_place, item.raw())),
                        out));
      }
      return emit(std::string(open.events.bytes()).append(last_event), out);
    }
    if (!parts) return fail("a tool call ends as something else");
    ECLUSE_ASSIGN(ToolCall call, parts->read(item["call_id"].text()));
    open.events.add(last_event);
    open.note_item(item);
    if (last_event.empty()) open.identities.clear();
    ECLUSE_TRY(hold(item.raw(), open.item));
    return add_call(std::move(call), std::bind_front(write_call, std::move(open)), out);
  }

  // All by output index.
  std::map<std::string, OpenText> texts_;
  std::map<std::string, OpenCall> calls_;
  std::string identity_;  // The members that name the response.
  std::string sequence_number_ = "0";
};

}  // namespace

std::unique_ptr<ReplyStream> OpenAiResponses::stream(ReplyJudge& judge) const {
  return std::make_unique<Stream>(judge);
}

Result<std::string> OpenAiResponses::rewrite_reply(std::string_view body, ReplyJudge& judge) const {
  ECLUSE_ASSIGN(const json::Document document, parse_reply(body));
  WholeReply reply(judge);
  ECLUSE_TRY(add_items(reply, document.root(), judge));
  // Some providers add all the text once more.
  ECLUSE_TRY(reply.add_prose(document.root()["output_text"]));
  ECLUSE_ASSIGN(const std::vector<Splice> splices, reply.finish());
  return splice(body, splices);
}

}  // namespace ecluse::dialects
