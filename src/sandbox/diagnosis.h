#pragma once

#include <optional>
#include <string_view>

#include "base/error.h"
#include "base/files.h"
#include "sandbox/plan.h"

namespace ecluse::sandbox {

// As the shell would find it on PATH.
std::optional<fs::path> find_program(const fs::path& name);

// The error says how to install it.
Result<fs::path> find_bubblewrap();

// Adds the likely cause on this machine, and its fix, to what bubblewrap said.
tl::unexpected<Error> explain_failure(std::string_view words);

// What will keep honest work from going on inside, and its fix: a sentence for each.
std::vector<std::string> find_obstacles(const Places& places, const Layout& layout);

}  // namespace ecluse::sandbox
