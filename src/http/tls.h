#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/error.h"
#include "http/server.h"

namespace ecluse::http {

// Serves HTTP/1.1 over TLS as any host of some domains, under a certificate authority of its own.
// The keys never leave memory. It may be used by many threads at once.
class TlsServer {
 public:
  // The authority can vouch for these domains and their subdomains, and for nothing else.
  static Result<std::unique_ptr<TlsServer>> create(std::span<const std::string> domains);
  virtual ~TlsServer() = default;

  // The authority's certificate, as PEM.
  [[nodiscard]] virtual const std::string& authority() const = 0;

  // Serves a client to its end. `received` is what was read from `socket` already. It is an error
  // if the handshake fails, as it does when the client does not trust the authority.
  virtual Result<> serve(int socket, std::string_view received, const std::string& host,
                         const Server::Handler& handler) const = 0;
};

}  // namespace ecluse::http
