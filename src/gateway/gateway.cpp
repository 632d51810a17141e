#include "gateway/gateway.h"

#include <algorithm>

#include "base/crypto.h"
#include "gateway/hook_route.h"
#include "gateway/relay.h"
#include "http/peer.h"

namespace ecluse::gateway {
namespace {

// The dialect of errors.
const dialects::Dialect& spoken_on(const Route& route, const Endpoint& endpoint = {}) {
  if (endpoint.dialect != nullptr) return *endpoint.dialect;
  const Provider* provider = provider_of(route);
  return *(provider != nullptr ? provider : provider_of({kOpenAiRoute}))->dialect;
}

// Whether a path starts with the whole segments of `prefix`. Anything but a slash after them would
// become a part of the upstream's host name.
bool lies_under(std::string_view path, std::string_view prefix) {
  return path.starts_with(prefix) && (path.size() == prefix.size() || path[prefix.size()] == '/');
}

std::string path_of(std::string_view route) {
  return route.empty() ? "" : "/" + std::string(route);
}

// A URL or a header cannot hold a marker, so a secret there stops the request.
Result<> check_head(guard::Guard& guard, std::string_view target, const http::Headers& headers) {
  const std::string path = lowercase(target.substr(0, target.find('?')));
  if (contains(path, "..") || contains(path, "%2e") || contains(target, "#")) {
    return fail("its path could lead outside the provider's base URL");
  }
  std::string text(target);
  if (const auto key = find_parameter(text, "key")) text.erase(key->begin, key->size());
  for (const http::Header& header : headers) {
    text +=
        fmt::format("\n{}: {}", header.name, is_credential_header(header.name) ? "" : header.value);
  }
  if (const auto kind = guard.find_secret(text)) {
    return fail("its URL or one of its headers holds a secret ({})", *kind);
  }
  return {};
}

}  // namespace

Gateway::Gateway(guard::Guard& guard, const config::Settings& settings)
    : guard_(guard), settings_(settings), token_("/" + to_hex(random_bytes(16))) {}

Result<std::unique_ptr<Gateway>> Gateway::start(guard::Guard& guard,
                                                const config::Settings& settings,
                                                const Options& options) {
  std::unique_ptr<Gateway> gateway(new Gateway(guard, settings));
  for (const Route& route : options.routes) {
    ECLUSE_ASSIGN(gateway->routes_.emplace_back(), checked(route));
  }
  gateway->overseer_ = options.overseer;
  ECLUSE_ASSIGN(gateway->client_, http::Client::create());
  gateway->asker_ = options.asker;
  gateway->find_key_ = options.find_key;
  gateway->port_ = options.port;
  gateway->own_user_only_ = options.own_user_only;
  if (options.adopts_listener) return gateway;
  ECLUSE_ASSIGN(
      gateway->server_,
      http::Server::start(options.port, std::bind_front(&Gateway::handle, gateway.get())));
  gateway->port_ = gateway->server_->port();
  return gateway;
}

Result<> Gateway::serve(Fd listener) {
  ECLUSE_ASSIGN(server_,
                http::Server::start(std::move(listener), std::bind_front(&Gateway::handle, this)));
  return {};
}

void Gateway::serve_origin(http::Exchange& exchange, std::string_view origin) {
  Route route = route_to_host(origin.substr(origin.rfind('/') + 1));
  for (const Route& known : routes_) {
    if (lies_under(known.upstream, route.upstream)) route.name = known.name;
  }
  forward(exchange, route, exchange.head().target);
}

std::vector<std::string> Gateway::upstreams() const {
  std::vector<std::string> urls;
  urls.reserve(routes_.size());
  for (const Route& route : routes_) urls.push_back(route.upstream);
  return urls;
}

std::string Gateway::url_of(std::string_view route) const {
  return fmt::format("http://127.0.0.1:{}{}{}", port_, token_, path_of(route));
}

std::vector<std::pair<std::string, std::string>> Gateway::base_urls() const {
  std::vector<std::pair<std::string, std::string>> urls;
  for (const Route& route : routes_) {
    const Provider* provider = provider_of(route);
    if (provider == nullptr || provider->route != route.name || provider->variable.empty())
      continue;
    urls.emplace_back(provider->variable, url_of(route.name));
  }
  return urls;
}

void Gateway::handle(http::Exchange& exchange) {
  if (own_user_only_ && !http::comes_from_own_user(exchange.socket())) {
    return respond_error(exchange, spoken_on({kAnthropicRoute}), 403,
                         "ecluse: this gateway serves only the user who started it");
  }
  std::string_view target = exchange.head().target;
  const bool has_token = equal_in_constant_time(target.substr(0, token_.size()), token_);
  target.remove_prefix(std::min(token_.size(), target.size()));
  // An overseen run has one route, and none of the gateway's other services.
  if (has_token && overseer_ != nullptr) return forward(exchange, routes_.at(0), target);
  if (has_token && target == kHookPath)
    return serve_hook(exchange, guard_, asker_, settings_.max_body_bytes);
  if (has_token && McpRoute{guard_, settings_, *client_, asker_, find_key_,
                            std::bind_front(&Gateway::run_beside, this)}
                       .serve(exchange, target))
    return;
  const Route* longest = nullptr;
  for (const Route& route : routes_) {
    if (lies_under(target, path_of(route.name)) &&
        (longest == nullptr || route.name.size() > longest->name.size())) {
      longest = &route;
    }
  }
  if (!has_token || longest == nullptr) {
    return respond_error(exchange, spoken_on({kAnthropicRoute}), 404,
                         "ecluse: use the whole base URL that it printed");
  }
  forward(exchange, *longest, target.substr(path_of(longest->name).size()));
}

void Gateway::run_beside(std::function<void()> work) {
  const std::lock_guard lock(beside_mutex_);
  std::erase_if(beside_, [](const std::future<void>& each) {
    return each.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  });
  beside_.push_back(std::async(std::launch::async, std::move(work)));
}

void Gateway::forward(http::Exchange& exchange, const Route& route, std::string_view target) {
  const http::RequestHead& asked = exchange.head();
  const Endpoint endpoint = find_endpoint(asked.method, target, asked.headers);
  const dialects::Dialect& dialect = spoken_on(route, endpoint);
  // On this status Codex turns to plain HTTP at once.
  if (lowercase(find_header(asked.headers, "upgrade").value_or("")) == "websocket") {
    return respond_error(exchange, dialect, 426, "ecluse cannot read a WebSocket: use plain HTTP");
  }
  const auto refuse = [&](std::string_view cause) {
    respond_error(exchange, dialect, dialect.refusal_status(),
                  guard_.report(fmt::format("ecluse did not send this request: {}", cause)));
  };
  http::RequestHead head{asked.method, route.upstream + std::string(target),
                         end_to_end(asked.headers)};
  const auto body = exchange.read_body(settings_.max_body_bytes);
  if (!body) {
    return refuse(body.error().message +
                  (body.error().status == 413 ? "; the setting is gateway.max_body_mb" : ""));
  }
  if (const Result<> checked = check_head(guard_, target, head.headers); !checked) {
    return refuse(checked.error().message);
  }
  if (const Result<> admitted =
          overseer_ != nullptr ? overseer_->admit(asked, target, *body) : Result<>();
      !admitted) {
    return refuse(admitted.error().message);
  }

  Relay relay(exchange, guard_, dialect, keys_);
  const guard::Ask ask = [&](const approval::Question& question) {
    if (asker_ == nullptr) return approval::Answer::kNobody;
    return asker_->ask(question, [&] { return relay.keep_agent_waiting(); });
  };
  Result<guard::Turn> turn;
  if (!body->empty() || endpoint.is_model_call) {
    // A stored reply is fetched with no body, and is judged like any other.
    const bool fetches = body->empty() && head.method == "GET";
    turn = guard_.inspect(endpoint.dialect, fetches ? "{}" : *body, ask);
  }
  if (!turn) return refuse(turn.error().message);
  if (overseer_ != nullptr && turn->judge) turn->judge = overseer_->watch(std::move(turn->judge));

  if (endpoint.may_use_key) keys_.put_in(route, head);
  forwarded_ += body->empty() ? 0 : 1;
  if (turn->later_work) run_beside(std::move(turn->later_work));
  // A reply that is not streamed is silent until it is complete.
  const int slowness = endpoint.is_model_call && !turn->streamed ? 3 : 1;
  relay.run(*client_, {.head = std::move(head),
                       .body = turn->edited_body ? *turn->edited_body : *body,
                       .judge = endpoint.is_model_call ? turn->judge.get() : nullptr,
                       .patience = settings_.upstream_timeout * slowness});
}

}  // namespace ecluse::gateway
