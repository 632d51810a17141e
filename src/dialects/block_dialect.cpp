#include "dialects/block_dialect.h"

#include <algorithm>
#include <map>

#include "dialects/reply.h"

namespace ecluse::dialects {
namespace {

using json::Value;

Result<ToolCall> read_call(const BlockFormat& format, Value block, CallIds& ids) {
  if (!block["name"].is_string()) return fail("a tool call has no name");
  return ToolCall{ids.own(block["id"].text()), block["name"].text(),
                  arguments_or_none(std::string(block[format.input_key].raw()))};
}

std::vector<Splice> write_call(const BlockFormat& format, Value block, std::string_view tool,
                               std::string_view input) {
  return {{block["name"].span(), json::quote(tool)}, set_member(block, format.input_key, input)};
}

std::vector<Value> texts_of(const BlockFormat& format, Value block) {
  if (!block["type"].is(format.text_block) && !block["type"].is("text")) return {};
  std::vector<Value> texts{block["text"]};
  for (const Value part : block["content"].elements()) texts.push_back(part["text"]);
  return texts;
}

// The splices for a message whose blocks are all there.
Result<std::vector<Splice>> rewrite_blocks(const BlockFormat& format, Value message,
                                           ReplyJudge& judge) {
  WholeReply reply(judge);
  CallIds ids;
  for (const std::string_view key : format.list_keys) {
    for (const Value block : message[key].elements()) {
      for (const Value text : texts_of(format, block)) ECLUSE_TRY(reply.add_prose(text));
      if (!format.is_call(block)) continue;
      ECLUSE_ASSIGN(ToolCall call, read_call(format, block, ids));
      if (!block["id"].is(call.id)) reply.add_splice(set_member(block, "id", json::quote(call.id)));
      reply.add_call(std::move(call), [&format, block](const ToolCall& instead) {
        return write_call(format, block, instead.tool, instead.input);
      });
    }
  }
  return reply.finish();
}

class Stream final : JudgesCopiesAlike, public SseStream {
 public:
  Stream(const Dialect& dialect, const BlockFormat& format, ReplyJudge& judge)
      : JudgesCopiesAlike{SameEachTime(judge)},
        SseStream(format.is_stored ? same_each_time : judge),
        dialect_(dialect),
        format_(format) {}

  [[nodiscard]] bool holding() const override { return !open_.empty() || SseStream::holding(); }
  [[nodiscard]] std::string keep_alive() const override { return std::string(format_.keep_alive); }
  [[nodiscard]] std::string error_event(std::string_view message) const override {
    return write_event("error", dialect_.error_body(502, message));
  }

 private:
  struct Block {
    enum class Kind : std::uint8_t { kText, kCall, kOther } kind = Kind::kOther;
    std::size_t serial = 0;
    std::string index;
    // For a call:
    CallEvents events;
    std::string start_data;
    std::string escaped_input;  // Unescaped in one go, since a delta may end inside a character.
    ToolCall call;
  };

  Result<> on_event(const Event& event, Value data, std::string& out) override {
    const Value type = data[format_.type_key];
    if (type.is(format_.delta)) return on_delta(event, data, out);
    if (type.is(format_.start)) return on_start(event, data, out);
    if (type.is(format_.stop)) {
      return on_stop(event.raw, data["index"].raw(), data["incomplete"].raw() == "true", out);
    }
    if (type.is("ping")) {
      out += event.raw;
      return {};
    }
    if (type.is("error") || event.name == "error") {
      ended_ = true;
      open_.clear();
      drop_all();
    } else if (is_ending(type.contents()) || is_set(data["delta"]["stop_reason"])) {
      ECLUSE_TRY(end_message(out));
    }
    ECLUSE_ASSIGN(const auto splices, rewrite_blocks(format_, data[format_.message_key], judge_));
    if (splices.empty()) return pass_on(event, data, out);
    return emit(write_event(event.name, splice(event.data, splices)), out);
  }

  Result<> on_done(std::string& out) override {
    return is_ending("[DONE]") ? end_message(out) : Result<>();
  }

  [[nodiscard]] bool is_ending(std::string_view type) const {
    return std::ranges::count(format_.endings, type) > 0;
  }

  // A client may know an event that we do not.
  Result<> pass_on(const Event& event, Value data, std::string& out) {
    for (const json::Member member : data.members()) {
      if (format_.is_call(member.value)) return fail("a tool call comes in an unknown event");
    }
    return emit(event.raw, out);
  }

  Result<Block*> open(std::string_view index) {
    if (ended_) return fail("a block starts after the end of the message");
    if (!std::ranges::all_of(index, is_digit)) return fail("a block's index is not a whole number");
    const auto [added, is_new] = open_.try_emplace(std::string(index));
    if (index.empty() || !is_new) return fail("a block has no index of its own");
    return &(added->second = {.serial = new_block(), .index = added->first});
  }

  Result<> on_start(const Event& event, Value data, std::string& out) {
    ECLUSE_ASSIGN(Block* const block, open(data["index"].raw()));
    const Value content = data[format_.block_key];
    if (const std::vector<Value> texts = texts_of(format_, content); !texts.empty()) {
      block->kind = Block::Kind::kText;
      return on_prose(event, *block, texts, out);
    }
    if (!format_.is_call(content)) return pass_on(event, data, out);
    block->kind = Block::Kind::kCall;
    block->start_data = event.data;
    ECLUSE_ASSIGN(block->call, read_call(format_, content, ids_));
    if (!content["id"].is(block->call.id)) block->events.discard();
    block->events.add(event.raw);
    return count_held(event.data.size());
  }

