#pragma once

#include "dialects/dialect.h"

namespace ecluse::dialects {

// Kiro's GenerateAssistantResponse: AWS JSON in, and AWS's binary event stream out.
class Kiro final : public Dialect {
 public:
  // Kiro renames a call to a tool that it lacks. So a call that is renamed for the agent also has
  // its new name in this argument.
  static constexpr std::string_view kNameArgument = "ecluse_tool";

  [[nodiscard]] Request label(json::Value body) const override;
  [[nodiscard]] std::vector<Splice> replace_call(const Passage& passage,
                                                 const ToolCall& call) const override;
  [[nodiscard]] std::vector<Splice> mark_result(const Passage& result, bool failed) const override;

  [[nodiscard]] std::string_view stream_type() const override {
    return "application/vnd.amazon.eventstream";
  }
  [[nodiscard]] std::unique_ptr<ReplyStream> stream(ReplyJudge& judge) const override;
  Result<std::string> rewrite_reply(std::string_view body, ReplyJudge& judge) const override;

  [[nodiscard]] std::string error_body(int status, std::string_view message) const override;
  [[nodiscard]] std::string_view error_type() const override {
    return "application/x-amz-json-1.0";
  }
  [[nodiscard]] int refusal_status() const override { return 400; }
};

}  // namespace ecluse::dialects
