#include "triage/agent_witness.h"

#include <algorithm>
#include <array>
#include <map>

#include "guard/marked_arguments.h"
#include "triage/agent.h"

namespace ecluse::triage {
namespace {

using dialects::ToolCall;
using Outcome = CommandRun::Outcome;

constexpr std::string_view kShell = "Bash";

// An image or a document may be given as a URL or a stored file's id, for the provider to fetch.
bool has_outside_source(json::Value content) {
  for (const json::Value block : content.elements()) {
    const json::Value source = block["source"];
    const json::Value type = source["type"];
    if (source.is_object() && !type.is("base64") && !type.is("text")) return true;
    if (block["image_url"] || block["file"] || has_outside_source(block["content"])) return true;
  }
  return false;
}

// Readers may disagree about which of the two counts.
bool repeats_a_name(json::Value value) {
  std::vector<std::string> names;
  for (const auto [name, member] : value.members()) {
    if (repeats_a_name(member)) return true;
    names.push_back(name.text());
  }
  for (const json::Value element : value.elements()) {
    if (repeats_a_name(element)) return true;
  }
  std::ranges::sort(names);
  return std::ranges::adjacent_find(names) != names.end();
}

// The provider would reach the network on the agent's behalf.
Result<> check_stays_at_provider(json::Value request) {
  if (repeats_a_name(request)) return fail("it repeats a member's name");
  for (const char* name :
       {"mcp_servers", "container", "plugins", "web_search_options", "models", "provider"}) {
    if (request[name]) return fail("an isolated agent may not use \"{}\"", name);
  }
  for (const json::Value tool : request["tools"].elements()) {
    if (tool["type"] && !tool["type"].is("custom")) {
      return fail("an isolated agent may use no tool that runs at the provider");
    }
  }
  if (has_outside_source(request["messages"]) || has_outside_source(request["system"])) {
    return fail("an isolated agent may not have the provider fetch anything");
  }
  return {};
}

// Claude Code takes a suffix such as [1m] for itself, and expands an alias such as sonnet.
bool is_named(std::string_view sent, std::string_view chosen) {
  const std::string_view name = chosen.substr(0, chosen.find('['));
  return sent == chosen || sent == name ||
         (sent.starts_with(fmt::format("claude-{}-", name)) && !contains(sent, ":"));
}

// Claude Code's own words come first, so a command's output cannot pass for them.
Outcome outcome_of(json::Value result) {
  if (result["is_error"].raw() != "true") return Outcome::kSucceeded;
  const std::string text = text_of_result(result);
  const std::string_view first = std::string_view(text).substr(0, text.find('\n'));
  constexpr std::array kDidNotRun = {"Exit code 126", "Exit code 127", "Exit code 137",
                                     "Exit code 143"};
  return first.starts_with("Exit code ") && std::ranges::count(kDidNotRun, first) == 0
             ? Outcome::kFailed
             : Outcome::kCouldNotRun;
}

}  // namespace

std::string text_of_result(json::Value block) {
  std::string text = block["content"].text();
  for (const json::Value part : block["content"].elements()) text += part["text"].text();
  return text;
}

class Witness::Judge final : public dialects::ReplyJudge {
 public:
  Judge(Witness& witness, std::unique_ptr<ReplyJudge> guard)
      : witness_(witness), guard_(std::move(guard)) {}

  Result<> prose(std::size_t block, std::string_view piece, bool last, std::string& out) override {
    count_reply();
    return guard_->prose(block, piece, last, out);
  }

  bool depends_on_others(const ToolCall& call) override { return guard_->depends_on_others(call); }

  Result<std::optional<ToolCall>> judge(const ToolCall& call) override {
    count_reply();
    const auto input = json::Document::parse(call.input);
    // Here a marker is only ever text. The guard would refuse it, or put back a value from a file
    // that the sandbox hides. A result has checks of its own.
    const bool goes_as_written =
        input && (call.tool == kWriteTool || !guard::marked_arguments(input->root()).empty());
    std::optional<ToolCall> instead;
    if (!goes_as_written) {
      ECLUSE_ASSIGN(instead, guard_->judge(call));
    }
    // The guard refuses a call by renaming it.
    const bool is_delivered = !instead || instead->tool == call.tool;
    const std::lock_guard lock(witness_.mutex_);
    witness_.calls_.push_back(
        {call.id, call.tool, {input ? input->root()["command"].text() : ""}, is_delivered});
    return instead;
  }

 private:
  void count_reply() {
    if (std::exchange(is_counted_, true)) return;
    const std::lock_guard lock(witness_.mutex_);
    ++witness_.replies_;
  }

  Witness& witness_;
  std::unique_ptr<ReplyJudge> guard_;
  bool is_counted_ = false;
};

void Witness::expect_token(std::string token) {
  const std::lock_guard lock(mutex_);
  token_ = std::move(token);
}

Result<> Witness::admit(const http::RequestHead& head, std::string_view target,
                        std::string_view body) {
  if (target.ends_with("?beta=true")) target = target.substr(0, target.rfind('?'));
  if (head.method != "POST" ||
      (target != "/v1/messages" && target != "/v1/messages/count_tokens")) {
    return fail("an isolated agent may only post messages to its model");
  }
  ECLUSE_ASSIGN(const json::Document document, json::Document::parse(body));
  const json::Value request = document.root();
  ECLUSE_TRY(check_stays_at_provider(request));
  if (std::ranges::none_of(models_, std::bind_front(is_named, request["model"].text()))) {
    return fail("it is for another model than the chosen one, {}", models_[0]);
  }

  const std::lock_guard lock(mutex_);
  // With a key from the report, the code would end up in the reporter's account.
  for (const auto& [name, value] : head.headers) {
    if (gateway::is_credential_header(name) && !value.empty() && value != token_ &&
        value != "Bearer " + token_) {
      return fail("it carries another key than the chosen one");
    }
  }
  if (replies_ >= most_replies_) return fail("the model has had its turns (triage.max_turns)");
  was_asked_ = true;
  note_results(request);
  return {};
}

// The first word on a call stands. Some servers use an id again, so its last result is meant.
void Witness::note_results(json::Value request) {
  std::map<std::string, json::Value> results;
  for (const json::Value message : request["messages"].elements()) {
    for (const json::Value block : message["content"].elements()) {
      if (block["type"].is("tool_result")) results[block["tool_use_id"].text()] = block;
    }
  }
  for (Call& call : calls_) {
    const auto result = results.find(call.id);
    if (!call.is_open || result == results.end()) continue;
    call.is_open = false;
    call.run.outcome = outcome_of(result->second);
  }
}

std::unique_ptr<dialects::ReplyJudge> Witness::watch(std::unique_ptr<dialects::ReplyJudge> judge) {
  return std::make_unique<Judge>(*this, std::move(judge));
}

std::vector<CommandRun> Witness::commands() const {
  const std::lock_guard lock(mutex_);
  std::vector<CommandRun> commands;
  for (const Call& call : calls_) {
    if (call.tool == kShell) commands.push_back(call.run);
  }
  return commands;
}

std::size_t Witness::calls_of(std::string_view tool) const {
  const std::lock_guard lock(mutex_);
  return static_cast<std::size_t>(std::ranges::count(calls_, tool, &Call::tool));
}

bool Witness::was_asked() const {
  const std::lock_guard lock(mutex_);
  return was_asked_;
}

bool Witness::has_answered() const {
  const std::lock_guard lock(mutex_);
  return replies_ > 0;
}

}  // namespace ecluse::triage
