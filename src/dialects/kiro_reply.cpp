#include <zlib.h>

#include <array>
#include <set>

#include "dialects/kiro.h"
#include "dialects/labeller.h"
#include "dialects/reply.h"

namespace ecluse::dialects {
namespace {

using json::Value;

// A frame is its length, its headers' length, a checksum of those, the headers, a payload, and a
// checksum of all that. Numbers are big-endian.
constexpr std::size_t kPreludeSize = 12;
constexpr std::size_t kChecksumSize = 4;
constexpr char kStringHeader = 7;

std::size_t read_number(std::string_view bytes) {
  std::size_t number = 0;
  for (const char byte : bytes) number = number << 8 | static_cast<unsigned char>(byte);
  return number;
}

std::string write_number(std::size_t number, std::size_t size) {
  std::string bytes;
  while (size-- > 0) bytes += static_cast<char>(number >> (8 * size));
  return bytes;
}

std::string checksum(std::string_view bytes) {
  return write_number(::crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()),
                      kChecksumSize);
}

bool ends_in_its_checksum(std::string_view bytes) {
  return bytes.ends_with(checksum(bytes.substr(0, bytes.size() - kChecksumSize)));
}

std::string write_frame(std::string_view headers, std::string_view payload) {
  std::string frame =
      write_number(kPreludeSize + headers.size() + payload.size() + kChecksumSize, 4) +
      write_number(headers.size(), 4);
  frame.append(checksum(frame)).append(headers).append(payload);
  return frame + checksum(frame);
}

// `kind` is "event" or "exception".
std::string write_message(std::string_view kind, std::string_view type, std::string_view payload) {
  const auto header = [](std::string_view name, std::string_view value) {
    return write_number(name.size(), 1).append(name) + kStringHeader +
           write_number(value.size(), 2).append(value);
  };
  return write_frame(header(fmt::format(":{}-type", kind), type) +
                         header(":content-type", "application/json") +
                         header(":message-type", kind),
                     payload);
}

struct ProseKind {
  std::string_view event;
  std::string_view key;

  [[nodiscard]] std::string write(std::string_view text) const {
    return write_message("event", event, fmt::format(R"({{"{}":{}}})", key, json::quote(text)));
  }
};

constexpr ProseKind kAnswer{"assistantResponseEvent", "content"};
constexpr ProseKind kReasoning{"reasoningContentEvent", "text"};

struct Frame {
  std::string_view raw;
  std::string_view headers;
  std::string_view payload;
  std::string_view message_type;
  std::string_view event_type;
};

Result<Frame> read_frame(std::string_view raw) {
  if (!ends_in_its_checksum(raw)) return fail("a frame has a wrong checksum");
  const std::string_view inside =
      raw.substr(kPreludeSize, raw.size() - kPreludeSize - kChecksumSize);
  std::size_t left = read_number(raw.substr(4, 4));
  if (left > inside.size()) return fail("a frame's headers are longer than the frame");
  Frame frame{raw, inside.substr(0, left), inside.substr(left)};

  // By a value's type: its size, or that of the length in front of it.
  constexpr std::array<std::size_t, 10> kSizes = {0, 0, 1, 2, 4, 8, 2, 2, 8, 16};
  bool sound = true;
  const auto take = [&](std::size_t count) {
    sound = sound && count <= left;
    if (!sound) return std::string_view();
    left -= count;
    return frame.headers.substr(frame.headers.size() - left - count, count);
  };
  while (sound && left > 0) {
    const std::string_view name = take(read_number(take(1)));
    const std::size_t type = read_number(take(1));
    if (type >= kSizes.size()) return fail("a frame's header is of an unknown type");
    std::string_view value = take(kSizes.at(type));
    if (type == kStringHeader || type == kStringHeader - 1) value = take(read_number(value));
    std::string_view* known = name == ":message-type" ? &frame.message_type
                              : name == ":event-type" ? &frame.event_type
                                                      : nullptr;
    if (known != nullptr) sound = sound && std::exchange(*known, value).empty();
  }
  if (!sound) return fail("a frame's headers are malformed");
  return frame;
}

class Stream final : public OrderedStream {
 public:
  explicit Stream(ReplyJudge& judge) : OrderedStream(judge) {}

  Result<> feed(std::string_view bytes, std::string& out) override {
    std::string_view rest = buffer_.append(bytes);
    while (rest.size() >= kPreludeSize) {
      const std::size_t size = read_number(rest.substr(0, 4));
      if (!ends_in_its_checksum(rest.substr(0, kPreludeSize)) ||
          size < kPreludeSize + kChecksumSize) {
        return fail("it is not an AWS event stream");
      }
      if (size > kLargestReply)
        return fail("a frame is larger than the limit of {} bytes", kLargestReply);
      if (size > rest.size()) break;
      ECLUSE_ASSIGN(const Frame frame, read_frame(rest.substr(0, size)));
      ECLUSE_TRY(handle(frame, out));
      rest.remove_prefix(size);
    }
    buffer_.erase(0, buffer_.size() - rest.size());
    return {};
  }

  // No event marks the end of a reply.
  Result<> finish(std::string& out) override {
    if (!buffer_.empty()) return fail("it ended in the middle of the message");
    ECLUSE_TRY(close_prose(out));
    ECLUSE_TRY(close_call(out));
    return release_all(out);
  }

