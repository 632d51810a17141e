#include <algorithm>
#include <charconv>
#include <csignal>
#include <list>
#include <thread>

#include "base/text.h"
#include "dialects/event_stream.h"
#include "http/client.h"
#include "mcp/connection.h"
#include "mcp/headers.h"
#include "mcp/streams.h"

namespace ecluse::mcp {
namespace {

namespace wire = dialects::mcp;
using namespace std::chrono_literals;
using wire::Message;

constexpr auto kNoLimit = std::chrono::milliseconds::max();
// For what later messages must not overtake: the handshake, notifications and responses.
constexpr auto kPatienceInOrder = 20s;
constexpr int kMostFruitlessTries = 3;

// Where a stream of events can be taken up again.
struct Bookmark {
  std::string event_id;
  std::chrono::milliseconds pause = 1s;

  void follow(const dialects::Event& event) {
    if (event.id && http::is_header_value(*event.id)) event_id = *event.id;
    if (unsigned time = 0;
        std::from_chars(event.retry.begin(), event.retry.end(), time).ec == std::errc()) {
      pause = std::chrono::milliseconds(std::clamp(time, 10U, 600'000U));
    }
  }
};

// One message on its way, or the stream that the server speaks on by itself.
struct Flight {
  std::string id;  // Of a request.
  bool is_endless = false;
  Alarm stop;
};

struct Outcome {
  http::ResponseHead head{.status = 0};
  std::string body;    // Unless it was a stream of events.
  std::string answer;  // The response to the request.

  [[nodiscard]] bool succeeded() const { return head.status / 100 == 2; }
};

class HttpConnection final : public Connection {
 public:
  HttpConnection(Address address, std::unique_ptr<http::Client> client, Listener listener)
      : address_(std::move(address)),
        client_(std::move(client)),
        listener_(std::move(listener)),
        closer_([this] { close_when_done(); }) {}
  ~HttpConnection() override { signal(SIGTERM); }

  void send(std::string_view text) override {
    const Result<Message> message = Message::read(text);
    if (!message) return complain(message.error());
    const bool is_request = message->kind() == Message::Kind::kRequest;
    const bool is_handshake = message->method().is("initialize");
    std::unique_lock lock(mutex_);
    if (is_finishing_) return;
    if (is_request) version_ = message->version() ? message->version().text() : agreed_version_;
    if (is_handshake) handshake_ = text;
    const std::string cancelled = wire::key_of(message->cancelled_id());
    // In the stateless era, hanging up is all that cancelling takes.
    const bool is_sent = cancelled.empty() || !agreed_version_.empty();
    if (is_sent) {
      launch(lock, is_request ? wire::key_of(message->id()) : "",
             message->method().is("subscriptions/listen"),
             is_request && !is_handshake ? 0s : kPatienceInOrder,
             [this, body = std::string(text)](const Flight& flight) { deliver(body, flight); });
    }
    for (const Flight& flight : flights_) {
      if (!cancelled.empty() && flight.id == cancelled) flight.stop.raise();
    }
    if (message->method().is("notifications/initialized") && !std::exchange(listens_, true)) {
      launch(lock, "", true, 0s, [this](const Flight& flight) { listen(flight); });
    }
  }

  void finish() override {
    const std::lock_guard lock(mutex_);
    is_finishing_ = true;
    changed_.notify_all();
  }

  void signal(int number) override {
    if (number == SIGUSR1 || number == SIGUSR2) return;
    const std::lock_guard lock(mutex_);
    status_ = number;
    is_finishing_ = true;
    for (const Flight& flight : flights_) flight.stop.raise();
    changed_.notify_all();
  }

 private:
  void launch(std::unique_lock<std::mutex>& lock, std::string id, bool is_endless,
              std::chrono::milliseconds patience, std::function<void(const Flight&)> work) {
    if (is_finishing_) return;
    const auto flight = flights_.emplace(flights_.end(), std::move(id), is_endless);
    lock.unlock();
    jobs_.start(
        [this, flight, work = std::move(work)] {
          work(*flight);
          const std::lock_guard own(mutex_);
          flights_.erase(flight);
          changed_.notify_all();
        },
        patience);
    lock.lock();
  }

  void close_when_done() {
    std::unique_lock lock(mutex_);
    changed_.wait(
        lock, [&] { return is_finishing_ && std::ranges::all_of(flights_, &Flight::is_endless); });
    for (const Flight& flight : flights_) flight.stop.raise();
    changed_.wait(lock, [&] { return flights_.empty(); });
    const int status = status_;
    lock.unlock();
    if (!session().empty()) {
      if (auto transfer = client_->send(head_for("DELETE"), "", -1))
        std::ignore = (*transfer)->next(1s);
    }
    if (listener_.ended) listener_.ended(status);
  }

  void complain(const Error& error) const {
    if (listener_.problem) listener_.problem(error);
  }

  std::string session() {
    const std::lock_guard lock(mutex_);
    return session_;
  }

  http::RequestHead head_for(std::string method, const Message* message = nullptr) {
    http::RequestHead head{std::move(method), address_.url, address_.headers};
    head.headers.push_back({"Accept", "application/json, text/event-stream"});
    head.headers.push_back({"User-Agent", "ecluse"});
    if (message != nullptr) head.headers.push_back({"Content-Type", "application/json"});
    if (message != nullptr && message->method().is("initialize")) return head;
    const std::lock_guard lock(mutex_);
    const bool has_version = message != nullptr && message->version();
    const std::string version = has_version ? message->version().text() : version_;
    if (!version.empty()) head.headers.push_back({"MCP-Protocol-Version", version});
    if (!has_version && !session_.empty()) head.headers.push_back({"Mcp-Session-Id", session_});
    if (message != nullptr && version >= wire::kStatelessVersion) {
      std::ranges::move(mirrored_.of(*message), std::back_inserter(head.headers));
    }
    return head;
  }

  // The response to `id` ends it. Other messages go to the listener as they come.
  Result<> exchange(const http::RequestHead& head, std::string_view body, std::string_view id,
                    const Flight& flight, Bookmark& bookmark, Outcome& outcome) {
    const auto take = [&](std::string_view text) {
      for (const std::string_view each : wire::unbatch(text)) {
        const Result<Message> message = Message::read(each);
        if (message && !message->method() && !id.empty() && wire::key_of(message->id()) == id) {
          outcome.answer = each;
        } else if (!trim(each).empty()) {
          listener_.message(each);
        }
      }
    };
    const auto take_event = [&](const dialects::Event& event) {
      bookmark.follow(event);
      if (event.name.empty() || event.name == "message") take(event.data);
      return Result<>();
    };
    outcome = {};
    dialects::EventReader events(wire::kLargestMessage);
    bool streams = false;
    ECLUSE_ASSIGN(const auto transfer, client_->send(head, body, flight.stop.fd()));
    while (outcome.answer.empty()) {
      using enum http::Transfer::Event;
      ECLUSE_ASSIGN(const auto event, transfer->next(kNoLimit));
      if (event == kAbandoned) return {};
      if (event == kHead) {
        outcome.head = transfer->head();
        streams =
            contains(lowercase(find_header(outcome.head.headers, "content-type").value_or("")),
                     "text/event-stream");
      } else if (event == kData && streams) {
        ECLUSE_TRY(events.feed(transfer->data(), take_event));
      } else if (event == kData) {
        outcome.body += transfer->data();
        if (outcome.body.size() > wire::kLargestMessage) {
          return fail("the reply is larger than {} MiB", wire::kLargestMessage / kMiB);
        }
      } else if (event == kEnd) {
        if (outcome.succeeded() && !streams && !id.empty()) take(outcome.body);
        return {};
      }
    }
    // A stream that is read to its end leaves its connection fit for the next request.
    std::ignore = transfer->next(1ms);
    return {};
  }

  Result<> take_up(std::string_view id, const Flight& flight, Bookmark& bookmark,
                   Outcome& outcome) {
    http::RequestHead head = head_for("GET");
    if (!bookmark.event_id.empty()) head.headers.push_back({"Last-Event-ID", bookmark.event_id});
    return exchange(head, "", id, flight, bookmark, outcome);
  }

  // Sends a message, and takes up its stream for as long as the server cuts that short.
  Result<Outcome> post(std::string_view body, const Flight& flight) {
    ECLUSE_ASSIGN(const Message message, Message::read(body));
    const std::string id = message.method() ? wire::key_of(message.id()) : "";
    Bookmark bookmark;
    Outcome outcome;
    Result<> done = exchange(head_for("POST", &message), body, id, flight, bookmark, outcome);
    const bool is_handshake = message.method().is("initialize") && outcome.succeeded();
    if (is_handshake) {
      const std::lock_guard lock(mutex_);
      session_ = find_header(outcome.head.headers, "mcp-session-id").value_or("");
    }
    for (int tries = 0; outcome.answer.empty() && !id.empty() && !message.version() &&
                        !bookmark.event_id.empty() && tries < kMostFruitlessTries &&
                        !flight.stop.wait(bookmark.pause);) {
      done = take_up(id, flight, bookmark, outcome);
      tries = outcome.succeeded() && outcome.body.empty() ? 0 : tries + 1;
      // The request may have run, so no status may have it sent again.
      if (!outcome.succeeded()) outcome = {};
    }
    ECLUSE_TRY(done);
    if (is_handshake || message.method().is("tools/list")) learn(outcome.answer, is_handshake);
    return outcome;
  }

  void learn(std::string_view answer, bool is_handshake) {
    const Result<Message> message = Message::read(answer);
    if (!message) return;
    if (!is_handshake) return mirrored_.learn(message->result());
    const std::lock_guard lock(mutex_);
    version_ = agreed_version_ = message->result()["protocolVersion"].text();
  }

  // An agent that speaks over stdio knows of no session, so it cannot start a new one itself.
  Result<> renew_session(const std::string& expired, const Flight& flight) {
    const std::lock_guard one_at_a_time(renewal_mutex_);
    std::unique_lock lock(mutex_);
    if (session_ != expired) return {};
    const std::string handshake = handshake_;
    lock.unlock();
    ECLUSE_TRY(post(handshake, flight));
    ECLUSE_TRY(post(wire::write_request("", "notifications/initialized", ""), flight));
    lock.lock();
    if (!std::exchange(listens_, true)) {
      launch(lock, "", true, 0s, [this](const Flight& stream) { listen(stream); });
    }
    return {};
  }

  // An agent may call a tool from a list that it kept, which we never saw.
  Result<> list_tools(const Message& call, const Flight& flight) {
    constexpr int kMostPages = 100;
    std::string cursor;
    for (int page = 0; page < kMostPages; ++page) {
      const std::string params =
          fmt::format(R"({}"_meta":{})", cursor, call.params()["_meta"].raw());
      ECLUSE_ASSIGN(const Outcome outcome,
                    post(wire::write_request(R"("ecluse-list")", "tools/list", params), flight));
      ECLUSE_ASSIGN(const Message list, Message::read(outcome.answer));
      const json::Value next = list.result()["nextCursor"];
      const std::string member = fmt::format(R"("cursor":{},)", next.raw());
      if (!next.is_string() || std::exchange(cursor, member) == member) break;
    }
    return {};
  }

  Result<Outcome> post_and_mend(std::string_view body, const Flight& flight) {
    const std::string used = session();
    ECLUSE_ASSIGN(Outcome outcome, post(body, flight));
    if (outcome.succeeded() || flight.id.empty()) return outcome;
    ECLUSE_ASSIGN(const Message request, Message::read(body));
    const Result<Message> refusal = Message::read(outcome.body);
    if (outcome.head.status == 404 && !used.empty() && !request.version()) {
      ECLUSE_TRY(renew_session(used, flight));
    } else if (!refusal || !refusal->is_error(wire::kHeaderMismatch) || !request.version() ||
               !list_tools(request, flight)) {
      return outcome;
    }
    return post(body, flight);
  }

  static Error failure_of(const Outcome& outcome) {
    const int status = outcome.head.status;
    if (status == 0 || outcome.succeeded()) return {"the MCP server's reply holds no answer"};
    std::string_view advice;
    if (status / 100 == 3) advice = ", a redirect, which is not followed: name the final URL";
    const std::string_view challenge =
        find_header(outcome.head.headers, "www-authenticate").value_or("");
    if (status == 401) {
      advice = contains(challenge, "resource_metadata")
                   ? ": it wants an OAuth login, which ecluse does not do, or a token with --key"
                   : ": it wants a key (--key), or another one";
    }
    if (status == 403 && contains(challenge, "insufficient_scope")) {
      advice = ": the key lacks a scope that this request needs";
    }
    constexpr std::size_t kLongestQuoted = 1000;
    const bool quotes = !trim(outcome.body).empty() && outcome.body.size() <= kLongestQuoted;
    return {fmt::format("the MCP server answered with HTTP status {}{}{}{}", status, advice,
                        quotes ? ". It said: " : "", quotes ? trim(outcome.body) : "")};
  }

  void deliver(std::string_view body, const Flight& flight) {
    const Result<Outcome> outcome = post_and_mend(body, flight);
    if (flight.stop.wait()) return;
    if (outcome && !outcome->answer.empty()) return listener_.message(outcome->answer);
    const Error failure = outcome ? failure_of(*outcome) : outcome.error();
    if (flight.id.empty()) {
      if (!outcome || !outcome->succeeded()) complain(failure);
      return;
    }
    // The server's own error says more, but one from its transport does not know the request's id.
    const Result<Message> own = Message::read(outcome ? std::string_view(outcome->body) : "");
    listener_.message(
        own && outcome->head.status != 401 && own->error()["message"].is_string() &&
                own->error()["code"].type() == json::Type::kNumber
            ? fmt::format(R"({{"jsonrpc":"2.0","id":{},"error":{}}})", flight.id,
                          own->error().raw())
            : wire::write_error(flight.id, wire::kInternalError, "ecluse: " + failure.message));
  }

  // A server need not offer this stream, and may cut it at any time.
  void listen(const Flight& flight) {
    Bookmark bookmark;
    std::string used;
    int failures = 0;
    do {
      if (std::exchange(used, session()) != session()) bookmark.event_id.clear();
      Outcome outcome;
      std::ignore = take_up("", flight, bookmark, outcome);
      if (outcome.head.status / 100 == 4 && outcome.head.status != 409 && used == session()) break;
      failures = outcome.succeeded() && outcome.body.empty() ? 0 : std::min(failures + 1, 5);
    } while (!flight.stop.wait(bookmark.pause * (1 << failures)));
    const std::lock_guard lock(mutex_);
    listens_ = false;
  }

  const Address address_;
  const std::unique_ptr<http::Client> client_;
  const Listener listener_;
  MirroredHeaders mirrored_;
  std::mutex renewal_mutex_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Flight> flights_;
  std::string handshake_;
  std::string session_;
  std::string agreed_version_;  // By a handshake.
  std::string version_;         // Of the latest request.
  bool listens_ = false;
  bool is_finishing_ = false;
  int status_ = 0;

  Jobs jobs_;
  std::jthread closer_;
};

}  // namespace

Result<std::unique_ptr<Connection>> open_http(const Address& address,
                                              Connection::Listener listener) {
  const std::string url = lowercase(address.url);
  if (!url.starts_with("http://") && !url.starts_with("https://")) {
    return fail("an MCP server's URL must start with https:// or http://");
  }
  ECLUSE_ASSIGN(auto client, http::Client::create());
  return std::make_unique<HttpConnection>(address, std::move(client), std::move(listener));
}

}  // namespace ecluse::mcp
