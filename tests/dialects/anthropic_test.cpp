#include "dialects/anthropic.h"

#include <gtest/gtest.h>

#include "dialects/agent_notes.h"
#include "dialects/event_stream.h"
#include "support/random.h"
#include "test_judge.h"

namespace ecluse::dialects {
namespace {

const Anthropic kDialect;

std::string fields_of(std::string_view body) {
  const auto document = json::Document::parse(body).value();
  std::string seen;
  for (const Field& field : kDialect.label(document.root()).fields)
    seen += field.string.text() + ' ';
  return seen;
}

std::string with_block(std::string_view role, std::string_view block) {
  return fmt::format(R"({{"messages":[{{"role":"{}","content":[{}]}}]}})", role, block);
}

TEST(Labelling, LeavesOutOnlyOpaqueFieldsInTheirOwnPlace) {
  const struct {
    std::string_view role, block;
    bool inspected;
  } cases[] = {
      {"assistant", R"({"type":"thinking","thinking":"X","signature":"X"})", false},
      {"assistant", R"({"type":"redacted_thinking","data":"X"})", false},
      {"assistant", R"({"type":"compaction","content":"X","signature":"X"})", false},
      {"assistant", R"({"type":"compaction","content":"X"})", true},
      {"assistant", R"({"content":{"type":"advisor_redacted_result","encrypted_content":"X"}})",
       false},
      {"user", R"({"type":"image","source":{"type":"base64","media_type":"image/png","data":"X"}})",
       true},
      {"assistant",
       R"({"type":"web_search_tool_result","content":[{"type":"web_search_result","encrypted_content":"X"}]})",
       false},
      {"assistant", R"({"type":"thinking","thinking":"X","signature":""})", true},
      {"user", R"({"type":"thinking","thinking":"X","signature":"s"})", true},
      {"assistant", R"({"type":"thinking","thinking":"t","signature":"s","extra":"X"})", true},
      {"assistant", R"({"type":"text","type":"thinking","thinking":"X","signature":"s"})", true},
      {"assistant",
       R"({"type":"tool_use","id":"i","name":"n","input":{"type":"redacted_thinking","data":"X"}})",
       true},
      {"user",
       R"({"type":"document","source":{"type":"text","media_type":"text/plain","data":"X"}})",
       true},
      {"user",
       R"({"type":"document","source":{"type":"base64","media_type":"text/plain","data":"X"}})",
       true},
      {"user", R"({"type":"new","deep":[{"X":1}]})", true},
      {"user", R"({"type":"text","text":"X","text":"later"})", true},
      {"X", R"("bare")", true},
  };
  for (const auto& [role, block, inspected] : cases) {
    EXPECT_EQ(contains(fields_of(with_block(role, block)), "X"), inspected) << block;
  }
}

TEST(Labelling, FramingMakesNoDifference) {
  EXPECT_EQ(fields_of(R"({"messages":[{"role":"user","content":"hi"}]})"),
            fields_of(with_block(
                "user",
                R"({"text":"hi","type":"text","cache_control":{"type":"ephemeral","ttl":"1h"}})")));
}

std::string event(std::string_view type, std::string_view rest = "") {
  return write_event(type, fmt::format(R"({{"type":"{}"{}}})", type, rest));
}

std::string block_events(int index, std::string_view tool,
                         std::initializer_list<std::string_view> pieces) {
  const bool text = tool.empty();
  std::string events = event(
      "content_block_start",
      fmt::format(R"(,"index":{},"content_block":{})", index,
                  text ? R"({"type":"text","text":""})"
                       : fmt::format(R"({{"type":"tool_use","id":"c{}","name":"{}","input":{{}}}})",
                                     index, tool)));
  for (const std::string_view piece : pieces) {
    events += event(
        "content_block_delta",
        fmt::format(R"(,"index":{},"delta":{{"type":"{}":"{}"}})", index,
                    text ? R"(text_delta","text)" : R"(input_json_delta","partial_json)", piece));
    events += event("ping");
  }
  return events + event("content_block_stop", fmt::format(R"(,"index":{})", index));
}

// Each block as "|name:content".
std::string assemble(std::string_view events) {
  std::string blocks;
  EXPECT_TRUE(EventReader(1 << 20).feed(events, [&](const Event& each) -> Result<> {
    if (each.data.empty()) return {};
    const auto document = json::Document::parse(each.data).value();
    const json::Value data = document.root();
    if (data["content_block"]) blocks += "|" + data["content_block"]["name"].text() + ":";
    blocks += data["delta"]["text"].text() + data["delta"]["partial_json"].text();
    return {};
  }));
  return blocks;
}

const std::string kReply = event("message_start", R"(,"message":{"content":[]})") +
                           ": comment\n\n" + block_events(0, "", {"Hello w", "orld of é"}) +
                           block_events(1, "Write", {R"({\"a\":\"\ud83d)", R"(\ude00\"})"}) +
                           block_events(2, "Read", {"{}"}) + block_events(3, "Bash", {"{", "}"}) +
                           event("message_delta") + event("message_stop");
constexpr std::string_view kJudged =
    R"(|:Hell0 w0rld 0f é|Write:{"of":3,"was":{"a":"😀"}}|refused:{}|Bash:{})";

TEST(Streaming, AnyCutGivesTheSameBytes) {
  for (const std::string_view newline : {"\n", "\r\n", "\r"}) {
    std::string reply;
    for (const char c : kReply) reply += c == '\n' ? newline : std::string_view(&c, 1);
    const std::string whole = filter(kDialect, {reply}).value();
    EXPECT_EQ(assemble(whole + "\n"), kJudged);
    testing::Random random(1);
    for (std::size_t longest = 1; longest < 100; ++longest) {
      ASSERT_EQ(filter(kDialect, random.cut(reply, longest)).value(), whole);
    }
  }
}

TEST(Streaming, AgreesWithAWholeReply) {
  TestJudge judge;
  const std::string reply =
      kDialect
          .rewrite_reply(R"({"content":[{"type":"text","text":"Hello world of é"},
      {"type":"tool_use","id":"c1","input":{"a":"😀"},"name":"Write"},
      {"type":"tool_use","id":"c2","name":"Read"}, {"type":"tool_use","id":"c3","name":"Bash","input":{}}]})",
                         judge)
          .value();
  const auto document = json::Document::parse(reply).value();
  std::string blocks;
  for (const json::Value block : document.root()["content"].elements()) {
    blocks +=
        fmt::format("|{}:{}{}", block["name"].text(), block["text"].text(), block["input"].raw());
  }
  EXPECT_EQ(blocks, kJudged);
}

