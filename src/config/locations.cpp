#include "config/locations.h"

#include <pwd.h>
#include <unistd.h>

#include "base/process.h"

namespace ecluse::config {
namespace {

Result<fs::path> home_folder() {
  if (auto home = environment_variable("HOME")) return fs::absolute(*home);
  if (const passwd* user = ::getpwuid(::getuid())) return user->pw_dir;
  return fail("cannot find the home folder: set HOME");
}

// The XDG specification says to ignore a relative path.
fs::path xdg_folder(const char* variable, const fs::path& otherwise) {
  const fs::path given = environment_variable(variable).value_or("");
  return (given.is_absolute() ? given : otherwise) / "ecluse";
}

fs::path models_folder(const fs::path& current, const fs::path& home) {
  const auto given = environment_variable("ECLUSE_MODELS");
  if (!given) return xdg_folder("XDG_DATA_HOME", home / ".local/share") / "models";
  return (current / *given / "").lexically_normal().parent_path();
}

}  // namespace

std::optional<fs::path> git_root(const fs::path& start) {
  std::error_code ignored;
  for (fs::path folder = start; folder.has_relative_path(); folder = folder.parent_path()) {
    if (fs::exists(folder / ".git", ignored)) return folder;
  }
  return std::nullopt;
}

Result<Locations> Locations::discover() {
  std::error_code error;
  const fs::path current = fs::current_path(error);
  if (error) return fail("cannot use the current folder: {}", error.message());
  ECLUSE_ASSIGN(const fs::path home, home_folder());
  return Locations{.current = current,
                   .workspace = git_root(current).value_or(current),
                   .home = home,
                   .settings = xdg_folder("XDG_CONFIG_HOME", home / ".config"),
                   .state = xdg_folder("XDG_STATE_HOME", home / ".local/state"),
                   .models = models_folder(current, home)};
}

}  // namespace ecluse::config
