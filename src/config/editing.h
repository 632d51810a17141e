#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/error.h"
#include "config/locations.h"

// Changes a setting, such as "egress.allow", in the person's config.toml. Comments and layout
// stay, the file is replaced in one step under a lock, and a broken file is left alone.
namespace ecluse::config {

enum class Scope : std::uint8_t {
  kWorkspace,  // The section for exactly this workspace.
  kEverywhere,
};

// These give false if there was nothing to change.
Result<bool> add_to_list(const Locations& locations, Scope scope, std::string_view setting,
                         std::string_view value);
Result<bool> remove_from_list(const Locations& locations, Scope scope, std::string_view setting,
                              std::string_view value);

// A value that the setting does not take is an error.
using Scalar = std::variant<bool, std::int64_t, std::string>;
Result<bool> set_value(const Locations& locations, Scope scope, std::string_view setting,
                       const Scalar& value);
// Sets a text setting to "", in all workspaces' sections too, wherever its value `matches`.
Result<bool> blank_where(const Locations& locations, std::string_view setting,
                         const std::function<bool(std::string_view)>& matches);

// What is written in that one scope.
Result<std::vector<std::string>> read_list(const Locations& locations, Scope scope,
                                           std::string_view setting);

}  // namespace ecluse::config
