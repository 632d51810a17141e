#include "launch/hook.h"

#include <fmt/format.h>

#include <functional>

#include "base/locked_memory.h"
#include "base/utf16.h"
#include "db/closing.h"
#include "gateway/hook_route.h"
#include "guard/guard.h"
#include "http/buffer.h"
#include "http/loopback.h"
#include "launch/agent.h"

namespace ecluse::launch {
namespace {

constexpr std::size_t kLargestEvent = 64 * kMiB;
constexpr std::size_t kPiece = std::size_t{64} * 1024;
// Of silence. The gateway writes while the person is asked.
constexpr std::chrono::seconds kPatience(30);
constexpr int kRefusalStatus = 2;

using Judge = std::function<Result<std::string>(std::string_view)>;

Result<> read_to_end(int input, http::Buffer& into) {
  for (std::size_t got = 1; got > 0; into.commit(got)) {
    if (into.size() > kLargestEvent) return fail("its event is larger than 64 MiB");
    ECLUSE_ASSIGN(got, read_some(input, into.room(kPiece).data(), kPiece, "the hook's event"));
  }
  return {};
}

Result<Judge> open_own_guard() {
  harden_process();
  db::leave_short_logs();
  ECLUSE_ASSIGN(const config::Locations locations, config::Locations::discover());
  ECLUSE_ASSIGN(const config::Settings settings, config::Settings::load(locations));
  ECLUSE_ASSIGN(const std::shared_ptr<guard::Guard> guard,
                guard::Guard::open_for_hook(locations, settings, current_environment()));
  return [guard](std::string_view request) { return guard->judge_for_hook(request); };
}

json::Value first_of(std::initializer_list<json::Value> values) {
  for (const json::Value value : values) {
    if (value) return value;
  }
  return {};
}

// The members of the guard's request. Any agent's names are taken, since Grok and others also run
// the hooks that they find in Claude Code's settings.
Result<std::string> describe_call(std::string_view agent, json::Value event) {
  const json::Value call = event["toolCall"];
  std::string tool = first_of({event["tool_name"], event["toolName"], call["name"]}).text();
  const json::Value input = first_of({event["tool_input"], event["toolInput"], call["args"]});
  if (tool.empty()) return fail("its event names no tool");
  if (event["toolInputTruncated"].raw() == "true")
    return fail("the agent cut its arguments short, so make the call in smaller parts");
  const bool nests = agent == "codex";
  if (nests && tool == "Bash") tool = "exec_command";
  fs::path folder = event["cwd"].text();
  if (const auto roots = event["workspacePaths"].elements(); folder.empty() && !roots.empty())
    folder = (*roots.begin()).text();
  std::error_code ignored;
  folder = folder.empty() ? fs::current_path(ignored) : fs::absolute(folder, ignored);
  const bool has_input = input && input.type() != json::Type::kNull;
  return fmt::format(R"("tool":{},"input":{},"folder":{},"nests":{})", json::quote(tool),
                     has_input ? input.raw() : "{}", json::quote(folder.native()), nests);
}

HookAnswer refusal(std::string_view agent, std::string_view reason) {
  const std::string decision =
      fmt::format(R"({{"decision":"deny","reason":{}}})", json::quote(reason));
  if (agent == "agy") return {0, decision + '\n'};
  return {kRefusalStatus, agent == "grok" ? decision + '\n' : "", printable(reason) + '\n'};
}

// The guard takes values only from files that this process, with the agent's view, can read.
Result<std::string> verdict_on(const Judge& judge, const std::string& call) {
  ECLUSE_ASSIGN(std::string first, judge(fmt::format("{{{}}}", call)));
  ECLUSE_ASSIGN(const json::Document document, json::Document::parse(first));
  std::vector<std::string> files;
  for (const json::Value file : document.root()["files"].elements()) {
    const std::string text = to_utf8(read_file(file.text()).value_or(""));
    files.push_back(fmt::format("{}:{}", file.raw(), json::quote(text)));
  }
  if (files.empty()) return first;
  return judge(fmt::format(R"({{{},"files":{{{}}}}})", call, fmt::join(files, ",")));
}

Result<HookAnswer> try_to_answer(std::string_view agent, int input) {
  http::Buffer text;
  ECLUSE_TRY(read_to_end(input, text));
  const auto event = json::Document::parse(without_byte_order_mark(text.view()));
  if (!event) return fail("its event is not JSON: {}", event.error().message);
  ECLUSE_ASSIGN(const std::string call, describe_call(agent, event->root()));
  const std::optional<std::string> url = environment_variable(kGatewayVariable);
  const Judge gateway = [&url](std::string_view request) {
    return http::ask_gateway(*url, gateway::kHookPath, request, kPatience);
  };
  ECLUSE_ASSIGN(const Judge judge, url ? Result<Judge>(gateway) : open_own_guard());
  ECLUSE_ASSIGN(const std::string answer, verdict_on(judge, call));
  ECLUSE_ASSIGN(const json::Document document, json::Document::parse(answer));
  const json::Value verdict = document.root();
  // Silence leaves the agent's own permission rules in force.
  if (verdict.raw() == "{}") return HookAnswer{};
  if (verdict["refusal"]) return refusal(agent, verdict["refusal"].text());
  if (!verdict["input"]) return fail("{}", verdict["error"].text());
  // Codex takes new arguments only with "allow", and still asks for its own approvals.
  return HookAnswer{.output =
                        fmt::format(R"({{"hookSpecificOutput":{{"hookEventName":"PreToolUse",)"
                                    R"("permissionDecision":"allow","updatedInput":{}}}}})",
                                    verdict["input"].raw())};
}

}  // namespace

HookAnswer answer_hook(std::string_view agent, int input) {
  Result<HookAnswer> answer = try_to_answer(agent, input);
  if (answer) return *std::move(answer);
  return refusal(agent, fmt::format("ecluse could not check this call, so it did not run: {}. "
                                    "Tell the user if this goes on.",
                                    answer.error().message));
}

}  // namespace ecluse::launch
