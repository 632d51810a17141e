#include "http/loopback.h"

#include <arpa/inet.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <charconv>

#include "base/files.h"
#include "base/text.h"
#include "http/message.h"
#include "http/socket.h"

namespace ecluse::http {

Result<std::string> ask_gateway(std::string_view base_url, std::string_view route,
                                std::string_view body, std::chrono::milliseconds patience,
                                int unwanted) {
  constexpr std::string_view kLoopback = "http://127.0.0.1:";
  constexpr std::string_view kHeadEnd = "\r\n\r\n";
  constexpr std::size_t kPiece = std::size_t{64} * 1024;
  std::uint16_t port = 0;
  const std::string_view rest =
      base_url.starts_with(kLoopback) ? base_url.substr(kLoopback.size()) : "";
  const std::string_view path(std::from_chars(rest.begin(), rest.end(), port).ptr, rest.end());
  if (port == 0 || !path.starts_with('/') || !is_token(path.substr(1)))
    return fail("ECLUSE_GATEWAY is not the base URL of an ecluse gateway");

  const Fd socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
  if (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    return fail_errno("reach", "the gateway");
  // With HTTP/1.0 the answer comes in no chunks, and ends with the connection.
  const std::string request =
      fmt::format("POST {}{} HTTP/1.0\r\nContent-Length: {}\r\n\r\n", path, route, body.size());
  send_all(socket.get(), {request, body}, patience);

  Buffer reply;
  for (auto received = Received::kBytes; received != Received::kClosed;) {
    const auto deadline = Clock::now() + patience;
    std::array<pollfd, 2> ready{{{socket.get(), POLLIN, 0}, {unwanted, POLLIN, 0}}};
    TEMP_FAILURE_RETRY(::poll(ready.data(), ready.size(), milliseconds_until(deadline)));
    if (ready[0].revents == 0 || ready[1].revents != 0) return fail("the gateway does not answer");
    received = receive(socket.get(), reply, kPiece, deadline);
  }
  const std::size_t head_size = reply.view().find(kHeadEnd);
  if (head_size == std::string_view::npos) return fail("the gateway hung up");
  const std::string head = lowercase(reply.view().substr(0, head_size + 2));
  std::string_view answer = reply.view().substr(head_size + kHeadEnd.size());
  if (!head.starts_with("http/1.1 200 ")) return fail("the gateway answered: {}", trim(answer));
  if (contains(head, "\ncontent-length:") &&
      !contains(head, fmt::format("\ncontent-length: {}\r", answer.size()))) {
    return fail("the gateway hung up");
  }
  answer.remove_prefix(std::min(answer.find_first_not_of('\n'), answer.size()));
  return std::string(answer);
}

}  // namespace ecluse::http
