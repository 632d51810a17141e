#include "egress/console_port.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>

namespace ecluse::egress {
namespace {

// Gives no descriptor if `attach`, which is bind or connect, fails.
Fd attached(int (*attach)(int, const sockaddr*, socklen_t), std::uint16_t port) {
  sockaddr_un name{.sun_family = AF_UNIX};
  fmt::format_to(name.sun_path + 1, "ecluse-console-{}", port);
  Fd socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (attach(socket.get(), reinterpret_cast<const sockaddr*>(&name), sizeof name) != 0) return {};
  return socket;
}

}  // namespace

Result<Fd> claim_console_port(std::uint16_t port) {
  Fd claim = attached(::bind, port);
  if (!claim) return fail_errno("keep the sandbox away from", fmt::format("port {}", port));
  return claim;
}

bool is_console_port(std::uint16_t port) {
  return attached(::connect, port) || errno != ECONNREFUSED;
}

}  // namespace ecluse::egress
