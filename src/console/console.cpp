#include "console/console.h"

#include <netinet/in.h>

#include <algorithm>
#include <array>

#include "base/crypto.h"
#include "base/percent.h"
#include "egress/console_port.h"
#include "egress/outside.h"
#include "http/acceptor.h"

namespace ecluse::data {
// A file of web/app. Empty if there is none of that name.
std::string_view web_asset(std::string_view name);
}  // namespace ecluse::data

namespace ecluse::console {
namespace {

constexpr std::size_t kLargestBody = 4 * kMiB;
constexpr std::string_view kJson = "application/json";
constexpr std::string_view kEventStream = "text/event-stream";

// With Trusted Types and no policy, the browser refuses to turn any string into markup.
constexpr const char* kPolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'";

template <Task Shared::* kTask>
Result<Json> get_task(const Request& request) {
  return (request.shared.*kTask).status();
}

template <Task Shared::* kTask>
Result<Json> cancel_task(const Request& request) {
  (request.shared.*kTask).cancel();
  return Json();
}

struct Route {
  std::string_view name;
  Result<Json> (*handle)(const Request&);
};

constexpr auto kRoutes = std::to_array<Route>({
    {"GET /api/workspaces", get_workspaces},
    {"GET /api/runs", get_runs},
    {"GET /api/events", get_events},
    {"GET /api/counts", get_counts},
    {"GET /api/secrets", get_secrets},
    {"GET /api/questions", get_questions},
    {"POST /api/answer", post_answer},
    {"GET /api/triage", get_triage},
    {"GET /api/scan", get_task<&Shared::scan>},
    {"POST /api/scan", post_scan},
    {"POST /api/scan/cancel", cancel_task<&Shared::scan>},
    {"POST /api/inspect", post_inspect},
    {"GET /api/settings", get_settings},
    {"POST /api/settings/value", post_setting},
    {"POST /api/settings/list", post_list},
    {"POST /api/settings/key", post_key},
    {"GET /api/model", get_task<&Shared::download>},
    {"POST /api/model", post_model},
    {"POST /api/model/cancel", cancel_task<&Shared::download>},
});

http::ResponseHead head_for(int status, std::string_view type) {
  return {status,
          {{"Content-Type", fmt::format("{}; charset=utf-8", type)},
           {"Content-Security-Policy", kPolicy},
           {"X-Content-Type-Options", "nosniff"},
           {"Referrer-Policy", "no-referrer"},
           {"Cross-Origin-Opener-Policy", "same-origin"},
           {"Cross-Origin-Resource-Policy", "same-origin"},
           {"Cache-Control", "no-store"}}};
}

void refuse(http::Exchange& exchange, int status, std::string_view why) {
  exchange.respond(head_for(status, kJson), object({{"error", why}}).text);
}

// The app's own files hold no data, and a browser asks for them before the token can be sent.
void serve_asset(http::Exchange& exchange, std::string_view path) {
  const std::string_view name = path == "/" ? "index.html" : path.substr(1);
  const std::string_view content = data::web_asset(name);
  if (content.empty()) return refuse(exchange, 404, "there is no such page");
  const std::string_view type = name.ends_with(".js")    ? "text/javascript"
                                : name.ends_with(".css") ? "text/css"
                                : name.ends_with(".svg") ? "image/svg+xml"
                                                         : "text/html";
  exchange.respond(head_for(200, type), content);
}

void serve_api(Shared& shared, http::Exchange& exchange, std::string_view path, std::string query) {
  const http::RequestHead& head = exchange.head();
  const auto* route =
      std::ranges::find(kRoutes, fmt::format("{} {}", head.method, path), &Route::name);
  if (route == kRoutes.end()) return refuse(exchange, 404, "there is no such route");

  const auto body = exchange.read_body(kLargestBody);
  if (!body) return refuse(exchange, body.error().status, body.error().message);
  const auto document = json::Document::parse(head.method == "POST" ? *body : "{}");
  if (!document) return refuse(exchange, 400, "the body is not JSON: " + document.error().message);

  Request request{.shared = shared, .exchange = exchange, .body = document->root()};
  std::ranges::replace(query, '+', ' ');
  for (const std::string_view pair : split(query, '&')) {
    const std::size_t equals = pair.find('=');
    if (equals == std::string_view::npos) continue;
    request.query.emplace(pair.substr(0, equals), percent_decoded(pair.substr(equals + 1)));
  }

  if (route->handle == get_events && find_header(head.headers, "Accept") == kEventStream) {
    const Result<> streamed = stream_events(request, head_for(200, kEventStream));
    if (!streamed) refuse(exchange, 400, streamed.error().message);
    return;
  }
  const Result<Json> reply = route->handle(request);
  if (!reply) return refuse(exchange, 400, reply.error().message);
  exchange.respond(head_for(200, kJson), reply->text);
}

}  // namespace

Console::Console(const config::Locations& locations, std::uint16_t port)
    : shared_{locations},
      port_(port),
      token_(to_hex(random_bytes(24))),
      doorway_(locations.state / fmt::format("console-{}.html", port)) {}

Console::~Console() { remove_doorway(); }

Result<std::unique_ptr<Console>> Console::start(const config::Locations& locations,
                                                std::uint16_t port) {
  ECLUSE_TRY(make_private_folder(locations.state));
  ECLUSE_ASSIGN(Fd listener, http::listen_on_loopback(port));
  sockaddr_in address{};
  socklen_t size = sizeof address;
  if (::getsockname(listener.get(), reinterpret_cast<sockaddr*>(&address), &size) != 0) {
    return fail_errno("serve on", "a socket");
  }
  std::unique_ptr<Console> console(new Console(locations, ntohs(address.sin_port)));
  ECLUSE_ASSIGN(console->claim_, egress::claim_console_port(console->port_));
  ECLUSE_ASSIGN(
      console->server_,
      http::Server::start(std::move(listener), std::bind_front(&Console::handle, &*console)));
  return console;
}

std::string Console::link() const {
  return fmt::format("http://127.0.0.1:{}/#token={}", port_, token_);
}

// Any user can read a command line, so the browser is given a private file that leads to the link.
Result<> Console::open_browser() {
  const auto browser = environment_variable("BROWSER");
  if (!browser && !environment_variable("DISPLAY") && !environment_variable("WAYLAND_DISPLAY")) {
    return {};
  }
  const std::string page = fmt::format(
      R"(<!doctype html><title>ecluse</title><meta http-equiv="refresh" content="0;url={}">)",
      link());
  ECLUSE_TRY(write_file(doorway_, page, 0600));
  // The browser must outlive the console, and its Ctrl-C.
  Command command = egress::outside_command(
      shared_.locations, {"setsid", "--fork", browser.value_or("xdg-open"), doorway_});
  command.output = Stream::kNull;
  ECLUSE_ASSIGN(Child starter, Child::start(command));
  starter.wait();
  return {};
}

void Console::remove_doorway() const {
  std::error_code absent;
  fs::remove(doorway_, absent);
}

// Host stops a site whose name was pointed at 127.0.0.1, and Origin every other site and port.
bool Console::is_own_origin(const http::Headers& headers) const {
  const std::string host(find_header(headers, "Host").value_or(""));
  const std::string port = port_ == 80 ? "" : fmt::format(":{}", port_);
  const auto origin = find_header(headers, "Origin");
  return (host == "127.0.0.1" + port || host == "localhost" + port) &&
         (!origin || *origin == "http://" + host);
}

void Console::handle(http::Exchange& exchange) {
  const http::RequestHead& head = exchange.head();
  const std::string_view target = head.target;
  if (!is_own_origin(head.headers) || !target.starts_with('/')) {
    return refuse(exchange, 403, "the console answers only its own pages, at its own address");
  }
  const std::string_view path = target.substr(0, target.find('?'));
  if (head.method == "GET" && !path.starts_with("/api/")) return serve_asset(exchange, path);
  if (!equal_in_constant_time(find_header(head.headers, "Authorization").value_or(""),
                              "Bearer " + token_)) {
    return refuse(exchange, 401, "open the link that `ecluse console` printed");
  }
  std::call_once(entered_, [this] { remove_doorway(); });
  serve_api(shared_, exchange, path,
            std::string(target.substr(std::min(path.size() + 1, target.size()))));
}

}  // namespace ecluse::console
