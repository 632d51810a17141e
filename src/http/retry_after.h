#pragma once

#include <algorithm>
#include <charconv>
#include <chrono>
#include <cstdint>
#include <ctime>
#include <string>

#include "http/message.h"

namespace ecluse::http {

// How long a busy server asks to be left alone, by Retry-After (seconds, or a date) or by the t= of
// RateLimit. Zero if it does not say.
inline std::chrono::seconds retry_after(const Headers& headers) {
  std::string text(find_header(headers, "retry-after").value_or(""));
  if (text.empty()) {
    const std::string_view limit = find_header(headers, "ratelimit").value_or("");
    if (const std::size_t at = limit.find(";t="); at != std::string_view::npos) {
      text = limit.substr(at + 3);
    }
  }
  std::int64_t seconds = 0;
  if (std::tm date{}; ::strptime(text.c_str(), "%a, %d %b %Y %T GMT", &date) != nullptr) {
    seconds = ::timegm(&date) - std::time(nullptr);
  } else {
    std::from_chars(text.data(), text.data() + text.size(), seconds);
  }
  return std::chrono::seconds(std::max<std::int64_t>(seconds, 0));
}

}  // namespace ecluse::http
