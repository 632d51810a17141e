#include "mcp/wrapper.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <map>
#include <thread>

#include "dialects/mcp.h"

namespace ecluse::mcp {
namespace {

namespace wire = dialects::mcp;
using guard::McpTraffic;
using guard::McpVerdict;
using wire::Message;
using Kind = Message::Kind;
using Leg = McpTraffic::Leg;

// Messages keep their order, but a request or a response that takes longer than this, as when the
// person is asked, is overtaken.
constexpr std::chrono::milliseconds kHeadStart{200};

Result<Message> read_within_limit(std::string_view text) {
  if (text.size() > wire::kLargestMessage)
    return fail("it is larger than {} MiB", wire::kLargestMessage / kMiB);
  return Message::read(text);
}

// The ids that a message which cannot be read seems to have. Writers put the id at one end.
std::vector<std::string> likely_ids(std::string_view text) {
  constexpr std::size_t kReach = 128;
  constexpr std::string_view kName = R"("id")";
  std::vector<std::string> ids;
  const std::string_view head = text.substr(0, kReach);
  const std::string_view tail = text.substr(text.size() - std::min(text.size(), kReach));
  for (const auto& [part, at] : {std::pair{head, head.find(kName)}, {tail, tail.rfind(kName)}}) {
    if (at == std::string_view::npos) continue;
    const std::string_view rest = trim(part.substr(at + kName.size()));
    if (!rest.starts_with(':')) continue;
    const auto id = json::Document::parse(rest.substr(1, rest.find_first_of(",}") - 1));
    if (id && !wire::key_of(id->root()).empty()) ids.push_back(wire::key_of(id->root()));
  }
  return ids;
}

class Wrapper {
 public:
  Wrapper(const Wrapped& server, Inspector& inspector) : server_(server), inspector_(inspector) {}

  Result<int> run() {
    {
      const std::lock_guard until_it_is_set(mutex_);
      ECLUSE_ASSIGN(
          connection_,
          Connection::open(server_.address,
                           {.message = std::bind_front(&Wrapper::from_server, this),
                            .log = std::bind_front(&Wrapper::from_log, this),
                            .problem = [this](const Error& error) { tell(error.message); },
                            .ended =
                                [this](int status) {
                                  from_log({});
                                  inward_.wait();
                                  status_ = status;
                                  ended_.raise();
                                }}));
    }
    std::jthread reader([this] {
      read_lines(STDIN_FILENO, ended_, std::bind_front(&Wrapper::from_agent, this));
      outward_.wait();
      connection_->finish();
    });
    pass_signals_on();
    give_up();
    reader.join();
    connection_.reset();
    return status_;
  }

 private:
  // The answers to a batch go back together.
  struct Batch {
    std::vector<std::string> answers;
    std::size_t awaited = 1;  // One more while it is being read.
  };
  // A request of the agent that has no answer yet.
  struct Pending {
    std::string method;
    std::string subject;
    std::shared_ptr<Batch> batch;
    Alarm unwanted;
    std::mutex sending;  // So that its cancellation cannot reach the server first.
    bool was_sent = false;
  };

  void pass_signals_on() {
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
    const Fd signals(::signalfd(-1, &blocked, SFD_CLOEXEC | SFD_NONBLOCK));
    while (!ended_.wait()) {
      std::array<pollfd, 2> ready{{{signals.get(), POLLIN, 0}, {ended_.fd(), POLLIN, 0}}};
      ::poll(ready.data(), ready.size(), -1);
      signalfd_siginfo received{};
      if (::read(signals.get(), &received, sizeof received) <= 0) continue;
      const auto number = static_cast<int>(received.ssi_signo);
      // A terminal's signal has reached a program in our group already.
      if (received.ssi_code != SI_KERNEL || !server_.address.url.empty())
        connection_->signal(number);
      if (number != SIGUSR1 && number != SIGUSR2) give_up();
    }
  }

