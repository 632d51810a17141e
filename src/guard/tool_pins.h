#pragma once

#include "base/json.h"
#include "guard/mcp_judge.h"

namespace ecluse::guard {

// Journals how the tools or the instructions in a server's `result` differ from the last that this
// workspace saw, and remembers them. tools.db holds keyed hashes alone.
Result<> report_changed_tools(Services& services, const McpTraffic& traffic, json::Value result);

}  // namespace ecluse::guard
