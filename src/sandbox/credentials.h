#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "sandbox/git_config.h"
#include "sandbox/plan.h"
#include "sandbox/sandbox.h"

// Credentials that lie among what the sandbox shows.
namespace ecluse::sandbox {

using IsSecret = std::function<bool(std::string_view name, std::string_view value)>;

// The files and folders to hide: ecluse's own, the home folder's credentials where a setting or a
// toolchain brings them in, and what /etc keeps from other users.
std::vector<fs::path> find_credentials(const Places& places, const Layout& layout);

// Gives package managers their settings, less their credentials.
Result<> provide_tool_settings(const Places& places, const IsSecret& is_secret, Sandbox& sandbox);
// An account from LDAP or systemd-homed is looked up through a socket, which is absent inside.
// Node, ssh and others stop if they cannot find their user, so this puts it in /etc/passwd there.
Result<> provide_account(Sandbox& sandbox);

std::string without_credentials(std::string_view settings, const IsSecret& is_secret);
std::vector<GitSetting> without_credentials(std::vector<GitSetting> settings,
                                            const IsSecret& is_secret);

}  // namespace ecluse::sandbox
