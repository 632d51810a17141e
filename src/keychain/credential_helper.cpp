#include <unistd.h>

#include <algorithm>

#include "base/text.h"
#include "keychain/backend.h"

namespace ecluse::keychain {
namespace {

// A reserved name, so git never offers these values to a real host.
constexpr std::string_view kAddress = "protocol=https\nhost=ecluse.invalid\n";
constexpr std::size_t kLongestMessage = 2 * kLongestValue;

// Git Credential Manager must neither prompt for a missing key nor probe the host.
Environment quiet_environment() {
  Environment environment = current_environment();
  environment["GIT_TERMINAL_PROMPT"] = "0";
  environment["GCM_INTERACTIVE"] = "never";
  environment["GCM_PROVIDER"] = "generic";
  environment["GCM_ALLOW_WINDOWSAUTH"] = "false";
  std::string& shared = environment["WSLENV"];
  shared += shared.empty() ? "" : ":";
  shared += "GCM_INTERACTIVE:GCM_PROVIDER:GCM_ALLOW_WINDOWSAUTH";
  return environment;
}

std::optional<std::string_view> field(std::string_view message, std::string_view start) {
  for (std::string_view line : split(message, '\n')) {
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (line.starts_with(start)) return line.substr(start.size());
  }
  return std::nullopt;
}

class CredentialHelper : public Backend {
 public:
  explicit CredentialHelper(std::string helper)
      : helper_(std::move(helper)), title_(fmt::format("the credential helper `{}`", helper_)) {}

  [[nodiscard]] Result<std::string> check() const override {
    ECLUSE_TRY(refuse_plain_files());
    Keys ignored;
    ECLUSE_TRY(get("ecluse", ignored));
    return title_;
  }

  Result<> read(std::span<const std::string> names, Keys& keys) const override {
    for (const std::string& name : names) ECLUSE_TRY(get(name, keys));
    return {};
  }

  [[nodiscard]] Result<> write(std::string_view name, std::string_view value) const override {
    if (value.find_first_of("\r\n") != std::string_view::npos) {
      return fail("{} cannot keep a value of several lines", title_);
    }
    ECLUSE_TRY(refuse_plain_files());
    Keys before;
    ECLUSE_TRY(get(name, before));
    Scratch ignored(kLongestMessage);
    const Result<> stored = call("store", name, value, ignored);
    // Helpers drop what they cannot keep, or cut it short, and still report success.
    Keys after;
    if (stored && get(name, after) && after.find(name) == value) return {};
    const auto old = before.find(name);
    std::ignore = call(old ? "store" : "erase", name, old.value_or(""), ignored);
    if (!stored) return tl::unexpected(stored.error());
    return fail("{} did not keep the value. Its keychain may be locked, or the value too long",
                title_);
  }

  [[nodiscard]] Result<bool> erase(std::string_view name) const override {
    Keys before;
    ECLUSE_TRY(get(name, before));
    Scratch ignored(kLongestMessage);
    const Result<> erased = call("erase", name, "", ignored);
    if (!before.find(name)) return false;
    if (!erased) return tl::unexpected(erased.error());
    Keys after;
    ECLUSE_TRY(get(name, after));
    if (after.find(name)) return fail("{} still has {}", title_, name);
    return true;
  }

 private:
  // As git reads credential.helper, except that a program's path needs no quoting.
  [[nodiscard]] std::vector<std::string> command_for(const std::string& action) const {
    if (helper_.starts_with('/') && ::access(helper_.c_str(), X_OK) == 0) return {helper_, action};
    const std::string script = helper_.starts_with('!')   ? helper_.substr(1)
                               : helper_.starts_with('/') ? "exec " + helper_
                                                          : "exec git credential-" + helper_;
    return {"/bin/sh", "-c", fmt::format("{} {}", script, action)};
  }

  [[nodiscard]] bool is_plain_file_helper() const {
    std::string words = lowercase(helper_);
    std::erase_if(words, [](char c) { return c == '"' || c == '\'' || c == '\\'; });
    std::error_code ignored;
    return words.substr(0, words.find_first_of(" \t")) == "store" ||
           contains(words, "credential-store") ||
           (fs::is_symlink(helper_, ignored) &&
            fs::read_symlink(helper_, ignored).filename() == "git-credential-store");
  }

  // Git Credential Manager has a plain-file mode too.
  [[nodiscard]] Result<> refuse_plain_files() const {
    if (!contains(helper_, "manager")) return {};
    const auto setting =
        run_to_end({.arguments = {"git", "config", "credential.credentialStore"}, .folder = "/"});
    const std::string store =
        environment_variable("GCM_CREDENTIAL_STORE").value_or(setting ? setting->output : "");
    if (!equals_ignoring_case(trim(store), "plaintext")) return {};
    return fail("{} is set to keep values in plain files, so it is not used", title_);
  }

  Result<> call(const std::string& action, std::string_view name, std::string_view value,
                Scratch& output) const {
    if (is_plain_file_helper()) {
      return fail("{} keeps values in a plain file, so it is not used. Change keys.helper", title_);
    }
    Scratch input(kLongestMessage);
    input.append(fmt::format("{}username={}\n", kAddress, name));
    if (!value.empty()) {
      for (const std::string_view part : {{"password="}, value, {"\n"}}) input.append(part);
    }
    ECLUSE_ASSIGN(const Answer answer,
                  consult({.arguments = command_for(action), .environment = quiet_environment()},
                          title_, kDialogTime, input.text(), output));
    if (answer.status == 0) return {};
    // A helper may quote what it was given.
    if (!value.empty() || answer.complaint.empty()) {
      return fail("{} failed to {}, with status {}", title_, action, answer.status);
    }
    return fail("{} failed: {}", title_, answer.complaint);
  }

  Result<> get(std::string_view name, Keys& keys) const {
    Scratch output(kLongestMessage);
    ECLUSE_TRY(call("get", name, "", output));
    const auto value = field(output.text(), "password=");
    // Some helpers answer with another account of the same host.
    if (value && !value->empty() && field(output.text(), "username=").value_or(name) == name) {
      keys.add(name, *value);
    }
    return {};
  }

  std::string helper_;
  std::string title_;
};

}  // namespace

std::unique_ptr<Backend> make_credential_helper(std::string helper) {
  return std::make_unique<CredentialHelper>(std::move(helper));
}

std::string default_helper() {
  if (!environment_variable("WSL_DISTRO_NAME")) return "";
  for (const char* program :
       {"libexec/git-core/git-credential-wincred.exe", "bin/git-credential-manager.exe"}) {
    for (const char* build : {"mingw64", "clangarm64"}) {
      std::string path = fmt::format("/mnt/c/Program Files/Git/{}/{}", build, program);
      if (::access(path.c_str(), X_OK) == 0) return path;
    }
  }
  return "";
}

}  // namespace ecluse::keychain
