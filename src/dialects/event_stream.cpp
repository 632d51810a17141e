#include "dialects/event_stream.h"

#include <algorithm>

#include "base/text.h"

namespace ecluse::dialects {
namespace {

// The text's size if there is none. It looks a short way at a time, since one of the two kinds may
// never come.
std::size_t find_line_end(std::string_view text, std::size_t from) {
  constexpr std::size_t kStep = 512;
  for (; from < text.size(); from += kStep) {
    const std::string_view part = text.substr(from, kStep);
    const std::size_t feed = part.find('\n');
    const std::size_t end = std::min(feed, part.substr(0, feed).find('\r'));
    if (end != std::string_view::npos) return from + end;
  }
  return text.size();
}

}  // namespace

void EventReader::read_line(std::string_view line) {
  if (line.starts_with("\xEF\xBB\xBF")) line.remove_prefix(3);
  const std::string_view field = line.substr(0, line.find(':'));
  std::string_view value = line.substr(std::min(field.size() + 1, line.size()));
  if (value.starts_with(' ')) value.remove_prefix(1);
  if (field == "data") {
    data_.append(data_.empty() ? "" : "\n").append(value);
  } else if (field == "event") {
    name_ = value;
  } else if (field == "id") {
    id_ = value;
  } else if (field == "retry") {
    retry_ = value;
  }
}

Result<> EventReader::feed(std::string_view bytes, const Handler& handle) {
  buffer_.append(bytes);
  const std::string_view text = buffer_;
  std::size_t event_begin = 0;
  for (;;) {
    searched_ = find_line_end(text, searched_);
    // A CR at the very end may be half of a CRLF.
    if (searched_ == text.size() || text.substr(searched_) == "\r") break;
    const std::string_view line = Span{line_begin_, searched_}.of(text);
    searched_ += text.substr(searched_).starts_with("\r\n") ? 2 : 1;
    line_begin_ = searched_;
    read_line(line);
    if (line.empty()) {
      ECLUSE_TRY(handle({Span{event_begin, searched_}.of(text), data_, name_, id_, retry_}));
      for (std::string* field : {&data_, &name_, &retry_}) field->clear();
      id_.reset();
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
