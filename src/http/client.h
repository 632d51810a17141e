#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string_view>

#include "base/error.h"
#include "http/message.h"

namespace ecluse::http {

// One request in flight. Destroying it cancels the request.
class Transfer {
 public:
  enum class Event : std::uint8_t {
    kHead,       // `head` is ready. It comes once, before any data.
    kData,       // `data` holds more of the body, decompressed, until the next call.
    kEnd,        // The response is complete.
    kIdle,       // Nothing came in time.
    kAbandoned,  // The watched socket's peer hung up.
  };

  virtual ~Transfer() = default;
  // An error names the host and the cause.
  virtual Result<Event> next(std::chrono::milliseconds patience) = 0;
  [[nodiscard]] virtual const ResponseHead& head() const = 0;
  [[nodiscard]] virtual std::string_view data() const = 0;
  // After an error: whether it was the network's, and so may pass.
  [[nodiscard]] virtual bool may_work_again() const = 0;
};

// Verifies TLS, follows the user's proxy and CA settings, reuses connections and follows no
// redirect. It may be used by many threads at once, and must outlive its transfers.
class Client {
 public:
  static Result<std::unique_ptr<Client>> create();
  virtual ~Client() = default;

  // `body` must outlive the transfer. `watched_socket` may be -1.
  virtual Result<std::unique_ptr<Transfer>> send(const RequestHead& head, std::string_view body,
                                                 int watched_socket) = 0;
};

}  // namespace ecluse::http
