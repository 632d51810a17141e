#include "gateway/relay.h"

#include <poll.h>

namespace ecluse::gateway {
namespace {

using namespace std::chrono_literals;

constexpr auto kKeepAlivePeriod = 5s;
// With no response at all, Claude Code gives up on a request after five minutes.
constexpr auto kLongestSilence = 280s;

Error unusable_reply(const Error& cause) {
  return {"the provider's reply was not passed on: " + cause.message};
}

}  // namespace

void respond_error(http::Exchange& exchange, const dialects::Dialect& dialect, int status,
                   std::string_view message, Retry retry) {
  // Codex prints the body as it is.
  const bool plain =
      find_header(exchange.head().headers, "originator").value_or("").starts_with("codex");
  const std::string type(plain ? "text/plain; charset=utf-8" : dialect.error_type());
  exchange.respond(
      {status,
       {{"Content-Type", type}, {"x-should-retry", retry == Retry::kMayHelp ? "true" : "false"}}},
      plain ? std::string(message) : dialect.error_body(status, message));
}

void Relay::run(http::Client& client, const Plan& plan) {
  judge_ = plan.judge;
  patience_ = plan.patience;
  const Result<> relayed =
      client.send(plan.head, plan.body, exchange_.socket()).and_then([this](const auto& transfer) {
        return pump(*transfer);
      });
  if (relayed) return;
  const std::string message = "ecluse: " + guard_.report(relayed.error().message);
  if (!has_started()) {
    respond_error(exchange_, dialect_, failure_status_, message, retry_);
  } else if (stream_) {
    write(stream_->error_event(message));
    exchange_.finish();
  }
}

void Relay::keep_alive() {
  if (Clock::now() - last_written_ >= kKeepAlivePeriod) write(stream_->keep_alive());
}

bool Relay::keep_agent_waiting() {
  if (stream_) keep_alive();
  const auto silence = Clock::now() - last_written_;
  pollfd agent{exchange_.socket(), POLLRDHUP, 0};
  return !agent_gone_ && ::poll(&agent, 1, 0) == 0 && (stream_ || silence < kLongestSilence);
}

Result<> Relay::pump(http::Transfer& transfer) {
  using Event = http::Transfer::Event;
  for (auto last_heard = Clock::now(); !agent_gone_;) {
    const Result<Event> next = transfer.next(500ms);
    if (!next && transfer.may_work_again()) retry_ = Retry::kMayHelp;
    ECLUSE_ASSIGN(const Event event, next);
    if (event == Event::kAbandoned) break;
    if (event == Event::kEnd) return on_end().map_error(unusable_reply);
    if (event == Event::kHead) ECLUSE_TRY(on_head(transfer.head()));
    if (event == Event::kData) ECLUSE_TRY(on_data(transfer.data()).map_error(unusable_reply));

    const auto now = Clock::now();
    if (event != Event::kIdle) last_heard = now;
    if (now - last_heard >= patience_) {
      failure_status_ = 504;
      retry_ = Retry::kMayHelp;
      return fail(
          "the provider timed out: it sent nothing for {} s (gateway.upstream_timeout_seconds)",
          patience_.count());
    }
    if (stream_ && stream_->holding()) keep_alive();
  }
  return {};
}

Result<> Relay::on_head(const http::ResponseHead& head) {
  // The agent would follow it by itself, with the body that was not masked.
  if (head.status / 100 == 3 && find_header(head.headers, "location")) {
    return fail("the provider answered with a redirect ({}). Set its base URL to the final address",
                head.status);
  }
  head_ = {head.status, end_to_end(head.headers)};
  const std::string type = lowercase(find_header(head.headers, "content-type").value_or(""));
  if (head.status / 100 != 2) {
    judge_ = nullptr;
    mode_ = Mode::kWhole;
  } else if (judge_ == nullptr) {
    start(Mode::kAsItIs);
  } else if (type.starts_with(dialect_.stream_type())) {
    start(Mode::kEvents);
  }
  return {};
}

void Relay::start(Mode mode) {
  mode_ = mode;
  if (mode == Mode::kEvents) stream_ = dialect_.stream(*judge_);
  agent_gone_ = !exchange_.start(head_);
  last_written_ = Clock::now();
}

Result<> Relay::on_data(std::string_view data) {
  if (mode_ == Mode::kAsItIs) {
    write(data);
    return {};
  }
  if (mode_ == Mode::kEvents) {
    released_.clear();
    Result<> fed = stream_->feed(data, released_);
    write(released_);
    return fed;
  }
  whole_ += data;
  if (whole_.size() > dialects::kLargestReply) {
    return fail("it is larger than the limit of {} bytes", dialects::kLargestReply);
  }
  // Some providers stream without saying so.
  if (const std::string_view first = trim(data); mode_ == Mode::kUndecided && !first.empty()) {
    mode_ = Mode::kWhole;
    if (first[0] != 'e' && first[0] != 'd' && first[0] != ':') return {};
    start(Mode::kEvents);
    const std::string so_far = std::exchange(whole_, {});
    return on_data(so_far);
  }
  return {};
}

Result<> Relay::on_end() {
  if (!has_started()) {
    if (judge_ != nullptr) {
      ECLUSE_ASSIGN(whole_, dialect_.rewrite_reply(whole_, *judge_));
    } else {
      keys_.take_out(whole_);
    }
    exchange_.respond(head_, whole_);
    return {};
  }
  if (stream_) {
    released_.clear();
    Result<> finished = stream_->finish(released_);
    write(released_);
    if (!finished) return finished;
  }
  exchange_.finish();
  return {};
}

void Relay::write(std::string_view bytes) {
  if (bytes.empty() || agent_gone_) return;
  agent_gone_ = !exchange_.write(bytes);
  last_written_ = Clock::now();
}

}  // namespace ecluse::gateway
