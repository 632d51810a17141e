#include <algorithm>
#include <map>
#include <set>

#include "dialects/gemini.h"
#include "dialects/reply.h"

namespace ecluse::dialects {
namespace {

using json::Member;
using json::Value;
using Framing = Gemini::Framing;

std::string error_object(int status, std::string_view message) {
  const std::string_view name = status >= 500   ? "INTERNAL"
                                : status == 404 ? "NOT_FOUND"
                                                : "INVALID_ARGUMENT";
  return fmt::format(R"({{"error":{{"code":{},"message":{},"status":"{}"}}}})", status,
                     json::quote(message), name);
}

// Cuts a JSON array of objects into those objects, as its bytes come.
class ElementReader {
 public:
  Result<> feed(std::string_view bytes, const std::function<Result<>(std::string_view)>& handle) {
    for (const char c : bytes) {
      if (depth_ == 0 && c != '{') {
        if (!is_space(c) && (closed_ || !contains("[,]", {&c, 1})))
          return fail("it is not a list of objects");
        closed_ |= c == ']';
        continue;
      }
      element_ += c;
      if (in_string_) {
        in_string_ = escaped_ || c != '"';
        escaped_ = !escaped_ && c == '\\';
      } else if (c == '"') {
        in_string_ = true;
      } else if (c == '{') {
        ++depth_;
      } else if (c == '}' && --depth_ == 0) {
        ECLUSE_TRY(handle(std::exchange(element_, {})));
      }
    }
    if (element_.size() > kLargestReply) {
      return fail("an element is larger than the limit of {} bytes", kLargestReply);
    }
    return {};
  }

  [[nodiscard]] bool closed() const { return closed_ && depth_ == 0; }

 private:
  std::string element_;
  std::size_t depth_ = 0;
  bool in_string_ = false;
  bool escaped_ = false;
  bool closed_ = false;
};

// Each chunk of a stream has the shape of a whole reply, and its calls are whole.
class Stream final : public OrderedStream {
 public:
  Stream(ReplyJudge& judge, Framing framing) : OrderedStream(judge), framing_(framing) {}

  Result<> feed(std::string_view bytes, std::string& out) override {
    const std::size_t before = out.size();
    Result<> fed =
        framing_ == Framing::kArray
            ? elements_.feed(bytes, [&](std::string_view text) { return on_chunk(text, "", out); })
            : events_.feed(bytes, [&](const Event& event) { return on_event(event, out); });
    released_any_ |= out.size() > before;
    return fed;
  }

  Result<> finish(std::string& out) override {
    ECLUSE_TRY(events_.finish([&](const Event& event) { return on_event(event, out); }));
    if (!ended_ || !candidates_.empty() || (framing_ == Framing::kArray && !elements_.closed())) {
      return fail("it ended in the middle of the message");
    }
    const std::size_t before = out.size();
    Result<> released = release_all(out);
    released_any_ |= out.size() > before;
    if (released && framing_ == Framing::kArray) out += ']';
    return released;
  }

  Result<std::string> whole(std::string_view body) {
    std::string out;
    ECLUSE_TRY(on_chunk(body, "", out));
    ECLUSE_TRY(release_all(out));
    return out;
  }

  [[nodiscard]] bool holding() const override {
    return OrderedStream::holding() || !candidates_.empty();
  }
  // A comment breaks the parser of Google's SDK for JavaScript.
  [[nodiscard]] std::string keep_alive() const override { return "\n"; }
  [[nodiscard]] std::string error_event(std::string_view message) const override {
    const std::string error = error_object(502, message);
    if (framing_ != Framing::kArray) return write_event("", error);
    return (released_any_ ? "," : "[") + error + "]";
  }

 private:
  // One that is not finished.
  struct Candidate {
    std::size_t block = 0;  // Of the prose that is open, if any.
    bool is_thought = false;
  };

  Result<> on_event(const Event& event, std::string& out) {
    const std::string_view data = trim(event.data);
    if (contains(data, "{")) return on_chunk(event.data, event.raw, out);
    // Google ends a failed stream with a bare object, and its SDK for Python would read any other.
    const std::string_view bare = trim(event.raw);
    if (bare.starts_with('{')) return on_chunk(bare, event.raw, out);
    return emit(event.raw, out);
  }

  // `raw` is the event that the chunk came in, if any.
  Framer framer(std::string_view raw) {
    if (framing_ == Framing::kEvents) {
      return [raw = std::string(raw)](const std::string& text, bool is_edited) {
        return is_edited ? write_event("", text) : raw;
      };
    }
    const std::string_view front = framing_ == Framing::kWhole        ? ""
                                   : std::exchange(framed_any_, true) ? ",\r\n"
                                                                      : "[";
    return
        [front](std::string text, bool /*is_edited*/) { return std::move(text.insert(0, front)); };
  }

