#include <algorithm>
#include <array>
#include <map>

#include "dialects/openai.h"
#include "dialects/openai_call.h"
#include "dialects/reply.h"

namespace ecluse::dialects {
namespace {

using json::Member;
using json::Value;

// The members of a message that hold prose. The last is the legacy API's, in the choice itself.
constexpr std::array<std::string_view, 5> kProseFields = {"reasoning_content", "reasoning",
                                                          "content", "refusal", "text"};
constexpr std::size_t kLegacyText = 4;

struct Piece {
  std::size_t field;
  Value text;
};

std::vector<Piece> prose_of(Value choice, Value message) {
  std::vector<Piece> pieces;
  const auto add = [&](std::size_t field, Value text) {
    if (!text.contents().empty()) pieces.push_back({field, text});
  };
  for (std::size_t field = 0; field < kProseFields.size(); ++field) {
    const Value value = (field == kLegacyText ? choice : message)[kProseFields.at(field)];
    add(field, value);
    for (const Value part : value.elements()) add(field, part["text"]);
  }
  return pieces;
}

// A call that is arriving in parts. Providers cut calls in many ways, and clients join the parts in
// as many, so the agent always gets a call whole, in one chunk.
struct OpenCall {
  enum class Kind : std::uint8_t { kFunction, kCustom, kLegacy } kind = Kind::kFunction;
  std::string id;
  std::string name;
  std::string escaped_input;  // Unescaped in one go, since a part may end inside a character.
  std::map<std::string, std::string> extras;  // Other members, such as a signature.
  std::size_t input_parts = 0;

  // Each part is checked once at most, since a second one ends that.
  [[nodiscard]] bool came_whole() const {
    return input_parts == 1 && json::Document::parse(json::unescape(escaped_input));
  }

  [[nodiscard]] ToolCall whole() const {
    if (kind == Kind::kCustom) return {id, name, fmt::format(R"({{"input":"{}"}})", escaped_input)};
    return {id, name, arguments_or_none(json::unescape(escaped_input))};
  }

  [[nodiscard]] std::string delta(std::size_t number, const ToolCall& call) const {
    const bool is_custom = kind == Kind::kCustom;
    const std::string named = fmt::format(
        R"({{"name":{},"{}":{}}})", json::quote(call.tool), is_custom ? "input" : "arguments",
        json::quote(arguments_text(call, is_custom ? InputForm::kFreeText : InputForm::kJsonText)));
    if (kind == Kind::kLegacy) return fmt::format(R"("delta":{{"function_call":{}}})", named);
    std::string rest;
    for (const auto& [key, value] : extras) rest += fmt::format(",{}:{}", key, value);
    return fmt::format(
        R"("delta":{{"tool_calls":[{{"index":{0},"id":{1},"type":"{2}","{2}":{3}{4}}}]}})", number,
        json::quote(call.id), is_custom ? "custom" : "function", named, rest);
  }
};

class Stream final : public SseStream {
 public:
  explicit Stream(ReplyJudge& judge) : SseStream(judge) {}

  [[nodiscard]] bool holding() const override { return !ended_ && !choices_.empty(); }
  [[nodiscard]] std::string keep_alive() const override { return ": keep-alive\n\n"; }
  [[nodiscard]] std::string error_event(std::string_view message) const override {
    return write_event("", OpenAiChat().error_body(502, message));
  }

 private:
  struct Choice {
    std::string index;
    std::array<std::size_t, kProseFields.size()> blocks{};  // 0 where no prose is open.
    std::vector<OpenCall> calls;
    std::map<std::string, std::size_t, std::less<>> latest;  // In `calls`, by the provider's index.
    std::size_t calls_closed = 0;
    bool finished = false;
  };

  Result<> on_event(const Event& event, Value data, std::string& out) override {
    if (is_set(data["error"])) {
      ended_ = true;
      choices_.clear();
      drop_all();
      return emit(data["choices"]
                      ? write_event("", fmt::format(R"({{"error":{}}})", data["error"].raw()))
                      : std::string(event.raw),
                  out);
    }
    std::vector<Splice> splices;
    bool says_more = is_set(data["usage"]) || data["choices"].elements().empty();
    for (const Value choice : data["choices"].elements()) {
      if (ended_) return fail("it goes on after its end");
      if (envelope_.empty()) keep_envelope(data);
      ECLUSE_ASSIGN(const bool remains, on_choice(choice, splices, out));
      says_more |= remains;
    }
    if (splices.empty()) return emit(event.raw, out);
    if (!says_more) return {};
    return emit(write_event("", splice_any_order(event.data, std::move(splices))), out);
  }

