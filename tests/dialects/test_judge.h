#pragma once

#include <map>
#include <vector>

#include "dialects/dialect.h"

namespace ecluse::dialects {

// Turns o into 0, a word at a time; refuses Read; makes Write wait for the others.
class TestJudge final : public ReplyJudge {
 public:
  Result<> prose(std::size_t block, std::string_view piece, bool last, std::string& out) override {
    std::string& held = held_[block] += piece;
    const std::size_t released = last ? held.size() : held.rfind(' ') + 1;
    for (const char c : held.substr(0, released)) out += c == 'o' ? '0' : c;
    held.erase(0, released);
    return {};
  }
  bool depends_on_others(const ToolCall& call) override {
    ++calls_;
    return call.tool == "Write";
  }
  Result<std::optional<ToolCall>> judge(const ToolCall& call) override {
    if (call.tool == "Read") return ToolCall{call.id, "refused", "{}"};
    if (call.tool == "Write")
      return ToolCall{call.id, "Write", fmt::format(R"({{"of":{},"was":{}}})", calls_, call.input)};
    return std::nullopt;
  }

 private:
  std::map<std::size_t, std::string> held_;
  int calls_ = 0;
};

inline Result<std::string> filter(const Dialect& dialect,
                                  const std::vector<std::string_view>& pieces) {
  TestJudge judge;
  const auto stream = dialect.stream(judge);
  std::string out;
  for (const std::string_view piece : pieces) ECLUSE_TRY(stream->feed(piece, out));
  ECLUSE_TRY(stream->finish(out));
  return out;
}

}  // namespace ecluse::dialects