  // Withdraws the questions that wait.
  void give_up() {
    const std::lock_guard lock(mutex_);
    for (const auto& [id, pending] : pending_) pending->unwanted.raise();
    std::exchange(unwanted_, std::make_shared<Alarm>())->raise();
  }

  Result<McpVerdict> judge(Leg leg, std::string_view text, const Pending* request = nullptr) {
    std::unique_lock lock(mutex_);
    const std::shared_ptr<Alarm> unwanted = unwanted_;
    lock.unlock();
    return inspector_.judge(
        {leg, server_.name, server_.identity, request != nullptr ? request->method : "",
         request != nullptr ? request->subject : "", text},
        request != nullptr ? request->unwanted : *unwanted);
  }

  static std::string_view passing(const McpVerdict& verdict, std::string_view text) {
    return verdict.outcome == McpVerdict::Outcome::kPasses ? text : verdict.text;
  }

  static std::string withheld(std::string_view id, const Error& cause,
                              int code = wire::kInternalError) {
    return wire::write_error(
        id, code,
        fmt::format("ecluse did not pass on a message that it could not inspect: {}",
                    cause.message));
  }

  void show(std::string_view lines) {
    if (lines.empty()) return;
    const Result<McpVerdict> verdict = judge(Leg::kLog, lines);
    std::ignore = write_all(STDERR_FILENO,
                            verdict ? passing(*verdict, lines)
                                    : fmt::format("ecluse: a part of the log is left out: {}\n",
                                                  printable(verdict.error().message)),
                            "standard error");
  }

  void tell(std::string_view sentence) { show(fmt::format("ecluse: {}\n", printable(sentence))); }

  void from_log(std::string_view piece) {
    const Result<std::string> lines = inspector_.gather_log(piece);
    lines ? show(*lines) : tell(lines.error().message);
  }

  void from_agent(std::string_view line) {
    const std::vector<std::string_view> texts = wire::unbatch(line);
    const auto batch = texts.front().size() == line.size() ? nullptr : std::make_shared<Batch>();
    for (const std::string_view text : texts) take_from_agent(text, batch);
    if (batch) hand_over(batch, {});
  }

  void take_from_agent(std::string_view text, const std::shared_ptr<Batch>& batch) {
    const Result<Message> message = read_within_limit(text);
    if (!message) {
      const std::vector<std::string> ids = likely_ids(text);
      const bool is_request = !ids.empty() && contains(text, R"("method")");
      agent_.write(withheld(is_request ? ids.front() : "", message.error(), wire::kParseError));
      return;
    }
    const std::string id = wire::key_of(message->id());
    if (message->kind() != Kind::kRequest) {
      if (message->cancelled_id() && !cancel(wire::key_of(message->cancelled_id()))) return;
      const Result<McpVerdict> verdict = judge(Leg::kToServer, text);
      if (verdict) return connection_->send(passing(*verdict, text));
      if (!id.empty()) connection_->send(withheld(id, verdict.error()));
      return;
    }
    const auto pending =
        std::make_shared<Pending>(message->method().text(), message->subject().text(), batch);
    std::unique_lock lock(mutex_);
    const bool is_new = pending_.try_emplace(id, pending).second;
    if (is_new && batch) ++batch->awaited;
    lock.unlock();
    if (!is_new) {
      agent_.write(wire::write_error(id, wire::kInvalidRequest, "ecluse: that id is in use"));
    } else if (message->method().is("initialize")) {
      send_request(id, *pending, text);
    } else {
      outward_.start(
          [this, id, pending, copy = std::string(text)] { send_request(id, *pending, copy); },
          kHeadStart);
    }
  }

