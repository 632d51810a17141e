#pragma once

#include <map>
#include <optional>

#include "dialects/dialect.h"
#include "guard/ask.h"
#include "guard/restoring.h"
#include "guard/services.h"

namespace ecluse::guard {

// By marker number, the values that the model itself wrote in this conversation's calls, such as a
// password for a test. They are masked like any other, but writing the marker gains the model
// nothing over writing the value again, so it may do that anywhere.
using OwnValues = std::map<std::int64_t, std::string>;

// The reply that a call is a part of.
struct Reply {
  Digest position;  // Of the request that it answers.
  Ask ask;
  OwnValues own_values;
  int shell_calls = 0;
};

// What the agent gets instead of the call, if anything. The ledger has it by the time this returns.
Result<std::optional<dialects::ToolCall>> judge_call(Services& services, const Reply& reply,
                                                     const dialects::ToolCall& call);

// How a call reached the guard.
struct Hearing {
  Scene scene;
  Ask ask = ask_nobody;
  const OwnValues* own_values = nullptr;
  // Anything in the sandbox can pose as a hook, so no yes gives one a value.
  bool by_hook = false;
  bool may_rewrite = true;
};

struct Ruling {
  enum class Outcome : std::uint8_t {
    kRuns,
    kRefused,
    kApplied,  // ecluse has done it instead.
  };
  Outcome outcome = Outcome::kRuns;
  std::string text;  // The arguments that it runs with, else what the model is told, masked.
};

// All policy about one call, wherever it was met. The journal has it by the time this returns.
Result<Ruling> rule_on(Services& services, const Hearing& hearing, std::string_view tool,
                       std::string_view arguments);

// Whether the call is one that the agent got instead of a refused or applied one.
bool is_neutralised(std::string_view tool, json::Value input);

}  // namespace ecluse::guard
