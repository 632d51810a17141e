#pragma once

#include <string>
#include <string_view>

#include "base/utf16.h"

namespace ecluse::triage {

// A file as an editor saved it, as UTF-8 with no byte-order mark and with \n for each line end.
inline std::string saved_text(std::string bytes) {
  const std::string utf8 = to_utf8(std::move(bytes));
  std::string text;
  text.reserve(utf8.size());
  char previous = 0;
  for (const char c : without_byte_order_mark(utf8)) {
    if (c != '\n' || previous != '\r') text += c == '\r' ? '\n' : c;
    previous = c;
  }
  return text;
}

}  // namespace ecluse::triage
