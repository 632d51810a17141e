#include "egress/inspector.h"

#include <algorithm>
#include <array>
#include <set>

#include "base/json.h"
#include "egress/gate.h"
#include "egress/route_pattern.h"
#include "http/buffer.h"
#include "http/client.h"
#include "http/route.h"
#include "http/tls.h"

namespace ecluse::egress {
namespace {

// What may pass with no more than a search for known secrets.
struct Passage {
  bool is_login;
  std::string_view name;
  std::size_t largest_request;
  std::size_t largest_reply;
};
constexpr Passage kLogin{true, "A login at ", std::size_t{64} * 1024, kMiB};
constexpr Passage kAllowed{false, "A request to ", 32 * kMiB, 32 * kMiB};

constexpr std::chrono::seconds kLoginPatience(60);

// These add to what a program trusts anyway, and Node is slow to read a whole bundle.
constexpr std::array kAddingVariables = {"NODE_EXTRA_CA_CERTS", "GROK_EXTRA_CA_BUNDLE",
                                         "DENO_CERT"};
constexpr std::array kReplacingVariables = {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE",
                                            "CODEX_CA_CERTIFICATE", "AWS_CA_BUNDLE"};

// The certificates alone: such a file may hold a private key too.
std::string certificates_in(const fs::path& file) {
  constexpr std::string_view kBegin = "-----BEGIN CERTIFICATE-----";
  constexpr std::string_view kEnd = "-----END CERTIFICATE-----";
  const std::string text = read_file(file).value_or("");
  std::string certificates;
  for (std::size_t at = 0; (at = text.find(kBegin, at)) != std::string::npos;) {
    const std::size_t end = text.find("-----", at + kBegin.size());
    if (end == std::string::npos) break;
    if (text.compare(end, kEnd.size(), kEnd) == 0) {
      certificates.append(text, at, end + kEnd.size() - at) += '\n';
    }
    at = end;
  }
  return certificates;
}

bool is_login_field(std::string_view name) {
  const std::string lower = lowercase(name);
  return lower.ends_with("token") || lower.ends_with("secret") || lower == "assertion" ||
         lower.starts_with("code") || lower == "authorization";
}

// All of a request but the login itself, which is a known secret too.
std::string without_login(const http::RequestHead& head, std::string_view body) {
  std::string text = head.target;
  const auto add = [&](std::string_view name, std::string_view value) {
    text += fmt::format("\n{}\n{}", name, is_login_field(name) ? "" : value);
  };
  for (const auto& [name, value] : head.headers) add(name, value);
  if (const auto document = json::Document::parse(body)) {
    json::for_each_string(document->root(), [&](json::Value string, json::Value name) {
      add(name.text(), string.text());
    });
    return text;
  }
  for (const std::string_view field : split(body, '&'))
    add(field.substr(0, field.find('=')), field);
  return text;
}

// So that the new tokens are masked from now on, whether or not they reach a protected file.
void learn_tokens(std::string_view reply, guard::Guard& guard) {
  const auto document = json::Document::parse(reply);
  if (!document) return;
  for (const json::Member member : document->root().members()) {
    if (lowercase(member.key.text()).ends_with("token") && !member.value.contents().empty()) {
      guard.conceal(member.value.text());
    }
  }
}

class RoutedInspector final : public Inspector {
 public:
  explicit RoutedInspector(Gateway gateway) : gateway_(std::move(gateway)) {}

  Result<> start(const InspectedRoutes& routes) {
    on_login_ = routes.on_login;
    std::set<std::string> domains;
    for (auto [texts, patterns] : {std::pair(&routes.guarded, &guarded_),
                                   {&routes.logins, &logins_},
                                   {&routes.renewals, &renewals_}}) {
      for (const std::string& text : *texts) {
        Result<RoutePattern> pattern = RoutePattern::parse(text);
        if (!pattern) {
          return fail(R"(the route "{}" cannot be inspected: {})", printable(text),
                      pattern.error().message);
        }
        domains.insert(pattern->domain());
        patterns->push_back(*std::move(pattern));
      }
    }
    if (domains.empty()) return {};
    ECLUSE_ASSIGN(client_, http::Client::create());
    ECLUSE_ASSIGN(tls_, http::TlsServer::create(std::vector(domains.begin(), domains.end())));
    return {};
  }

  [[nodiscard]] Result<Environment> variables(const Environment& inherited,
                                              const Store& store) const override {
    Environment set;
    if (!tls_) return set;
    ECLUSE_ASSIGN(const http::Curl* curl, http::Curl::load());
    const auto own = [&](const char* name, const std::string& otherwise) {
      const auto found = inherited.find(name);
      return found == inherited.end() || found->second.empty() ? otherwise : found->second;
    };
    std::map<std::string, fs::path> copies;
    const auto extend = [&](const char* name, const std::string& original) -> Result<> {
      if (!copies.contains(original)) {
        ECLUSE_ASSIGN(fs::path copy, store(fmt::format("trusted-{}.crt", copies.size()),
                                           certificates_in(original) + tls_->authority()));
        copies[original] = std::move(copy);
      }
      set[name] = copies[original];
      return {};
    };
    for (const char* name : kAddingVariables) ECLUSE_TRY(extend(name, own(name, "")));
    const std::string roots = own("SSL_CERT_FILE", http::system_bundle(*curl));
    for (const char* name : kReplacingVariables) ECLUSE_TRY(extend(name, own(name, roots)));
    return set;
  }

