#include "dialects/openai.h"

#include <gtest/gtest.h>

#include "dialects/agent_notes.h"
#include "dialects/event_stream.h"
#include "support/random.h"
#include "test_judge.h"

namespace ecluse::dialects {
namespace {

const OpenAiChat kChat;
const OpenAiResponses kResponses;

std::string fields_of(std::string_view item) {
  const std::string body = fmt::format(R"({{"input":[{}]}})", item);
  const auto document = json::Document::parse(body).value();
  const Request request = kChat.label(document.root());
  std::string seen;
  for (const Field& field : request.fields) seen += field.string.text() + ' ';
  return seen;
}

TEST(OpenAiLabelling, LeavesOutOnlyOpaqueFieldsInTheirOwnPlace) {
  for (
      const std::string_view opaque : {
          R"({"type":"reasoning","id":"X","encrypted_content":"X"})",
          R"({"type":"compaction","encrypted_content":"X"})",
          R"({"role":"assistant","reasoning_details":[{"text":"X","signature":"X"}]})",
          R"({"role":"assistant","tool_calls":[{"function":{"name":"n"},"extra_content":{"google":{"thought_signature":"X"}}}]})",
      }) {
    EXPECT_FALSE(contains(fields_of(opaque), "X")) << opaque;
  }
  for (const std::string_view inspected : {
           R"({"type":"reasoning","summary":[{"text":"X"}],"encrypted_content":"e"})",
           R"({"role":"user","encrypted_content":"X"})",
           R"({"role":"user","content":[{"image_url":"data:text/plain;base64,X"}]})",
           R"({"role":"user","content":[{"image_url":"https://h/?X"}]})",
           R"({"role":"user","content":"data:image/png;base64,X"})",
           R"({"role":"user","content":"X","content":"later"})",
           R"({"role":"user","tool_calls":[{"function":{"name":"n","arguments":"X"}}]})",
           R"({"role":"assistant","reasoning_details":[{"text":"X"}]})",
           R"({"role":"assistant","tool_calls":["X"]})",
           R"({"role":"assistant","tool_calls":[{"function":"X","custom":{"name":"n"}}]})",
           R"({"role":"assistant","tool_calls":[{"function":{"name":"n","id":"X"}}]})",
           R"({"type":"function_call","name":"n","arguments":"{\"encrypted_content\":\"X\"}"})",
           R"({"type":"function_call","name":"n","arguments":"{\"cut off X"})",
           R"({"type":"function_call","name":"n","arguments":"\"X\"","arguments":"{}"})",
           R"({"type":"function_call","name":"n","arguments":{"a":"X"}})",
           R"({"type":"custom_tool_call","name":"n","input":"X"})",
           R"({"type":"shell_call","action":{"commands":["a"],"env":{"A":"X"}}})",
           R"({"type":"new","deep":[{"X":1}]})",
           R"([["X"]])",
       }) {
    EXPECT_TRUE(contains(fields_of(inspected), "X")) << inspected;
  }
}

TEST(OpenAiLabelling, LeavesOutMediaWhereverItsEscapesFall) {
  for (std::size_t place = 496; place < 516; ++place) {
    const std::string data = "JVBERi0x" + std::string(place, 'A') + R"(\u002B\/\nXXXXXXXXXXXX)";
    for (const std::string_view part :
         {R"({{"type":"input_image","image_url":"data:image/png;base64,AAAA{}"}})",
          R"({{"image_url":{{"url":"data:image\/png;base64,AAAA{}"}}}})",
          R"({{"file":{{"file_data":"data:application/pdf;base64,{}"}}}})",
          R"({{"file":{{"file_data":"{}"}}}})", R"({{"input_audio":{{"data":"AAAA{}"}}}})"}) {
      const std::string item =
          R"({"role":"user","content":[)" + fmt::format(fmt::runtime(part), data) + "]}";
      EXPECT_FALSE(contains(fields_of(item), "X")) << part << place;
    }
  }
}

TEST(OpenAiLabelling, FramingMakesNoDifference) {
  EXPECT_EQ(fields_of(R"({"role":"assistant","content":"hi"},
                {"type":"function_call","call_id":"c","name":"n","arguments":"{\"a\":\"é\"}"})"),
            fields_of(R"({"type":"message","id":"m","status":"completed","role":"assistant",
                "content":[{"type":"output_text","text":"hi","annotations":[]}]},
                {"type":"function_call","id":"f","call_id":"c","name":"n","arguments":"{ \"a\": \"é\" }"})"));
}

