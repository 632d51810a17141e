#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/process.h"
#include "http/message.h"

namespace ecluse::mcp {

// A server: a Streamable HTTP endpoint if there is a `url`, else a program to start.
struct Address {
  Command command;  // Its standard streams are set by the connection.
  std::string url;
  http::Headers headers;  // For every request. No redirect is followed, so they go nowhere else.
};

// Carries messages to one server and back, as they are. It may be used by many threads at once.
class Connection {
 public:
  // All are called on the connection's own threads. Only `message` is required.
  struct Listener {
    // One line or event, which may be anything. A request that cannot be delivered gets an error.
    std::function<void(std::string_view)> message;
    // A piece of the program's standard error.
    std::function<void(std::string_view)> log;
    // A failure that concerns no request.
    std::function<void(const Error&)> problem;
    // Once, after all else. The status is as waitpid gives it.
    std::function<void(int)> ended;
  };

  static Result<std::unique_ptr<Connection>> open(const Address& address, Listener listener);
  // Ends at once, and kills a program that still runs.
  virtual ~Connection() = default;

  // `message` is one JSON-RPC message on one line. It does not wait for the answer.
  virtual void send(std::string_view message) = 0;
  // Nothing more will be sent. The connection ends when the server has answered, or has exited.
  virtual void finish() = 0;
  // Passes a signal on to a program. An HTTP connection ends if the signal asks for that.
  virtual void signal(int number) = 0;
};

Result<std::unique_ptr<Connection>> open_stdio(Command command, Connection::Listener listener);
Result<std::unique_ptr<Connection>> open_http(const Address& address,
                                              Connection::Listener listener);

}  // namespace ecluse::mcp
