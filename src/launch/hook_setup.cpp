#include "launch/hook_setup.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <ctime>

#include "base/crypto.h"
#include "base/shell_quote.h"
#include "http/socket.h"
#include "sandbox/diagnosis.h"
#include "sandbox/sandbox.h"

namespace ecluse::launch {
namespace {

// An agent lets a call through when its hook runs out of time. So that time is longer than any
// question may wait, and the hook keeps a limit of its own.
constexpr std::string_view kListed =
    R"({"hooks":{"PreToolUse":[{"hooks":[{"type":"command","command":COMMAND,"timeout":90000}]}]}})";

constexpr std::string_view kPlugin = R"(import { spawn } from "node:child_process";

export const Ecluse = async ({ directory }) => ({
  "tool.execute.before": ({ tool }, { args }) =>
    new Promise((allow, refuse) => {
      const hook = spawn(PROGRAM, ["hook", "opencode"], { cwd: directory, stdio: ["pipe", "ignore", "pipe"] });
      let reason = "";
      hook.stderr.setEncoding("utf8").on("data", (text) => (reason += text));
      hook.on("error", refuse);
      hook.on("close", (status) => (status === 0 ? allow() : refuse(new Error(reason || "ecluse's hook failed"))));
      hook.stdin.on("error", () => {}).end(JSON.stringify({ tool_name: tool, tool_input: args, cwd: directory }));
    }),
});)";

struct Form {
  std::string_view agent;
  std::string_view place;
  std::string_view text;  // With COMMAND or PROGRAM for a JSON string.
};

constexpr Form kForms[] = {
    {"claude", "~/.claude/settings.json", kListed},
    {"codex", "~/.codex/hooks.json, then trust it with /hooks in Codex", kListed},
    {"gemini", "~/.gemini/settings.json",
     R"({"hooks":{"BeforeTool":[{"hooks":[{"type":"command","command":COMMAND,"timeout":120000}]}]}})"},
    {"opencode", "~/.config/opencode/plugins/ecluse.js", kPlugin},
    {"grok", "~/.grok/hooks/ecluse.json", kListed},
    {"kiro", "your agent's file in ~/.kiro/agents",
     R"({"hooks":{"preToolUse":[{"matcher":"*","command":COMMAND,"timeout_ms":120000}]}})"},
    {"agy", "~/.gemini/config/hooks.json",
     R"({"ecluse":{"PreToolUse":[{"matcher":".*","hooks":[{"type":"command","command":COMMAND,"timeout":120}]}]}})"},
};

// Agents block a call on status 2 alone, and would let it through after a crash. A `remark` goes
// into a comment.
std::string command_for(std::string_view agent, std::string_view remark = {}) {
  return fmt::format("{} hook {} || exit 2{}{}", shell_quoted(sandbox::own_program().native()),
                     agent, remark.empty() ? "" : " # ", remark);
}

std::string text_for(std::string_view agent, std::string_view remark = {}) {
  std::string text(std::ranges::find(kForms, agent, &Form::agent)->text);
  const std::string_view word = agent == "opencode" ? "PROGRAM" : "COMMAND";
  return text.replace(text.find(word), word.size(),
                      json::quote(agent == "opencode" ? sandbox::own_program().native()
                                                      : command_for(agent, remark)));
}

Result<> install_in_gemini(Agent& agent, Equipment& equipment) {
  const auto switches_off = [](const Document& settings) {
    const json::Value enabled = settings.at("hooksConfig.enabled");
    return enabled && enabled.raw() != "true";
  };
  if (switches_off(agent.own_settings())) {
    agent.note("Your settings switch Gemini CLI's hooks off, so ecluse's did not run.");
    return {};
  }
  const fs::path file = agent.locations().current / ".gemini/settings.json";
  if (switches_off(Document::read(file).value_or(Document()))) {
    return agent.refuse(
        fmt::format("{} switches ecluse's hook off. Take hooksConfig.enabled out of it, or put "
                    "that in your own "
                    "settings",
                    file.native()));
  }
  equipment.settings.set({"hooksConfig", "enabled"}, "true");
  // A repository can also switch a hook off by its command, if it can guess that.
  ECLUSE_ASSIGN(equipment.hooks, Document::parse(text_for("gemini", to_hex(random_bytes(8)))));
  return {};
}

constexpr std::chrono::seconds kCodexPatience(60);
constexpr std::string_view kListHooks =
    R"({"id":1,"method":"initialize","params":{"clientInfo":{"name":"ecluse","version":"1"}}})"
    "\n"
    R"({"method":"initialized"})"
    "\n"
    R"({"id":2,"method":"hooks/list","params":{}})"
    "\n";

// The answer to the last request. Other lines are passed over.
Result<Document> await_hook_list(int socket) {
  const auto deadline = http::Clock::now() + kCodexPatience;
  http::Buffer text;
  while (text.size() < 16 * kMiB &&
         http::receive(socket, text, kMiB, deadline) == http::Received::kBytes) {
    for (std::size_t end = 0; (end = text.view().find('\n')) != std::string_view::npos;
         text.drop_front(end + 1)) {
      auto line = Document::parse(text.view().substr(0, end));
      if (line && line->at("id").raw() == "2") return line;
    }
  }
  return fail("`codex app-server` did not list its hooks");
}

// What Codex says of our hook when it is started with these arguments.
Result<Document> ask_codex(sandbox::Leader& leader, sandbox::Agent probe) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return fail_errno("make", "a socket");
  Fd ours(ends[0]);
  probe.arguments.emplace_back("app-server");
  probe.terminal = -1;
  {
    const Fd theirs(ends[1]);
    const Fd null(::open("/dev/null", O_WRONLY | O_CLOEXEC));
    probe.streams = {theirs.get(), theirs.get(), null.get()};
    ECLUSE_TRY(leader.start_agent(probe));
  }
  http::send_all(ours.get(), {kListHooks}, kCodexPatience);
  const Result<Document> list = await_hook_list(ours.get());
  ours.close();
  constexpr int kMillisecondsToEnd = 2000;
  if (pollfd ended{leader.statuses(), POLLIN, 0}; ::poll(&ended, 1, kMillisecondsToEnd) != 1)
    leader.signal(sandbox::Audience::kAgentsGroup, SIGKILL);
  leader.next_status();
  if (!list) return tl::unexpected(list.error());
  for (const json::Value folder : list->at("result.data").elements()) {
    for (const json::Value hook : folder["hooks"].elements()) {
      if (hook["source"].is("sessionFlags") && hook["command"].is(command_for("codex")))
        return Document::parse(hook.raw());
    }
  }
  return fail("Codex does not list it, so it is too old, or its managed settings forbid it");
}

