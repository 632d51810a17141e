#include "base/text.h"
#include "cli/commands.h"
#include "config/settings.h"
#include "secrets/detector.h"

namespace ecluse::cli {
namespace {

Result<int> show_config() {
  ECLUSE_ASSIGN(const config::Locations locations, config::Locations::discover());
  ECLUSE_ASSIGN(const config::Settings settings, config::Settings::load(locations));
  ECLUSE_TRY(secrets::Detector::create(settings.rules));
  const auto print = [](const std::string& line) { fmt::print("{}\n", printable(line)); };
  print(fmt::format("# workspace: {}", locations.workspace.native()));
  print(fmt::format("# settings:  {}",
                    (locations.settings / config::kPersonalSettingsFile).native()));
  print(fmt::format("# state:     {}", locations.state.native()));
  for (const auto& setting : settings.describe()) {
    print(fmt::format("{:<46} # {}", fmt::format("{} = {}", setting.name, setting.value),
                      setting.origin));
  }
  for (const auto& setting : settings.ignored) {
    print(fmt::format("# ignored until `ecluse trust`: {} = {}, from {}", setting.name,
                      setting.value, setting.origin));
  }
  for (const std::string& warning : settings.warnings) {
    if (!contains(warning, "`ecluse trust`")) print("# " + warning);
  }
  return 0;
}

}  // namespace

void declare_config(Parser ecluse) {
  ecluse.command("config", "Show each setting and where it came from").action(show_config);
}

}  // namespace ecluse::cli
