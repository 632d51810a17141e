#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "dialects/dialect.h"
#include "dialects/event_stream.h"

// What the dialects share in rewriting a reply: when calls are judged, and in what order output
// leaves.
namespace ecluse::dialects {

Result<json::Document> parse_reply(std::string_view text);
std::string splice_any_order(std::string_view text, std::vector<Splice> splices);
// `object` is JSON that ends in its closing brace.
std::string with_member(std::string_view object, std::string_view name, std::string_view text);

// The edits of a JSON text that holds all of its prose and calls.
class WholeReply {
 public:
  // Splices that put a call in the place of the one that was read.
  using CallWriter = std::function<std::vector<Splice>(const ToolCall& instead)>;

  explicit WholeReply(ReplyJudge& judge) : judge_(judge) {}

  // `text` may be missing. It takes the judge's block 0.
  Result<> add_prose(json::Value text);
  void add_call(ToolCall call, CallWriter write);
  void add_splice(Splice edit) { splices_.push_back(std::move(edit)); }
  // Judges the calls, and gives all splices in order.
  Result<std::vector<Splice>> finish();

 private:
  ReplyJudge& judge_;
  std::vector<Splice> splices_;
  std::vector<std::pair<ToolCall, CallWriter>> calls_;
};

// A stream of any framing. Output keeps its order: behind a call that cannot be judged yet,
// everything waits.
class OrderedStream : public ReplyStream {
 public:
  [[nodiscard]] bool holding() const override { return !queue_.empty(); }

 protected:
  // Appends a judged call to `out`. With nothing `instead`, the call goes as it came.
  using CallWriter = std::function<Result<>(
      const ToolCall& call, const std::optional<ToolCall>& instead, std::string& out)>;

  explicit OrderedStream(ReplyJudge& judge) : judge_(judge) {}

  // A number, never 0, for a new block of prose.
  std::size_t new_block() { return ++blocks_; }
  // What can be released of that block.
  Result<std::string> prose(std::size_t block, std::string_view piece, bool last);
  Result<> emit(std::string_view bytes, std::string& out);
  // Appends to `held`, within the limit on all that one reply may hold back.
  Result<> hold(std::string_view bytes, std::string& held);
  // For a call that is whole.
  Result<> add_call(ToolCall call, CallWriter write, std::string& out);
  // Once all calls are known.
  Result<> release_all(std::string& out);
  // Once the provider has given up on the reply.
  void drop_all() { queue_.clear(); }

  ReplyJudge& judge_;

 private:
  struct Waiting {
    ToolCall call;
    CallWriter write;
    std::string following;
  };
  Result<> release(const Waiting& waiting, std::string& out);

  std::deque<Waiting> queue_;
  std::size_t blocks_ = 0;
  std::size_t held_bytes_ = 0;
};

// A stream of server-sent events that hold JSON.
class SseStream : public OrderedStream {
 public:
  Result<> feed(std::string_view bytes, std::string& out) final;
  Result<> finish(std::string& out) final;

 protected:
  using OrderedStream::OrderedStream;

  virtual Result<> on_event(const Event& event, json::Value data, std::string& out) = 0;
  // For the event "[DONE]", before it is passed on.
  virtual Result<> on_done(std::string& /*out*/) { return {}; }
  // After the last byte. It is an error if `ended_` is not set by then.
  virtual Result<> on_close(std::string& /*out*/) { return {}; }

  bool ended_ = false;

 private:
  Result<> handle(const Event& event, std::string& out);

  EventReader reader_{kLargestReply};
};

}  // namespace ecluse::dialects
