#include "egress/proxy.h"

#include <poll.h>

#include <algorithm>

#include "base/text.h"
#include "egress/first_bytes.h"
#include "egress/git_ssh.h"
#include "egress/link.h"
#include "http/request_reader.h"
#include "http/socket.h"

namespace ecluse::egress {
namespace {

using Protocol = Opening::Protocol;
using Request = http::RequestParser::Request;

constexpr std::string_view kTunnelOpen = "HTTP/1.1 200 Connection established\r\n\r\n";
constexpr std::string_view kTlsAccessDenied{"\x15\x03\x03\x00\x02\x02\x31", 7};
constexpr std::size_t kLongestPurpose = 200;
// A client is silent for as long as its download lasts.
constexpr http::ServerLimits kLimits{.idle_time = std::chrono::days(20)};

// Many clients show only the reason phrase of a refused CONNECT.
std::string format_reply(const Refusal& refusal) {
  const std::string body = fmt::format("ecluse: {}\n", refusal.message);
  return fmt::format(
      "HTTP/1.1 {} {}\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: {}\r\n"
      "Connection: close\r\n\r\n{}",
      refusal.status, trim(body), body.size(), body);
}

// Of HTTP/2, nothing could be read. A server that is not offered it stays with HTTP/1.
bool wants_upgrade(const http::Headers& headers) {
  const auto wanted = http::find_header(headers, "upgrade");
  return wanted && !contains(lowercase(*wanted), "h2");
}

// The body has been read whole, so its length is known and nothing is to be expected.
std::string format_head(const Request& request, std::string_view target,
                        std::string_view extra_lines, std::size_t body_size) {
  const http::Headers& headers = request.head.headers;
  std::string text =
      fmt::format("{} {} HTTP/1.{:d}\r\n", request.head.method, target, request.http_1_1);
  const bool upgrade = wants_upgrade(headers);
  for (const auto& [name, value] : headers) {
    const std::string key = lowercase(name);
    if (key.starts_with("proxy-") || key == "content-length" || key == "transfer-encoding" ||
        key == "expect" || (key == "upgrade" && !upgrade)) {
      continue;
    }
    text.append(name).append(": ").append(value).append("\r\n");
  }
  if (request.chunked || http::find_header(headers, "content-length")) {
    text += fmt::format("Content-Length: {}\r\n", body_size);
  }
  return text.append(extra_lines).append("\r\n");
}

// One client's connection. Whatever it sends as HTTP is read whole and judged before any of it goes
// on. Replies are not read.
class Conversation {
 public:
  Conversation(const Proxy& proxy, const Client& client)
      : proxy_(proxy), gate_(proxy.gate), client_(client) {
    tune(client.socket);
  }

  void serve_requests() {
    while (!over_ && http::await_request(client_.socket, buffers_.unparsed, kLimits)) {
      const Verdict<> served = serve_request();
      if (!served) return close_with(format_reply(served.error()));
      buffers_.body.clear();
      buffers_.decoded.clear();
    }
    if (link_) link_->finish();
  }

  void forward(const Destination& destination) {
    in_tunnel_ = true;
    if (!connect(destination, "")) return http::reset_on_close(client_.socket);
    enter_tunnel();
    serve_requests();
  }

 private:
  Verdict<> serve_request() {
    http::RequestReader reader(client_.socket, buffers_, kLimits);
    if (const auto read = reader.read_head(); !read) return malformed(read.error());
    const http::RequestHead& head = reader.request().head;
    if (head.method != "CONNECT") return pass_request(reader);
    if (in_tunnel_) return malformed({400, "a tunnel cannot be opened inside another"});

    // The name itself goes to a name server.
    ECLUSE_TRY(gate_.check_for_secrets("A connection", head.target));
    const Result<Destination> destination = Destination::parse(head.target, std::nullopt);
    if (!destination) return malformed({400, destination.error().message});
    if (!drop_link()) return {};
    if (is_git_request(head)) {
      over_ = true;
      return serve_git(head, proxy_.locations, gate_, client_);
    }
    if (const Inspector* inspector = gate_.inspector_for(*destination)) {
      over_ = true;
      send_to(client_.socket, kTunnelOpen, client_);
      inspector->serve(client_.socket, buffers_.unparsed.view(), *destination, gate_);
      return {};
    }
    in_tunnel_ = true;
    ECLUSE_TRY(connect(*destination, "An encrypted or other tunnel, whose content is not seen."));
    send_to(client_.socket, kTunnelOpen, client_);
    enter_tunnel();
    return {};
  }

