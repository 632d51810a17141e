#pragma once

#include <unistd.h>

#include <string_view>
#include <tuple>

#include "base/files.h"
#include "base/text.h"

namespace ecluse {

// A line for the person, on standard error.
inline void announce(std::string_view sentence) {
  std::ignore = write_all(STDERR_FILENO, "ecluse: " + printable(sentence) + '\n', "");
}

}  // namespace ecluse
