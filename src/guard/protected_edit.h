#pragma once

#include <optional>

#include "guard/ask.h"
#include "guard/refusal.h"
#include "guard/services.h"

namespace ecluse::guard {

// Asks the person about a write, edit or patch of a protected file in the workspace, and on a yes
// makes it here, so that the file's values never reach the agent. Gives nothing once the file is
// changed, else the refusal: `otherwise`, unless there is more to say.
Result<std::optional<Refusal>> ask_to_edit(Services& services, const Ask& ask,
                                           const tools::Call& call, json::Value input,
                                           const Refusal& otherwise);

}  // namespace ecluse::guard
