#pragma once

#include <string_view>

#include "base/error.h"
#include "base/files.h"

namespace ecluse::config {

// Gives a person's file new content in one step. A link to it, its mode and its being UTF-16 all
// stay. `mode` is for a file that is not there yet, and `limit` is the most that its reader takes.
Result<> save_over(const fs::path& name, std::string_view utf8, mode_t mode, std::size_t limit);

}  // namespace ecluse::config
