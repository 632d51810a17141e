#include <map>

#include "dialects/anthropic.h"
#include "dialects/reply.h"

namespace ecluse::dialects {
namespace {

using json::Value;

Result<ToolCall> read_call(Value block) {
  if (!block["name"].is_string()) return fail("a tool call has no name");
  return ToolCall{block["id"].text(), block["name"].text(),
                  std::string(block["input"] ? block["input"].raw() : "{}")};
}

std::vector<Splice> write_call(Value block, std::string_view tool, std::string_view input) {
  const Value name = block["name"];
  if (!block["input"])
    return {{name.span(), fmt::format(R"({},"input":{})", json::quote(tool), input)}};
  return {{name.span(), json::quote(tool)}, {block["input"].span(), std::string(input)}};
}

// The splices for a message whose blocks are all there.
Result<std::vector<Splice>> rewrite_blocks(Value message, ReplyJudge& judge) {
  WholeReply reply(judge);
  for (const Value block : message["content"].elements()) {
    if (block["type"].is("text")) {
      ECLUSE_TRY(reply.add_prose(block["text"]));
    } else if (block["type"].is("tool_use")) {
      ECLUSE_ASSIGN(ToolCall call, read_call(block));
      reply.add_call(std::move(call), [block](const ToolCall& instead) {
        return write_call(block, instead.tool, instead.input);
      });
    }
  }
  return reply.finish();
}

std::string delta_event(std::string_view index, std::string_view type, std::string_view field,
                        std::string_view text) {
  return write_event(
      "content_block_delta",
      fmt::format(R"({{"type":"content_block_delta","index":{},"delta":{{"type":"{}","{}":{}}}}})",
                  index, type, field, json::quote(text)));
}

class Stream final : public SseStream {
 public:
  explicit Stream(ReplyJudge& judge) : SseStream(judge) {}

  [[nodiscard]] bool holding() const override { return !open_.empty() || SseStream::holding(); }
  [[nodiscard]] std::string keep_alive() const override {
    return write_event("ping", R"({"type": "ping"})");
  }
  [[nodiscard]] std::string error_event(std::string_view message) const override {
    return write_event("error", Anthropic().error_body(502, message));
  }

 private:
  struct Block {
    enum class Kind : std::uint8_t { kText, kCall, kOther } kind = Kind::kOther;
    std::size_t serial = 0;
    std::string index;
    // For a call:
    std::string events;
    std::string start_data;
    std::string escaped_input;  // Unescaped in one go, since a delta may end inside a character.
    ToolCall call;
    bool events_agree = true;  // False if the arguments came both whole and in deltas.
  };

  Result<> on_event(const Event& event, Value data, std::string& out) override {
    const Value type = data["type"];
    if (type.is("content_block_delta")) return on_delta(event, data, out);
    if (type.is("content_block_start")) return on_start(event, data, out);
    if (type.is("content_block_stop")) return on_stop(event.raw, data["index"].raw(), out);
    if (type.is("message_start")) {
      ECLUSE_ASSIGN(std::vector<Splice> splices, rewrite_blocks(data["message"], judge_));
      if (splices.empty()) return emit(event.raw, out);
      return emit(write_event("message_start", splice_any_order(event.data, std::move(splices))),
                  out);
    }
    if (type.is("message_delta") || type.is("message_stop")) {
      ECLUSE_TRY(end_message(out));
    } else if (type.is("error")) {
      ended_ = true;
      open_.clear();
      drop_all();
    } else if (type.is("ping")) {
      out += event.raw;
      return {};
    }
    return emit(event.raw, out);
  }

  Result<> on_start(const Event& event, Value data, std::string& out) {
    const std::string index(data["index"].raw());
    if (ended_) return fail("a block starts after the end of the message");
    if (!index.empty() && index.find_first_not_of("0123456789") != std::string::npos) {
      return fail("a block's index is not a whole number");
    }
    if (index.empty() || open_.contains(index)) return fail("a block has no index of its own");
    Block& block = open_[index] = {.serial = new_block(), .index = index};
    const Value content = data["content_block"];
    if (content["type"].is("text")) {
      block.kind = Block::Kind::kText;
      return on_prose(event, "content_block_start", block, content["text"], out);
    }
    if (!content["type"].is("tool_use")) return emit(event.raw, out);
    block.kind = Block::Kind::kCall;
    block.start_data = event.data;
    block.events_agree = content["input"].members().empty();
    ECLUSE_ASSIGN(block.call, read_call(content));
    return hold(event.raw, block.events);
  }

