#pragma once

#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "egress/inspector.h"
#include "egress/parent_proxy.h"
#include "egress/permissions.h"
#include "egress/providers.h"
#include "egress/sockets.h"
#include "sandbox/inside.h"

namespace ecluse::egress {

struct Refusal {
  int status;
  std::string message;  // One line, safe to show.
};

template <typename T = void>
using Verdict = tl::expected<T, Refusal>;

struct Route {
  Fd socket;
  // If set, requests go to this proxy, with their whole URL.
  std::optional<ParentProxy> parent;
};

// Decides where a connection may go, and is the only code that opens one. Each refusal is in the
// journal. It may be used by many threads at once.
class Gate {
 public:
  Gate(guard::Guard& guard, Permissions& permissions, sandbox::Inside& inside, Providers providers,
       const Inspector* inspector)
      : guard_(guard),
        permissions_(permissions),
        inside_(inside),
        providers_(std::move(providers)),
        inspector_(inspector) {}

  bool is_allowed_whole(const Destination& destination);
  // What answers a tunnel there in the host's place, if anything.
  const Inspector* inspector_for(const Destination& destination);

  // `purpose` tells the person what the connection is for, if they are asked.
  Verdict<Route> open(const Destination& destination, bool tunnel, std::string_view purpose,
                      const Client& client);

  // The steps of `open`, for a connection that another program makes. `admit` comes before any
  // lookup. `vet` keeps the addresses that the destination may lead to, on `port`.
  Verdict<> admit(const Destination& destination, std::string_view purpose, const Client& client);
  Verdict<std::vector<Address>> vet(const Destination& destination, std::vector<Address> addresses,
                                    std::uint16_t port, const Client& client);

  Verdict<> check_for_secrets(std::string_view subject, std::string_view text);
  // Says and records "SUBJECT was refused: REASON."
  tl::unexpected<Refusal> refuse(std::string_view subject, std::string_view reason,
                                 int status = 403);
  tl::unexpected<Refusal> unreachable(const Destination& destination, const Error& error);

  [[nodiscard]] const Providers& providers() const { return providers_; }
  [[nodiscard]] guard::Guard& guard() const { return guard_; }

 private:
  [[nodiscard]] Inspector::Claim claim_on(const Destination& destination) const;
  tl::unexpected<Refusal> not_allowed(const Destination& destination, std::string_view reason,
                                      Grant grant, const Destination& to_allow);

  guard::Guard& guard_;
  Permissions& permissions_;
  sandbox::Inside& inside_;
  Providers providers_;
  const Inspector* inspector_;
  Environment environment_ = current_environment();
  std::mutex mutex_;
  std::set<std::string> recorded_;
};

std::string connection_to(const Destination& destination);

}  // namespace ecluse::egress
