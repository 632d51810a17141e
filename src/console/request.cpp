#include <poll.h>

#include <charconv>

#include "console/api.h"

namespace ecluse::console {

std::string Request::parameter(std::string_view name) const {
  const auto found = query.find(name);
  return found == query.end() ? "" : found->second;
}

Result<std::int64_t> Request::number(std::string_view name, std::int64_t otherwise) const {
  const std::string text = parameter(name);
  if (text.empty()) return otherwise;
  const char* const end = text.data() + text.size();
  std::int64_t number = -1;
  if (std::from_chars(text.data(), end, number).ptr != end || number < 0) {
    return fail("{} must be a whole number", name);
  }
  return number;
}

Result<config::Locations> Request::locations() const {
  config::Locations there = shared.locations;
  if (const fs::path given = parameter("workspace"); !given.empty()) {
    std::error_code error;
    there.workspace = fs::canonical(given, error);
    if (!given.is_absolute() || !fs::is_directory(there.workspace, error)) {
      return fail("the workspace {} is not there", given.native());
    }
  }
  there.current = there.workspace;
  return there;
}

bool Request::is_abandoned(int milliseconds) const {
  pollfd socket{exchange.socket(), POLLRDHUP, 0};
  return ::poll(&socket, 1, milliseconds) > 0;
}

}  // namespace ecluse::console
