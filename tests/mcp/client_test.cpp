#include "mcp/client.h"

#include <gtest/gtest.h>

#include <csignal>

#include "dialects/event_stream.h"
#include "dialects/mcp.h"
#include "http/server.h"
#include "mcp/server.h"

namespace ecluse::mcp {
namespace {

namespace wire = dialects::mcp;
using namespace std::chrono_literals;

Server shop() {
  const Tool tool{"price", "Gives a price",
                  R"({"type":"object","properties":{"of":{"type":"string","x-mcp-header":"Of"}}})"};
  return {"shop", "Ask for prices.", {{tool, [](json::Value arguments) {
                                         return ToolResult{arguments["of"].text() + ": 3", false,
                                                           R"({"euros":3})"};
                                       }}}};
}

// Whatever `intercept` does not answer itself, the shop does.
using Intercept = std::function<bool(http::Exchange&, const wire::Message&)>;

struct Site {
  explicit Site(const Intercept& intercept) {
    server = *http::Server::start(0, [intercept](http::Exchange& exchange) {
      const std::string_view body = exchange.read_body(kMiB).value_or("");
      const auto message = wire::Message::read(body);
      if (!message) return exchange.respond({405}, "");
      if (intercept(exchange, *message)) return;
      const std::string answer = shop().answer(body);
      exchange.respond({answer.empty() ? 202 : 200, {{"Content-Type", "text/event-stream"}}},
                       answer.empty() ? "" : dialects::write_event("message", answer));
    });
  }
  [[nodiscard]] Result<std::unique_ptr<Client>> connect() const {
    return Client::connect({.url = fmt::format("http://127.0.0.1:{}/mcp", server->port())}, 20s);
  }
  std::unique_ptr<http::Server> server;
};

TEST(McpClient, SpeaksTheStatelessEraAndMirrorsAnArgumentOfAToolThatItNeverListed) {
  const Site site([](http::Exchange& exchange, const wire::Message& message) {
    const http::Headers& headers = exchange.head().headers;
    EXPECT_EQ(find_header(headers, "mcp-method"), message.method().text());
    if (!message.subject() || find_header(headers, "mcp-param-of") == "=?base64?dGjDqQ==?=")
      return false;
    exchange.respond({400}, wire::write_error("", wire::kHeaderMismatch, "mismatch"));
    return true;
  });
  const auto client = site.connect().value();
  EXPECT_EQ(client->version(), "2026-07-28");
  const ToolResult result = client->call_tool("price", R"({"of":"thé"})").value();
  EXPECT_EQ(result.text, "thé: 3");
  EXPECT_EQ(result.structured, R"({"euros":3})");
  EXPECT_EQ(client->call_tool("other", "{}").error().message, "other failed: mismatch");
}

TEST(McpClient, FallsBackToTheHandshakeAndReadsAllPages) {
  const Site site([](http::Exchange& exchange, const wire::Message& message) {
    if (message.version()) {
      exchange.respond({400}, "no session");
    } else if (message.method().is("tools/list") && !message.params()["cursor"].is("2")) {
      exchange.respond({200},
                       wire::write_result(message.id().raw(),
                                          R"("tools":[{"name":"first"}],"nextCursor":"2")", false));
    } else {
      return false;
    }
    return true;
  });
  const auto client = site.connect().value();
  EXPECT_EQ(client->version(), "2025-11-25");
  const std::vector<Tool> tools = client->list_tools().value();
  ASSERT_EQ(tools.size(), 2);
  EXPECT_EQ(tools[0].name, "first");
  EXPECT_EQ(tools[1].description, "Gives a price");
}

TEST(McpClient, TakesAnEmptyCursorOnce) {
  const Site site([](http::Exchange& exchange, const wire::Message& message) {
    if (!message.method().is("tools/list")) return false;
    exchange.respond({200},
                     wire::write_result(message.id().raw(),
                                        R"("tools":[{"name":"only"}],"nextCursor":"")", true));
    return true;
  });
  EXPECT_EQ(site.connect().value()->list_tools().value().size(), 1);
}

TEST(McpClient, SaysWhyAProgramGivesNoAnswer) {
  const auto failure = [](const std::string& script, std::chrono::milliseconds patience) {
    return Client::connect({.command = {{"sh", "-c", script}}}, patience).error().message;
  };
  std::signal(SIGPIPE, SIG_IGN);
  EXPECT_EQ(failure("exit 3", 20s), "the MCP server ended with status 3");
  EXPECT_EQ(failure("cat >/dev/null", 20ms),
            "the MCP server did not answer initialize within 20 ms");
}

TEST(McpMessage, HidesNoTextInItsVersion) {
  const auto message = wire::Message::read(R"({"jsonrpc":"X","id":1,"result":{}})").value();
  EXPECT_TRUE(wire::label(message, "ping").back().string.is("X"));
}

TEST(McpMessage, RefusesWhatReadersCouldDisagreeOn) {
  for (const std::string_view text :
       {R"({"id":1,"method":"a","method":"b"})", R"({"id":1,"method":"a","result":{}})",
        R"({"id":1,"method":"tools/call","params":{"name":"a","n\u0061me":"b"}})",
        R"({"id":null,"method":"a"})", R"({"result":{}})", "{}", "[]", "3",
        R"({"id":1,"result":NaN})"}) {
    EXPECT_FALSE(wire::Message::read(text)) << text;
  }
}

}  // namespace
}  // namespace ecluse::mcp
