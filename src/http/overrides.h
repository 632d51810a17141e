#pragma once

#include <string_view>

#include "base/error.h"
#include "http/message.h"

namespace ecluse::http {

// Fails if a parameter or a header could make a server take another method or route than the
// request's first line names.
Result<> check_no_override(std::string_view target, const Headers& headers);

}  // namespace ecluse::http
