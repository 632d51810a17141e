#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/error.h"

// The second line: an agent runs `ecluse hook AGENT` before each tool call. It holds no policy.
namespace ecluse::launch {

// What the hook's process prints, and how it ends.
struct HookAnswer {
  int status = 0;
  std::string output;
  std::string errors;
};

// Reads an event from `input`, and has the gateway judge it, or else a guard of its own. Whatever
// goes wrong, the answer is a refusal.
HookAnswer answer_hook(std::string_view agent, int input);

}  // namespace ecluse::launch