  tl::unexpected<Refusal> malformed(const http::BodyError& error) {
    return gate_.refuse(in_tunnel_ ? "A request to " + destination_.text() : "A request",
                        error.message, error.status);
  }

  Verdict<> connect(const Destination& destination, std::string_view purpose) {
    ECLUSE_ASSIGN(Route route, gate_.open(destination, in_tunnel_, purpose, client_));
    destination_ = destination;
    parent_ = std::move(route.parent);
    link_.emplace(std::move(route.socket), client_);
    return {};
  }

  // False if the client's connection ended with it.
  bool drop_link() {
    if (link_ && !link_->retire()) over_ = true;
    link_.reset();
    return !over_;
  }

  void close_with(std::string_view last_words) {
    drop_link();
    over_ = true;
    send_to(client_.socket, last_words, client_);
    http::linger_before_close(client_.socket);
  }

  void pass_through() {
    over_ = true;
    link_->send(buffers_.unparsed.view());
    link_->pass_through();
  }

  // The server may speak first, as SSH's and MySQL's do.
  Opening await_opening() {
    http::Buffer& bytes = buffers_.unparsed;
    while (true) {
      Opening opening = recognise(bytes.view());
      if (opening.protocol != Protocol::kNeedsMore || bytes.size() > http::kMaxHeadSize) {
        return opening;
      }
      std::array<pollfd, 2> watched{
          {{client_.socket, POLLIN, 0}, {link_->replying() ? -1 : link_->socket(), POLLIN, 0}}};
      ::poll(watched.data(), watched.size(), -1);
      if (watched[1].revents != 0) link_->start_replies();
      if (http::receive(client_.socket, bytes, http::kMaxHeadSize, {}) == http::Received::kClosed) {
        return {Protocol::kOther};
      }
    }
  }

  // What cannot be read passes only where a port was allowed for something other than the web.
  Verdict<> judge(const Opening& opening) {
    const std::string subject = connection_to(destination_);
    if (opening.protocol == Protocol::kNeedsMore) {
      return gate_.refuse(subject, "its first message is too long to be recognised");
    }
    if (destination_.host.is_local() || buffers_.unparsed.size() == 0) return {};
    if (opening.protocol == Protocol::kTls) {
      if (!opening.server_name) return {};
      const Result<Host> named = Host::parse(*opening.server_name);
      if (named && named->same_as(destination_.host)) return {};
      return gate_.refuse(subject, "its TLS handshake names another host");
    }
    if (opening.protocol == Protocol::kOther && !destination_.on_web_port()) return {};
    return gate_.refuse(subject, "it is neither well-formed TLS nor HTTP/1");
  }

  // Returns once the tunnel is over, or at once if it carries HTTP.
  void enter_tunnel() {
    const Opening opening = await_opening();
    if (opening.protocol == Protocol::kHttp1) return;
    if (const Verdict<> verdict = judge(opening); !verdict) {
      const bool tls =
          opening.protocol == Protocol::kTls || opening.protocol == Protocol::kBrokenTls;
      return close_with(tls ? std::string(kTlsAccessDenied) : format_reply(verdict.error()));
    }
    pass_through();
  }

  // A server with many sites goes by the Host header, or by a whole URL.
  Verdict<> check_names(const http::RequestHead& head, const Destination& destination) {
    if (destination.host.is_local()) return {};
    const auto agrees = [&](std::string_view authority) {
      const Result<Destination> named = Destination::parse(authority, destination.port);
      return named && named->same_as(destination);
    };
    bool sound = head.target.starts_with('/') || head.target == "*";
    if (const Result<Url> url = Url::parse(head.target); url && !sound) {
      sound = agrees(url->authority);
    }
    for (const auto& [name, value] : head.headers) {
      sound = sound && (!equals_ignoring_case(name, "host") || agrees(value));
    }
    if (sound) return {};
    return gate_.refuse("A request to " + destination.text(),
                        "its Host header or URL names another host", 400);
  }

