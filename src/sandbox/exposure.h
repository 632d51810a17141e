#pragma once

#include <string>

#include "config/locations.h"

namespace ecluse::sandbox {

// What goes into sandbox.expose for a file that the person names. An error gives the reason alone.
Result<std::string> name_to_expose(const fs::path& given, const config::Locations& locations);

}  // namespace ecluse::sandbox