  void keep_envelope(Value data) {
    envelope_ = "{";
    for (const std::string_view key : {"id", "object", "created", "model"}) {
      if (data[key]) envelope_ += fmt::format(R"("{}":{},)", key, data[key].raw());
    }
  }

  [[nodiscard]] std::string chunk(std::string_view index, std::string_view member) const {
    return write_event("", fmt::format(R"({}"choices":[{{"index":{},{},"finish_reason":null}}]}})",
                                       envelope_, index, member));
  }

  // Whether anything of it is left to pass on.
  Result<bool> on_choice(Value choice, std::vector<Splice>& splices, std::string& out) {
    const std::string index(choice["index"] ? choice["index"].raw() : "0");
    Choice& state = choices_[index];
    state.index = index;
    const Value delta = choice["delta"];
    const bool finishes = !choice["finish_reason"].contents().empty();
    // A few providers repeat all that was said so far.
    if (is_set(choice["message"])) splices.push_back({choice["message"].span(), "null"});

    ECLUSE_ASSIGN(const bool has_calls, take_calls(delta, state, splices));
    const std::vector<Piece> pieces = prose_of(choice, delta);
    // The model has moved on from the other fields, whose last words would come out of order.
    if (has_calls || finishes || !pieces.empty()) ECLUSE_TRY(close_prose(state, pieces, out));
    bool remains = finishes || is_set(choice["logprobs"]);
    for (const Piece& piece : pieces) {
      std::size_t& block = state.blocks.at(piece.field);
      if (block == 0) block = new_block();
      const bool last =
          finishes && (&piece == &pieces.back() || (&piece + 1)->field != piece.field);
      const std::string written = piece.text.text();
      ECLUSE_ASSIGN(const std::string released, prose(block, written, last));
      if (released != written) splices.push_back({piece.text.span(), json::quote(released)});
      if (last) block = 0;
      remains |= !released.empty();
    }
    if (finishes) ECLUSE_TRY(close_calls(state, out));
    state.finished = finishes || (state.finished && !has_calls && pieces.empty());
    for (const Member member : delta.members()) {
      const std::string_view key = member.key.contents();
      remains |= is_set(member.value) && key != "tool_calls" && key != "function_call" &&
                 (member.value.is_array() || std::ranges::count(kProseFields, key) == 0);
    }
    return remains;
  }

  Result<bool> take_calls(Value delta, Choice& state, std::vector<Splice>& splices) {
    bool found = false;
    for (const auto [key, value] : delta.members()) {
      if (!is_set(value) || (!key.is("tool_calls") && !key.is("function_call"))) continue;
      if (value.is_array() && value.elements().empty()) continue;
      found = true;
      splices.push_back({value.span(), "null"});
      if (key.is("function_call")) ECLUSE_TRY(take_part({}, value, OpenCall::Kind::kLegacy, state));
      for (const Value entry : value.elements()) {
        const bool is_custom = !entry["custom"].members().empty();
        ECLUSE_TRY(take_part(entry, entry[is_custom ? "custom" : "function"],
                             is_custom ? OpenCall::Kind::kCustom : OpenCall::Kind::kFunction,
                             state));
      }
    }
    return found;
  }

  Result<> take_part(Value entry, Value named, OpenCall::Kind kind, Choice& state) {
    const std::string id = entry["id"].text();
    const std::string name = named["name"].text();
    const Value input = named[kind == OpenCall::Kind::kCustom ? "input" : "arguments"];
    const std::string escaped =
        input.is_object() ? json::escape(input.raw()) : std::string(input.contents());
    auto [latest, is_new] = state.latest.try_emplace(std::string(entry["index"].raw()));
    // Some providers give all calls one index or none, and some one id or none as well.
    if (!is_new && !name.empty()) {
      const OpenCall& open = state.calls[latest->second];
      const bool is_named_anew = !id.empty() && id != open.id;
      is_new = is_named_anew || (escaped.starts_with('{') && open.came_whole());
      // And some say a call once more as it ends.
      if (is_new && !id.empty() && id == open.id && name == open.name &&
          escaped == open.escaped_input) {
        return {};
      }
    }
    if (is_new) {
      latest->second = state.calls.size();
      state.calls.push_back({.kind = kind, .id = id});
    }
    OpenCall& call = state.calls[latest->second];
    if (call.id.empty()) call.id = id;
    if (name != call.name) ECLUSE_TRY(hold(name, call.name));
    call.input_parts += escaped.empty() ? 0 : 1;
    ECLUSE_TRY(hold(escaped, call.escaped_input));
    for (const auto [key, value] : entry.members()) {
      if (key.is("index") || key.is("id") || key.is("type") || key.is("function") ||
          key.is("custom") || !is_set(value)) {
        continue;
      }
      ECLUSE_TRY(hold(value.raw(), call.extras[std::string(key.raw())] = ""));
    }
    return {};
  }

