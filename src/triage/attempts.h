#pragma once

#include "triage/analyst.h"

namespace ecluse::triage {

// Whether the command ran, and ran code. Looking at files, or asking a program for its version, is
// no attempt to reproduce a fault.
bool is_attempt(const CommandRun& run);

}  // namespace ecluse::triage
