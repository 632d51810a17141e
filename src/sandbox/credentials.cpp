#include "sandbox/credentials.h"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/utf16.h"
#include "paths/listing.h"
#include "paths/protected_files.h"

namespace ecluse::sandbox {
namespace {

// In the home folder.
constexpr const char* kCredentials[] = {".ssh",
                                        ".gnupg",
                                        ".aws",
                                        ".azure",
                                        ".kube",
                                        ".docker",
                                        ".password-store",
                                        ".pki",
                                        ".mozilla",
                                        ".netrc",
                                        ".pgpass",
                                        ".my.cnf",
                                        ".pypirc",
                                        ".git-credentials",
                                        ".vault-token",
                                        ".env",
                                        ".Xauthority",
                                        ".bash_history",
                                        ".zsh_history",
                                        ".config/gh",
                                        ".config/gcloud",
                                        ".config/git/credentials",
                                        ".config/google-chrome",
                                        ".config/chromium",
                                        ".local/share/keyrings",
                                        ".cargo/credentials",
                                        ".cargo/credentials.toml",
                                        ".gem/credentials",
                                        ".m2/settings.xml",
                                        ".m2/settings-security.xml",
                                        ".gradle/gradle.properties",
                                        ".terraform.d/credentials.tfrc.json",
                                        ".codex",
                                        ".gemini",
                                        ".grok",
                                        ".kiro",
                                        ".local/share/kiro-cli",
                                        ".local/share/opencode"};

// In the home folder, unless absolute.
constexpr const char* kToolSettings[] = {".npmrc",
                                         ".yarnrc",
                                         ".yarnrc.yml",
                                         ".bunfig.toml",
                                         ".config/pnpm/rc",
                                         ".config/pip/pip.conf",
                                         ".pip/pip.conf",
                                         ".config/uv/uv.toml",
                                         ".condarc",
                                         ".cargo/config.toml",
                                         ".config/go/env",
                                         ".gemrc",
                                         ".config/mise/config.toml",
                                         "/etc/npmrc",
                                         "/usr/local/etc/npmrc",
                                         "/etc/pip.conf",
                                         "/etc/environment"};
constexpr const char* kToolSettingsVariables[] = {"NPM_CONFIG_USERCONFIG", "npm_config_userconfig",
                                                  "PIP_CONFIG_FILE", "UV_CONFIG_FILE"};
// In an installation, such as one version of Node or a virtual environment.
constexpr const char* kInstalledSettings[] = {"etc/npmrc", "installation/etc/npmrc", "pip.conf",
                                              ".condarc"};
// Where version managers keep their installations.
constexpr const char* kVersionFolders[] = {"versions",         "versions/node", "node-versions",
                                           "tools/image/node", "installs/node", "installs/nodejs",
                                           "installs/python",  "envs"};

// A proxy of the person's would take a tool around ours, to nowhere.
constexpr std::string_view kCredentialWords[] = {"auth",     "token",      "password", "secret",
                                                 "username", "credential", "proxy"};

std::string without_logins(std::string_view text) {
  std::vector<Splice> cuts;
  for (std::size_t at = 0; (at = text.find("://", at)) != std::string_view::npos;) {
    const bool is_ssh = text.substr(0, at).ends_with("ssh");
    at += 3;
    const std::size_t last = text.substr(at, text.find_first_of("/ \t\r\n\"'", at) - at).rfind('@');
    if (!is_ssh && last != std::string_view::npos) cuts.push_back({{at, at + last + 1}, ""});
  }
  return splice(text, cuts);
}

// Root can read these with no capability, and so can the members of a group such as ssl-cert.
void find_private(const std::string& folder, std::vector<fs::path>& found) {
  paths::list_folder(folder, [&](const std::string& path, paths::EntryType type) {
    struct stat status{};
    if (type == paths::EntryType::kLink || ::lstat(path.c_str(), &status) != 0) return true;
    if ((status.st_mode & S_IROTH) == 0) {
      if (::access(path.c_str(), R_OK) == 0 || ::access(path.c_str(), X_OK) == 0) {
        found.emplace_back(path);
      }
    } else if (type == paths::EntryType::kFolder) {
      find_private(path, found);
    }
    return true;
  });
}

std::vector<fs::path> find_installed_settings(const Layout& layout) {
  std::vector<fs::path> files;
  const auto look_in = [&](const std::string& installation, paths::EntryType) {
    for (const char* name : kInstalledSettings) {
      const std::string file = installation + '/' + name;
      if (::access(file.c_str(), F_OK) == 0 && layout.shows(real_path(file)))
        files.emplace_back(file);
    }
    return true;
  };
  for (const fs::path& folder : layout.readable()) {
    if (std::error_code ignored; !fs::is_directory(folder, ignored)) continue;
    look_in(folder, paths::EntryType::kFolder);
    for (const char* versions : kVersionFolders) paths::list_folder(folder / versions, look_in);
  }
  return files;
}

}  // namespace

std::vector<fs::path> find_credentials(const Places& places, const Layout& layout) {
  std::vector<fs::path> found;
  for (const char* name : kCredentials) {
    if (::access((places.home / name).c_str(), F_OK) == 0)
      found.push_back(real_path(places.home / name));
  }
  for (const char* folder : {"/etc", "/usr/local/etc"}) find_private(folder, found);
  for (const fs::path& folder : layout.readable()) {
    if (!is_within(folder, places.home)) continue;
    paths::list_folder(folder, [&](const std::string& path, paths::EntryType type) {
      const std::string_view name = paths::file_name(path);
      if (type == paths::EntryType::kFile && paths::ProtectedFiles::classify_name(name)) {
        found.emplace_back(path);
      }
      return true;
    });
  }
  // What the person named is wanted.
  std::erase_if(found, [&](const fs::path& path) { return layout.names(path); });
  found.insert(found.end(), places.own.begin(), places.own.end());
  std::erase_if(found, [&](const fs::path& path) { return !layout.shows(path); });
  return found;
}

Result<> provide_tool_settings(const Places& places, const IsSecret& is_secret, Sandbox& sandbox) {
  std::vector<fs::path> files = find_installed_settings(sandbox.layout());
  for (const char* name : kToolSettings) files.push_back(places.home / name);
  for (const char* variable : kToolSettingsVariables) {
    if (const auto file = environment_variable(variable)) files.emplace_back(*file);
  }
  for (const fs::path& file : files) {
    const auto bytes = read_file(file, kMiB);
    if (!bytes || sandbox.layout().names(real_path(file))) continue;
    // In the workspace it is one of the project's files, which the agent could also swap.
    if (sandbox.layout().can_influence(file)) continue;
    const std::string kept = without_credentials(to_utf8(*bytes), is_secret);
    if (kept != *bytes || !sandbox.layout().shows(file)) ECLUSE_TRY(sandbox.provide(file, kept));
  }
  return {};
}

Result<> provide_account(Sandbox& sandbox) {
  constexpr const char* kAccounts = "/etc/passwd";
  const std::string text = read_file(kAccounts).value_or("");
  if (contains(text, fmt::format(":x:{}:", ::geteuid()))) return {};
  passwd own{};
  passwd* found = nullptr;
  std::array<char, 16384> strings{};
  ::getpwuid_r(::geteuid(), &own, strings.data(), strings.size(), &found);
  if (found == nullptr) return {};
  return sandbox.provide(kAccounts, fmt::format("{}:x:{}:{}::{}:{}\n{}", own.pw_name, own.pw_uid,
                                                own.pw_gid, own.pw_dir, own.pw_shell, text));
}

std::string without_credentials(std::string_view settings, const IsSecret& is_secret) {
  const std::string text = without_logins(settings);
  std::string kept;
  for (const std::string_view line : split(text, '\n')) {
    const std::size_t end = std::min({line.find('='), line.find(": "), line.size()});
    // npm writes "//host/:_authToken", and a host's name may hold any word.
    const std::string_view whole_name = trim(line.substr(0, end));
    const std::string name = lowercase(whole_name.substr(whole_name.rfind(':') + 1));
    const bool named =
        !name.starts_with('[') && !name.starts_with("//") &&
        std::ranges::any_of(kCredentialWords, [&](auto word) { return contains(name, word); });
    const std::string_view value = end < line.size() ? trim(line.substr(end + 1)) : line;
    if (!named && !is_secret(name, value)) kept.append(line).push_back('\n');
  }
  if (!kept.empty()) kept.pop_back();
  return kept;
}

std::vector<GitSetting> without_credentials(std::vector<GitSetting> settings,
                                            const IsSecret& is_secret) {
  for (GitSetting& setting : settings) {
    if (setting.value) setting.value = without_logins(*setting.value);
  }
  std::erase_if(settings, [&](const GitSetting& setting) {
    // A branch may well be called fix-token.
    return setting.needs_credentials() || without_logins(setting.key) != setting.key ||
           (!setting.is_harmless() && is_secret(setting.pattern(), setting.value.value_or("")));
  });
  return settings;
}

}  // namespace ecluse::sandbox
