#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/files.h"
#include "base/process.h"
#include "egress/names.h"
#include "http/server.h"

namespace ecluse::egress {

class Gate;

// All that the sandbox may ask of the hosts that are inspected. Anything else there is refused: an
// upload under a stranger's key would hand the workspace to that stranger.
//
// Each is "METHOD HOST[:PORT]/PATH", with a third word for an AWS service's X-Amz-Target. These are
// shell patterns, in which a * stays within one label of the host or one step of the path:
//   "POST chatgpt.com/backend-api/codex/responses"
//   "POST runtime.*.kiro.dev/ *.GenerateAssistantResponse"
struct InspectedRoutes {
  std::vector<std::string> guarded;  // They go through the gateway.
  std::vector<std::string> logins;   // Small requests that renew a login, which passes untouched.
  // Logins that spend their refresh token. One that went unseen would leave the person logged out.
  std::vector<std::string> renewals;
  // Is told of each of those that succeeds, before the sandbox gets the reply.
  std::function<void(const http::RequestHead&, std::string_view body, std::string_view reply)>
      on_login;
};

// Answers for those hosts with a certificate authority that lasts one run, and whose key is only in
// memory. It may be used by many threads at once.
//
//   1. Create it once the sandbox's processes are forked, so that they do not inherit the key.
//   2. Put `variables(...)` over the agent's environment.
//   3. Name it in egress::Options.
class Inspector {
 public:
  // Serves a request that is bound for `origin`, such as "https://chatgpt.com".
  using Gateway = std::function<void(http::Exchange&, std::string_view origin)>;
  // Puts a file where the agent can read it.
  using Store = std::function<Result<fs::path>(const std::string& name, std::string_view text)>;

  // With no routes it costs nothing, and gives no variables.
  static Result<std::unique_ptr<Inspector>> create(const InspectedRoutes& routes, Gateway gateway);
  virtual ~Inspector() = default;

  // NODE_EXTRA_CA_CERTS, SSL_CERT_FILE and the like. Their files add the authority to what is
  // trusted under `inherited`.
  [[nodiscard]] virtual Result<Environment> variables(const Environment& inherited,
                                                      const Store& store) const = 0;

  // What follows is for the proxy.
  enum class Claim : std::uint8_t {
    kNone,
    kLogin,     // It has only logins, so the person may allow all of it instead.
    kRenewal,   // The same, but its other requests then pass through the inspector.
    kProvider,  // It is never tunnelled.
  };
  [[nodiscard]] virtual Claim claim(const Destination& destination) const = 0;
  // Serves a tunnel to its end. `received` is what was read from `socket` already.
  virtual void serve(int socket, std::string_view received, const Destination& destination,
                     Gate& gate) const = 0;
};

}  // namespace ecluse::egress
