#include "dialects/gemini.h"

#include <gtest/gtest.h>

#include "dialects/kiro.h"
#include "dialects/test_judge.h"

namespace ecluse::dialects {
namespace {

std::string chunk(std::string_view parts, std::string_view more = "") {
  return fmt::format(R"({{"candidates":[{{"content":{{"role":"model","parts":[{}]}}{}}}]}})", parts,
                     more);
}

std::string call(std::string_view tool, std::string_view input) {
  return fmt::format(R"({{"functionCall":{{"id":"{}","name":"{}","args":{}}}}})",
                     tool == "Bash" ? 2 : 1, tool, input);
}

std::string framed(const std::vector<std::string>& chunks, Gemini::Framing framing) {
  std::string text;
  for (const std::string& each : chunks) {
    text += framing == Gemini::Framing::kEvents ? "data: " + each + "\n\n"
                                                : (text.empty() ? "[" : ",\r\n") + each;
  }
  return framing == Gemini::Framing::kEvents ? text : text + "]";
}

TEST(Gemini, RewritesAStreamWhereverItIsCut) {
  constexpr std::string_view kStop = R"(,"finishReason":"STOP")";
  const struct {
    std::string_view why;
    std::vector<std::string> given, wanted;
  } cases[] = {
      {"held prose comes out before a call",
       {chunk(R"({"text":"a \"} fo"})"), chunk(call("Read", "{}"), kStop)},
       {chunk(R"({"text":"a \"} "})"),
        chunk(R"({"text":"f0"},)" + call("refused", R"({"call":"1"})"), kStop)}},
      {"or with the last chunk",
       {chunk(R"({"text":"go"})"), chunk("", kStop)},
       {chunk(R"({"text":""})"), chunk(R"({"text":"g0"})", kStop)}},
      {"a write waits for later calls",
       {chunk(call("Write", "{}")), chunk(call("Bash", "{}"), kStop)},
       {chunk(call("Write", R"({"of":2,"was":{}})")), chunk(call("Bash", "{}"), kStop)}},
      {"an error drops what waits",
       {chunk(call("Write", "{}")), R"({"error":{}})"},
       {R"({"error":{}})"}},
  };
  for (const auto framing : {Gemini::Framing::kEvents, Gemini::Framing::kArray}) {
    for (const auto& [why, given, wanted] : cases) {
      const std::string stream = framed(given, framing);
      const std::string_view bytes = stream;
      for (std::size_t cut = 0; cut <= bytes.size(); ++cut) {
        ASSERT_EQ(
            filter(Gemini(framing), {bytes.substr(0, cut), bytes.substr(cut)}).value_or("an error"),
            framed(wanted, framing))
            << why << ", cut " << cut;
      }
    }
    EXPECT_FALSE(filter(Gemini(framing), {framed({chunk(call("Write", "{}"))}, framing)}));
  }
}

TEST(Kiro, ReadsItsOwnFramesWhereverTheyAreCutAndNoPartOfOne) {
  TestJudge judge;
  const auto source = Kiro().stream(judge);
  const std::string error = source->error_event("no");
  const std::string stream = source->keep_alive() + error;
  const std::string_view bytes = stream;
  for (std::size_t cut = 1; cut < bytes.size(); ++cut) {
    EXPECT_EQ(filter(Kiro(), {bytes.substr(0, cut), bytes.substr(cut)}).value_or(""), stream);
    EXPECT_EQ(filter(Kiro(), {bytes.substr(0, cut)}).has_value(),
              cut + error.size() == bytes.size());
  }
}

}  // namespace
}  // namespace ecluse::dialects
