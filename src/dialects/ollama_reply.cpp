#include <algorithm>
#include <array>

#include "dialects/openai.h"
#include "dialects/openai_call.h"
#include "dialects/reply.h"

namespace ecluse::dialects {
namespace {

using json::Value;

// They stand in a chat's message, or at the top of a completion.
constexpr std::array<std::string_view, 3> kProseFields = {"thinking", "content", "response"};

// Each line of a stream has the shape of a whole reply, and its calls are whole.
class Stream final : public OrderedStream {
 public:
  explicit Stream(ReplyJudge& judge) : OrderedStream(judge) {}

  Result<> feed(std::string_view bytes, std::string& out) override {
    for (;;) {
      const std::size_t end = bytes.find('\n');
      line_ += bytes.substr(0, end);
      if (line_.size() > kLargestReply) {
        return fail("a line is larger than the limit of {} bytes", kLargestReply);
      }
      if (end == std::string_view::npos) return {};
      bytes.remove_prefix(end + 1);
      ECLUSE_TRY(on_line(std::exchange(line_, {}), false, out));
    }
  }

  Result<> finish(std::string& out) override {
    ECLUSE_TRY(feed("\n", out));
    if (!ended_) return fail("it ended in the middle of the message");
    return {};
  }

  [[nodiscard]] bool holding() const override { return !ended_; }
  // Its clients take a blank line for a mistake.
  [[nodiscard]] std::string keep_alive() const override { return line_with("content", ""); }
  [[nodiscard]] std::string error_event(std::string_view message) const override {
    return Ollama().error_body(502, message) + '\n';
  }

  Result<> on_line(std::string_view line, bool is_whole, std::string& out) {
    if (trim(line).empty()) return {};
    if (ended_) return fail("it goes on after its end");
    ECLUSE_ASSIGN(const json::Document document, parse_reply(line));
    const Value root = document.root();
    if (is_set(root["error"])) drop_all();
    ended_ = is_whole || is_set(root["error"]) || root["done"].raw() == "true";
    is_chat_ = !root["response"];
    Chunk chunk;
    for (const Value entry : root["message"]["tool_calls"].elements()) {
      const std::string given = entry["id"].text();
      ECLUSE_ASSIGN(ToolCall call, OpenAiCall::of_named(entry["function"]).read(ids_.own(given)));
      const bool has_new_id = call.id != given;
      chunk.calls.push_back({std::move(call), entry.span(), has_new_id});
    }
    ECLUSE_TRY(read_prose(is_chat_ ? root["message"] : root, chunk, out));
    const auto write = [](const ToolCall& /*asked*/, const ToolCall& call) {
      // Arguments that came in a string may be any text, and may have lines.
      std::string input = json::Document::parse(call.input) ? call.input : json::quote(call.input);
      std::ranges::replace_if(input, is_space, ' ');
      return fmt::format(R"({{"id":{},"function":{{"name":{},"arguments":{}}}}})",
                         json::quote(call.id), json::quote(call.tool), input);
    };
    const auto frame = [](std::string text, bool /*is_edited*/) { return text += '\n'; };
    ECLUSE_TRY(add_chunk(line, std::move(chunk), write, frame, out));
    return ended_ ? release_all(out) : Result<>();
  }

 private:
  Result<> read_prose(Value message, Chunk& chunk, std::string& out) {
    const bool closes = ended_ || !chunk.calls.empty();
    const auto speaks = [&](std::string_view key) { return !message[key].contents().empty(); };
    const bool moves_on = closes || std::ranges::any_of(kProseFields, speaks);
    for (std::size_t field = 0; field < kProseFields.size(); ++field) {
      const std::string_view key = kProseFields.at(field);
      std::size_t& block = blocks_.at(field);
      if (speaks(key)) {
        if (block == 0) block = new_block();
        const std::string piece = message[key].text();
        ECLUSE_ASSIGN(const std::string released, prose(block, piece, closes));
        if (released != piece)
          chunk.splices.push_back({message[key].span(), json::quote(released)});
        if (closes) block = 0;
      } else if (block != 0 && moves_on) {
        ECLUSE_ASSIGN(const std::string rest, prose(std::exchange(block, 0), "", true));
        if (!rest.empty()) ECLUSE_TRY(emit(line_with(key, rest), out));
      }
    }
    return {};
  }

  [[nodiscard]] std::string line_with(std::string_view key, std::string_view text) const {
    const std::string_view main = is_chat_ ? "content" : "response";
    const std::string members =
        key == "thinking" ? fmt::format(R"("{}":"","thinking":{})", main, json::quote(text))
                          : fmt::format(R"("{}":{})", main, json::quote(text));
    return (is_chat_
                ? fmt::format(R"({{"message":{{"role":"assistant",{}}},"done":false}})", members)
                : fmt::format(R"({{{},"done":false}})", members)) +
           '\n';
  }

  std::string line_;
  std::array<std::size_t, kProseFields.size()> blocks_{};  // 0 where no prose is open.
  CallIds ids_;
  bool is_chat_ = true;
  bool ended_ = false;
};

}  // namespace

std::unique_ptr<ReplyStream> Ollama::stream(ReplyJudge& judge) const {
  return std::make_unique<Stream>(judge);
}

Result<std::string> Ollama::rewrite_reply(std::string_view body, ReplyJudge& judge) const {
  std::string out;
  ECLUSE_TRY(Stream(judge).on_line(body, true, out));
  return out;
}

std::string Ollama::error_body(int /*status*/, std::string_view message) const {
  return fmt::format(R"({{"error":{}}})", json::quote(message));
}

}  // namespace ecluse::dialects
