#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "console/api.h"

namespace ecluse::console {

// Serves the web app and its API on 127.0.0.1.
//
// The token stands in the link's fragment, which a browser sends to nobody, and the app puts it in
// a header. A cookie would also go to every other port, such as one that an agent publishes.
class Console {
 public:
  // Port 0 takes any free one.
  static Result<std::unique_ptr<Console>> start(const config::Locations& locations,
                                                std::uint16_t port);
  ~Console();

  [[nodiscard]] std::string link() const;
  // Does nothing where there is no desktop.
  Result<> open_browser();

 private:
  Console(const config::Locations& locations, std::uint16_t port);
  void handle(http::Exchange& exchange);
  [[nodiscard]] bool is_own_origin(const http::Headers& headers) const;
  void remove_doorway() const;

  Shared shared_;
  std::uint16_t port_;
  std::string token_;
  fs::path doorway_;
  std::once_flag entered_;
  Fd claim_;
  std::unique_ptr<http::Server> server_;
};

}  // namespace ecluse::console