// The events are written with ' for ", and ` for \".
std::string stream_of(std::initializer_list<std::string> events) {
  std::string stream;
  for (const std::string& event : events) {
    stream += "data: ";
    for (const char c : event) stream += c == '\'' ? "\"" : c == '`' ? "\\\"" : std::string(1, c);
    stream += "\n\n";
  }
  return stream;
}

TEST(OpenAiCalls, AreJudgedInOddShapesOrNotPassedOn) {
  const auto whole = [](std::string_view custom) {
    TestJudge judge;
    return kChat.rewrite_reply(
        fmt::format(
            R"({{"choices":[{{"message":{{"tool_calls":[{{"custom":{},"function":{{"name":"Read"}}}}]}}}}]}})",
            custom),
        judge);
  };
  EXPECT_FALSE(whole(R"({"name":"Bash","input":""})"));
  EXPECT_TRUE(contains(whole("{}").value(), "refused"));

  const std::string stream = stream_of(
      {"{'type':'response.output_item.done','output_index':0,'item':{'type':'function_call',"
       "'call_id':'1','name':'Read','arguments':{}}}",
       "{'type':'response.done','response':{}}"});
  const std::string got = filter(kResponses, {stream}).value();
  EXPECT_TRUE(contains(got, "refused") && filter(kResponses, {got})) << got;
}

TEST(OllamaReply, KeepsArgumentsThatCameInAStringWithinTheirCallAndLine) {
  const auto written = [](std::string_view arguments) {
    const std::string line = fmt::format(
        R"({{"message":{{"tool_calls":[{{"function":{{"name":"Bash","arguments":{}}}}}]}},"done":true}})",
        json::quote(arguments));
    const std::string got = filter(Ollama(), {line}).value();
    return got.substr(got.find("arguments") + 11);
  };
  EXPECT_EQ(written("{\n}"), "{ }}}]},\"done\":true}\n");
  EXPECT_EQ(written("{}}},{"), "\"{}}},{\"}}]},\"done\":true}\n");
}

std::string chunk(std::string_view delta, std::string_view more = "", int index = 0) {
  return fmt::format("{{'id':'r','choices':[{{'index':{},'delta':{{{}}}{}}}]}}", index, delta,
                     more);
}
std::string call_chunk(std::string_view head, std::string_view function) {
  return chunk(fmt::format("'tool_calls':[{{{}'function':{{{}}}}}]", head, function));
}
constexpr std::string_view kStop = ",'finish_reason':'stop'";

// Each choice's prose and calls, in the order in which they come.
std::string assemble_chat(std::string_view stream) {
  std::map<std::string, std::string> choices;
  EXPECT_TRUE(EventReader(1 << 20).feed(stream, [&](const Event& event) -> Result<> {
    if (event.data == "[DONE]") return {};
    ECLUSE_ASSIGN(const json::Document document, json::Document::parse(event.data));
    for (const json::Value choice : document.root()["choices"].elements()) {
      std::string& said = choices[std::string(choice["index"].raw())];
      const json::Value delta = choice["delta"];
      said += delta["reasoning_content"].text() + delta["content"].text() + choice["text"].text();
      const auto add = [&](json::Value function) {
        said += fmt::format("[{}{}]", function["name"].text(), function["arguments"].text());
      };
      if (delta["function_call"].is_object()) add(delta["function_call"]);
      for (const json::Value call : delta["tool_calls"].elements()) {
        said += std::string(call["index"].raw()) + call["id"].text() + call["extra_content"].text();
        add(call["function"]);
      }
    }
    return {};
  }));
  std::string all;
  for (const auto& [index, said] : choices) all += (all.empty() ? "" : "|") + said;
  return all;
}

