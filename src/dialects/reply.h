#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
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

// Replaces the member's value, or adds the member. `object` has some, and `value` is JSON.
Splice set_member(json::Value object, std::string_view name, std::string_view value);
inline bool is_set(json::Value value) { return value && value.type() != json::Type::kNull; }
// Some providers write nothing, or null, for a tool that takes no arguments.
std::string arguments_or_none(std::string written);

// The ledger finds a call again by its id. Some providers give none, or one for all calls of a
// reply.
class CallIds {
 public:
  // The given id, or a new one.
  std::string own(std::string given);

 private:
  std::set<std::string> taken_;
};

// The events of one call, so that it can go on as it came. In small deltas they come to many times
// the call's size, so a large call is written anew instead.
class CallEvents {
 public:
  void add(std::string_view event);
  // For when they are not fit to be passed on.
  void discard() { bytes_.reset(); }
  [[nodiscard]] bool are_kept() const { return bytes_.has_value(); }
  [[nodiscard]] std::string_view bytes() const { return bytes_ ? *bytes_ : std::string_view(); }

 private:
  std::optional<std::string> bytes_{std::in_place};
};

// Gives each copy of a text or a call the verdict on the first.
class SameEachTime final : public ReplyJudge {
 public:
  explicit SameEachTime(ReplyJudge& judge) : judge_(judge) {}

  Result<> prose(std::size_t block, std::string_view piece, bool last, std::string& out) override;
  bool depends_on_others(const ToolCall& call) override;
  Result<std::optional<ToolCall>> judge(const ToolCall& call) override;

 private:
  struct Known {
    bool was_told = false;
    bool was_judged = false;
    std::optional<ToolCall> instead;
  };
  Known& known(const ToolCall& call);

  ReplyJudge& judge_;
  std::map<std::size_t, std::pair<std::string, std::string>> open_;
  std::map<std::string, std::string, std::less<>> texts_;
  std::map<std::tuple<std::string, std::string, std::string>, Known, std::less<>> calls_;
  std::size_t kept_bytes_ = 0;
};

// A base, so that it is there before the stream that refers to it.
struct JudgesCopiesAlike {
  SameEachTime same_each_time;
};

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

  // The edits of a part of a stream that has the shape of a whole reply.
  struct Chunk {
    struct Call {
      ToolCall call;
      Span place;
      bool has_new_id = false;
    };
    std::vector<Splice> splices;
    std::vector<Call> calls;
  };
  // What goes into the place of a call.
  using PlaceWriter = std::string (*)(const ToolCall& asked, const ToolCall& given);
  using Framer = std::function<std::string(std::string text, bool is_edited)>;

  explicit OrderedStream(ReplyJudge& judge) : judge_(judge) {}

  // A number, never 0, for a new block of prose.
  std::size_t new_block() { return ++blocks_; }
  // What can be released of that block.
  Result<std::string> prose(std::size_t block, std::string_view piece, bool last);
  Result<> emit(std::string_view bytes, std::string& out);
  // Appends to `held`, within the limit on all that one reply may hold back.
  Result<> hold(std::string_view bytes, std::string& held);
  Result<> count_held(std::size_t bytes);
  // It leaves once the last of its calls is judged.
  Result<> add_chunk(std::string_view text, Chunk chunk, PlaceWriter write, Framer frame,
                     std::string& out);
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
