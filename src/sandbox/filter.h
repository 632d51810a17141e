#pragma once

#include "base/error.h"

namespace ecluse::sandbox {

// Denies this process and its children the system calls that reach past the namespaces.
Result<> filter_system_calls(bool allow_user_namespaces);
// Denies IP sockets, on top of that.
Result<> deny_network();

}  // namespace ecluse::sandbox