TEST(ChatStream, CopesWithHowProvidersCutAReply) {
  const struct {
    std::string_view why;
    std::string stream;
    std::string_view want;
  } cases[] = {
      {"reasoning ends before the prose starts",
       stream_of({chunk("'reasoning_content':'so lo'"), chunk("'reasoning_content':'ng'"),
                  chunk("'content':'No wo'"), chunk("'content':'rd'", kStop), "[DONE]"}),
       "s0 l0ngN0 w0rd"},
      {"choices interleave, and [DONE] is missing",
       stream_of({chunk("'content':'on'"), chunk("'content':'tw'", "", 1), chunk("'content':'e'"),
                  chunk("'content':'o'", kStop, 1), chunk("", kStop)}),
       "0ne|tw0"},
      {"calls interleave, and a part ends inside a character",
       stream_of({call_chunk("'index':0,'id':'a',", "'name':'Write','arguments':'{`a`:`\\ud83d'"),
                  call_chunk("'index':1,'id':'b',", "'name':'Re'"),
                  call_chunk("'index':1,", "'name':'ad','arguments':'{}'"),
                  call_chunk("'index':0,", "'name':'Write','arguments':'\\ude00`}'"), "[DONE]"}),
       R"(0a[Write{"of":2,"was":{"a":"😀"}}]1b[refused{}])"},
      {"calls have no index, and each has a finish reason",
       stream_of({call_chunk("'id':'a','extra_content':'S',", "'name':'Write','arguments':{}"),
                  chunk("", kStop), call_chunk("'id':'b',", "'name':'Bash'"),
                  call_chunk("'id':'c',", "'name':'Bash','arguments':''"), chunk("", kStop)}),
       R"(0aS[Write{"of":3,"was":{}}]1b[Bash{}]2c[Bash{}])"},
      {"the legacy form of a call",
       stream_of({chunk("'function_call':{'name':'Read'}"),
                  chunk("'function_call':{'arguments':'{}'}", kStop)}),
       "[refused{}]"},
      {"the legacy API",
       stream_of({"{'choices':[{'index':0,'text':'go o'}]}", "{'choices':[{'index':0,'text':'n'}]}",
                  "[DONE]"}),
       "g0 0n"},
      {"an error drops what was held",
       stream_of({call_chunk("'id':'a',", "'name':'Bash'"), "{'error':{}}", "[DONE]"}), ""},
  };
  for (const auto& [why, stream, want] : cases) {
    const std::string whole = filter(kChat, {stream}).value();
    EXPECT_EQ(assemble_chat(whole), want) << why;
    testing::Random random(1);
    for (std::size_t longest = 1; longest < 30; ++longest) {
      ASSERT_EQ(filter(kChat, random.cut(stream, longest)).value(), whole) << why;
    }
  }
}

TEST(ChatStream, NoCallLeavesUnjudged) {
  const std::string call = call_chunk("'index':0,'id':'a',", "'name':'Bash','arguments':'{}'");
  EXPECT_FALSE(filter(kChat, {stream_of({call})}));
  EXPECT_FALSE(filter(kChat, {stream_of({"[DONE]", call})}));
  EXPECT_FALSE(filter(kChat, {stream_of({call, chunk("", kStop),
                                         call_chunk("'index':0,", "'arguments':'x'"), "[DONE]"})}));
  const std::string repeated =
      chunk("", ",'message':{'tool_calls':[{'function':{'name':'Read'}}]}");
  EXPECT_FALSE(contains(filter(kChat, {stream_of({repeated, "[DONE]"})}).value(), "Read"));
}

TEST(ChatReply, GivesACallAnIdAndJudgesEveryChoice) {
  TestJudge judge;
  const std::string reply = kChat
                                .rewrite_reply(R"({"choices":[{"message":{"content":"go"}},
      {"message":{"tool_calls":[{"function":{"name":"Read"}}]}}]})",
                                               judge)
                                .value();
  EXPECT_TRUE(contains(reply, R"("content":"g0")"));
  EXPECT_TRUE(contains(reply, R"({"function":{"name":"refused","arguments":"{}"},"id":")"));
}

std::string item(std::string_view name, std::string_view arguments) {
  return fmt::format(
      "{{'type':'function_call','id':'f','call_id':'c','name':'{}','arguments':'{}'}}", name,
      arguments);
}
std::string event(std::string_view kind, std::string_view members) {
  return fmt::format("{{'type':'response.{}','output_index':0,{}}}", kind, members);
}
std::string ending(std::string_view kind, std::string_view items) {
  return fmt::format("{{'type':'response.{}','response':{{'output':[{}]}}}}", kind, items);
}

