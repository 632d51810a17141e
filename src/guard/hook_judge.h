#pragma once

#include <string>
#include <string_view>

#include "guard/ask.h"
#include "guard/services.h"

namespace ecluse::guard {

// Judges a call that an agent's pre-tool hook has met. Both ways, the text is a JSON object.
//
// The request has `tool`, `input`, `folder`, and `nests` if the agent makes calls that no model
// reply holds, and takes new arguments from its hook. The answer has at most one of these:
//   refusal  What the model is told. The call must not run.
//   input    The arguments to run it with instead.
//   files    Paths. The request is to be repeated with `files`, which maps each to its text.
//
// Anything in the sandbox can pose as a hook. So values are taken only from the text that the
// caller itself sends, and the answer holds none that the caller did not have.
Result<std::string> judge_for_hook(Services& services, std::string_view request, const Ask& ask);

}  // namespace ecluse::guard