  Result<> on_delta(const Event& event, Value data, std::string& out) {
    const auto found = open_.find(data["index"].raw());
    if (found == open_.end()) return fail("it adds to a block that is not open");
    Block& block = found->second;
    const Value delta = data["delta"];
    if (block.kind == Block::Kind::kCall) {
      if (delta["type"].is("input_json_delta"))
        block.escaped_input += delta["partial_json"].contents();
      return hold(event.raw, block.events);
    }
    if (block.kind == Block::Kind::kText && delta["type"].is("text_delta")) {
      return on_prose(event, "content_block_delta", block, delta["text"], out);
    }
    return emit(event.raw, out);
  }

  Result<> on_prose(const Event& event, std::string_view name, const Block& block, Value text,
                    std::string& out) {
    const std::string piece = text.text();
    ECLUSE_ASSIGN(const std::string released, prose(block.serial, piece, false));
    if (released == piece) return emit(event.raw, out);
    if (released.empty() && name == "content_block_delta") return {};
    const Splice replaced{text.span(), json::quote(released)};
    return emit(write_event(name, splice(event.data, {&replaced, 1})), out);
  }

  Result<> on_stop(std::string_view raw, std::string_view index, std::string& out) {
    const auto found = open_.find(index);
    if (found == open_.end()) return emit(raw, out);
    Block block = std::move(open_.extract(found).mapped());
    if (block.kind == Block::Kind::kText) {
      ECLUSE_ASSIGN(const std::string rest, prose(block.serial, "", true));
      if (!rest.empty())
        ECLUSE_TRY(emit(delta_event(block.index, "text_delta", "text", rest), out));
    } else if (block.kind == Block::Kind::kCall) {
      if (!block.escaped_input.empty()) block.call.input = json::unescape(block.escaped_input);
      block.events_agree |= block.escaped_input.empty();
      ToolCall call = std::move(block.call);
      ECLUSE_TRY(add_call(std::move(call), std::bind_front(write_block, std::move(block)), out));
    }
    return emit(raw, out);
  }

  static Result<> write_block(const Block& block, const ToolCall& written,
                              const std::optional<ToolCall>& instead, std::string& out) {
    if (!instead && block.events_agree) {
      out += block.events;
      return {};
    }
    const ToolCall& call = instead ? *instead : written;
    ECLUSE_ASSIGN(const json::Document start, parse_reply(block.start_data));
    out += write_event("content_block_start",
                       splice_any_order(block.start_data, write_call(start.root()["content_block"],
                                                                     call.tool, "{}")));
    out += delta_event(block.index, "input_json_delta", "partial_json", call.input);
    return {};
  }

  Result<> end_message(std::string& out) {
    while (!open_.empty()) ECLUSE_TRY(on_stop("", std::string(open_.begin()->first), out));
    ended_ = true;
    return release_all(out);
  }

  std::map<std::string, Block, std::less<>> open_;
};

}  // namespace

std::unique_ptr<ReplyStream> Anthropic::stream(ReplyJudge& judge) const {
  return std::make_unique<Stream>(judge);
}

Result<std::string> Anthropic::rewrite_reply(std::string_view body, ReplyJudge& judge) const {
  ECLUSE_ASSIGN(const json::Document document, parse_reply(body));
  ECLUSE_ASSIGN(std::vector<Splice> splices, rewrite_blocks(document.root(), judge));
  return splice_any_order(body, std::move(splices));
}

std::string Anthropic::error_body(int status, std::string_view message) const {
  const std::string_view type = status >= 500   ? "api_error"
                                : status == 404 ? "not_found_error"
                                                : "invalid_request_error";
  return fmt::format(R"({{"type":"error","error":{{"type":"{}","message":{}}}}})", type,
                     json::quote(message));
}

}  // namespace ecluse::dialects
