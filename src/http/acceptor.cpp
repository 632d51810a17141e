#include "http/acceptor.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <list>
#include <thread>

namespace ecluse::http {
namespace {

constexpr std::string_view kNoThread = "the system has no thread left for this connection";

void enable(const Fd& socket, int level, int option) {
  const int on = 1;
  ::setsockopt(socket.get(), level, option, &on, sizeof on);
}

// A stream takes five descriptors, and the usual limit is 1024. It is raised only once there is a
// crowd, since programs that are started later inherit it, and some cannot use high numbers.
constexpr std::size_t kCrowd = 64;
void raise_descriptor_limit() {
  constexpr rlim_t kEnough = 16'384;
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = std::max(limit.rlim_cur, std::min(limit.rlim_max, kEnough));
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

class ThreadedAcceptor final : public Acceptor {
 public:
  ThreadedAcceptor(Fd listener, Fd wake, Fd stop, Handler handler, std::size_t most_connections,
                   Excuse excuse)
      : listener_(std::move(listener)),
        wake_(std::move(wake)),
        stop_(std::move(stop)),
        handler_(std::move(handler)),
        most_connections_(most_connections),
        excuse_(excuse) {
    const SignalsBlocked inherited;
    acceptor_ = std::jthread([this] { accept_until_stopped(); });
  }

  ~ThreadedAcceptor() override {
    stopping_ = true;
    eventfd_write(stop_.get(), 1);
    eventfd_write(wake_.get(), 1);
    acceptor_.join();
    listener_.close();
    for (const Connection& connection : connections_)
      ::shutdown(connection.socket.get(), SHUT_RDWR);
    connections_.clear();
  }

 private:
  // Its thread is joined before its socket is closed, so a number is never reused too early.
  struct Connection {
    Fd socket;
    std::atomic<bool> finished = false;
    std::jthread thread;
  };

  void accept_until_stopped() {
    while (!stopping_) {
      std::array<pollfd, 2> watched{{{listener_.get(), POLLIN, 0}, {wake_.get(), POLLIN, 0}}};
      ::poll(watched.data(), watched.size(), -1);
      eventfd_t wakes = 0;
      eventfd_read(wake_.get(), &wakes);
      connections_.remove_if(
          [](const Connection& connection) { return connection.finished.load(); });
      if (watched[0].revents != 0) accept_one();
    }
  }

  void accept_one() {
    Fd socket(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!socket) {
      // Out of descriptors, the listener stays readable.
      if (errno != EAGAIN) std::this_thread::sleep_for(std::chrono::milliseconds(10));
      return;
    }
    if (connections_.size() >= most_connections_) {
      excuse_(socket.get(), fmt::format("more than {} connections are open", most_connections_));
      return;
    }
    if (connections_.size() == kCrowd) raise_descriptor_limit();
    enable(socket, IPPROTO_TCP, TCP_NODELAY);
    Connection& connection = connections_.emplace_back();
    connection.socket = std::move(socket);
    try {
      connection.thread = std::jthread([this, &connection] { serve(connection); });
    } catch (const std::system_error&) {
      excuse_(connection.socket.get(), kNoThread);
      connections_.pop_back();
    }
  }

  void serve(Connection& connection) {
    try {
      handler_({connection.socket.get(), stop_.get()});
    } catch (const std::bad_alloc&) {
      excuse_(connection.socket.get(), "out of memory");
    } catch (const std::system_error&) {
      excuse_(connection.socket.get(), kNoThread);
    }
    connection.finished = true;
    eventfd_write(wake_.get(), 1);
  }

  Fd listener_;
  Fd wake_;
  Fd stop_;
  Handler handler_;
  std::size_t most_connections_;
  Excuse excuse_;
  std::atomic<bool> stopping_ = false;
  std::list<Connection> connections_;  // The acceptor's alone, while it runs.
  std::jthread acceptor_;
};

}  // namespace

SignalsBlocked::SignalsBlocked() {
  sigset_t blocked;
  sigfillset(&blocked);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&blocked, fault);
  pthread_sigmask(SIG_SETMASK, &blocked, &before_);
}

SignalsBlocked::~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

Result<Fd> listen_on_loopback(std::uint16_t port) {
  const std::string name = fmt::format("127.0.0.1:{}", port);
  Fd listener(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!listener) return fail_errno("listen on", name);
  enable(listener, SOL_SOCKET, SO_REUSEADDR);

  const sockaddr_in address{
      .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  if (::bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      ::listen(listener.get(), SOMAXCONN) != 0) {
    return fail_errno("listen on", name);
  }
  return listener;
}

Result<std::unique_ptr<Acceptor>> Acceptor::start(Fd listener, Handler handler,
                                                  std::size_t most_connections, Excuse excuse) {
  Fd wake(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  Fd stop(::eventfd(0, EFD_CLOEXEC));
  if (!wake || !stop || ::fcntl(listener.get(), F_SETFL, O_NONBLOCK) != 0) {
    return fail_errno("serve on", "a socket");
  }
  return std::make_unique<ThreadedAcceptor>(std::move(listener), std::move(wake), std::move(stop),
                                            std::move(handler), most_connections, excuse);
}

}  // namespace ecluse::http