  Result<> close_prose(Choice& state, std::span<const Piece> except, std::string& out) {
    for (std::size_t field = 0; field < kProseFields.size(); ++field) {
      std::size_t& block = state.blocks.at(field);
      if (block == 0 || std::ranges::count(except, field, &Piece::field) > 0) continue;
      ECLUSE_ASSIGN(const std::string rest, prose(std::exchange(block, 0), "", true));
      if (rest.empty()) continue;
      const std::string member =
          fmt::format(R"("{}":{})", kProseFields.at(field), json::quote(rest));
      ECLUSE_TRY(
          emit(chunk(state.index,
                     field == kLegacyText ? member : fmt::format(R"("delta":{{{}}})", member)),
               out));
    }
    return {};
  }

  Result<> close_calls(Choice& state, std::string& out) {
    state.latest.clear();
    for (OpenCall& open : std::exchange(state.calls, {})) {
      if (open.name.empty()) return fail("a tool call has no name");
      if (open.kind != OpenCall::Kind::kLegacy) open.id = ids_.own(std::move(open.id));
      ToolCall call = open.whole();
      open.escaped_input = std::string();
      auto write = [this, open = std::move(open), index = state.index,
                    number = state.calls_closed++](const ToolCall& written,
                                                   const std::optional<ToolCall>& instead,
                                                   std::string& to) -> Result<> {
        to += chunk(index, open.delta(number, instead ? *instead : written));
        return {};
      };
      ECLUSE_TRY(add_call(std::move(call), std::move(write), out));
    }
    return {};
  }

  Result<> on_done(std::string& out) override {
    for (auto& [index, state] : choices_) {
      ECLUSE_TRY(close_prose(state, {}, out));
      ECLUSE_TRY(close_calls(state, out));
    }
    ended_ = true;
    return release_all(out);
  }

  // Not every provider sends "[DONE]".
  Result<> on_close(std::string& out) override {
    const auto is_finished = [](const auto& each) { return each.second.finished; };
    if (ended_ || choices_.empty() || !std::ranges::all_of(choices_, is_finished)) return {};
    return on_done(out);
  }

  std::map<std::string, Choice> choices_;
  CallIds ids_;
  std::string envelope_;  // How a chunk of this reply starts.
};

// The legacy API's call has no `entry`, and no id.
Result<> add_call(WholeReply& reply, CallIds& ids, Value entry, Value named) {
  const OpenAiCall parts = OpenAiCall::of_named(named);
  std::string id = entry.is_object() ? ids.own(entry["id"].text()) : "";
  if (!id.empty() && !entry["id"].is(id))
    reply.add_splice(set_member(entry, "id", json::quote(id)));
  ECLUSE_ASSIGN(ToolCall call, parts.read(std::move(id)));
  reply.add_call(std::move(call), std::bind_front(&OpenAiCall::write, parts));
  return {};
}

}  // namespace

std::unique_ptr<ReplyStream> OpenAiChat::stream(ReplyJudge& judge) const {
  return std::make_unique<Stream>(judge);
}

Result<std::string> OpenAiChat::rewrite_reply(std::string_view body, ReplyJudge& judge) const {
  ECLUSE_ASSIGN(const json::Document document, parse_reply(body));
  WholeReply reply(judge);
  CallIds ids;
  for (const Value choice : document.root()["choices"].elements()) {
    const Value message = choice["message"];
    for (const Piece& piece : prose_of(choice, message)) ECLUSE_TRY(reply.add_prose(piece.text));
    for (const Value entry : message["tool_calls"].elements()) {
      const bool is_custom = is_set(entry["custom"]["name"]);
      if (is_custom && is_set(entry["function"]["name"])) return fail("a tool call has two names");
      ECLUSE_TRY(add_call(reply, ids, entry, entry[is_custom ? "custom" : "function"]));
    }
    if (message["function_call"].is_object())
      ECLUSE_TRY(add_call(reply, ids, {}, message["function_call"]));
  }
  ECLUSE_ASSIGN(const std::vector<Splice> splices, reply.finish());
  return splice(body, splices);
}

}  // namespace ecluse::dialects
