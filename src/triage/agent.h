#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "config/settings.h"
#include "keychain/keychain.h"
#include "triage/analyst.h"

namespace ecluse::triage {

// As the model knows them.
inline constexpr std::string_view kReadTool = "mcp__triage__read_report";
inline constexpr std::string_view kWriteTool = "mcp__triage__write_triage";

// A variable's value, else the stored key's of that name. Empty if there is neither.
std::string_view find_key(const char* name, const keychain::Keys& stored);

struct Model {
  std::string base_url;
  std::string name;
  std::string small_name;
  std::string key_variable;
  std::string_view key;  // It lies in the environment, or among the stored keys.

  // From the variables, else the settings. It is an error if none is chosen.
  static Result<Model> choose(const config::Settings& settings, const keychain::Keys& stored);
};

// Headless Claude Code in a new sandbox for each report. Use it on the main thread.
class IsolatedAgent final : public Analyst {
 public:
  struct Setup {
    const config::Locations& locations;
    const config::Settings& settings;
    const keychain::Keys& stored;
    Model model;
    // For the canary alone.
    bool without_sandbox = false;
    std::function<bool()> is_interrupted;
  };

  // Fails if the agent is not installed.
  static Result<std::unique_ptr<IsolatedAgent>> create(Setup setup);

  Result<Analysis> analyse(const Assignment& assignment) override;

 private:
  IsolatedAgent(Setup setup, fs::path program)
      : setup_(std::move(setup)), program_(std::move(program)) {}

  Setup setup_;
  fs::path program_;
};

}  // namespace ecluse::triage
