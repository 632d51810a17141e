#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/files.h"
#include "config/locations.h"
#include "config/secret_rule.h"

namespace ecluse::config {

inline constexpr std::string_view kPersonalSettingsFile = "config.toml";
inline constexpr std::string_view kRepositorySettingsFile = ".ecluse.toml";

// What is done with text that is flagged as an injection, from the mildest to the strictest.
enum class InjectionAction : std::uint8_t { kLog, kWrap, kAsk, kBlock };
std::string_view name_of(InjectionAction action);

// Whether an agent uses its subscription login or an API key.
enum class Auth : std::uint8_t { kAuto, kLogin, kKey };

// Lets programs in the sandbox use a stored key with one MCP server, without seeing it.
struct McpKey {
  std::string name;
  std::string url;
  std::string header;  // If empty, the key is a bearer token.
};

// In a value, {key:NAME} stands for a stored key.
using HeaderTemplates = std::map<std::string, std::string>;

// One for each processor, up to four.
unsigned default_model_threads();

// A new setting is a member here, a row of the table in settings.cpp and one in docs/settings.md.
struct Settings {
  Auth auth = Auth::kAuto;
  std::vector<SecretRule> rules;
  bool strip_attribution = true;
  std::size_t max_body_bytes = 128 * kMiB;
  std::chrono::seconds upstream_timeout{600};
  bool detect_in_content = true;
  bool detect_in_rules = true;
  InjectionAction injection_action = InjectionAction::kWrap;
  std::chrono::milliseconds classifier_budget{10'000};
  unsigned model_threads = default_model_threads();
  // A model's name or its folder's path. If empty, the built-in one, and for `scan` any installed.
  std::string content_model;
  std::string rules_model;
  std::size_t model_memory_bytes = 2048 * kMiB;
  std::string model_precision = "bf16";
  std::string key_helper = "auto";  // As git's credential.helper. If empty, Secret Service.
  std::chrono::seconds question_timeout{120};
  std::vector<std::string> allowed_hosts;
  std::vector<std::string> allowed_private_hosts;
  bool offer_hosts = true;
  std::vector<McpKey> mcp_keys;
  bool private_mode = false;
  std::string audit_endpoint;  // The whole URL. If empty, nothing is exported.
  HeaderTemplates audit_headers;
  std::chrono::days journal_age{90};
  std::int64_t journal_events = 1'000'000;
  std::vector<std::string> inspected_routes;
  std::vector<std::string> login_routes;

  // Paths are absolute, or start at the home folder (~/) or the workspace.
  std::vector<std::string> readable_paths;
  std::vector<std::string> writable_paths;
  std::vector<std::string> exposed_files;
  std::vector<std::string> passed_variables;
  bool user_namespaces = false;

  // For `scan` and the commit gate alone. Masking must never read these: a repository sets them.
  std::vector<std::string> allowed_paths;  // Patterns as in .gitignore, from the workspace's root.
  std::vector<std::string> allowed_fingerprints;

  // The prompt and the schema start at the repository, unless absolute or at ~/. If empty, those
  // that `triage init` writes, else the built-in ones.
  std::string triage_prompt;
  std::string triage_schema;
  std::string triage_agent = "claude";
  std::vector<std::string> triage_agent_arguments;
  // ANTHROPIC_BASE_URL, ANTHROPIC_MODEL and ANTHROPIC_DEFAULT_HAIKU_MODEL come before these.
  std::string triage_base_url;
  std::string triage_model;
  std::string triage_small_model;
  std::chrono::seconds triage_timeout{900};
  unsigned triage_max_turns = 60;
  std::string tracker_url;
  std::string tracker_read_tool = "get_report";
  std::string tracker_write_tool = "submit_triage";
  std::string vex_author;
  std::string vex_product;

  struct Assignment {
    std::string_view name;
    std::string value;  // As TOML.
    std::string origin;
  };
  std::map<std::string_view, std::string> origins;
  // What the repository asked for and did not get, and the same as sentences for a command to show.
  std::vector<Assignment> ignored;
  std::vector<std::string> warnings;

  struct Files {
    std::string personal;
    std::string repository;
    bool is_trusted = false;
  };
  // What `load` read. A guard follows the person's file only if this is there.
  std::optional<Files> files;

  // Reads the person's file, its sections for this workspace, then the repository's file, which
  // can only tighten unless the person trusts it. Either may be absent.
  static Result<Settings> load(const Locations& locations);
  static Result<Settings> combine(Files files, const Locations& locations);
  // The person's file alone, in two steps.
  static Result<std::string> read_personal(const Locations& locations);
  static Result<Settings> parse_personal(std::string bytes, const Locations& locations);
  [[nodiscard]] std::vector<Assignment> describe() const;
};

// The folder of [workspace."WRITTEN"], with a slash at its end. Empty if it cannot be reached.
fs::path section_folder(std::string_view written, const Locations& locations);

}  // namespace ecluse::config
