#pragma once

#include <cstdint>

#include "base/files.h"

// The sandbox never reaches a console, whatever ports the person allows. A console holds an
// abstract socket named after its port: that has the same reach as the port, and ends with the
// process.
namespace ecluse::egress {

// The claim lasts until the descriptor is closed.
Result<Fd> claim_console_port(std::uint16_t port);
// True also if that cannot be told.
bool is_console_port(std::uint16_t port);

}  // namespace ecluse::egress
