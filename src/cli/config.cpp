#include "base/text.h"
#include "cli/commands.h"
#include "config/settings.h"
#include "secrets/detector.h"

namespace ecluse::cli {
namespace {

// Files beside `file` that were likely meant to be it, as Config.toml or config.toml.txt.
std::vector<fs::path> misnamed(const fs::path& file) {
  const auto plain = [](const fs::path& path) {
    std::string name = lowercase(path.filename().native());
    if (name.ends_with(".txt")) name.resize(name.size() - 4);
    return name.substr(name.starts_with('.') ? 1 : 0);
  };
  std::vector<fs::path> found;
  std::error_code error;
  for (fs::directory_iterator at(file.parent_path(), error), end; !error && at != end;
       at.increment(error)) {
    if (at->path() != file && plain(at->path()) == plain(file)) found.push_back(at->path());
  }
  return found;
}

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
  for (const fs::path& file : {locations.settings / config::kPersonalSettingsFile,
                               locations.workspace / config::kRepositorySettingsFile}) {
    for (const fs::path& other : misnamed(file)) {
      print(fmt::format("# not read: {}; name it {}", other.native(), file.filename().native()));
    }
  }
  return 0;
}

}  // namespace

void declare_config(Parser ecluse) {
  ecluse.command("config", "Show each setting and where it came from").action(show_config);
}

}  // namespace ecluse::cli
