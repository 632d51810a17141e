#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"

namespace ecluse::dialects {

// One server-sent event.
struct Event {
  std::string_view raw;   // As it came, with the blank line that ends it.
  std::string_view data;  // Empty for a comment.
  std::string_view name;
  std::optional<std::string_view> id;
  std::string_view retry;
};

// Cuts a byte stream into events. Lines may end in LF, CRLF or CR.
class EventReader {
 public:
  using Handler = std::function<Result<>(const Event&)>;

  explicit EventReader(std::size_t largest_event) : largest_event_(largest_event) {}
  Result<> feed(std::string_view bytes, const Handler& handle);
  // Takes a last event that lacks its blank line.
  Result<> finish(const Handler& handle);

 private:
  void read_line(std::string_view line);

  std::size_t largest_event_;
  std::string buffer_;
  std::size_t line_begin_ = 0;
  std::size_t searched_ = 0;
  // Of the event at hand.
  std::string data_;
  std::string name_;
  std::optional<std::string> id_;
  std::string retry_;
};

// `name` may be empty.
std::string write_event(std::string_view name, std::string_view data);

}  // namespace ecluse::dialects
