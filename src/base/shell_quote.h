#pragma once

#include <string>
#include <string_view>

namespace ecluse {

// One word of a POSIX shell, whatever the text holds.
inline std::string shell_quoted(std::string_view text) {
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? std::string(R"('\'')") : std::string(1, c);
  return quoted + '\'';
}

}  // namespace ecluse