// Changes with all that Codex's answer depends on. A launcher can hide an update, so it also
// changes each day.
std::string fingerprint(const Agent& agent, const Equipment& equipment) {
  const fs::path program = sandbox::real_path(sandbox::find_program(agent.program()).value_or(""));
  struct stat status{};
  ::stat(program.c_str(), &status);
  constexpr std::time_t kDay = 86'400;
  return content_digest(fmt::format("{} {} {}.{} {} {} {} {}", program.native(), status.st_ino,
                                    status.st_ctim.tv_sec, status.st_ctim.tv_nsec,
                                    std::time(nullptr) / kDay, equipment.hooks.text(),
                                    read_file("/etc/codex/requirements.toml").value_or(""),
                                    read_file("/etc/codex/managed_config.toml").value_or("")));
}

// The options that trust and enable the hook, beside those that the person's own options do.
Names trusting(const Document& hook, Document hooks) {
  hooks.set({"hooks", "state", hook.at("key").text()},
            fmt::format(R"({{"enabled":true,"trusted_hash":{}}})",
                        json::quote(hook.at("currentHash").text())));
  return {"-c", "hooks.state=" + as_toml(hooks.at("hooks.state"))};
}

// `probe` ends with Codex's -c options.
Result<Document> find_trusted_hook(const Agent& agent, const Equipment& equipment,
                                   sandbox::Leader& leader, sandbox::Agent probe) {
  const fs::path file = agent.locations().state / "codex-hook.json";
  const std::string setup = fingerprint(agent, equipment);
  if (auto known = Document::read(file); known && known->at("setup").is(setup)) return known;
  ECLUSE_ASSIGN(const Document untrusted, ask_codex(leader, probe));
  std::ranges::copy(trusting(untrusted, equipment.hooks), std::back_inserter(probe.arguments));
  ECLUSE_ASSIGN(Document hook, ask_codex(leader, probe));
  if (!hook.at("trustStatus").is("trusted") || hook.at("enabled").raw() != "true")
    return fail("Codex does not trust it by its hash");
  hook.set({"setup"}, json::quote(setup));
  ECLUSE_TRY(write_file(file, hook.text(), 0600));
  return hook;
}

}  // namespace

