#pragma once

#include <string>

#include "mcp/connection.h"
#include "mcp/inspector.h"

namespace ecluse::mcp {

struct Wrapped {
  Address address;
  std::string name;      // For the person.
  std::string identity;  // The same from one run to the next.
};

// Serves as that server on this process's standard streams, with the guard in between, until the
// server ends. Signals that the caller has blocked are passed on. Returns the server's status as
// waitpid gives it.
Result<int> wrap(const Wrapped& server, Inspector& inspector);

}  // namespace ecluse::mcp
