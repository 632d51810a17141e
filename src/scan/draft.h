#pragma once

#include <string>
#include <string_view>

#include "base/error.h"
#include "scan/git.h"

namespace ecluse::scan {

// What git will keep of the draft that it gives to a commit-msg hook. The comments that it drops
// become spaces, so all else stays in its place.
Result<std::string> kept_of_draft(const Git& git, std::string_view draft);

}  // namespace ecluse::scan
