#pragma once

#include <cstddef>
#include <string_view>

#include "approval/question.h"
#include "guard/guard.h"
#include "http/server.h"

namespace ecluse::gateway {

// After the base URL. `ecluse hook` posts its requests for the guard here.
inline constexpr std::string_view kHookPath = "/ecluse/hook";

// The answer is the guard's, or has an `error`. Blank lines come first while the person is asked.
void serve_hook(http::Exchange& exchange, guard::Guard& guard, approval::Asker* asker,
                std::size_t largest_body);

}  // namespace ecluse::gateway
