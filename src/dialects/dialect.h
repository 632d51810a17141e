#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/json.h"

// A dialect knows one provider's wire format and nothing else: no policy, no socket, no clock.
namespace ecluse::dialects {

enum class Channel : std::uint8_t {
  kPrompt,
  kSystem,
  kToolDefinition,
  kToolCall,
  kToolResult,
  kReply,
  kOther,
};

std::string_view name_of(Channel channel);

// A string of a request: a value or a key.
struct Field {
  json::Value string;
  json::Value name;         // The key that it is the value of, if any.
  bool is_text = false;     // What the model reads as the passage's text, unlike an id or a key.
  bool is_carried = false;  // It stands in the text of its passage's `carrier`, not in the body.
};

// How a call's arguments travel, or a file does.
enum class InputForm : std::uint8_t {
  kObject,
  kJsonText,  // JSON in a string.
  kFreeText,  // Any text, such as a patch. The guard sees it as {"input": TEXT}.
  kBase64,    // No call, but an attached text file. Its `input` is that text.
};

std::string wrap_free_text(json::Value text);
// Arguments of another shape, such as a refusal's, are the text themselves.
std::string unwrap_free_text(std::string_view input);

// The name that the guard knows a tool by: "mcp__SERVER__TOOL" in an MCP server's namespace.
std::string qualified_name(json::Value space, json::Value tool);

// Strings that are sent and remembered together, such as one block of a message.
struct Passage {
  Channel channel = Channel::kOther;
  bool in_history = false;   // Part of the conversation, unlike the system prompt and the tools.
  bool opens_reply = false;  // The first of a message from the model.
  Span fields;               // In Request::fields.
  json::Value block;
  json::Value call_id;  // For a tool call and for its result.
  json::Value tool;     // For a tool call or definition.
  json::Value space;    // The tool's namespace, if any.
  json::Value input;    // The arguments, if they can be read.
  json::Value carrier;  // What stands for them in the body, unless `input` itself does.
  InputForm form = InputForm::kObject;
  std::string_view built_in;  // The name of a tool that the format itself defines, with no `tool`.

  [[nodiscard]] std::string tool_name() const {
    return built_in.empty() ? qualified_name(space, tool) : std::string(built_in);
  }
};

// Every string of a request is a field of one passage, except the format's own fixed words and
// its opaque fields. The same conversation gives the same fields, however the agent frames it.
struct Request {
  std::vector<Field> fields;
  std::vector<Passage> passages;
  bool streamed = false;
  std::string_view unreadable;  // Why a part of it cannot be inspected, if so.

  struct Carried {
    std::string text;
    json::Document document;
  };
  std::deque<Carried> carried;  // What the values of carried arguments point into.

  [[nodiscard]] std::span<const Field> fields_of(const Passage& passage) const {
    return std::span(fields).subspan(passage.fields.begin, passage.fields.size());
  }
};

struct ToolCall {
  std::string id;
  std::string tool;
  std::string input;  // JSON, unless the model got it wrong or was cut off.
};

// Decides what a reply's prose and calls become. The guard provides it.
class ReplyJudge {
 public:
  virtual ~ReplyJudge() = default;

  // Appends to `out` what can be released of one block of prose. The `last` piece releases all.
  virtual Result<> prose(std::size_t block, std::string_view piece, bool last,
                         std::string& out) = 0;
  // Told of each call as soon as it is whole. True if it cannot be judged before all are known.
  virtual bool depends_on_others(const ToolCall& call) = 0;
  // What the agent gets instead of the call, if anything.
  virtual Result<std::optional<ToolCall>> judge(const ToolCall& call) = 0;
};

// Rewrites one streamed reply. Where the input is cut never changes the result.
class ReplyStream {
 public:
  virtual ~ReplyStream() = default;

  // Appends to `out` the whole events that are safe to release. After an error, nothing more is.
  virtual Result<> feed(std::string_view bytes, std::string& out) = 0;
  virtual Result<> finish(std::string& out) = 0;
  // Whether something is held back, so that the agent needs keep-alives.
  [[nodiscard]] virtual bool holding() const = 0;
  // Bytes that may follow what has been released so far: to keep the agent waiting, and to end the
  // stream with an error.
  [[nodiscard]] virtual std::string keep_alive() const = 0;
  [[nodiscard]] virtual std::string error_event(std::string_view message) const = 0;
};

inline constexpr std::size_t kLargestReply = std::size_t{64} << 20;

class Dialect {
 public:
  virtual ~Dialect() = default;

  [[nodiscard]] virtual Request label(json::Value body) const = 0;
  // Splices of the request's body that put `call` in the place of the one in `passage`.
  [[nodiscard]] virtual std::vector<Splice> replace_call(const Passage& passage,
                                                         const ToolCall& call) const = 0;
  // Splices of the request's body that say whether a tool result is an error.
  [[nodiscard]] virtual std::vector<Splice> mark_result(const Passage& result,
                                                        bool failed) const = 0;

  // The content type of a streamed reply.
  [[nodiscard]] virtual std::string_view stream_type() const { return "text/event-stream"; }
  // `judge` must outlive the stream.
  [[nodiscard]] virtual std::unique_ptr<ReplyStream> stream(ReplyJudge& judge) const = 0;
  virtual Result<std::string> rewrite_reply(std::string_view body, ReplyJudge& judge) const = 0;

  [[nodiscard]] virtual std::string error_body(int status, std::string_view message) const = 0;
  [[nodiscard]] virtual std::string_view error_type() const { return "application/json"; }
  // The status that this dialect's agents show once and do not retry.
  [[nodiscard]] virtual int refusal_status() const = 0;
};

// For a route whose format is not known: every string is a field, and none is opaque. A request
// that offers tools is unreadable, since its reply could not be judged.
Request label_any_json(json::Value body);

}  // namespace ecluse::dialects
