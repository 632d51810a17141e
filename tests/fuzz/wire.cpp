// What comes over a socket: JSON, event streams, and each dialect's requests and replies.
#include <zlib.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "dialects/anthropic.h"
#include "dialects/attachment.h"
#include "dialects/event_stream.h"
#include "dialects/gemini.h"
#include "dialects/interactions.h"
#include "dialects/kiro.h"
#include "dialects/mcp.h"
#include "dialects/openai.h"
#include "fuzz/fuzz.h"
#include "tools/names.h"

namespace ecluse::fuzz {
namespace {

using namespace dialects;
using json::Value;
using Peer = nlohmann::json;

bool is_json(std::string_view text) { return json::Document::parse(text).has_value(); }

void require_equal(Value ours, const Peer& theirs) {
  if (ours.is_object()) {
    std::map<std::string, Value> last;
    for (const auto [key, value] : ours.members()) last[key.text()] = value;
    require(theirs.is_object() && theirs.size() == last.size(), "objects agree");
    for (const auto& [key, value] : last) require_equal(value, theirs.at(key));
    require(last.empty() || ours[last.begin()->first] == last.begin()->second, "the last key wins");
  } else if (ours.is_array()) {
    std::size_t count = 0;
    for (const Value element : ours.elements()) require_equal(element, theirs.at(count++));
    require(theirs.is_array() && theirs.size() == count, "arrays agree");
  } else {
    require(ours.is_string() ? theirs == ours.text() : theirs == Peer::parse(ours.raw()),
            "values agree", ours.raw());
  }
}

void splice_string(Value string) {
  const std::string text = string.text();
  require(is_json(json::quote(text)), "a quoted text is JSON");
  require_same(json::unescape(json::escape(text)), text, "escaping loses nothing");
  std::vector<Splice> edits;
  bool cuts_character = false;
  const std::vector<std::string_view> pieces = in_pieces(text);
  for (std::size_t i = 1; i < pieces.size(); i += 2) {
    const std::size_t begin = pieces[i].data() - text.data();
    edits.push_back({{begin, begin + pieces[i].size() / 2}, "\"⟦\n"});
    cuts_character |= (text[begin] & 0xC0) == 0x80 || (text[edits.back().span.end] & 0xC0) == 0x80;
  }
  const std::string edited =
      checked_splice(string.contents(), json::escape_splices(string.contents(), edits));
  require(is_json('"' + edited + '"'), "a spliced string is JSON", edited);
  if (!cuts_character) require_same(json::unescape(edited), splice(text, edits), "splices agree");
}

bool fuzz_json(std::string_view input) {
  require(Peer::accept(json::quote(input)) || contains(input, "\xED"), "any bytes can be quoted");
  const auto ours = json::Document::parse(input);
  if (!ours) {
    // The peer has no limit of depth, and takes a NUL for the end.
    require(contains(ours.error().message, "deeper") || contains(input, {"\0", 1}) ||
                !Peer::accept(input),
            "valid JSON is accepted", ours.error().message);
    return false;
  }
  try {
    require_equal(ours->root(), Peer::parse(input));
  } catch (const Peer::exception& error) {
    require(contains(error.what(), "surrogate") || contains(error.what(), "number overflow"),
            "the peer accepts it too", error.what());
  }
  json::for_each_string(ours->root(), [](Value string, Value) { splice_string(string); });
  return true;
}

std::vector<std::string> data_of_events(const std::vector<std::string_view>& pieces,
                                        std::string& raw) {
  std::vector<std::string> data;
  const auto keep = [&](const Event& event) -> Result<> {
    raw += event.raw;
    if (!event.data.empty()) data.emplace_back(event.data);
    return {};
  };
  EventReader reader(kLargestReply);
  for (const std::string_view piece : pieces) require(reader.feed(piece, keep));
  require(reader.finish(keep));
  return data;
}

bool fuzz_events(std::string_view input) {
  std::string raw;
  const std::vector<std::string> data = data_of_events({input}, raw);
  require(raw.starts_with(input), "every byte is in an event");
  require(data == data_of_events(in_pieces(input), raw), "cuts change no event");
  for (const std::string& each : data) {
    require(data_of_events({write_event("name", each)}, raw) == std::vector{each},
            "an event is read as it was written", each);
  }
  return !data.empty();
}

// It stands for a secret in the seeds. No word of a format holds it.
constexpr std::string_view kCanary = "QQ";

void require_labelled(const Dialect& dialect, std::string_view body, Value root) {
  constexpr std::string_view kOpaque =
      "signature thoughtSignature thought_signature data bytes encrypted_content encrypted_index "
      "encrypted_stdout redactedContent reasoning_opaque id result url image_url video_url file "
      "file_data input_audio images continuation_token resumption";
  const Request request = dialect.label(root);
  std::size_t next = 0;
  std::set<const char*> seen;
  for (const Passage& passage : request.passages) {
    require(std::exchange(next, passage.fields.end) == passage.fields.begin, "passages abut");
    seen.insert(passage.carrier.raw().data());
  }
  require(next == request.fields.size(), "each field is in a passage");
  std::set<const char*> fields;
  for (const Field& field : request.fields) {
    require(field.string.is_string() && fields.insert(field.string.raw().data()).second,
            "a string is labelled once", field.string.raw());
  }
  seen.merge(fields);
  const bool is_sealed =
      contains(body, "signature") || contains(body, "redacted_") || contains(body, ".encrypted");
  json::for_each_string(root, [&](Value string, Value name) {
    require(!contains(string.raw(), kCanary) || seen.contains(string.raw().data()) ||
                tools::is_in(name.text(), kOpaque) || string.contents().starts_with("data:") ||
                (is_sealed && tools::is_in(name.text(), "text thinking summary type")),
            "only opaque strings go unlabelled", string.raw());
  });

  std::vector<Splice> splices;
  for (const Passage& passage : request.passages) {
    std::vector<Splice> more;
    if (passage.form == InputForm::kBase64) {
      more = {edit_attachment(passage, {})};
    } else if (passage.channel == Channel::kToolCall) {
      more = dialect.replace_call(passage, {"1", "other\"", R"({"input":"\n"})"});
    } else if (passage.channel == Channel::kToolResult && passage.call_id) {
      more = dialect.mark_result(passage, true);
    }
    splices.insert(splices.end(), more.begin(), more.end());
  }
  put_in_order(splices);
  const std::string edited = checked_splice(body, splices);
  require(is_json(edited), "an edited request is JSON", edited);
}

bool fuzz_request(std::string_view input) {
  const auto document = json::Document::parse(input);
  if (!document) return false;
  require_labelled(Anthropic(), input, document->root());
  require_labelled(OpenAiChat(), input, document->root());
  require_labelled(Gemini(Gemini::Framing::kWhole), input, document->root());
  require_labelled(Interactions(), input, document->root());
  require_labelled(Kiro(), input, document->root());
  return true;
}

// Masks "Z", a word at a time. By a tool's first letter, it refuses the call (R), rewrites it once
// all calls are known (W), or lets it pass.
struct Judge final : ReplyJudge {
  Result<> prose(std::size_t block, std::string_view piece, bool last, std::string& out) override {
    saw_secret |= contains(piece, "Z");
    std::string& rest = held[block];
    const std::size_t end = last ? piece.size() : piece.rfind(' ') + 1;
    if (last || end > 0)
      out += replace_all(std::exchange(rest, {}).append(piece, 0, end), "Z", "z");
    rest += piece.substr(end);
    return {};
  }
  bool depends_on_others(const ToolCall& call) override { return call.tool.starts_with('W'); }
  Result<std::optional<ToolCall>> judge(const ToolCall& call) override {
    // A call that is written anew may be escaped in another way.
    const std::string input =
        Peer::accept(call.input) ? Peer::parse(call.input).dump() : call.input;
    asked.emplace(call.tool, input);
    std::optional<ToolCall> instead;
    if (call.tool.starts_with('R')) instead = {call.id, "refused", R"({"input":""})"};
    if (call.tool.starts_with('W')) instead = {call.id, "written", R"({"input":"new"})"};
    if (!instead) passed.emplace(call.tool, input);
    return instead;
  }

