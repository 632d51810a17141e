#include "paths/protected_files.h"

#include <algorithm>
#include <climits>
#include <span>

#include "base/process.h"
#include "base/text.h"

namespace ecluse::paths {
namespace {

using What = std::optional<std::string_view>;
using Names = std::span<const std::string_view>;

constexpr std::string_view kEnvironment = "an environment file";
constexpr std::string_view kKey = "a key or certificate file";
constexpr std::string_view kSsh = "an SSH file";
constexpr std::string_view kCredentials = "a credentials file";
constexpr std::string_view kLogin = "an agent's login file";
constexpr std::string_view kInKeptFolder = "a file in a secrets folder";
constexpr std::string_view kOwn = "one of ecluse's own files";

constexpr std::string_view kTemplateExtensions[] = {"example", "sample", "template"};
constexpr std::string_view kKeyExtensions[] = {"pem", "key",      "p12", "pfx",
                                               "jks", "keystore", "ppk"};
constexpr std::string_view kSshPrefixes[] = {"id_rsa", "id_ed25519", "id_ecdsa"};
constexpr std::string_view kCredentialNames[] = {"credentials.json", "secrets.json", ".npmrc",
                                                 ".netrc"};
constexpr std::string_view kAwsCredentials = ".aws/credentials";
constexpr std::string_view kLoginFiles[] = {".claude/.credentials.json",
                                            ".codex/auth.json",
                                            ".codex/.credentials.json",
                                            ".gemini/oauth_creds.json",
                                            ".gemini/mcp-oauth-tokens.json",
                                            ".grok/auth.json",
                                            ".local/share/opencode/auth.json",
                                            ".local/share/opencode/mcp-auth.json",
                                            ".gemini/antigravity-cli/antigravity-oauth-token"};
// The variables that move them, and what each stands for.
constexpr std::pair<const char*, std::string_view> kLoginFolders[] = {
    {"CLAUDE_CONFIG_DIR", ".claude/"},
    {"CODEX_HOME", ".codex/"},
    {"GEMINI_CLI_HOME", ""},
    {"GROK_HOME", ".grok/"},
    {"XDG_DATA_HOME", ".local/share/"}};
// These are logins wherever they lie. The last three are not text from which to learn values.
constexpr std::string_view kOtherLoginFiles[] = {
    ".credentials.json", "opencode/auth.json", ".gemini/gemini-credentials.json",
    "kiro-cli/data.sqlite3", "kiro-cli/data.sqlite3-wal"};
constexpr std::string_view kKeptFolders[] = {"secrets", "certificates", "credentials"};
constexpr std::string_view kTestDataFolders[] = {"mocks", "src/test/resources",
                                                 "src/main/resources/mock"};
constexpr std::string_view kSourceExtensions[] = {
    "astro", "bash", "bazel",  "bzl",    "c",       "cc",     "cjs",  "clj",  "cljs",  "cmake",
    "cpp",   "cs",   "csproj", "css",    "cts",     "cxx",    "dart", "erb",  "erl",   "ex",
    "exs",   "fs",   "go",     "gradle", "graphql", "groovy", "h",    "hh",   "hpp",   "hs",
    "html",  "java", "jl",     "js",     "jsx",     "kt",     "kts",  "less", "lua",   "m",
    "mjs",   "ml",   "mm",     "mts",    "nix",     "php",    "pl",   "pm",   "proto", "ps1",
    "py",    "pyi",  "r",      "rb",     "rs",      "scala",  "scss", "sh",   "sql",   "svelte",
    "swift", "tf",   "ts",     "tsx",    "vb",      "vue",    "zig"};
constexpr std::string_view kCompiledExtensions[] = {"class", "map", "o", "pyc"};
constexpr std::string_view kBuildFiles[] = {
    ".gitignore",     ".gitkeep",      "build",    "cargo.toml",  "cmakelists.txt", "dockerfile",
    "go.mod",         "go.sum",        "makefile", "meson.build", "package.json",   "pom.xml",
    "pyproject.toml", "tsconfig.json", "py.typed", "readme.md"};

bool same(std::string_view text, std::string_view lower) {
  return std::ranges::equal(text, lower, [](char a, char b) { return to_lower(a) == b; });
}

bool is_one_of(std::string_view text, Names names) {
  return std::ranges::any_of(names, [&](std::string_view name) { return same(text, name); });
}

bool begins_with(std::string_view text, std::string_view lower) {
  return same(text.substr(0, lower.size()), lower);
}

// Whether the last components of `path` are `tail`.
bool has_tail(std::string_view path, std::string_view tail) {
  if (path.size() < tail.size()) return false;
  const std::size_t start = path.size() - tail.size();
  return (start == 0 || path[start - 1] == '/') && same(path.substr(start), tail);
}

bool has_any_tail(std::string_view path, Names tails) {
  return std::ranges::any_of(tails, [&](std::string_view tail) { return has_tail(path, tail); });
}

struct Folders {
  bool ssh = false;
  bool kept = false;
  bool test_data = false;
};

Folders folders_of(std::string_view path) {
  Folders folders;
  for (std::size_t end = 0; (end = path.find('/', end)) != std::string_view::npos; ++end) {
    const std::string_view folder = path.substr(0, end);
    folders.ssh |= has_tail(folder, ".ssh");
    folders.kept |= has_any_tail(folder, kKeptFolders);
    folders.test_data |= has_any_tail(folder, kTestDataFolders);
  }
  return folders;
}

// The rules that name a file together with its folder.
What classify_tail(std::string_view path) {
  if (has_tail(path, kAwsCredentials)) return kCredentials;
  if (has_any_tail(path, kLoginFiles) || has_any_tail(path, kOtherLoginFiles)) return kLogin;
  return std::nullopt;
}

// A path that ends in a slash stands for what lies under that folder.
What classify_relative(std::string_view path, bool in_workspace) {
  const Folders folders = folders_of(path);
  if (folders.test_data && in_workspace) return std::nullopt;
  if (folders.ssh) return kSsh;
  const std::string_view name = path.substr(path.rfind('/') + 1);
  const std::size_t dot = name.rfind('.');
  const std::string_view extension = dot == std::string_view::npos ? "" : name.substr(dot + 1);
  if (same(name, ".env") || begins_with(name, ".env.")) {
    return is_one_of(extension, kTemplateExtensions) ? What() : kEnvironment;
  }
  if (is_one_of(extension, kKeyExtensions)) return kKey;
  for (const std::string_view prefix : kSshPrefixes) {
    if (begins_with(name, prefix)) return kSsh;
  }
  if (is_one_of(name, kCredentialNames)) return kCredentials;
  if (const What what = classify_tail(path)) return what;
  if (folders.kept && !is_one_of(extension, kSourceExtensions) &&
      !is_one_of(extension, kCompiledExtensions) && !is_one_of(name, kBuildFiles)) {
    return kInKeptFolder;
  }
  return std::nullopt;
}

std::string normal(const fs::path& path) {
  std::string text = path.lexically_normal().native();
  if (text.ends_with('/')) text.pop_back();
  return text;
}

void add_names(const fs::path& folder, std::vector<std::string>& names) {
  if (folder.empty()) return;
  names.push_back(normal(folder));
  names.push_back(normal(resolve(folder, folder)));
}

// The absolute paths of the login files that this process's variables move.
const std::vector<std::string>& moved_logins() {
  static const std::vector<std::string> found = [] {
    std::vector<std::string> files;
    for (const auto& [variable, usual] : kLoginFolders) {
      std::error_code unset;
      const fs::path folder = fs::absolute(environment_variable(variable).value_or(""), unset);
      for (const std::string_view file : kLoginFiles) {
        if (!unset && file.starts_with(usual)) add_names(folder / file.substr(usual.size()), files);
      }
    }
    return files;
  }();
  return found;
}

// The rest of `path`, if it is or lies under one of `folders`.
std::optional<std::string_view> below(std::string_view path, std::span<const std::string> folders) {
  for (const std::string& folder : folders) {
    if (!path.starts_with(folder)) continue;
    if (path.size() == folder.size()) return "";
    if (path[folder.size()] == '/') return path.substr(folder.size() + 1);
  }
  return std::nullopt;
}

// Our own /proc/self is not the agent's, so its links are worked out and never read.
fs::path link_target(const fs::path& path, const fs::path& current) {
  if (path.native().starts_with("/proc/")) {
    if (path.filename() == "root") return "/";
    return path.filename() == "cwd" ? current : fs::path();
  }
  std::error_code not_a_link;
  return fs::read_symlink(path, not_a_link);
}

// The path as written, then as it stands after each symlink, and last where it leads.
std::vector<fs::path> steps_of(const fs::path& path, const fs::path& current) {
  constexpr std::size_t kMaxLinks = 40;  // As in the kernel.
  std::vector<fs::path> steps = {path};
  fs::path done;
  for (auto part = steps.back().begin(); part != steps.back().end();) {
    const fs::path& name = *part++;
    if (name.empty() || name == ".") continue;
    if (name == "..") {
      done = done.parent_path();
      continue;
    }
    done /= name;
    const fs::path target = link_target(done, current);
    if (target.empty() || steps.size() > kMaxLinks) continue;
    fs::path next = done.parent_path() / target;
    for (; part != steps.back().end(); ++part) next /= *part;
    steps.push_back(std::move(next));
    part = steps.back().begin();
    done.clear();
  }
  steps.push_back(std::move(done));
  return steps;
}

}  // namespace

ProtectedFiles::ProtectedFiles(const fs::path& workspace, const fs::path& home,
                               const std::vector<fs::path>& own_folders)
    : workspace_(workspace), home_(home) {
  add_names(workspace, workspace_names_);
  add_names(home, home_names_);
  for (const fs::path& folder : own_folders) add_names(folder, own_names_);
}

What ProtectedFiles::classify(const fs::path& path, const fs::path& current) const {
  // A program may cut a path at a NUL, or shorten it before the kernel's limit applies.
  const std::string_view text = path.c_str();
  const fs::path whole = current / text;
  const std::vector<fs::path> steps = text.size() < PATH_MAX
                                          ? steps_of(whole, current)
                                          : steps_of(normal(whole).substr(0, PATH_MAX), current);
  std::error_code missing;
  const bool is_folder = fs::is_directory(steps.back(), missing);
  for (const fs::path& step : steps) {
    if (const What what = classify_as_written(normal(step) + (is_folder ? "/" : ""))) return what;
  }
  return std::nullopt;
}

What ProtectedFiles::classify_as_written(std::string_view path) const {
  if (is_own(path)) return kOwn;
  if (std::ranges::count(moved_logins(), path) > 0) return kLogin;
  const auto in_home = below(path, home_names_);
  const auto in_workspace = below(path, workspace_names_);
  if (!in_workspace) return classify_relative(in_home.value_or(path), false);
  // Starting the agent inside ~/.ssh or ~/.aws does not open them.
  if (in_home && in_home->starts_with(".ssh/")) return kSsh;
  if (!contains(*in_workspace, "/")) {
    if (const What what = classify_tail(path)) return what;
  }
  return classify_relative(*in_workspace, true);
}

What ProtectedFiles::classify_name(std::string_view path) {
  if (!contains(path, "./") && !contains(path, "//")) {
    return classify_relative(path, !path.starts_with('/'));
  }
  const std::string plain = fs::path(path).lexically_normal().native();
  return classify_relative(plain, !plain.starts_with('/') && !plain.starts_with("../"));
}

bool ProtectedFiles::is_own(std::string_view path) const {
  return below(path, own_names_).has_value();
}

fs::path resolve(const fs::path& path, const fs::path& current) {
  return steps_of(path.c_str(), current).back();  // As for the kernel, a NUL ends it.
}

std::vector<std::string> usual_home_files() {
  std::vector<std::string> files = {".env", ".npmrc", ".netrc", std::string(kAwsCredentials)};
  files.insert(files.end(), std::begin(kLoginFiles), std::end(kLoginFiles));
  files.insert(files.end(), moved_logins().begin(), moved_logins().end());
  return files;
}

}  // namespace ecluse::paths
