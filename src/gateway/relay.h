#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <string_view>

#include "dialects/dialect.h"
#include "gateway/provider_keys.h"
#include "guard/guard.h"
#include "http/client.h"
#include "http/server.h"

namespace ecluse::gateway {

// The providers' SDKs try a request again when the network fails, and must through ecluse too.
enum class Retry : std::uint8_t { kUseless, kMayHelp };

// An error of ecluse's own, in a form that the agent shows.
void respond_error(http::Exchange& exchange, const dialects::Dialect& dialect, int status,
                   std::string_view message, Retry retry = Retry::kUseless);

// Sends one request upstream once it is inspected, and brings its reply back to the agent.
class Relay {
 public:
  struct Plan {
    http::RequestHead head;
    std::string_view body;
    dialects::ReplyJudge* judge;  // With none, the reply holds no model output and passes as it is.
    std::chrono::seconds patience;
  };

  Relay(http::Exchange& exchange, guard::Guard& guard, const dialects::Dialect& dialect,
        const ProviderKeys& keys)
      : exchange_(exchange), guard_(guard), dialect_(dialect), keys_(keys) {}

  void run(http::Client& client, const Plan& plan);
  // To be called while the person is being asked. False once the agent has left, or is about to.
  bool keep_agent_waiting();

 private:
  using Clock = std::chrono::steady_clock;
  enum class Mode : std::uint8_t { kUndecided, kAsItIs, kWhole, kEvents };

  Result<> pump(http::Transfer& transfer);
  Result<> on_head(const http::ResponseHead& head);
  Result<> on_data(std::string_view data);
  Result<> on_end();
  void start(Mode mode);
  [[nodiscard]] bool has_started() const {
    return mode_ == Mode::kAsItIs || mode_ == Mode::kEvents;
  }
  void keep_alive();
  void write(std::string_view bytes);

  http::Exchange& exchange_;
  guard::Guard& guard_;
  const dialects::Dialect& dialect_;
  const ProviderKeys& keys_;
  dialects::ReplyJudge* judge_ = nullptr;
  std::chrono::seconds patience_{};

  Mode mode_ = Mode::kUndecided;
  http::ResponseHead head_;
  std::string whole_;
  std::string released_;
  std::unique_ptr<dialects::ReplyStream> stream_;
  Clock::time_point last_written_ = Clock::now();
  bool agent_gone_ = false;
  int failure_status_ = 502;
  Retry retry_ = Retry::kUseless;
};

}  // namespace ecluse::gateway
