#pragma once

#include <atomic>
#include <cstdint>
#include <future>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "approval/question.h"
#include "config/settings.h"
#include "gateway/mcp_route.h"
#include "gateway/provider_keys.h"
#include "gateway/routes.h"
#include "guard/guard.h"
#include "http/client.h"
#include "http/server.h"

namespace ecluse::gateway {

// Stands before the guard, in a run that allows less than the guard does.
class Overseer {
 public:
  virtual ~Overseer() = default;
  // Any thread may ask. After an error, nothing is sent.
  virtual Result<> admit(const http::RequestHead& head, std::string_view target,
                         std::string_view body) = 0;
  // Gives the judge to use for a model's reply, in place of the guard's.
  virtual std::unique_ptr<dialects::ReplyJudge> watch(
      std::unique_ptr<dialects::ReplyJudge> judge) = 0;
};

struct Options {
  std::uint16_t port = 0;
  std::vector<Route> routes;
  Overseer* overseer = nullptr;
  // If set, nothing listens until `serve` is given a socket, which is to be on `port`.
  bool adopts_listener = false;
  bool own_user_only = false;        // For when other users can learn the token.
  approval::Asker* asker = nullptr;  // With none, there is nobody to ask.
  McpRoute::FindKey find_key;        // Gives a stored key by its name.
};

// Stands in for model providers on loopback. Nothing passes it without the guard's consent.
class Gateway {
 public:
  // The guard and the settings must outlive the gateway.
  static Result<std::unique_ptr<Gateway>> start(guard::Guard& guard,
                                                const config::Settings& settings,
                                                const Options& options);

  Result<> serve(Fd listener);
  // Serves a decrypted request that a client made to `origin`, such as "https://chatgpt.com", with
  // that as the upstream. Its target must start with a slash.
  void serve_origin(http::Exchange& exchange, std::string_view origin);

  // Takes the routes' keys among `variables`, and returns those variables with throw-away tokens in
  // their place. A real key is added only on its own provider's route, and for model endpoints.
  Environment hold_keys(const Environment& variables) {
    return keys_.hold(routes_, variables, guard_);
  }
  // The providers' base URLs.
  [[nodiscard]] std::vector<std::string> upstreams() const;

  // A route's base URL. It holds a secret token.
  [[nodiscard]] std::string url_of(std::string_view route) const;
  // The variables that point SDKs at those of the standard routes that are served.
  [[nodiscard]] std::vector<std::pair<std::string, std::string>> base_urls() const;
  // How many requests were inspected and sent on.
  [[nodiscard]] std::size_t forwarded() const { return forwarded_; }

 private:
  Gateway(guard::Guard& guard, const config::Settings& settings);
  void handle(http::Exchange& exchange);
  void forward(http::Exchange& exchange, const Route& route, std::string_view target);
  // Neither the reply nor the connection's next request waits for it. The gateway's end does.
  void run_beside(std::function<void()> work);

  guard::Guard& guard_;
  const config::Settings& settings_;
  std::vector<Route> routes_;
  Overseer* overseer_ = nullptr;
  std::string token_;
  std::uint16_t port_ = 0;
  bool own_user_only_ = false;
  approval::Asker* asker_ = nullptr;
  McpRoute::FindKey find_key_;
  ProviderKeys keys_;
  std::atomic<std::size_t> forwarded_ = 0;
  std::mutex beside_mutex_;
  std::vector<std::future<void>> beside_;
  std::unique_ptr<http::Client> client_;
  std::unique_ptr<http::Server> server_;  // Last, so that its handlers end first.
};

}  // namespace ecluse::gateway