  Verdict<> inspect(http::RequestReader& reader, const Destination& destination) {
    const http::RequestHead& head = reader.request().head;
    const std::string subject = "A request to " + destination.text();
    std::string text = head.method + ' ' + head.target;
    for (const auto& [name, value] : head.headers) text += fmt::format("\n{}: {}", name, value);
    ECLUSE_TRY(gate_.check_for_secrets(subject, text));
    ECLUSE_TRY(check_names(head, destination));

    const auto body = reader.read_body(proxy_.max_body_bytes, true);
    if (!body) return gate_.refuse(subject, body.error().message, body.error().status);
    ECLUSE_TRY(gate_.check_for_secrets(subject, *body));
    // A compressed body has a header too.
    if (body->data() == buffers_.body.view().data()) return {};
    return gate_.check_for_secrets(subject, buffers_.body.view());
  }

  Verdict<Url> read_url(std::string_view target) {
    const Result<Url> url = Url::parse(target);
    if (!url) return malformed({400, url.error().message});
    if (url->user) return malformed({400, "its URL holds a user name"});
    if (url->scheme != "http") return malformed({400, "anything but http:// needs a CONNECT"});
    ECLUSE_TRY(gate_.check_for_secrets("A request", url->authority));
    return *url;
  }

  Verdict<> pass_request(http::RequestReader& reader) {
    const Request& request = reader.request();
    Destination destination = destination_;
    std::string target = request.head.target;
    std::string extra_lines;
    if (!in_tunnel_) {
      ECLUSE_ASSIGN(const Url url, read_url(request.head.target));
      destination = url.destination;
      target = fmt::format("{}{}", url.rest.starts_with('/') ? "" : "/", url.rest);
      if (!http::find_header(request.head.headers, "host")) {
        extra_lines = fmt::format("Host: {}\r\n", url.authority);
      }
    }
    ECLUSE_TRY(inspect(reader, destination));

    // Only on a fresh connection is it clear where the answer to an upgrade starts.
    const bool upgrade = wants_upgrade(request.head.headers);
    if (!link_ || !destination.same_as(destination_) || (upgrade && link_->replying())) {
      if (!drop_link()) return {};
      const std::string purpose = fmt::format("{} {}", request.head.method, request.head.target);
      ECLUSE_TRY(connect(destination, purpose.substr(0, kLongestPurpose)));
    }
    if (parent_) {
      target = request.head.target;
      extra_lines += parent_->authorization;
    }
    if (!upgrade) link_->start_replies();
    over_ = !link_->send(format_head(request, target, extra_lines, buffers_.body.size())) ||
            !link_->send(buffers_.body.view());
    if (upgrade && !over_ && server_switches()) pass_through();
    link_->start_replies();
    return {};
  }

  bool server_switches() {
    constexpr std::string_view kSwitching = "HTTP/1.1 101";
    std::string start;
    while (start.size() < kSwitching.size() && await(link_->socket(), POLLIN, client_)) {
      char byte = 0;
      if (::recv(link_->socket(), &byte, 1, 0) != 1) break;
      start += byte;
    }
    send_to(client_.socket, start, client_);
    return start == kSwitching;
  }

  const Proxy& proxy_;
  Gate& gate_;
  Client client_;
  http::RequestBuffers buffers_;
  bool in_tunnel_ = false;
  bool over_ = false;
  Destination destination_;
  std::optional<ParentProxy> parent_;
  std::optional<Link> link_;
};

}  // namespace

void Proxy::serve(const Client& client) const { Conversation(*this, client).serve_requests(); }

void Proxy::forward(const Client& client, std::uint16_t port) const {
  Conversation(*this, client).forward({{"localhost"}, port});
}

}  // namespace ecluse::egress