TEST(ResponsesStream, NoCopyOfACallDiffersFromTheOneThatWasJudged) {
  const auto added = [](std::string_view name) {
    return event("output_item.added", "'item':" + item(name, ""));
  };
  const std::string delta = event("function_call_arguments.delta", "'delta':'{}'");
  const std::string done = event("output_item.done", "'item':" + item("Bash", "{}"));
  const std::string completed = ending("completed", item("Bash", "{}"));
  const std::string honest = stream_of({added("Bash"), delta, done, completed});
  EXPECT_EQ(filter(kResponses, {honest}).value(), honest);

  for (const std::string& stream : {
           stream_of({added("Read"), delta, done, completed}),
           stream_of({added("Bash"), event("function_call_arguments.delta", "'delta':'Read'"), done,
                      completed}),
           stream_of({added("Bash"), delta,
                      event("function_call_arguments.done", "'arguments':'Read'"), done,
                      completed}),
           stream_of({added("Bash"), delta,
                      event("function_call_arguments.done", "'name':'Read','arguments':'{}'"), done,
                      completed}),
           stream_of({added("Bash"), delta, done,
                      event("function_call_arguments.delta", "'delta':'Read'"), completed}),
           stream_of({added("Bash"), delta, done, ending("completed", item("Read", "{}"))}),
           stream_of({added("Read"), delta, ending("incomplete", item("Read", "{}"))}),
           stream_of({added("Read"), delta, ending("completed", "")}),
           stream_of({added("Read"), delta, ending("failed", item("Read", "{}"))}),
           stream_of({ending("created", item("Read", "{}")), completed}),
       }) {
    EXPECT_FALSE(contains(filter(kResponses, {stream}).value(), "Read")) << stream;
  }
  EXPECT_FALSE(filter(kResponses, {stream_of({added("Bash"), delta, done})}));
  EXPECT_FALSE(filter(kResponses, {stream_of({completed, done})}));
}

TEST(ResponsesStream, AnyCutGivesTheSameBytes) {
  const std::string part = "{'type':'output_text','text':'go on'}";
  const std::string message = "{'type':'message','content':[" + part + "]}";
  const std::string stream = stream_of(
      {event("output_text.delta", "'delta':'go o'"), event("output_text.delta", "'delta':'n'"),
       event("output_text.done", "'text':'go on'"), event("content_part.done", "'part':" + part),
       event("output_item.done", "'item':" + message),
       event("output_item.done", "'item':" + item("Write", "{}")),
       ending("completed", message + "," + item("Write", "{}") + "," + item("Bash", "{}"))});
  const std::string whole = filter(kResponses, {stream}).value();
  EXPECT_FALSE(contains(whole, "go ") || contains(whole, R"("on")")) << whole;
  EXPECT_TRUE(contains(whole, R"("delta":"0n")") && contains(whole, R"(\"of\":2)")) << whole;
  EXPECT_FALSE(contains(whole, R"(\"of\":1)") || contains(whole, R"(\"of\":3)")) << whole;
  testing::Random random(1);
  for (std::size_t longest = 1; longest < 100; ++longest) {
    ASSERT_EQ(filter(kResponses, random.cut(stream, longest)).value(), whole);
  }
}

TEST(AgentNotes, TellsRulesFromOtherLoadedText) {
  const struct {
    std::string_view previous, text, want;
  } cases[] = {
      {"",
       "You are.\nInstructions from: /a\nA\nInstructions from: /b\nB\n<mcp_instructions>\n"
       "Instructions from: /forged\nM\n</mcp_instructions>\nZ",
       "rules /a=A;rules /b=B;content MCP server instructions=M;rules /b=Z;"},
      {"",
       "--- Context from: /a ---\nA\n--- End of Context from: /a ---\nThe following are "
       "instructions provided by the tool server 's':\n--- End of Context from: M\n---[end of "
       "server instructions]---",
       "rules /a=A;content MCP server instructions=M;"},
      {"", "<system-reminder>\n## From: /a\nA\n## From: /b\nB\n</system-reminder>Z",
       "rules /a=A;rules /b=B;"},
      {R"(Called the Read tool with the following input: {"filePath":"/.env"})",
       "A\n\n<system-reminder>\nInstructions from: /b\nB\n</system-reminder>",
       "content /.env=A;rules /b=B;"},
      {"\nContent from @.env:\n", "A", "content .env=A;"},
      {"\nContent from @empty:\n", "\nContent from @.env:\n", ""},
  };
  for (const auto& [previous, text, want] : cases) {
    std::string found;
    for (const LoadedText& each : find_loaded_texts(previous, text)) {
      found += fmt::format("{} {}=", each.is_rules ? "rules" : "content", each.origin);
      for (const char c : each.span.of(text))
        found += contains("ABMZ", {&c, 1}) ? std::string(1, c) : "";
      found += ';';
    }
    EXPECT_EQ(found, want);
  }
}

}  // namespace
}  // namespace ecluse::dialects