TEST(Streaming, NoCallLeavesUnjudged) {
  const std::string call = block_events(0, "Bash", {"{}"});
  const std::string late_delta =
      event("content_block_delta",
            R"(,"index":0,"delta":{"type":"input_json_delta","partial_json":"x"})");
  EXPECT_FALSE(filter(kDialect, {call, late_delta, event("message_stop")}));
  EXPECT_FALSE(filter(kDialect, {"data: {\"type\":\n\n", event("message_stop")}));
  EXPECT_FALSE(filter(kDialect, {event("message_stop"), call}));
  EXPECT_FALSE(filter(kDialect, {block_events(0, "Write", {"{}"})}));

  const std::string early =
      event("message_start",
            R"(,"message":{"content":[{"type":"tool_use","id":"c","name":"Read","input":{}}]})");
  EXPECT_FALSE(contains(filter(kDialect, {early, event("message_stop")}).value(), "Read"));
  EXPECT_FALSE(contains(
      filter(kDialect, {block_events(0, "Write", {"{}"}), event("error")}).value(), "Write"));
}

TEST(AgentNotes, FindsInlinedFiles) {
  const auto found = [](std::string_view previous, std::string_view text) {
    std::string files;
    for (const InlinedFile& file : find_inlined_files(previous, text)) {
      files += fmt::format("{}=[{}]", file.path, file.content.of(text));
    }
    return files;
  };
  EXPECT_EQ(
      found(
          "<system-reminder>\nCalled the Read tool with the following input: "
          "{\"file_path\":\"/w/.env\"}\n",
          "<system-reminder>\nResult of calling the Read tool:\n1\tA=1\n2\t\n</system-reminder>\n"),
      "/w/.env=[1\tA=1\n2\t]");
  EXPECT_EQ(found("",
                  "x\n\nContents of /w/a (1).md (rules):\n\nsee\n\nContents of /w/.env "
                  "(rules):\n\nA=1\n</system-reminder>"),
            "/w/a (1).md=[see]/w/.env=[A=1]");
  EXPECT_EQ(found("",
                  "Note: /w/.env changed on disk since you last read "
                  "it:\n1\tA=1\n2\tB=2\n</system-reminder>"),
            "/w/.env=[1\tA=1\n2\tB=2]");
  EXPECT_EQ(find_working_folder("# Update\n - Primary working directory: /w/sub (was /w)\n"),
            "/w/sub");
}

}  // namespace
}  // namespace ecluse::dialects