  void send_request(const std::string& id, Pending& pending, std::string_view text) {
    const Result<McpVerdict> verdict = judge(Leg::kToServer, text, &pending);
    if (!verdict) return answer(id, withheld(id, verdict.error()));
    if (verdict->outcome == McpVerdict::Outcome::kRefused) {
      return answer(id, wire::write_refusal(*Message::read(text), verdict->text));
    }
    const std::lock_guard lock(pending.sending);
    pending.was_sent = !pending.unwanted.wait();
    if (pending.was_sent) connection_->send(passing(*verdict, text));
  }

  // False if the server never got the request.
  bool cancel(const std::string& id) {
    const std::shared_ptr<Pending> pending = find(id);
    if (!pending) return true;
    answer(id, {});
    pending->unwanted.raise();
    const std::lock_guard lock(pending->sending);
    return pending->was_sent;
  }

  std::shared_ptr<Pending> find(const std::string& id) {
    const std::lock_guard lock(mutex_);
    const auto found = pending_.find(id);
    return found == pending_.end() ? nullptr : found->second;
  }

  // Ends a request, unless it has ended. `text` may be empty.
  void answer(const std::string& id, std::string_view text) {
    std::unique_lock lock(mutex_);
    const auto ended = pending_.extract(id);
    lock.unlock();
    if (!ended) return;
    if (ended.mapped()->batch) return hand_over(ended.mapped()->batch, text);
    if (!text.empty()) agent_.write(text);
  }

  void hand_over(const std::shared_ptr<Batch>& batch, std::string_view text) {
    std::unique_lock lock(mutex_);
    if (!text.empty()) batch->answers.emplace_back(text);
    if (--batch->awaited > 0 || batch->answers.empty()) return;
    lock.unlock();
    agent_.write(fmt::format("[{}]", fmt::join(batch->answers, ",")));
  }

  void from_server(std::string_view line) {
    for (const std::string_view text : wire::unbatch(line)) {
      const Result<Message> message = read_within_limit(text);
      if (!message) {
        refuse_from_server(text, message.error());
        continue;
      }
      const std::string id = wire::key_of(message->id());
      const bool is_response = message->kind() == Kind::kResponse;
      // One that nobody waits for could be mistaken for another's, which was judged otherwise.
      const std::shared_ptr<Pending> request = is_response ? find(id) : nullptr;
      if (id.empty()) {
        pass_to_agent(id, nullptr, text);
      } else if (request || !is_response) {
        inward_.start([this, id, request,
                       copy = std::string(text)] { pass_to_agent(id, request.get(), copy); },
                      kHeadStart);
      }
    }
  }

  void pass_to_agent(const std::string& id, const Pending* request, std::string_view text) {
    const Result<McpVerdict> verdict = judge(Leg::kFromServer, text, request);
    if (request != nullptr) {
      answer(id, verdict ? passing(*verdict, text) : withheld(id, verdict.error()));
    } else if (verdict) {
      agent_.write(passing(*verdict, text));
    } else if (!id.empty()) {
      connection_->send(withheld(id, verdict.error()));
    }
  }

  void refuse_from_server(std::string_view text, const Error& cause) {
    // Many servers print a greeting where only messages belong.
    if (!contains(text, R"("jsonrpc")") && text.size() < kMiB)
      return show(fmt::format("{}\n", text));
    tell(fmt::format("a message from the MCP server was left out: {}", cause.message));
    for (const std::string& id : likely_ids(text)) {
      if (find(id)) return answer(id, withheld(id, cause));
    }
  }

  const Wrapped& server_;
  Inspector& inspector_;
  LineWriter agent_{STDOUT_FILENO};
  Alarm ended_;
  int status_ = 0;

  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Pending>> pending_;
  std::shared_ptr<Alarm> unwanted_ = std::make_shared<Alarm>();  // For all that is no request's.
  Jobs outward_;
  Jobs inward_;
  std::unique_ptr<Connection> connection_;
};

}  // namespace

Result<int> wrap(const Wrapped& server, Inspector& inspector) {
  return Wrapper(server, inspector).run();
}

}  // namespace ecluse::mcp
