#include "mcp/client.h"

#include <algorithm>
#include <csignal>
#include <map>
#include <optional>
#include <set>

#include "dialects/mcp.h"
#include "mcp/streams.h"

namespace ecluse::mcp {
namespace {

namespace wire = dialects::mcp;
using namespace std::chrono_literals;
using wire::Message;

constexpr std::string_view kIdentity = R"({"name":"ecluse","version":")" ECLUSE_VERSION R"("})";

class ToolClient final : public Client {
 public:
  explicit ToolClient(std::chrono::milliseconds patience) : patience_(patience) {}

  ~ToolClient() override {
    if (!connection_) return;
    sendings_.start([this] { connection_->finish(); });
    std::unique_lock lock(mutex_);
    const auto has_ended = [&] { return ending_.has_value(); };
    if (!changed_.wait_for(lock, 2s, has_ended)) connection_->signal(SIGKILL);
    changed_.wait(lock, has_ended);
  }

  Result<> open(const Address& address) {
    const std::lock_guard lock(mutex_);
    ECLUSE_ASSIGN(connection_,
                  Connection::open(address, {.message = std::bind_front(&ToolClient::receive, this),
                                             .ended = std::bind_front(&ToolClient::end, this)}));
    return {};
  }

  Result<> agree_on_version() {
    // Some older servers never answer a method that they do not know.
    if (discover(std::min<std::chrono::milliseconds>(patience_, 3s))) return {};
    version_.clear();
    ECLUSE_ASSIGN(
        const std::string text,
        request("initialize",
                fmt::format(R"("protocolVersion":"{}","capabilities":{{}},"clientInfo":{})",
                            wire::kHandshakeVersions[0], kIdentity),
                patience_));
    ECLUSE_ASSIGN(const Message answer, Message::read(text));
    // It may only have been slow to start.
    if (answer.error() && discover(patience_)) return {};
    ECLUSE_TRY(check(answer, "initialize"));
    version_ = answer.result()["protocolVersion"].text();
    if (std::ranges::count(wire::kHandshakeVersions, version_) == 0) {
      return fail("the MCP server speaks version \"{}\" of the protocol, and ecluse does not",
                  version_);
    }
    connection_->send(wire::write_request("", "notifications/initialized", ""));
    return {};
  }

  [[nodiscard]] const std::string& version() const override { return version_; }

  Result<std::vector<Tool>> list_tools() override {
    constexpr int kMostPages = 1000;
    std::vector<Tool> tools;
    std::set<std::string> names;
    std::set<std::string> cursors;
    std::string params;
    for (int page = 0; page < kMostPages; ++page) {
      ECLUSE_ASSIGN(const std::string text, request("tools/list", params, patience_));
      ECLUSE_ASSIGN(const Message answer, Message::read(text));
      ECLUSE_TRY(check(answer, "tools/list"));
      for (const json::Value tool : answer.result()["tools"].elements()) {
        if (!names.insert(tool["name"].text()).second) continue;
        tools.push_back({tool["name"].text(), tool["description"].text(),
                         std::string(tool["inputSchema"].raw())});
      }
      const json::Value cursor = answer.result()["nextCursor"];
      // An empty cursor is a cursor, but some servers mean none, and then start again.
      if (!cursor.is_string() || !cursors.insert(cursor.text()).second) return tools;
      params = fmt::format(R"("cursor":{})", cursor.raw());
    }
    return fail("the MCP server's list of tools has more than {} pages", kMostPages);
  }

  Result<ToolResult> call_tool(std::string_view name, std::string_view arguments) override {
    const auto parsed = json::Document::parse(arguments);
    if (!parsed || !parsed->root().is_object())
      return fail("a tool's arguments must be a JSON object");
    ECLUSE_ASSIGN(const std::string text,
                  request("tools/call",
                          fmt::format(R"("name":{},"arguments":{})", json::quote(name), arguments),
                          patience_));
    ECLUSE_ASSIGN(const Message answer, Message::read(text));
    ECLUSE_TRY(check(answer, name));
    ToolResult result{.failed = answer.result()["isError"].raw() == "true",
                      .structured = std::string(answer.result()["structuredContent"].raw())};
    for (const json::Value block : answer.result()["content"].elements()) {
      const json::Value words = block["text"] ? block["text"] : block["resource"]["text"];
      if (words) result.text += (result.text.empty() ? "" : "\n") + words.text();
    }
    return result;
  }

 private:
  static Result<> check(const Message& answer, std::string_view what) {
    if (answer.error()) return fail("{} failed: {}", what, answer.error()["message"].text());
    if (answer.result()["resultType"].is("input_required")) {
      return fail("{} needs input from a person or a model, which ecluse cannot give", what);
    }
    return {};
  }

  bool discover(std::chrono::milliseconds patience) {
    version_ = wire::kStatelessVersion;
    const std::string text = request("server/discover", "", patience).value_or("");
    const Result<Message> answer = Message::read(text);
    if (!answer) return false;
    bool speaks_it = false;
    for (const json::Value version : answer->result()["supportedVersions"].elements()) {
      speaks_it |= version.is(wire::kStatelessVersion);
    }
    return speaks_it;
  }

  Result<std::string> request(std::string_view method, std::string params,
                              std::chrono::milliseconds patience) {
    if (version_ == wire::kStatelessVersion) {
      params += fmt::format(
          R"({0}"_meta":{{"{1}protocolVersion":"{2}","{1}clientCapabilities":{{}},"{1}clientInfo":{3}}})",
          params.empty() ? "" : ",", "io.modelcontextprotocol/", version_, kIdentity);
    }
    const auto deadline = std::chrono::steady_clock::now() + patience;
    std::unique_lock lock(mutex_);
    const std::string id = std::to_string(++last_id_);
    const std::string& awaited = answers_[id];
    lock.unlock();
    // Sending may block, and the time runs all the same.
    sendings_.start(
        [this, text = wire::write_request(id, method, params)] { connection_->send(text); });
    lock.lock();
    changed_.wait_until(lock, deadline, [&] { return !awaited.empty() || ending_; });
    std::string answer = std::move(answers_.extract(id).mapped());
    if (!answer.empty()) return answer;
    if (ending_) return fail("the MCP server ended with status {}", *ending_);
    lock.unlock();
    if (method.starts_with("tools/")) {
      sendings_.start([this, id] {
        connection_->send(
            wire::write_request("", "notifications/cancelled", R"("requestId":)" + id));
      });
    }
    return fail("the MCP server did not answer {} within {} ms", method, patience.count());
  }

  void receive(std::string_view text) {
    const Result<Message> message = Message::read(text);
    if (!message) return;
    const std::string id = wire::key_of(message->id());
    std::unique_lock lock(mutex_);
    if (message->kind() == Message::Kind::kRequest) {
      lock.unlock();
      connection_->send(message->method().is("ping")
                            ? wire::write_result(id, "", false)
                            : wire::write_error(id, wire::kMethodNotFound, "Method not found"));
    } else if (const auto awaited = answers_.find(id); awaited != answers_.end()) {
      awaited->second = text;
      changed_.notify_all();
    }
  }

  void end(int status) {
    const std::lock_guard lock(mutex_);
    ending_ = shell_status(status);
    changed_.notify_all();
  }

  const std::chrono::milliseconds patience_;
  std::string version_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::string, std::string> answers_;  // Empty while awaited.
  std::int64_t last_id_ = 0;
  std::optional<int> ending_;
  std::unique_ptr<Connection> connection_;
  Jobs sendings_;
};

}  // namespace

Result<std::unique_ptr<Client>> Client::connect(const Address& address,
                                                std::chrono::milliseconds patience) {
  auto client = std::make_unique<ToolClient>(patience);
  ECLUSE_TRY(client->open(address));
  ECLUSE_TRY(client->agree_on_version());
  return client;
}

}  // namespace ecluse::mcp