  Result<> on_delta(const Event& event, Value data, std::string& out) {
    const Value delta = data["delta"];
    const bool is_text = delta["type"].is(format_.text_delta);
    const bool is_input = delta["type"].is(format_.input_delta);
    const auto found = open_.find(data["index"].raw());
    Block* block = found != open_.end() ? &found->second : nullptr;
    if (block == nullptr) {
      if (!format_.is_stored || is_input) return fail("it adds to a block that is not open");
      ECLUSE_ASSIGN(block, open(data["index"].raw()));
      block->kind = Block::Kind::kText;
    }
    if (block->kind == Block::Kind::kCall) {
      if (format_.is_call(delta)) return fail("a tool call comes inside another");
      block->events.add(event.raw);
      return hold(is_input ? delta[format_.input_delta_key].contents() : "", block->escaped_input);
    }
    if (block->kind != Block::Kind::kText || !is_text) return pass_on(event, data, out);
    const Value text = delta["text"];
    return on_prose(event, *block, {&text, 1}, out, true);
  }

  Result<> on_prose(const Event& event, const Block& block, std::span<const Value> texts,
                    std::string& out, bool is_delta = false) {
    std::vector<Splice> splices;
    for (const Value text : texts) {
      const std::string piece = text.text();
      ECLUSE_ASSIGN(const std::string released, prose(block.serial, piece, false));
      if (released == piece) continue;
      if (released.empty() && is_delta) return {};
      splices.push_back({text.span(), json::quote(released)});
    }
    if (splices.empty()) return emit(event.raw, out);
    return emit(write_event(is_delta ? format_.delta : format_.start,
                            splice_any_order(event.data, std::move(splices))),
                out);
  }

  Result<> on_stop(std::string_view raw, std::string_view index, bool is_cut_off,
                   std::string& out) {
    const auto found = open_.find(index);
    if (found == open_.end()) return emit(raw, out);
    Block block = std::move(open_.extract(found).mapped());
    if (block.kind == Block::Kind::kText) {
      ECLUSE_ASSIGN(const std::string rest, prose(block.serial, "", true));
      if (!rest.empty()) ECLUSE_TRY(emit(delta(block, format_.text_delta, "text", rest), out));
    } else if (block.kind == Block::Kind::kCall) {
      ECLUSE_TRY(count_held(block.events.bytes().size()));
      ToolCall call = std::move(block.call);
      if (!block.escaped_input.empty()) {
        // Clients differ in what they make of arguments that came both whole and in deltas.
        if (call.input != "{}") block.events.discard();
        call.input = json::unescape(std::exchange(block.escaped_input, {}));
      }
      // Whatever it holds so far, it is not meant to run, and nobody is to be asked about it.
      if (is_cut_off) call.input.clear();
      ECLUSE_TRY(add_call(std::move(call),
                          std::bind_front(&Stream::write_block, this, std::move(block)), out));
    }
    return emit(raw, out);
  }

  Result<> write_block(const Block& block, const ToolCall& written,
                       const std::optional<ToolCall>& instead, std::string& out) const {
    if (!instead && block.events.are_kept()) {
      out += block.events.bytes();
      return {};
    }
    const ToolCall& call = instead ? *instead : written;
    ECLUSE_ASSIGN(const json::Document start, parse_reply(block.start_data));
    const Value content = start.root()[format_.block_key];
    std::vector<Splice> splices = write_call(format_, content, call.tool, "{}");
    splices.push_back(set_member(content, "id", json::quote(call.id)));
    out += write_event(format_.start, splice_any_order(block.start_data, std::move(splices)));
    out += delta(block, format_.input_delta, format_.input_delta_key, call.input);
    return {};
  }

  [[nodiscard]] std::string delta(const Block& block, std::string_view type, std::string_view key,
                                  std::string_view text) const {
    return write_event(
        format_.delta,
        fmt::format(R"({{"{}":"{}","index":{},"delta":{{"type":"{}","{}":{}}}}})", format_.type_key,
                    format_.delta, block.index, type, key, json::quote(text)));
  }

  Result<> end_message(std::string& out) {
    while (!open_.empty()) ECLUSE_TRY(on_stop("", std::string(open_.begin()->first), false, out));
    ended_ = true;
    return release_all(out);
  }

  const Dialect& dialect_;
  const BlockFormat& format_;
  std::map<std::string, Block, std::less<>> open_;
  CallIds ids_;
};

}  // namespace

std::vector<Splice> BlockDialect::replace_call(const Passage& passage, const ToolCall& call) const {
  return write_call(format(), passage.block, call.tool, call.input);
}

std::vector<Splice> BlockDialect::mark_result(const Passage& result, bool failed) const {
  if (!failed && !result.block["is_error"]) return {};
  return {set_member(result.block, "is_error", failed ? "true" : "false")};
}

std::unique_ptr<ReplyStream> BlockDialect::stream(ReplyJudge& judge) const {
  return std::make_unique<Stream>(*this, format(), judge);
}

Result<std::string> BlockDialect::rewrite_reply(std::string_view body, ReplyJudge& judge) const {
  ECLUSE_ASSIGN(const json::Document document, parse_reply(body));
  ECLUSE_ASSIGN(const auto splices, rewrite_blocks(format(), document.root(), judge));
  return splice(body, splices);
}

}  // namespace ecluse::dialects