  [[nodiscard]] Claim claim(const Destination& destination) const override {
    const auto is_there = [&](const RoutePattern& route) { return route.matches(destination); };
    if (std::ranges::any_of(guarded_, is_there)) return Claim::kProvider;
    if (std::ranges::any_of(renewals_, is_there)) return Claim::kRenewal;
    return std::ranges::any_of(logins_, is_there) ? Claim::kLogin : Claim::kNone;
  }

  void serve(int socket, std::string_view received, const Destination& destination,
             Gate& gate) const override {
    const Result<> served =
        tls_->serve(socket, received, destination.host.name, [&](http::Exchange& exchange) {
          const Verdict<> handled = handle(exchange, destination, gate);
          if (handled) return;
          exchange.respond(
              {handled.error().status, {{"Content-Type", "text/plain; charset=utf-8"}}},
              fmt::format("ecluse: {}\n", handled.error().message));
        });
    if (served) return;
    gate.refuse(connection_to(destination),
                fmt::format("ecluse inspects that host, and TLS failed ({}). The program must "
                            "speak HTTP/1.1, and trust the file in SSL_CERT_FILE",
                            served.error().message));
  }

 private:
  Verdict<> handle(http::Exchange& exchange, const Destination& destination, Gate& gate) const {
    const http::RequestHead& head = exchange.head();
    const std::string subject = "A request to " + destination.text();
    if (const Result<> plain = check_unambiguous(destination, head); !plain) {
      return gate.refuse(subject, plain.error().message, 400);
    }
    const auto is_asked = [&](const RoutePattern& route) {
      return route.matches(destination) && route.matches(head);
    };
    const std::string origin =
        "https://" + (destination.port == kHttpsPort ? destination.host.name : destination.text());
    if (std::ranges::any_of(logins_, is_asked) || std::ranges::any_of(renewals_, is_asked))
      return pass(kLogin, exchange, destination, origin, gate);
    // With this status, and no other, Codex falls back at once.
    if (lowercase(http::find_header(head.headers, "upgrade").value_or("")) == "websocket") {
      return tl::unexpected(Refusal{426, "A WebSocket cannot be read: use plain HTTP."});
    }
    if (claim(destination) == Claim::kRenewal && gate.is_allowed_whole(destination))
      return pass(kAllowed, exchange, destination, origin, gate);
    if (std::ranges::none_of(guarded_, is_asked)) {
      return gate.refuse(
          subject,
          fmt::format(
              R"(only listed routes pass there. To allow it, add "{}" to the setting egress.inspect)",
              RoutePattern::describe(destination, head)));
    }
    gateway_(exchange, origin);
    return {};
  }

  Verdict<> pass(const Passage& passage, http::Exchange& exchange, const Destination& destination,
                 const std::string& origin, Gate& gate) const {
    const http::RequestHead& head = exchange.head();
    const std::string subject = std::string(passage.name) + destination.text();
    const auto body = exchange.read_body(passage.largest_request);
    if (!body) return gate.refuse(subject, body.error().message, body.error().status);
    ECLUSE_TRY(gate.check_for_secrets(subject, without_login(head, *body)));

    const Result<> passed =
        client_
            ->send({head.method, origin + head.target, http::end_to_end(head.headers)}, *body,
                   exchange.socket())
            .and_then([&](const auto& transfer) {
              return answer(passage, exchange, *body, *transfer, gate.guard());
            });
    if (!passed) return gate.unreachable(destination, passed.error());
    return {};
  }

  Result<> answer(const Passage& passage, http::Exchange& exchange, std::string_view body,
                  http::Transfer& transfer, guard::Guard& guard) const {
    using Event = http::Transfer::Event;
    http::Buffer reply;
    for (Event event = Event::kHead; event != Event::kEnd;) {
      ECLUSE_ASSIGN(event, transfer.next(kLoginPatience));
      if (event == Event::kAbandoned) return {};
      if (event == Event::kIdle) return fail("it sent nothing for {} s", kLoginPatience.count());
      if (event == Event::kData) reply.append(transfer.data());
      if (reply.size() > passage.largest_reply)
        return fail("its reply is larger than {} MiB", passage.largest_reply / kMiB);
    }
    if (passage.is_login) {
      learn_tokens(reply.view(), guard);
      if (on_login_ && transfer.head().status == 200)
        on_login_(exchange.head(), body, reply.view());
    }
    exchange.respond({transfer.head().status, http::end_to_end(transfer.head().headers)},
                     reply.view());
    return {};
  }

  Gateway gateway_;
  decltype(InspectedRoutes::on_login) on_login_;
  std::vector<RoutePattern> guarded_;
  std::vector<RoutePattern> logins_;
  std::vector<RoutePattern> renewals_;
  std::unique_ptr<http::Client> client_;
  std::unique_ptr<http::TlsServer> tls_;
};

}  // namespace

Result<std::unique_ptr<Inspector>> Inspector::create(const InspectedRoutes& routes,
                                                     Gateway gateway) {
  auto inspector = std::make_unique<RoutedInspector>(std::move(gateway));
  ECLUSE_TRY(inspector->start(routes));
  return inspector;
}

}  // namespace ecluse::egress
