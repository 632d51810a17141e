#pragma once

#include <span>
#include <string>
#include <vector>

#include "egress/names.h"

namespace ecluse::egress {

// Where models answer. A tunnel there would go around the guard.
class Providers {
 public:
  // The well-known ones, and those at these URLs.
  explicit Providers(std::span<const std::string> upstreams = {});

  [[nodiscard]] bool include(const Destination& destination) const;

 private:
  std::vector<Rule> upstreams_;
};

// The rule for a host that the person wants allowed. An error gives the reason alone.
Result<Rule> rule_to_allow(std::string_view host);

}  // namespace ecluse::egress
