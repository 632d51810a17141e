#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/files.h"
#include "http/message.h"

namespace ecluse::http {

struct BodyError {
  int status;  // 400, 408, 413 or 415.
  std::string message;
};

// One request and its response. Calls block, each with a time limit.
class Exchange {
 public:
  virtual ~Exchange() = default;

  [[nodiscard]] virtual const RequestHead& head() const = 0;
  // The whole body, decompressed. It is read only when asked for, and lives until the handler
  // returns. `limit` bounds it both as sent and as decompressed.
  virtual tl::expected<std::string_view, BodyError> read_body(std::size_t limit) = 0;

  virtual void respond(const ResponseHead& head, std::string_view body) = 0;

  // A streamed response. These return false once the client is gone. If the handler returns
  // without `finish`, the connection is cut, so that the client sees a broken response.
  virtual bool start(const ResponseHead& head) = 0;
  virtual bool write(std::string_view bytes) = 0;
  virtual void finish() = 0;

  // The client's socket, only to notice that it hangs up.
  [[nodiscard]] virtual int socket() const = 0;
};

struct ServerLimits {
  std::size_t connections = 1024;  // The providers' SDKs open up to 1000.
  // For a request's whole head, and for each pause in its body.
  std::chrono::milliseconds read_time = std::chrono::seconds(30);
  // For a client that sends no next request, or takes no more of a response.
  std::chrono::milliseconds idle_time = std::chrono::minutes(10);
};

// HTTP/1.1 on 127.0.0.1, with a thread for each connection: a slow handler delays nobody else.
class Server {
 public:
  using Handler = std::function<void(Exchange&)>;

  // Port 0 takes any free one.
  static Result<std::unique_ptr<Server>> start(std::uint16_t port, Handler handler,
                                               const ServerLimits& limits = {});
  // Serves on a socket that is listening already, such as one inside a sandbox.
  static Result<std::unique_ptr<Server>> start(Fd listener, Handler handler,
                                               const ServerLimits& limits = {});
  // Closes all connections and waits for their handlers.
  virtual ~Server() = default;

  [[nodiscard]] virtual std::uint16_t port() const = 0;
};

}  // namespace ecluse::http
