#pragma once

#include "dialects/dialect.h"

namespace ecluse::dialects {

// Gemini's generateContent and countTokens, on Vertex AI and in Code Assist's envelope too.
class Gemini final : public Dialect {
 public:
  // The URL says how the reply comes, and the body does not.
  enum class Framing : std::uint8_t { kWhole, kEvents, kArray };
  explicit Gemini(Framing framing) : framing_(framing) {}

  [[nodiscard]] Request label(json::Value body) const override;
  [[nodiscard]] std::vector<Splice> replace_call(const Passage& passage,
                                                 const ToolCall& call) const override;
  [[nodiscard]] std::vector<Splice> mark_result(const Passage& result, bool failed) const override;

  [[nodiscard]] std::string_view stream_type() const override {
    return framing_ == Framing::kArray ? "application/json" : "text/event-stream";
  }
  [[nodiscard]] std::unique_ptr<ReplyStream> stream(ReplyJudge& judge) const override;
  Result<std::string> rewrite_reply(std::string_view body, ReplyJudge& judge) const override;

  [[nodiscard]] std::string error_body(int status, std::string_view message) const override;
  [[nodiscard]] int refusal_status() const override { return 400; }

 private:
  Framing framing_;
};

// Google's APIs take each name in camelCase, as `name` is, and in snake_case.
bool is_proto_name(json::Value key, std::string_view name);
json::Value proto_member(json::Value object, std::string_view name);

}  // namespace ecluse::dialects
