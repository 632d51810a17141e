#include "dialects/reply.h"

#include <algorithm>
#include <utility>

namespace ecluse::dialects {

Result<json::Document> parse_reply(std::string_view text) {
  return json::Document::parse(text).map_error(
      [](const Error& error) { return Error{"it is not valid JSON: " + error.message}; });
}

std::string splice_any_order(std::string_view text, std::vector<Splice> splices) {
  put_in_order(splices);
  return splice(text, splices);
}

std::string with_member(std::string_view object, std::string_view name, std::string_view text) {
  object = trim(object.substr(0, object.size() - 1));
  return fmt::format(R"({}{}"{}":{}}})", object, object == "{" ? "" : ",", name, json::quote(text));
}

Result<> WholeReply::add_prose(json::Value text) {
  if (!text.is_string()) return {};
  const std::string written = text.text();
  std::string masked;
  ECLUSE_TRY(judge_.prose(0, written, true, masked));
  if (masked != written) splices_.push_back({text.span(), json::quote(masked)});
  return {};
}

void WholeReply::add_call(ToolCall call, CallWriter write) {
  judge_.depends_on_others(call);
  calls_.emplace_back(std::move(call), std::move(write));
}

Result<std::vector<Splice>> WholeReply::finish() {
  for (const auto& [call, write] : calls_) {
    ECLUSE_ASSIGN(const std::optional<ToolCall> instead, judge_.judge(call));
    if (instead) std::ranges::move(write(*instead), back_inserter(splices_));
  }
  put_in_order(splices_);
  return std::move(splices_);
}

Result<std::string> OrderedStream::prose(std::size_t block, std::string_view piece, bool last) {
  std::string released;
  ECLUSE_TRY(judge_.prose(block, piece, last, released));
  return released;
}

Result<> OrderedStream::emit(std::string_view bytes, std::string& out) {
  if (!queue_.empty()) return hold(bytes, queue_.back().following);
  out += bytes;
  return {};
}

Result<> OrderedStream::hold(std::string_view bytes, std::string& held) {
  held += bytes;
  // Framing makes a call in small deltas many times its own size.
  if ((held_bytes_ += bytes.size()) > 4 * kLargestReply) {
    return fail("its tool calls are larger than the limit of {} bytes", 4 * kLargestReply);
  }
  return {};
}

Result<> OrderedStream::add_call(ToolCall call, CallWriter write, std::string& out) {
  Waiting waiting{std::move(call), std::move(write)};
  if (!judge_.depends_on_others(waiting.call) && queue_.empty()) return release(waiting, out);
  queue_.push_back(std::move(waiting));
  return {};
}

Result<> OrderedStream::release_all(std::string& out) {
  for (const Waiting& waiting : std::exchange(queue_, {})) ECLUSE_TRY(release(waiting, out));
  return {};
}

Result<> OrderedStream::release(const Waiting& waiting, std::string& out) {
  ECLUSE_ASSIGN(const std::optional<ToolCall> instead, judge_.judge(waiting.call));
  ECLUSE_TRY(waiting.write(waiting.call, instead, out));
  out += waiting.following;
  return {};
}

Result<> SseStream::feed(std::string_view bytes, std::string& out) {
  return reader_.feed(bytes, [&](const Event& event) { return handle(event, out); });
}

Result<> SseStream::finish(std::string& out) {
  ECLUSE_TRY(reader_.finish([&](const Event& event) { return handle(event, out); }));
  ECLUSE_TRY(on_close(out));
  if (!ended_) return fail("it ended in the middle of the message");
  return {};
}

Result<> SseStream::handle(const Event& event, std::string& out) {
  const std::string_view data = trim(event.data);
  if (data == "[DONE]") ECLUSE_TRY(on_done(out));
  if (data.empty() || data == "[DONE]") return emit(event.raw, out);
  ECLUSE_ASSIGN(const json::Document document, parse_reply(event.data));
  return on_event(event, document.root(), out);
}

}  // namespace ecluse::dialects
