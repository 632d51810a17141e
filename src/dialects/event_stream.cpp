#include "dialects/event_stream.h"

#include <algorithm>

#include "base/text.h"

namespace ecluse::dialects {

void EventReader::read_line(std::string_view line) {
  if (line.starts_with("\xEF\xBB\xBF")) line.remove_prefix(3);
  if (!line.starts_with("data:")) return;
  if (!data_.empty()) data_ += '\n';
  data_ += line.substr(line.starts_with("data: ") ? 6 : 5);
}

Result<> EventReader::feed(std::string_view bytes, const Handler& handle) {
  buffer_.append(bytes);
  const std::string_view text = buffer_;
  std::size_t event_begin = 0;
  for (;;) {
    const auto ends_line = [](char c) { return c == '\n' || c == '\r'; };
    searched_ = static_cast<std::size_t>(
        std::find_if(text.begin() + searched_, text.end(), ends_line) - text.begin());
    // A CR at the very end may be half of a CRLF.
    if (searched_ == text.size() || text.substr(searched_) == "\r") break;
    const std::string_view line = Span{line_begin_, searched_}.of(text);
    searched_ += text.substr(searched_).starts_with("\r\n") ? 2 : 1;
    line_begin_ = searched_;
    read_line(line);
    if (line.empty()) {
      ECLUSE_TRY(handle({Span{event_begin, searched_}.of(text), data_}));
      data_.clear();
      event_begin = searched_;
    }
  }
  buffer_.erase(0, event_begin);
  line_begin_ -= event_begin;
  searched_ -= event_begin;
  if (buffer_.size() > largest_event_) {
    return fail("an event is larger than the limit of {} bytes", largest_event_);
  }
  return {};
}

Result<> EventReader::finish(const Handler& handle) {
  for (int i = 0; i < 2 && !buffer_.empty(); ++i) ECLUSE_TRY(feed("\n", handle));
  return {};
}

std::string write_event(std::string_view name, std::string_view data) {
  std::string event = name.empty() ? "" : fmt::format("event: {}\n", name);
  for (const std::string_view line : split(data, '\n')) event.append("data: ").append(line) += '\n';
  return event += '\n';
}

}  // namespace ecluse::dialects
