#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "base/error.h"

namespace ecluse::http {

// Posts to a route of the gateway at `base_url`, and gives its answer, less the blank lines that
// come first while the person is asked. It gives up after a silence as long as `patience`, or once
// `unwanted` is readable. It uses a bare socket: loading libcurl takes longer than a whole hook.
Result<std::string> ask_gateway(std::string_view base_url, std::string_view route,
                                std::string_view body, std::chrono::milliseconds patience,
                                int unwanted = -1);

}  // namespace ecluse::http
