#pragma once

#include "dialects/block_dialect.h"

namespace ecluse::dialects {

// Gemini's Interactions API.
class Interactions final : public BlockDialect {
 public:
  [[nodiscard]] Request label(json::Value body) const override;
  [[nodiscard]] std::vector<Splice> mark_result(const Passage& result, bool failed) const override;

  [[nodiscard]] std::string error_body(int status, std::string_view message) const override;
  [[nodiscard]] int refusal_status() const override { return 400; }

 private:
  [[nodiscard]] const BlockFormat& format() const override;
};

}  // namespace ecluse::dialects
