#pragma once

#include <set>
#include <string>
#include <vector>

#include "base/json.h"
#include "secrets/marker_book.h"
#include "tools/call.h"

namespace ecluse::guard {

// One string of a call, with the marker-shaped text in it.
struct MarkedArgument {
  json::Value string;
  json::Value name;
  std::string text;
  std::vector<secrets::MarkerShape> shapes;
};

std::vector<MarkedArgument> marked_arguments(json::Value input);
// A call's label for the person, where a marker stays text.
bool is_description(const tools::Call& call, const MarkedArgument& argument);

std::set<std::int64_t> marker_numbers(std::string_view text);
// The numbers of those of the text's markers that were issued.
Result<std::vector<std::int64_t>> issued_markers(secrets::MarkerBook& book, std::string_view text);

}  // namespace ecluse::guard
