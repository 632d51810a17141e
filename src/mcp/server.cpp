#include "mcp/server.h"

#include <algorithm>

#include "dialects/mcp.h"
#include "mcp/streams.h"

namespace ecluse::mcp {
namespace {

namespace wire = dialects::mcp;

constexpr std::string_view kNotCached = R"(,"ttlMs":0,"cacheScope":"private")";

std::string list(const std::vector<Server::Offer>& offers) {
  std::string tools;
  for (const auto& [tool, call] : offers) {
    tools += fmt::format(R"({}{{"name":{},"description":{},"inputSchema":{},"_meta":{}}})",
                         tools.empty() ? "" : ",", json::quote(tool.name),
                         json::quote(tool.description), tool.input_schema, tool.meta);
  }
  return fmt::format(R"("tools":[{}])", tools);
}

}  // namespace

std::string Server::answer(std::string_view message) const {
  const Result<wire::Message> request = wire::Message::read(message);
  if (!request) return wire::write_error("", wire::kParseError, request.error().message);
  if (request->kind() != wire::Message::Kind::kRequest) return {};
  const std::string id = wire::key_of(request->id());
  const json::Value method = request->method();
  const bool stateless = request->version().is_string();
  if (stateless && !request->version().is(wire::kStatelessVersion)) {
    return wire::write_error(id, wire::kUnsupportedVersion, "Unsupported protocol version",
                             fmt::format(R"({{"requested":{},"supported":["{}"]}})",
                                         request->version().raw(), wire::kStatelessVersion));
  }
  const auto result = [&](const std::string& members) {
    return wire::write_result(id, members, stateless);
  };
  const std::string identity =
      fmt::format(R"({{"name":{},"version":"{}"}})", json::quote(name), ECLUSE_VERSION);
  const std::string about = fmt::format(R"("capabilities":{{"tools":{{}}}},"instructions":{})",
                                        json::quote(instructions));

  if (method.is("server/discover") && stateless) {
    return result(fmt::format(
        R"({},"supportedVersions":["{}"],"_meta":{{"io.modelcontextprotocol/serverInfo":{}}}{})",
        about, wire::kStatelessVersion, identity, kNotCached));
  }
  if (method.is("initialize")) {
    const std::string wanted = request->params()["protocolVersion"].text();
    const bool is_known = std::ranges::count(wire::kHandshakeVersions, wanted) > 0;
    return result(fmt::format(R"({},"protocolVersion":"{}","serverInfo":{})", about,
                              is_known ? wanted : wire::kHandshakeVersions[0], identity));
  }
  if (method.is("ping")) return result("");
  if (method.is("tools/list")) return result(list(offers).append(stateless ? kNotCached : ""));
  if (!method.is("tools/call"))
    return wire::write_error(id, wire::kMethodNotFound, "Method not found");

  const auto offer = std::ranges::find_if(
      offers, [&](const Offer& each) { return request->subject().is(each.tool.name); });
  const json::Value arguments = request->params()["arguments"];
  if (offer == offers.end()) return wire::write_error(id, wire::kInvalidParams, "Unknown tool");
  const ToolResult done = offer->call(arguments.is_object() ? arguments : json::Value());
  return result(wire::text_content(done.text, done.failed) +
                (done.structured.empty() ? "" : R"(,"structuredContent":)" + done.structured));
}

void Server::serve(int input, int output) const {
  LineWriter writer(output);
  read_lines(input, Alarm(), [&](std::string_view line) {
    if (const std::string response = answer(line); !response.empty()) writer.write(response);
  });
}

}  // namespace ecluse::mcp