  Result<> on_chunk(std::string_view text, std::string_view raw, std::string& out) {
    ECLUSE_ASSIGN(const json::Document document, parse_reply(text));
    const Value root = document.root();
    const Value reply = root["response"].is_object() ? root["response"] : root;
    const bool has_failed = is_set(root["error"]);
    if (has_failed) {
      drop_all();
      candidates_.clear();
      framed_any_ = released_any_ || !out.empty();
    }
    ended_ |= has_failed || proto_member(proto_member(reply, "promptFeedback"), "blockReason");
    Chunk chunk;
    for (const Value candidate : reply["candidates"].elements()) ECLUSE_TRY(read(candidate, chunk));
    return add_chunk(text, std::move(chunk), write_call, framer(raw), out);
  }

  static std::string write_call(const ToolCall& asked, const ToolCall& instead) {
    std::string input = instead.input;
    // Gemini CLI ends the run without a word at the fifth call that is like those before it.
    if (instead.tool != asked.tool) input = with_member(input, "call", asked.id);
    return fmt::format(R"({{"id":{},"name":{},"args":{}}})", json::quote(instead.id),
                       json::quote(instead.tool), input);
  }

  // What was held back of the open prose, as a part.
  Result<std::string> close_prose(Candidate& state) {
    if (state.block == 0) return "";
    ECLUSE_ASSIGN(const std::string rest, prose(std::exchange(state.block, 0), "", true));
    if (rest.empty()) return "";
    return fmt::format(R"({{"text":{}{}}})", json::quote(rest),
                       state.is_thought ? R"(,"thought":true)" : "");
  }

  Result<> read(Value candidate, Chunk& chunk) {
    const std::string index(candidate["index"] ? candidate["index"].raw() : "0");
    const bool finishes =
        framing_ == Framing::kWhole || !proto_member(candidate, "finishReason").contents().empty();
    const Value content = candidate["content"];
    const Value parts = content["parts"];
    if (!finishes && parts.elements().empty()) return {};
    Candidate& state = candidates_[index];
    for (auto each = parts.elements().begin(); each != parts.elements().end();) {
      const Value part = *each;
      ++each;
      // Chunks may follow the one that finishes, and nothing comes to finish those.
      ECLUSE_TRY(
          read_part(part, (finishes || finished_.contains(index)) && each == parts.elements().end(),
                    state, chunk));
    }
    if (!finishes && !finished_.contains(index)) return {};
    ECLUSE_ASSIGN(const std::string rest, close_prose(state));
    candidates_.erase(index);
    finished_.insert(index);
    ended_ = true;
    if (rest.empty()) return {};
    const std::string filled = fmt::format(R"({{"role":"model","parts":[{}]}})", rest);
    const std::size_t inside = candidate.span().begin + 1;
    chunk.splices.push_back(content ? Splice{content.span(), filled}
                                    : Splice{{inside, inside}, R"("content":)" + filled + ","});
    return {};
  }

  Result<> read_part(Value part, bool is_last, Candidate& state, Chunk& chunk) {
    const Value text = part["text"];
    const bool is_thought = part["thought"].raw() == "true";
    if (!text.is_string() || is_thought != state.is_thought) {
      ECLUSE_ASSIGN(const std::string rest, close_prose(state));
      if (!rest.empty())
        chunk.splices.push_back({{part.span().begin, part.span().begin}, rest + ","});
    }
    if (text.is_string()) {
      if (state.block == 0) state = {new_block(), is_thought};
      const std::string piece = text.text();
      ECLUSE_ASSIGN(const std::string released, prose(state.block, piece, is_last));
      if (is_last) state.block = 0;
      if (released != piece) chunk.splices.push_back({text.span(), json::quote(released)});
    }
    for (const Member member : part.members()) {
      if (is_proto_name(member.key, "functionCall") && is_set(member.value)) {
        ECLUSE_TRY(read_call(member.value, chunk));
      }
    }
    return {};
  }

  Result<> read_call(Value call, Chunk& chunk) {
    if (proto_member(call, "partialArgs") || proto_member(call, "willContinue").raw() == "true") {
      return fail("a tool call comes in pieces");
    }
    if (!call["name"].is_string()) return fail("a tool call has no name");
    std::string id = ids_.own(call["id"].text());
    const bool has_new_id = !call["id"].is(id);
    chunk.calls.push_back(
        {{std::move(id), call["name"].text(), arguments_or_none(std::string(call["args"].raw()))},
         call.span(),
         has_new_id});
    return {};
  }

  Framing framing_;
  EventReader events_{kLargestReply};
  ElementReader elements_;
  std::map<std::string, Candidate> candidates_;  // By index.
  std::set<std::string> finished_;
  CallIds ids_;
  bool ended_ = false;
  bool framed_any_ = false;
  bool released_any_ = false;
};

}  // namespace

std::unique_ptr<ReplyStream> Gemini::stream(ReplyJudge& judge) const {
  return std::make_unique<Stream>(judge, framing_ == Framing::kArray ? framing_ : Framing::kEvents);
}

Result<std::string> Gemini::rewrite_reply(std::string_view body, ReplyJudge& judge) const {
  if (!trim(body).starts_with('[')) return Stream(judge, Framing::kWhole).whole(body);
  Stream array(judge, Framing::kArray);
  std::string out;
  ECLUSE_TRY(array.feed(body, out));
  ECLUSE_TRY(array.finish(out));
  return out;
}

std::string Gemini::error_body(int status, std::string_view message) const {
  return error_object(status, message);
}

}  // namespace ecluse::dialects
