#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/error.h"
#include "triage/analyst.h"

namespace ecluse::triage {

// The person's JSON Schema: draft 7, with $defs. A keyword that would go unchecked is refused.
class Schema {
 public:
  // `origin` names the file in errors.
  static Result<Schema> parse(std::string_view text, std::string_view origin);

  // `result` is valid JSON of bounded depth.
  [[nodiscard]] Faults check(std::string_view result) const;
  // With each $ref replaced by what it refers to.
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  struct Compiled;
  std::shared_ptr<const Compiled> compiled_;
  std::string text_;
};

}  // namespace ecluse::triage
