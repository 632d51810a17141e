#pragma once

#include <span>

#include "dialects/dialect.h"

namespace ecluse::dialects {

// The words of a format whose reply is a list of blocks, and whose stream starts, adds to and stops
// each block by its index.
struct BlockFormat {
  using Words = std::span<const std::string_view>;

  // Of events.
  std::string_view type_key;
  std::string_view start, delta, stop;
  Words endings;

  std::string_view message_key;  // In an event that holds whole blocks.
  Words list_keys;               // In a message.
  std::string_view block_key;    // In the event that starts one.

  std::string_view text_block;
  std::string_view text_delta;
  bool (*is_call)(json::Value block);  // Whether it is one that the agent is to run.
  std::string_view input_key;
  std::string_view input_delta, input_delta_key;

  std::string_view keep_alive;
  // The provider keeps the reply: a stream may start in the middle of a block, and end with a copy.
  bool is_stored;
};

class BlockDialect : public Dialect {
 public:
  [[nodiscard]] std::vector<Splice> replace_call(const Passage& passage,
                                                 const ToolCall& call) const override;
  [[nodiscard]] std::vector<Splice> mark_result(const Passage& result, bool failed) const override;

  [[nodiscard]] std::unique_ptr<ReplyStream> stream(ReplyJudge& judge) const final;
  Result<std::string> rewrite_reply(std::string_view body, ReplyJudge& judge) const final;

 private:
  [[nodiscard]] virtual const BlockFormat& format() const = 0;
};

}  // namespace ecluse::dialects