  [[nodiscard]] bool holding() const override {
    return OrderedStream::holding() || call_ || block_ != 0;
  }
  [[nodiscard]] std::string keep_alive() const override { return kAnswer.write(""); }
  [[nodiscard]] std::string error_event(std::string_view message) const override {
    return write_message("exception", "validationError", Kiro().error_body(400, message));
  }

 private:
  Result<> handle(const Frame& frame, std::string& out) {
    if (frame.message_type != "event") {
      ECLUSE_TRY(close_prose(out));
      call_.reset();
      drop_all();
      return emit(frame.raw, out);
    }
    if (!is_among(frame.event_type,
                  {"toolUseEvent", kAnswer.event, kReasoning.event, "codeEvent"})) {
      return emit(frame.raw, out);
    }
    ECLUSE_ASSIGN(const json::Document document, parse_reply(frame.payload));
    if (frame.event_type == "toolUseEvent") return on_call(document.root(), out);
    return on_prose(frame, frame.event_type == kReasoning.event ? kReasoning : kAnswer,
                    document.root(), out);
  }

  Result<> on_prose(const Frame& frame, const ProseKind& kind, Value event, std::string& out) {
    const Value text = event[kind.key];
    const Value signature = event["signature"];
    const bool signs = !signature.contents().empty();
    if (&kind != kind_ || (signs && !text.is_string())) ECLUSE_TRY(close_prose(out));
    kind_ = &kind;
    std::vector<Splice> splices;
    if (text.is_string()) {
      const std::string piece = text.text();
      ECLUSE_ASSIGN(const std::string released, next_prose(piece, signs));
      if (released.empty() && !piece.empty() && !signs) return {};
      if (released != piece) splices.push_back({text.span(), json::quote(released)});
    }
    // The provider refuses a history in which reasoning and its signature disagree.
    if (signs && std::exchange(thought_, {}) != std::exchange(thought_shown_, {})) {
      splices.push_back({signature.span(), "null"});
    }
    if (splices.empty()) return emit(frame.raw, out);
    return emit(write_frame(frame.headers, splice_any_order(frame.payload, std::move(splices))),
                out);
  }

  Result<std::string> next_prose(std::string_view piece, bool last) {
    if (block_ == 0) block_ = new_block();
    ECLUSE_ASSIGN(std::string released, prose(block_, piece, last));
    if (last) block_ = 0;
    if (kind_ == &kReasoning) {
      ECLUSE_TRY(hold(piece, thought_));
      thought_shown_ += released;
    }
    return released;
  }

  Result<> close_prose(std::string& out) {
    if (block_ == 0) return {};
    ECLUSE_ASSIGN(const std::string rest, next_prose("", true));
    return rest.empty() ? Result<>() : emit(kind_->write(rest), out);
  }

  Result<> on_call(Value event, std::string& out) {
    ECLUSE_TRY(close_prose(out));
    const std::string id = event["toolUseId"].text();
    if (call_ && !id.empty() && id != call_->id) ECLUSE_TRY(close_call(out));
    if (!call_) {
      if (id.empty() || !event["name"].is_string()) return fail("a tool call has no id or no name");
      if (!ids_.insert(id).second) return fail("it adds to a call that is not open");
      call_ = {id, event["name"].text()};
    }
    // Unescaped in one go, since a piece may end inside a character.
    const Value input = event["input"];
    ECLUSE_TRY(input.is_object() ? hold(json::escape(input.raw()), call_->input)
                                 : hold(input.contents(), call_->input));
    return event["stop"].raw() == "true" ? close_call(out) : Result<>();
  }

  // A call is always written anew, so that the agent cannot assemble other arguments than were
  // judged.
  Result<> close_call(std::string& out) {
    if (!call_) return {};
    ToolCall call = *std::exchange(call_, std::nullopt);
    call.input = arguments_or_none(json::unescape(call.input));
    const auto write = [](const ToolCall& asked, const std::optional<ToolCall>& instead,
                          std::string& into) -> Result<> {
      ToolCall given = instead.value_or(asked);
      if (given.tool != asked.tool) {
        given.input = with_member(given.input, Kiro::kNameArgument, given.tool);
      }
      const std::string start = fmt::format(R"({{"name":{},"toolUseId":{})",
                                            json::quote(given.tool), json::quote(given.id));
      for (const std::string& rest : {std::string(), R"(,"input":)" + json::quote(given.input),
                                      std::string(R"(,"stop":true)")}) {
        into += write_message("event", "toolUseEvent", start + rest + "}");
      }
      return {};
    };
    return add_call(std::move(call), write, out);
  }

  std::string buffer_;
  std::size_t block_ = 0;  // Of the prose that is open, if any.
  const ProseKind* kind_ = &kAnswer;
  std::string thought_, thought_shown_;  // Since the last signature.
  std::optional<ToolCall> call_;
  std::set<std::string> ids_;
};

}  // namespace

std::unique_ptr<ReplyStream> Kiro::stream(ReplyJudge& judge) const {
  return std::make_unique<Stream>(judge);
}

// A reply is frames, whatever its content type says.
Result<std::string> Kiro::rewrite_reply(std::string_view body, ReplyJudge& judge) const {
  Stream frames(judge);
  std::string out;
  ECLUSE_TRY(frames.feed(body, out));
  ECLUSE_TRY(frames.finish(out));
  return out;
}

std::string Kiro::error_body(int status, std::string_view message) const {
  return fmt::format(R"({{"__type":"{}","message":{}}})",
                     status >= 500 ? "InternalServerException" : "ValidationException",
                     json::quote(message));
}

}  // namespace ecluse::dialects
