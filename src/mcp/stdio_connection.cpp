#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <shared_mutex>
#include <thread>

#include "mcp/connection.h"
#include "mcp/streams.h"

namespace ecluse::mcp {
namespace {

class StdioConnection final : public Connection {
 public:
  StdioConnection(Child child, Listener listener)
      : child_(std::move(child)),
        listener_(std::move(listener)),
        input_(child_.input().get()),
        watcher_([this] { watch(); }) {}
  ~StdioConnection() override { signal(SIGKILL); }

  // A server that has stopped reading says why through its exit status.
  void send(std::string_view message) override {
    const std::shared_lock lock(input_mutex_);
    if (child_.input()) input_.write(message);
  }

  void finish() override {
    const std::lock_guard lock(input_mutex_);
    child_.input().close();
  }

  void signal(int number) override {
    const std::lock_guard lock(pid_mutex_);
    if (child_.pid() > 0) ::kill(child_.pid(), number);
  }

 private:
  void watch() {
    {
      const std::jthread output(
          [&] { read_lines(child_.output().get(), exited_, listener_.message); });
      const std::jthread errors([&] {
        read_pieces(child_.errors().get(), exited_, [&](std::string_view piece) {
          if (listener_.log) listener_.log(piece);
        });
      });
      // Until it is reaped, its pid cannot become another's.
      siginfo_t ignored{};
      TEMP_FAILURE_RETRY(
          ::waitid(P_PID, static_cast<id_t>(child_.pid()), &ignored, WEXITED | WNOWAIT));
      exited_.raise();
    }
    std::unique_lock lock(pid_mutex_);
    const int status = child_.wait();
    lock.unlock();
    if (listener_.ended) listener_.ended(status);
  }

  Child child_;
  Listener listener_;
  LineWriter input_;
  std::shared_mutex input_mutex_;
  std::mutex pid_mutex_;
  Alarm exited_;
  std::jthread watcher_;
};

}  // namespace

Result<std::unique_ptr<Connection>> open_stdio(Command command, Connection::Listener listener) {
  if (command.arguments.empty()) return fail("no MCP server is named");
  command.input = command.output = command.errors = Stream::kPipe;
  ECLUSE_ASSIGN(Child child, Child::start(command));
  return std::make_unique<StdioConnection>(std::move(child), std::move(listener));
}

Result<std::unique_ptr<Connection>> Connection::open(const Address& address, Listener listener) {
  return address.url.empty() ? open_stdio(address.command, std::move(listener))
                             : open_http(address, std::move(listener));
}

}  // namespace ecluse::mcp
