#include "gateway/mcp_route.h"

#include <algorithm>

#include "dialects/event_stream.h"
#include "dialects/mcp.h"
#include "http/route.h"
#include "secrets/vault.h"

namespace ecluse::gateway {
namespace {

namespace wire = dialects::mcp;

void judge(const McpRoute& route, http::Exchange& exchange) {
  bool has_begun = false;
  const guard::Ask ask = [&](const approval::Question& question) {
    if (route.asker == nullptr) return approval::Answer::kNobody;
    has_begun = has_begun || exchange.start({});
    return route.asker->ask(question, [&] { return exchange.write("\n"); });
  };
  const auto body = exchange.read_body(wire::kLargestMessage + kMiB);
  auto verdict =
      (body ? guard::McpTraffic::decode(*body) : fail("{}", body.error().message))
          .and_then([&](const auto& traffic) { return route.guard.judge_mcp(traffic, ask); });
  const std::string answer = verdict ? static_cast<char>(verdict->outcome) + verdict->text
                                     : '!' + route.guard.report(verdict.error().message);
  if (verdict && verdict->later_work) route.run_beside(std::move(verdict->later_work));
  if (!has_begun) return exchange.respond({}, answer);
  if (exchange.write(answer)) exchange.finish();
}

// A server may repeat the key that it was sent. Only that one is looked for: an echo of anything
// else would tell the sandbox what is a known value.
class KeyRemover {
 public:
  explicit KeyRemover(std::string_view key) { vault_.add(key, "key"); }

  std::string operator()(std::string_view text) const {
    std::vector<Splice> splices;
    for (const auto& hit : vault_.find(text)) splices.push_back({hit.span, "[key withheld]"});
    std::ranges::sort(splices, {}, [](const Splice& each) { return each.span.begin; });
    std::vector<Splice> merged;
    for (Splice& each : splices) {
      if (merged.empty() || merged.back().span.end < each.span.begin) merged.push_back(each);
      merged.back().span.end = std::max(merged.back().span.end, each.span.end);
    }
    return splice(text, merged);
  }

 private:
  secrets::Vault vault_;
};

http::Headers protocols_own(http::Headers headers) {
  std::erase_if(headers, [](const http::Header& header) {
    const std::string name = lowercase(header.name);
    return !name.starts_with("mcp-") && name != "accept" && name != "content-type" &&
           name != "last-event-id" && name != "user-agent" && name != "www-authenticate";
  });
  return headers;
}

Result<> bring_back(http::Transfer& transfer, http::Exchange& exchange, const KeyRemover& cleaned,
                    bool& streams) {
  http::ResponseHead head;
  std::string whole;
  dialects::EventReader events(wire::kLargestMessage);
  for (;;) {
    using enum http::Transfer::Event;
    ECLUSE_ASSIGN(const auto event, transfer.next(std::chrono::milliseconds::max()));
    if (event == kAbandoned) return {};
    if (event == kHead) {
      head = {transfer.head().status, protocols_own(transfer.head().headers)};
      for (http::Header& header : head.headers) header.value = cleaned(header.value);
      streams = contains(lowercase(find_header(head.headers, "content-type").value_or("")),
                         "text/event-stream");
      if (streams) exchange.start(head);
    } else if (event == kData && streams) {
      ECLUSE_TRY(events.feed(transfer.data(), [&](const dialects::Event& each) {
        exchange.write(cleaned(each.raw));
        return Result<>();
      }));
    } else if (event == kData) {
      whole += transfer.data();
      if (whole.size() > wire::kLargestMessage) return fail("the MCP server's reply is too large");
    } else if (event == kEnd) {
      streams ? exchange.finish() : exchange.respond(head, cleaned(whole));
      return {};
    }
  }
}

Result<> relay(const McpRoute& route, http::Exchange& exchange, bool& streams) {
  const http::RequestHead& asked = exchange.head();
  const auto bound = std::ranges::find_if(route.settings.mcp_keys, [&](const config::McpKey& key) {
    return find_header(asked.headers, McpRoute::kKeyHeader) == key.name &&
           find_header(asked.headers, McpRoute::kUrlHeader) == key.url;
  });
  if (bound == route.settings.mcp_keys.end()) {
    return fail(
        "in the sandbox, a stored key goes only to the URL that an [[mcp.key]] table of the "
        "user's own settings names for it");
  }
  if (asked.method != "POST" && asked.method != "GET" && asked.method != "DELETE") {
    return fail("MCP has no such HTTP method");
  }
  if (!route.find_key) return fail("this gateway has no stored keys");
  ECLUSE_ASSIGN(const std::string_view key, route.find_key(bound->name));
  http::RequestHead head{asked.method, bound->url, protocols_own(asked.headers)};
  ECLUSE_ASSIGN(head.headers.emplace_back(), key_header(bound->url, bound->header, key));
  const auto body = exchange.read_body(wire::kLargestMessage);
  if (!body) return fail("{}", body.error().message);
  ECLUSE_ASSIGN(const auto transfer, route.client.send(head, *body, exchange.socket()));
  return bring_back(*transfer, exchange, KeyRemover(key), streams);
}

}  // namespace

bool McpRoute::serve(http::Exchange& exchange, std::string_view path) const {
  if (path == kJudgePath) {
    judge(*this, exchange);
    return true;
  }
  if (path != kServerPath) return false;
  bool streams = false;
  if (const Result<> relayed = relay(*this, exchange, streams); !relayed && !streams) {
    const std::string why =
        guard.report("ecluse did not reach an MCP server: " + relayed.error().message);
    exchange.respond({403, {{"Content-Type", "application/json"}}},
                     wire::write_error("", wire::kInternalError, why));
  }
  return true;
}

Result<http::Header> key_header(const std::string& url, std::string_view header,
                                std::string_view key) {
  ECLUSE_ASSIGN(const http::Curl* curl, http::Curl::load());
  ECLUSE_ASSIGN(const http::Route route, http::route_to(*curl, url));
  const bool is_loopback = route.proxy == "";
  if (!route.secure && !is_loopback) {
    return fail("a key would travel to {} in clear: use an https:// URL", route.name);
  }
  if (!header.empty() && !http::is_token(header)) return fail("that is no header's name");
  if (!http::is_header_value(key)) return fail("the key has a character that no header can hold");
  if (header.empty()) return http::Header{"Authorization", fmt::format("Bearer {}", key)};
  return http::Header{std::string(header), std::string(key)};
}

}  // namespace ecluse::gateway
