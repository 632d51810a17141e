#pragma once

#include "dialects/block_dialect.h"

namespace ecluse::dialects {

// Anthropic's Messages API, and its count_tokens.
class Anthropic final : public BlockDialect {
 public:
  [[nodiscard]] Request label(json::Value body) const override;

  [[nodiscard]] std::string error_body(int status, std::string_view message) const override;
  // Claude Code sends a request twelve times on a 400, and hides the message of a 413.
  [[nodiscard]] int refusal_status() const override { return 451; }

 private:
  [[nodiscard]] const BlockFormat& format() const override;
};

}  // namespace ecluse::dialects
