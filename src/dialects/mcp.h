#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/json.h"

// The Model Context Protocol's messages, in the era of `initialize` and in the stateless one.
namespace ecluse::dialects::mcp {

inline constexpr std::string_view kStatelessVersion = "2026-07-28";
inline constexpr std::string_view kHandshakeVersions[] = {"2025-11-25", "2025-06-18", "2025-03-26",
                                                          "2024-11-05"};
inline constexpr std::size_t kLargestMessage = std::size_t{64} << 20;

inline constexpr int kParseError = -32700;
inline constexpr int kInvalidRequest = -32600;
inline constexpr int kMethodNotFound = -32601;
inline constexpr int kInvalidParams = -32602;
inline constexpr int kInternalError = -32603;
inline constexpr int kHeaderMismatch = -32020;
inline constexpr int kUnsupportedVersion = -32022;

// One JSON-RPC message. It points into the text that it was read from.
class Message {
 public:
  enum class Kind : std::uint8_t { kRequest, kNotification, kResponse };

  // It fails on whatever two readers could take for different messages.
  static Result<Message> read(std::string_view text);

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] json::Value root() const { return document_.root(); }
  [[nodiscard]] json::Value id() const { return root()["id"]; }
  [[nodiscard]] json::Value method() const { return root()["method"]; }
  [[nodiscard]] json::Value params() const { return root()["params"]; }
  [[nodiscard]] json::Value result() const { return root()["result"]; }
  [[nodiscard]] json::Value error() const { return root()["error"]; }

  // The protocol version, which only a request of the stateless era has.
  [[nodiscard]] json::Value version() const;
  // The name of the tool or the prompt, or the resource's URI, that a request is about.
  [[nodiscard]] json::Value subject() const;
  // The id of the request that this message cancels.
  [[nodiscard]] json::Value cancelled_id() const;
  [[nodiscard]] bool is_error(int code) const;

 private:
  json::Document document_;
  Kind kind_ = Kind::kResponse;
};

// The same for the same id, however it is escaped. It is JSON itself. Empty if there is no id.
std::string key_of(json::Value id);
// The messages of a batch, or the text itself if it is none.
std::vector<std::string_view> unbatch(std::string_view text);

// In all of these, `id` and the members are JSON. An empty `id` is left out.
std::string write_request(std::string_view id, std::string_view method, std::string_view params);
std::string write_result(std::string_view id, std::string_view members, bool stateless);
std::string write_error(std::string_view id, int code, std::string_view message,
                        std::string_view data = {});
// The members of a tool's result.
std::string text_content(std::string_view text, bool failed);
// Says why a request did not run: for a tool call as a result, which the model gets to read.
std::string write_refusal(const Message& request, std::string_view why);

// A string of a message: a value or a key.
struct Text {
  enum class Role : std::uint8_t {
    kProse,
    kArgument,  // It says what a request is to do, so changing it would do something else.
    kPrompt,    // Written to be obeyed by a model.
    kBlob,      // A file in base64.
    kMedia,     // The same, of a type that holds no text.
  };
  json::Value string;
  json::Value name;  // The key that it is the value of, if any.
  Role role = Role::kProse;
  json::Value uri;   // Of the resource that it is the content of.
  json::Value tool;  // The name of the tool that it describes.
};

// Every string but images, sounds and the protocol's own tokens, which must come back as they went.
// For a response, `method` is that of its request.
std::vector<Text> label(const Message& message, std::string_view method);

}  // namespace ecluse::dialects::mcp
