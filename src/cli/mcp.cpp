#include <unistd.h>

#include <algorithm>
#include <memory>

#include "approval/desk.h"
#include "base/announce.h"
#include "base/locked_memory.h"
#include "cli/commands.h"
#include "gateway/mcp_route.h"
#include "launch/agent.h"
#include "launch/session.h"
#include "launch/signals.h"
#include "launch/stored_keys.h"
#include "mcp/wrapper.h"

namespace ecluse::cli {
namespace {

using gateway::McpRoute;

struct Arguments {
  std::string url;
  std::string name;
  std::string bearer_key;
  std::vector<std::string> header_keys;
  std::vector<std::string> variable_keys;
  std::vector<std::string> command;
};

struct KeyUse {
  std::string place;  // A variable or a header. Empty for a bearer token.
  std::string name;
};

Result<std::vector<KeyUse>> key_uses(const Arguments& arguments) {
  if (arguments.url.empty() == arguments.command.empty()) {
    return fail("name one server: `ecluse mcp --url URL`, or `ecluse mcp -- PROGRAM...`");
  }
  const bool is_program = arguments.url.empty();
  if (is_program ? !arguments.bearer_key.empty() || !arguments.header_keys.empty()
                 : !arguments.variable_keys.empty()) {
    return fail("--key and --key-header go with --url, and --key-env goes with a program");
  }
  std::vector<KeyUse> uses;
  if (!arguments.bearer_key.empty()) uses.push_back({"", arguments.bearer_key});
  for (const std::string& pair : is_program ? arguments.variable_keys : arguments.header_keys) {
    const std::size_t equals = pair.find('=');
    if (equals == 0 || (equals == std::string::npos && !is_program)) {
      return fail("write --key-env VARIABLE=NAME or --key-header HEADER=NAME");
    }
    uses.push_back({pair.substr(0, equals), pair.substr(equals + 1)});
  }
  for (const KeyUse& use : uses) ECLUSE_TRY(keychain::check_name(use.name));
  return uses;
}

std::string name_of(const Arguments& arguments) {
  if (!arguments.name.empty()) return arguments.name;
  if (const std::size_t scheme = arguments.url.find("://"); scheme != std::string::npos) {
    std::string host = arguments.url.substr(scheme + 3);
    host.erase(std::min(host.find_first_of("/?#"), host.size()));
    return host.substr(host.rfind('@') + 1);
  }
  constexpr std::string_view kRunners[] = {"npx",  "uvx",  "uv",  "run", "pipx", "bunx",  "bun",
                                           "node", "deno", "env", "sh",  "bash", "docker"};
  for (const std::string& word : arguments.command) {
    std::string name = fs::path(word).filename();
    if (!name.empty() && !word.starts_with('-') && name.find_first_of(" =") == std::string::npos &&
        !name.starts_with("python") && std::ranges::count(kRunners, name) == 0) {
      return name;
    }
  }
  return "server";
}

// Some agents start their servers with hardly any of their own variables.
std::optional<std::string> find_variable(const std::string& name) {
  if (auto value = environment_variable(name.c_str())) return value;
  const std::string wanted = name + '=';
  for (std::string pid = std::to_string(::getppid()); !pid.empty() && pid != "0";) {
    const std::string variables = read_file("/proc/" + pid + "/environ").value_or("");
    for (const std::string_view variable : split(variables, '\0')) {
      if (variable.starts_with(wanted)) return std::string(variable.substr(wanted.size()));
    }
    const std::string status = read_file("/proc/" + pid + "/status").value_or("");
    pid.clear();
    for (const std::string_view line : split(status, '\n')) {
      if (line.starts_with("PPid:")) pid = trim(line.substr(5));
    }
  }
  return std::nullopt;
}

Result<int> wrap_in_run(mcp::Wrapped server, std::span<const KeyUse> uses,
                        const std::string& gateway) {
  mcp::Address& address = server.address;
  if (address.url.empty()) {
    address.command.environment = current_environment();
    for (const KeyUse& use : uses) {
      const auto passed = find_variable(use.name);
      if (!passed) {
        return fail(
            "stored keys are out of the sandbox's reach, since all its programs could read one. "
            "To give it {0} all the same, use `ecluse run --env {0}`",
            use.name);
      }
      (*address.command.environment)[use.place] = *passed;
    }
  } else if (!uses.empty()) {
    if (uses.size() > 1) return fail("in the sandbox, a server can have one key only");
    address.headers = {{std::string(McpRoute::kUrlHeader), address.url},
                       {std::string(McpRoute::kKeyHeader), uses.front().name}};
    address.url = gateway + std::string(McpRoute::kServerPath);
  }
  return mcp::wrap(server, *mcp::Inspector::through_gateway(gateway, McpRoute::kJudgePath));
}

Result<int> wrap_alone(mcp::Wrapped server, std::span<const KeyUse> uses) {
  harden_process();
  ECLUSE_ASSIGN(const config::Locations locations, config::Locations::discover());
  ECLUSE_ASSIGN(const config::Settings settings, config::Settings::load(locations));
  ECLUSE_ASSIGN(const auto stored, launch::StoredKeys::load(locations, settings, {}));
  const auto tell = [](auto /*type*/, const journal::Entry& entry) { announce(entry.message); };
  ECLUSE_ASSIGN(const auto session,
                launch::Session::start(locations, settings, {.adopts_listener = true}, tell));
  stored.teach(session->guard());

  mcp::Address& address = server.address;
  address.command.environment = current_environment();
  for (const KeyUse& use : uses) {
    // A value may stand where its name belongs.
    const auto masked = [&](const Error& error) {
      return Error{session->guard().redact(error.message).text()};
    };
    ECLUSE_ASSIGN(const std::string_view key, stored.keys().require(use.name).map_error(masked));
    if (address.url.empty()) {
      (*address.command.environment)[use.place] = key;
    } else {
      ECLUSE_ASSIGN(address.headers.emplace_back(),
                    gateway::key_header(address.url, use.place, key));
    }
  }
  // The terminal is the agent's, so questions go to `ecluse approve`.
  approval::Desk desk(locations, settings.question_timeout, nullptr);
  return mcp::wrap(server, *mcp::Inspector::with_guard(session->guard(), desk));
}

Result<int> run(const Arguments& arguments) {
  ECLUSE_ASSIGN(const std::vector<KeyUse> uses, key_uses(arguments));
  mcp::Wrapped server{
      {.command = {arguments.command}, .url = arguments.url}, name_of(arguments), arguments.url};
  for (const std::string& word : arguments.command) server.identity.append(word) += '\0';
  if (!arguments.name.empty()) server.identity = arguments.name;
  const launch::Signals signals;
  const std::optional<std::string> gateway = find_variable(launch::kGatewayVariable);
  return (gateway ? wrap_in_run(server, uses, *gateway) : wrap_alone(server, uses))
      .map(launch::Signals::end_like);
}

}  // namespace

void declare_mcp(Parser ecluse) {
  auto arguments = std::make_shared<Arguments>();
  Parser parser = ecluse.command("mcp", "Stand between an agent and one MCP server");
  parser.option("--url URL", arguments->url, "A Streamable HTTP server, in the place of a program");
  parser.option("--name NAME", arguments->name,
                "What the journal calls the server, and remembers its tools by");
  parser.option("--key KEY", arguments->bearer_key,
                "Send the stored key of this name as a bearer token");
  parser.option("--key-header HEADER=KEY", arguments->header_keys, "Send a stored key in a header");
  parser.option("--key-env VARIABLE=KEY", arguments->variable_keys,
                "Give the program a stored key in a variable");
  parser.program("[-- SERVER [ARGUMENT...]]", arguments->command,
                 "The server's program and its arguments");
  parser.action([arguments] { return run(*arguments); });
}

}  // namespace ecluse::cli
