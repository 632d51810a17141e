#pragma once

#include <string_view>

#include "triage/report.h"

namespace ecluse::triage {

// The subject is the title and the first text the description. Every other part, the HTML twin
// too, is an attachment that holds its decoded bytes, text or not.
Result<Report> parse_email(std::string_view bytes);

}  // namespace ecluse::triage
