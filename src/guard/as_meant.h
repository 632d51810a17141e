#pragma once

#include <vector>

#include "guard/call_judge.h"

namespace ecluse::guard {

// Undoes what the model was shown in place of text that is no secret from it: an envelope, hidden
// characters made visible, and markers for its own values.
std::vector<Splice> as_meant(const tools::Call& call, json::Value input, const Hearing& hearing);

}  // namespace ecluse::guard
