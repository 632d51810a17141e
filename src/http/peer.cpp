#include "http/peer.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <optional>

#include "base/files.h"

namespace ecluse::http {
namespace {

// What the kernel knows of the socket at `from` that is connected to `to`.
std::optional<inet_diag_msg> look_up(const sockaddr_in& from, const sockaddr_in& to) {
  struct {
    nlmsghdr head;
    inet_diag_req_v2 body;
  } question{};
  question.head = {sizeof question, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0};
  question.body.sdiag_family = AF_INET;
  question.body.sdiag_protocol = IPPROTO_TCP;
  question.body.id = {from.sin_port,        to.sin_port, {from.sin_addr.s_addr},
                      {to.sin_addr.s_addr}, 0,           {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}};
  struct {
    nlmsghdr head;
    inet_diag_msg body;
  } answer{};
  const Fd kernel(::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  if (::send(kernel.get(), &question, sizeof question, 0) < 0 ||
      ::recv(kernel.get(), &answer, sizeof answer, MSG_DONTWAIT) < 0 ||
      answer.head.nlmsg_type != SOCK_DIAG_BY_FAMILY) {
    return std::nullopt;
  }
  return answer.body;
}

}  // namespace

bool comes_from_own_user(int socket) {
  sockaddr_in near{};
  sockaddr_in far{};
  socklen_t size = sizeof near;
  if (::getsockname(socket, reinterpret_cast<sockaddr*>(&near), &size) != 0 ||
      ::getpeername(socket, reinterpret_cast<sockaddr*>(&far), &size) != 0) {
    return false;
  }
  const auto peer = look_up(far, near);
  // A socket that was closed has no inode, and is said to be root's.
  return peer ? peer->idiag_inode != 0 && peer->idiag_uid == ::geteuid() : !look_up(near, far);
}

}  // namespace ecluse::http
