#pragma once

#include "dialects/dialect.h"

namespace ecluse::dialects {

// Anthropic's Messages API, and its count_tokens.
class Anthropic final : public Dialect {
 public:
  [[nodiscard]] Request label(json::Value body) const override;
  [[nodiscard]] std::vector<Splice> replace_call(const Passage& passage,
                                                 const ToolCall& call) const override;
  [[nodiscard]] std::vector<Splice> mark_result(const Passage& result, bool failed) const override;

  [[nodiscard]] std::unique_ptr<ReplyStream> stream(ReplyJudge& judge) const override;
  Result<std::string> rewrite_reply(std::string_view body, ReplyJudge& judge) const override;

  [[nodiscard]] std::string error_body(int status, std::string_view message) const override;
  // Claude Code sends a request twelve times on a 400, and hides the message of a 413.
  [[nodiscard]] int refusal_status() const override { return 451; }
};

}  // namespace ecluse::dialects
