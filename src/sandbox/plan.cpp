#include "sandbox/plan.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "base/crypto.h"
#include "base/text.h"
#include "sandbox/git_files.h"
#include "sandbox/toolchains.h"
#include "sandbox/tree.h"

namespace ecluse::sandbox {
namespace {

constexpr const char* kSystemFolders[] = {"/usr",
                                          "/bin",
                                          "/sbin",
                                          "/lib",
                                          "/lib32",
                                          "/lib64",
                                          "/libx32",
                                          "/etc",
                                          "/opt",
                                          "/sys",
                                          "/snap",
                                          "/nix/store",
                                          "/gnu/store",
                                          "/nix/var/nix/profiles",
                                          "/run/current-system",
                                          "/var/lib/dpkg",
                                          "/var/cache/fontconfig",
                                          "/home/linuxbrew/.linuxbrew"};

// In the home folder.
constexpr const char* kCaches[] = {".cache",
                                   ".npm",
                                   ".yarn/berry",
                                   ".local/share/pnpm/store",
                                   ".bun/install/cache",
                                   ".cargo/registry",
                                   ".cargo/git",
                                   "go/pkg",
                                   ".m2/repository",
                                   ".m2/wrapper",
                                   ".gradle",
                                   ".ivy2",
                                   ".nuget/packages",
                                   ".pub-cache",
                                   ".ccache"};
constexpr const char* kCachesInside = "/var/cache/workspace";

// Each names a folder that programs expect to write in.
constexpr const char* kScratchVariables[] = {"XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME",
                                             "XDG_RUNTIME_DIR", "CARGO_HOME",    "GOPATH"};

constexpr const char* kDeadVariables[] = {"SSH_AUTH_SOCK",
                                          "SSH_AGENT_PID",
                                          "SSH_ASKPASS",
                                          "GIT_ASKPASS",
                                          "GPG_AGENT_INFO",
                                          "DISPLAY",
                                          "XAUTHORITY",
                                          "KRB5CCNAME",
                                          "WAYLAND_DISPLAY",
                                          "DBUS_SESSION_BUS_ADDRESS",
                                          "SESSION_MANAGER",
                                          "WSL_INTEROP",
                                          "TMPDIR",
                                          "TMP",
                                          "TEMP",
                                          "XDG_CACHE_HOME",
                                          "GOCACHE",
                                          "GOMODCACHE",
                                          "CCACHE_DIR",
                                          "GRADLE_USER_HOME",
                                          "PIP_CACHE_DIR",
                                          "UV_CACHE_DIR",
                                          "npm_config_cache",
                                          "NPM_CONFIG_CACHE"};

constexpr const char* kRecordsFolder = "workspaces";

std::string record_name(const fs::path& workspace) {
  return fmt::format("{}-{}", workspace.filename().native().substr(0, 64),
                     to_hex(KeyedHash::chain({}, workspace.native()).bytes()).substr(0, 16));
}

bool was_in_a_workspace(const fs::path& path, const fs::path& state) {
  for (fs::path folder = path; folder.has_relative_path(); folder = folder.parent_path()) {
    if (::access((state / kRecordsFolder / record_name(folder)).c_str(), F_OK) == 0) return true;
  }
  return false;
}

}  // namespace

fs::path path_from_setting(std::string_view written, const config::Locations& locations) {
  if (written == "~") return locations.home;
  return written.starts_with("~/") ? locations.home / written.substr(2)
                                   : locations.workspace / written;
}

Result<Places> Places::find(const config::Locations& locations, const config::Settings& settings) {
  Places places{.workspace = real_path(locations.workspace), .home = real_path(locations.home)};
  if (is_within(places.home, places.workspace)) {
    return fail(
        "the workspace is {}, so the agent could change your whole home folder. Start in a "
        "project's own folder{}",
        places.workspace.native(),
        locations.current == locations.workspace ? "" : ", after `git init` there");
  }
  const fs::path given_cache = environment_variable("XDG_CACHE_HOME").value_or("");
  const fs::path cache =
      (given_cache.is_absolute() ? given_cache : places.home / ".cache") / "ecluse";
  // A settings folder that is not there could not be hidden, and the agent might make it.
  ECLUSE_TRY(make_private_folder(locations.state));
  std::ignore = make_private_folder(locations.settings);
  places.own = {real_path(locations.settings), real_path(locations.state), real_path(cache),
                real_path(locations.settings / config::kPersonalSettingsFile)};
  const std::string name = record_name(places.workspace);
  places.records = places.own[1] / kRecordsFolder / name;
  places.caches = places.own[2] / name;

  std::tie(places.git_folder, places.common_git_folder) = find_git_folders(places.workspace);
  places.writable = {places.workspace};
  if (!places.common_git_folder.empty()) places.writable.push_back(places.common_git_folder);
  for (const std::string& written : settings.writable_paths) {
    const fs::path path = path_from_setting(written, locations);
    if (is_within(places.home, real_path(path))) {
      return fail("sandbox.write names {}, which holds your home folder. Name a smaller one",
                  written);
    }
    places.writable.push_back(path);
  }
  // An agent that could change a classifier or its thresholds could switch it off.
  for (const std::string& model :
       {locations.models.native(), settings.content_model, settings.rules_model}) {
    if (!model.starts_with('/') && !model.starts_with("~/")) continue;
    const fs::path folder = places.own.emplace_back(real_path(path_from_setting(model, locations)));
    const auto holds_it = [&](const fs::path& each) { return is_within(folder, real_path(each)); };
    if (std::ranges::any_of(places.writable, holds_it)) std::ignore = make_private_folder(folder);
  }
  for (const fs::path& own : places.own) {
    if (is_within(places.workspace, own)) {
      return fail("the workspace lies in ecluse's own {}. Start in a project's folder",
                  own.native());
    }
  }
  return places;
}

Layout plan_layout(const Places& places, const config::Locations& locations,
                   const config::Settings& settings) {
  Layout layout;
  for (const fs::path& folder : places.writable) layout.add_writable(folder);
  // The shell's own name for the current folder may pass through symlinks.
  if (const auto named = environment_variable("PWD");
      named && real_path(*named) == locations.current) {
    layout.add_links_to(*named);
  }
  for (const char* folder : kSystemFolders) layout.add_readable(folder);
  for (const auto* list : {&settings.readable_paths, &settings.exposed_files}) {
    for (const std::string& path : *list) layout.add_readable(path_from_setting(path, locations));
  }
  for (const fs::path& folder : {fs::path("/tmp"), fs::path("/var/tmp"), locations.home}) {
    layout.add_scratch(folder);
  }
  add_toolchains(places.home, layout);
  for (const char* variable : kScratchVariables) {
    const fs::path folder = environment_variable(variable).value_or("");
    if (!is_within(folder, locations.home)) layout.add_scratch(folder);
  }
  // With no cache folder, packages are only fetched again.
  if (make_private_folder(places.caches)) layout.add_moved(places.caches, kCachesInside);
  return layout;
}

void add_lasting_folder(const fs::path& place, const Places& places, Layout& layout) {
  if (places.home == "/" || !layout.names(kCachesInside)) return;
  // One level deep, since the agent may have left symlinks there.
  std::string name = place.lexically_relative(places.home);
  std::ranges::replace(name, '/', '-');
  ::mkdir((places.caches / name).c_str(), 0700);
  layout.add_link(place, fs::path(kCachesInside) / name);
}

void add_caches(const Places& places, Layout& layout) {
  for (const char* cache : kCaches) add_lasting_folder(places.home / cache, places, layout);
}

void fit_environment(Environment& environment) {
  for (const char* name : kDeadVariables) environment.erase(name);
  // GIT_CONFIG_KEY_0 would be lost to programs that drop each variable with KEY in its name.
  std::string& settings = environment["GIT_CONFIG_PARAMETERS"];
  settings += fmt::format("{}'include.path={}/{}'", settings.empty() ? "" : " ", kStoreFolder,
                          kGitViewFile);
}

void secure_own_path(const Layout& layout, const fs::path& state) {
  const std::string path = environment_variable("PATH").value_or("/usr/bin:/bin");
  std::vector<std::string_view> folders = split(path, ':');
  std::erase_if(folders, [&](std::string_view folder) {
    return layout.can_influence(folder) || was_in_a_workspace(folder, state) ||
           was_in_a_workspace(real_path(folder), state);
  });
  if (folders.empty()) folders = {"/usr/bin", "/bin"};
  ::setenv("PATH", fmt::format("{}", fmt::join(folders, ":")).c_str(), 1);
}

}  // namespace ecluse::sandbox