  std::map<std::size_t, std::string> held;
  std::set<std::pair<std::string, std::string>> asked;
  std::set<std::pair<std::string, std::string>> passed;
  bool saw_secret = false;
};

// The tools that a client would run, by where the providers' SDKs look for them. `path` is keys
// parted by dots, with "*" for each element, and "=NAME" for a check of the type.
void require_none_refused(Value value, std::string_view path, std::string_view reply) {
  if (path.empty()) {
    return require(!value.contents().starts_with('R') && !value.contents().starts_with('W'),
                   "no call is released unjudged", reply);
  }
  // The judge knows such a tool by a longer name.
  if (value["namespace"]) return;
  const std::string_view step = path.substr(0, path.find('.'));
  path.remove_prefix(std::min(step.size() + 1, path.size()));
  if (step == "*") {
    for (const Value each : value.elements()) require_none_refused(each, path, reply);
  } else if (!step.starts_with('=')) {
    require_none_refused(value[step], path, reply);
  } else if (value["type"].is(step.substr(1)) ||
             value["type"].is("response." + std::string(step.substr(1)))) {
    require_none_refused(value, path, reply);
  }
}

// A call that lacks an id is given nine random letters.
std::string without_new_ids(std::string text) {
  for (std::size_t at = 0; (at = text.find('"', at)) != std::string::npos;) {
    const std::string_view word = std::string_view(text).substr(++at, 10);
    if (word.find('"') == 9 && std::ranges::all_of(word.substr(0, 9), is_alpha))
      text.replace(at, 9, 9, '0');
  }
  return text;
}

struct Filtered {
  Result<> outcome;
  std::string out;
};

Filtered filter(const Dialect& dialect, const std::vector<std::string_view>& pieces, Judge& judge) {
  const auto stream = dialect.stream(judge);
  Filtered result;
  for (const std::string_view piece : pieces) {
    if (result.outcome) result.outcome = stream->feed(piece, result.out);
  }
  if (result.outcome) result.outcome = stream->finish(result.out);
  if (!result.outcome) result.out += stream->error_event(result.outcome.error().message);
  return result;
}

// Reading the output again shows what the agent gets.
void require_judged(const Judge& first, const Judge& again, std::string_view out) {
  require(!again.saw_secret, "all prose is masked", out);
  for (const auto& call : again.asked) {
    require(
        call.first.ends_with("refused") || call.first == "written" || first.passed.contains(call),
        "a call is released as it was judged", out);
  }
}

Filtered check_stream(const Dialect& dialect, std::string_view bytes) {
  Judge first;
  Judge cut;
  Judge again;
  Filtered whole = filter(dialect, {bytes}, first);
  const Filtered pieced = filter(dialect, in_pieces(bytes), cut);
  require_same(without_new_ids(whole.out), without_new_ids(pieced.out), "cuts change nothing");
  const Filtered reread = filter(dialect, {whole.out}, again);
  require(!whole.outcome || reread.outcome || !contains(reread.outcome.error().message, "JSON"),
          "a rewritten stream is JSON", whole.out);
  require_judged(first, again, whole.out);
  return whole;
}

// Each line is an event's data. One line alone is also a reply that is not streamed.
bool check_reply(const Dialect& dialect, std::string_view input, std::string_view event_calls,
                 std::string_view whole_calls) {
  const auto check_calls = [](std::string_view text, std::string_view paths) {
    const auto document = json::Document::parse(text);
    require(document || !contains(text, "{"), "the agent gets JSON", text);
    for (const std::string_view path : split(paths, ' ')) {
      if (document) require_none_refused(document->root(), path, text);
    }
  };
  if (!contains(input, "\n") && input.starts_with('{')) {
    Judge first;
    Judge again;
    const auto out = dialect.rewrite_reply(input, first);
    if (!out) return false;
    check_calls(*out, whole_calls);
    std::ignore = dialect.rewrite_reply(*out, again);
    require_judged(first, again, *out);
    return true;
  }
  std::string bytes;
  for (const std::string_view line : split(input, '\n')) bytes += write_event("", line);
  const Filtered result = check_stream(dialect, bytes);
  std::string raw;
  for (const std::string& data : data_of_events({result.out}, raw)) check_calls(data, event_calls);
  return result.outcome.has_value();
}

bool fuzz_anthropic(std::string_view input) {
  return check_reply(Anthropic(), input,
                     "=content_block_start.content_block.=tool_use.name "
                     "=message_start.message.content.*.=tool_use.name",
                     "content.*.=tool_use.name");
}

bool fuzz_chat(std::string_view input) {
  return check_reply(
      OpenAiChat(), input,
      "choices.*.delta.tool_calls.*.function.name choices.*.delta.function_call.name",
      "choices.*.message.tool_calls.*.function.name choices.*.message.function_call.name");
}

bool fuzz_responses(std::string_view input) {
  return check_reply(OpenAiResponses(), input,
                     "item.=function_call.name item.=custom_tool_call.name "
                     "=completed.response.output.*.=function_call.name",
                     "output.*.=function_call.name output.*.=custom_tool_call.name");
}

bool fuzz_gemini(std::string_view input) {
  constexpr std::string_view kCalls = "candidates.*.content.parts.*.functionCall.name";
  const std::string array = '[' + replace_all(input, "\n", ",\r\n") + ']';
  const Filtered listed = check_stream(Gemini(Gemini::Framing::kArray), array);
  require(is_json(listed.out), "a list of chunks stays a list", listed.out);
  return check_reply(Gemini(Gemini::Framing::kEvents), input, kCalls, kCalls);
}

bool fuzz_interactions(std::string_view input) {
  return check_reply(Interactions(), input, "interaction.steps.*.=function_call.name",
                     "steps.*.=function_call.name");
}

bool fuzz_ollama(std::string_view input) {
  const Filtered result = check_stream(Ollama(), input);
  for (const std::string_view line : split(trim(result.out), '\n')) {
    const auto document = json::Document::parse(line);
    require(document.has_value(), "the agent gets JSON", line);
    if (document)
      require_none_refused(document->root(), "message.tool_calls.*.function.name", line);
  }
  return result.outcome.has_value();
}

std::string with_checksum(std::string bytes) {
  const auto sum = ::crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  for (int shift = 24; shift >= 0; shift -= 8) bytes += static_cast<char>(sum >> shift);
  return bytes;
}

// A line that starts with a brace is a payload, and any other names the type of those after it.
// After a "!", it is their headers' bytes.
bool fuzz_kiro(std::string_view input) {
  const auto header = [](std::string_view name, std::string_view value) {
    return with_length(1, name) + '\7' + with_length(2, value);
  };
  std::string headers;
  std::string bytes;
  for (const std::string_view line : split(input, '\n')) {
    if (line.starts_with('{')) {
      const std::string room(12 + headers.size() + line.size() + 4, ' ');
      bytes += with_checksum(
          with_checksum(with_length(4, room).substr(0, 4) + with_length(4, headers).substr(0, 4)) +
          headers + std::string(line));
    } else if (line.starts_with('!')) {
      headers = header(":message-type", "event").append(line.substr(1, 200));
    } else {
      headers = header(":event-type", line.substr(0, 200)) +
                header(":message-type", line.ends_with("Event") ? "event" : "exception");
    }
  }
  check_stream(Kiro(), input);
  return check_stream(Kiro(), bytes).outcome.has_value();
}

bool fuzz_mcp(std::string_view input) {
  const auto [batch, method] = in_two(input);
  bool accepted = false;
  for (const std::string_view text : mcp::unbatch(batch)) {
    const auto message = mcp::Message::read(text);
    if (!message) continue;
    accepted = true;
    const std::string id = mcp::key_of(message->id());
    require(id.empty() || is_json(id), "an id's key is JSON", id);
    if (message->kind() == mcp::Message::Kind::kRequest) {
      require(is_json(mcp::write_refusal(*message, "\"why\"")), "a refusal is JSON");
    }
    std::set<const char*> seen;
    for (const mcp::Text& each : mcp::label(*message, method)) {
      require(seen.insert(each.string.raw().data()).second, "a string is labelled once");
    }
    json::for_each_string(message->root(), [&](Value string, Value name) {
      require(!contains(string.raw(), kCanary) || seen.contains(string.raw().data()) ||
                  tools::is_in(
                      name.text(),
                      "data blob id taskId cursor nextCursor requestState progressToken requestId"),
              "only opaque strings go unlabelled", string.raw());
    });
  }
  return accepted;
}

constexpr Target kTargets[] = {
    {"json", "base/json", fuzz_json},
    {"events", "dialects/event_stream", fuzz_events},
    {"request",
     "dialects/anthropic dialects/labeller dialects/attachment dialects/interactions "
     "dialects/openai_request dialects/gemini_request "
     "dialects/kiro_request dialects/openai_call",
     fuzz_request},
    {"anthropic", "dialects/anthropic dialects/block_dialect dialects/reply", fuzz_anthropic},
    {"chat", "dialects/openai_chat", fuzz_chat},
    {"responses", "dialects/openai_responses dialects/openai_call", fuzz_responses},
    {"gemini", "dialects/gemini_reply", fuzz_gemini},
    {"interactions", "dialects/interactions dialects/block_dialect", fuzz_interactions},
    {"ollama", "dialects/ollama", fuzz_ollama},
    {"kiro", "dialects/kiro_reply", fuzz_kiro},
    {"mcp", "dialects/mcp", fuzz_mcp},
};

}  // namespace

std::span<const Target> wire_targets() { return kTargets; }

}  // namespace ecluse::fuzz
