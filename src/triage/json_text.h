#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "base/json.h"

// Writes JSON from pieces that are JSON already.
namespace ecluse::triage {

// Gives a string's new text. `name` is the key that it is the value of, if any.
using Rewrite = std::function<std::string(const std::string& text, std::string_view name)>;

// Indented, with every string, keys included, through `rewrite` if there is one.
std::string indented(json::Value value, const Rewrite& rewrite = {});
std::string indented(std::string_view valid_json);

// The object with that member replaced or added, or removed if `value` is empty.
std::string with_member(std::string_view valid_object, std::string_view key,
                        std::string_view value);

std::string quoted_list(std::span<const std::string> texts);

// A string's text or a number's digits. Empty for other types.
std::string scalar(json::Value value);

}  // namespace ecluse::triage