std::vector<std::string> agents_with_hooks() {
  std::vector<std::string> names;
  for (const Form& form : kForms) names.emplace_back(form.agent);
  return names;
}

HookSettings hook_settings(std::string_view agent) {
  return {std::ranges::find(kForms, agent, &Form::agent)->place, text_for(agent)};
}

Result<> install_hook(Agent& agent, Equipment& equipment) {
  const std::string& name = agent.profile().name;
  // OpenCode's plugin goes with its settings. Kiro's hooks belong to one of the person's own agent
  // files.
  if (name != "claude" && name != "codex" && name != "gemini" && name != "grok" &&
      name != "antigravity")
    return {};
  if (!agent.takes_settings_inline() && !agent.has("sandbox")) {
    agent.note(fmt::format("With no sandbox, {} has ecluse's hook only if you installed it.",
                           agent.profile().title));
    return {};
  }
  if (name == "gemini") return install_in_gemini(agent, equipment);
  if (name == "antigravity") {
    const fs::path file = agent.locations().home / ".gemini/config/hooks.json";
    auto hooks = Document::read(file);
    if (!hooks) return agent.refuse(hooks.error().message);
    ECLUSE_ASSIGN(const Document ours, Document::parse(text_for("agy")));
    hooks->merge(ours.root());
    equipment.files[file] = hooks->text();
    return {};
  }
  if (name == "claude") {
    // To overrule the person here would also switch a repository's hooks on.
    if (agent.own_settings().at("disableAllHooks").raw() == "true") {
      agent.note("Your settings switch Claude Code's hooks off, so ecluse's did not run.");
      return {};
    }
    equipment.settings.set({"disableAllHooks"}, "false");
  }
  if (name == "codex") equipment.settings.set({"features", "hooks"}, "true");
  ECLUSE_ASSIGN(equipment.hooks, Document::parse(text_for(name)));
  return {};
}

Result<> confirm_hook(const Agent& agent, const Equipment& equipment, sandbox::Leader& leader,
                      sandbox::Agent& process) {
  if (agent.profile().name != "codex") return {};
  const auto refuse = [&](std::string_view why) {
    return agent.refuse(fmt::format(
        "the calls in its scripts can be checked only by ecluse's hook, which would not run: {}",
        why));
  };
  for (const std::string& feature : agent.find_options({"--disable"})) {
    if (feature == "hooks" || feature == "codex_hooks") return refuse("leave out --disable hooks");
  }
  Names& words = process.arguments;
  auto end = std::ranges::find(words, agent.program()) + 1;
  while (words.end() - end >= 2 && *end == "-c") end += 2;
  sandbox::Agent probe = process;
  probe.arguments.assign(words.begin(), end);
  const Result<Document> hook = find_trusted_hook(agent, equipment, leader, std::move(probe));
  if (!hook) return refuse(hook.error().message);
  const Names options = trusting(*hook, equipment.hooks);
  words.insert(end, options.begin(), options.end());
  return {};
}

}  // namespace ecluse::launch
