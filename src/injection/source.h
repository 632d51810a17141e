#pragma once

#include <cstdint>

namespace ecluse::injection {

enum class Source : std::uint8_t {
  kContent,  // Data, which has no business giving orders: a tool's result or its description.
  kRules,    // A file that the agent loads as authority, and so is full of honest orders.
};

}  // namespace ecluse::injection
