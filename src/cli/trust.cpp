#include "config/trust.h"

#include <memory>

#include "base/text.h"
#include "cli/commands.h"
#include "config/settings.h"

namespace ecluse::cli {
namespace {

struct Options {
  std::vector<std::string> files;
  bool forget = false;
};

Result<int> trust(Options options) {
  ECLUSE_ASSIGN(const config::Locations locations, config::Locations::discover());
  const fs::path settings_file = locations.workspace / config::kRepositorySettingsFile;
  if (options.files.empty()) options.files.push_back(settings_file);
  for (const std::string& file : options.files) {
    if (options.forget) {
      ECLUSE_TRY(config::forget_trust(locations, file));
      fmt::print("No longer trusted: {}\n", printable(file));
      continue;
    }
    ECLUSE_ASSIGN(const std::string content, read_file(file));
    std::error_code ignored;
    std::vector<config::Settings::Assignment> granted;
    if (fs::equivalent(file, settings_file, ignored)) {
      ECLUSE_ASSIGN(config::Settings untrusted, config::Settings::load(locations));
      granted = std::move(untrusted.ignored);
    }
    ECLUSE_TRY(config::trust(locations, file, content));
    fmt::print("Trusted until it changes: {}\n", printable(file));
    for (const auto& setting : granted) {
      fmt::print("  now applies: {} = {}\n", setting.name, printable(setting.value));
    }
  }
  return 0;
}

}  // namespace

void declare_trust(Parser ecluse) {
  auto options = std::make_shared<Options>();
  Parser parser =
      ecluse.command("trust", "Vouch for a repository's settings or rules file, as it is now");
  parser.option("[FILE...]", options->files, "The files (default: the workspace's .ecluse.toml)");
  parser.flag("--forget", options->forget, "Withdraw that trust");
  parser.action([options] { return trust(*options); });
}

}  // namespace ecluse::cli
