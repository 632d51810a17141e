#include "dialects/reply.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "base/crypto.h"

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

Splice set_member(json::Value object, std::string_view name, std::string_view value) {
  if (const json::Value given = object[name]) return {given.span(), std::string(value)};
  const std::size_t closing_brace = object.span().end - 1;
  return {{closing_brace, closing_brace}, fmt::format(R"(,"{}":{})", name, value)};
}

std::string arguments_or_none(std::string written) {
  return trim(written).empty() || written == "null" ? "{}" : std::move(written);
}

std::string CallIds::own(std::string given) {
  // Nine letters are the one form that every provider takes back: Mistral takes no other.
  constexpr std::size_t kLength = 9;
  while (given.empty() || !taken_.insert(given).second) {
    given = random_bytes(kLength);
    for (char& c : given) {
      const unsigned letter = static_cast<unsigned char>(c) % 52U;
      c = static_cast<char>(letter < 26 ? 'a' + letter : 'A' + letter - 26);
    }
  }
  return given;
}

void CallEvents::add(std::string_view event) {
  constexpr std::size_t kMostKept = std::size_t{256} << 10;
  if (bytes_ && bytes_->size() + event.size() > kMostKept) discard();
  if (bytes_) *bytes_ += event;
}

Result<> SameEachTime::prose(std::size_t block, std::string_view piece, bool last,
                             std::string& out) {
  const bool is_whole = last && !open_.contains(block);
  if (const auto known = is_whole ? texts_.find(piece) : texts_.end(); known != texts_.end()) {
    out += known->second;
    return {};
  }
  if ((kept_bytes_ += piece.size()) > kLargestReply) {
    return fail("its text is larger than the limit of {} bytes", kLargestReply);
  }
  auto& [written, released] = open_[block];
  const std::size_t before = released.size();
  written += piece;
  ECLUSE_TRY(judge_.prose(block, piece, last, released));
  out.append(released, before);
  if (last) texts_.insert(std::move(open_.extract(block).mapped()));
  return {};
}

SameEachTime::Known& SameEachTime::known(const ToolCall& call) {
  const auto key = std::tie(call.id, call.tool, call.input);
  const auto found = calls_.find(key);
  return found != calls_.end() ? found->second : calls_[key];
}

bool SameEachTime::depends_on_others(const ToolCall& call) {
  return !std::exchange(known(call).was_told, true) && judge_.depends_on_others(call);
}

Result<std::optional<ToolCall>> SameEachTime::judge(const ToolCall& call) {
  Known& verdict = known(call);
  if (!verdict.was_judged) {
    ECLUSE_ASSIGN(verdict.instead, judge_.judge(call));
    verdict.was_judged = true;
  }
  return verdict.instead;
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
  return count_held(bytes.size());
}

Result<> OrderedStream::count_held(std::size_t bytes) {
  // Some formats say a call several times.
  if ((held_bytes_ += bytes) > 4 * kLargestReply) {
    return fail("its tool calls are larger than the limit of {} bytes", 4 * kLargestReply);
  }
  return {};
}

Result<> OrderedStream::add_chunk(std::string_view text, Chunk chunk, PlaceWriter write,
                                  Framer frame, std::string& out) {
  if (chunk.calls.empty()) {
    return emit(frame(splice_any_order(text, chunk.splices), !chunk.splices.empty()), out);
  }
  struct Held {
    std::vector<Splice> splices;
    Framer frame;
    std::string text;
  };
  const auto held = std::make_shared<Held>(std::move(chunk.splices), std::move(frame));
  ECLUSE_TRY(hold(text, held->text));
  for (Chunk::Call& each : chunk.calls) {
    auto settle = [held, write, place = each.place, has_new_id = each.has_new_id,
                   is_last = &each == &chunk.calls.back()](const ToolCall& asked,
                                                           const std::optional<ToolCall>& instead,
                                                           std::string& into) -> Result<> {
      if (instead || has_new_id)
        held->splices.push_back({place, write(asked, instead ? *instead : asked)});
      if (!is_last) return {};
      const bool is_edited = !held->splices.empty();
      into += held->frame(splice_any_order(held->text, std::move(held->splices)), is_edited);
      return {};
    };
    ECLUSE_TRY(add_call(std::move(each.call), std::move(settle), out));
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
  // Proxies send words, such as "keep-alive" or an error's. No call can be written without braces.
  if (!contains(data, "{")) return emit(event.raw, out);
  ECLUSE_ASSIGN(const json::Document document, parse_reply(event.data));
  return on_event(event, document.root(), out);
}

}  // namespace ecluse::dialects
