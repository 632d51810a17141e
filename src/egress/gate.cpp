#include "egress/gate.h"

#include <poll.h>

#include <algorithm>

#include "base/text.h"
#include "egress/console_port.h"
#include "egress/egress.h"
#include "http/request_parser.h"

namespace ecluse::egress {
namespace {

constexpr std::size_t kMostRecorded = 1000;
constexpr std::string_view kProviderReason =
    "it is a model provider, which is reached only through the gateway at the base-URL variable";

// A public address of this machine reaches the same services as its private one.
Zone zone_of(const Address& address) {
  const Zone zone = address.zone();
  return zone == Zone::kPublic && is_own(address) ? Zone::kPrivate : zone;
}

std::string_view name_of(Zone zone) {
  if (zone == Zone::kPrivate) return "private";
  return zone == Zone::kLoopback ? "loopback" : "link-local or reserved";
}

// Byte by byte, since what follows the head belongs to the tunnel.
Result<> ask_for_tunnel(int socket, const ParentProxy& parent, const Destination& destination,
                        const Client& client) {
  send_to(socket,
          fmt::format("CONNECT {0} HTTP/1.1\r\nHost: {0}\r\n{1}\r\n", destination.text(),
                      parent.authorization),
          client);
  std::string head;
  while (!head.ends_with("\n\r\n") && !head.ends_with("\n\n")) {
    char byte = 0;
    const ssize_t got = ::recv(socket, &byte, 1, 0);
    if (got < 0 && errno == EAGAIN && await(socket, POLLIN, client)) continue;
    if (got <= 0 || head.size() > http::kMaxHeadSize) return fail("it gave no answer");
    head += byte;
  }
  const std::string_view status = std::string_view(head).substr(head.find(' ') + 1, 3);
  if (!head.starts_with("HTTP/") || !status.starts_with('2')) return fail("it answered {}", status);
  return {};
}

Result<Route> open_through(ParentProxy parent, const Destination& destination, bool tunnel,
                           const Client& client) {
  ECLUSE_ASSIGN(const auto addresses, resolve(parent.place.host, client));
  ECLUSE_ASSIGN(Fd socket, connect_to(addresses, parent.place.port, client));
  if (!tunnel) return Route{std::move(socket), std::move(parent)};
  ECLUSE_TRY(ask_for_tunnel(socket.get(), parent, destination, client));
  return Route{std::move(socket)};
}

}  // namespace

std::string connection_to(const Destination& destination) {
  return "A connection to " + destination.text();
}

tl::unexpected<Refusal> Gate::refuse(std::string_view subject, std::string_view reason,
                                     int status) {
  const std::string message = fmt::format("{} was refused: {}.", subject, reason);
  const std::lock_guard lock(mutex_);
  if (recorded_.size() < kMostRecorded && recorded_.insert(message).second) {
    guard_.record(journal::EventType::kBlocked, message);
    if (recorded_.size() == kMostRecorded) {
      guard_.report("So many connections were refused that no more are recorded in this run.");
    }
  }
  return tl::unexpected(Refusal{status, printable(guard_.redact(message).text())});
}

tl::unexpected<Refusal> Gate::unreachable(const Destination& destination, const Error& error) {
  const std::string message =
      fmt::format("Cannot reach {}: {}.", destination.text(), error.message);
  return tl::unexpected(Refusal{502, printable(guard_.redact(message).text())});
}

tl::unexpected<Refusal> Gate::not_allowed(const Destination& destination, std::string_view reason,
                                          Grant grant, const Destination& to_allow) {
  return refuse(connection_to(destination),
                fmt::format("{}. To allow it, run {} outside the sandbox", reason,
                            command_to_allow(grant, to_allow)));
}

Verdict<> Gate::check_for_secrets(std::string_view subject, std::string_view text) {
  const auto kind = guard_.find_known_secret(text);
  if (!kind) return {};
  return refuse(subject, fmt::format("it carries a known secret ({}) in the clear", *kind));
}

Inspector::Claim Gate::claim_on(const Destination& destination) const {
  return inspector_ != nullptr ? inspector_->claim(destination) : Inspector::Claim::kNone;
}

bool Gate::is_allowed_whole(const Destination& destination) {
  return !providers_.include(destination) && permissions_.allow(Grant::kHost, destination);
}

const Inspector* Gate::inspector_for(const Destination& destination) {
  const Inspector::Claim claim = claim_on(destination);
  const bool is_tunnelled = claim == Inspector::Claim::kLogin && is_allowed_whole(destination);
  return claim == Inspector::Claim::kNone || is_tunnelled ? nullptr : inspector_;
}

Verdict<> Gate::admit(const Destination& destination, std::string_view purpose,
                      const Client& client) {
  if (providers_.include(destination) || claim_on(destination) == Inspector::Claim::kProvider ||
      claim_on({destination.host, kHttpsPort}) == Inspector::Claim::kProvider) {
    return refuse(connection_to(destination), kProviderReason);
  }
  if (permissions_.allow(Grant::kHost, destination)) return {};
  // A program that waits for its own server to start is no reason for a question, and a hasty yes
  // to a metadata service would cost too much.
  const auto& address = destination.host.address;
  const bool may_ask =
      !destination.host.is_local() && (!address || address->zone() <= Zone::kPrivate);
  const approval::Answer answer =
      may_ask
          ? permissions_.request(Grant::kHost, destination,
                                 fmt::format("Let the agent connect to {}?", destination.text()),
                                 purpose, [&] { return is_waiting(client); })
          : approval::Answer::kNobody;
  if (approval::allows(answer)) return {};
  return not_allowed(destination,
                     answer == approval::Answer::kNo ? "the person did not agree to it"
                                                     : "that host is not allowed",
                     Grant::kHost, destination);
}

Verdict<std::vector<Address>> Gate::vet(const Destination& destination,
                                        std::vector<Address> addresses, std::uint16_t port,
                                        const Client& client) {
  const auto at = [&](const Address& address) { return Destination{Host::of(address), port}; };
  std::vector<Address> kept;
  for (const Address& address : addresses) {
    if (providers_.include(at(address))) return refuse(connection_to(destination), kProviderReason);
    const Zone zone = zone_of(address);
    if (zone > Zone::kPrivate && is_console_port(port)) {
      return refuse(connection_to(destination), "it is ecluse's console, which is for you alone");
    }
    if (zone == Zone::kPublic || permissions_.allow(Grant::kHost, at(address)) ||
        (zone == Zone::kPrivate && permissions_.allow(Grant::kPrivateHost, destination))) {
      kept.push_back(address);
    }
  }
  if (!kept.empty()) return kept;

  const Address first = std::ranges::min(addresses, {}, zone_of);
  const Zone zone = zone_of(first);
  const std::string reason =
      fmt::format("its name leads to the {} address {}", name_of(zone), first.text());
  if (zone != Zone::kPrivate) return not_allowed(destination, reason, Grant::kHost, at(first));
  const approval::Answer answer = permissions_.request(
      Grant::kPrivateHost, destination,
      fmt::format("Let {} lead into your private network?", destination.text()),
      fmt::format("The host is allowed, but {}. Agree only if it is one of your own.", reason),
      [&] { return is_waiting(client); });
  if (!approval::allows(answer)) {
    return not_allowed(destination, reason, Grant::kPrivateHost, destination);
  }
  std::erase_if(addresses, [](const Address& each) { return zone_of(each) != Zone::kPrivate; });
  return addresses;
}

Verdict<Route> Gate::open(const Destination& destination, bool tunnel, std::string_view purpose,
                          const Client& client) {
  // A client that ignores NO_PROXY may just want a server inside the sandbox.
  if (destination.host.is_local() && destination.port != kProxyPort &&
      !permissions_.allow(Grant::kHost, destination)) {
    if (Result<Fd> socket = inside_.connect(destination.port)) {
      tune(socket->get());
      return Route{*std::move(socket)};
    }
  }
  ECLUSE_TRY(admit(destination, purpose, client));
  const auto parent = ParentProxy::choose(environment_, destination, tunnel);
  if (!parent) return refuse(connection_to(destination), parent.error().message, 502);

  Result<std::vector<Address>> addresses = resolve(destination.host, client);
  if (addresses) {
    ECLUSE_ASSIGN(*addresses, vet(destination, *addresses, destination.port, client));
  }
  // Behind a proxy, names often cannot be looked up at all.
  if (*parent) {
    Result<Route> route = open_through(**parent, destination, tunnel, client);
    if (route) return *std::move(route);
    return unreachable(destination, {fmt::format("your own proxy {} failed: {}",
                                                 (*parent)->place.text(), route.error().message)});
  }
  if (!addresses) return unreachable(destination, addresses.error());
  Result<Fd> socket = connect_to(*addresses, destination.port, client);
  if (!socket) return unreachable(destination, socket.error());
  return Route{*std::move(socket)};
}

}  // namespace ecluse::egress
