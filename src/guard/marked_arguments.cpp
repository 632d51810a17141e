#include "guard/marked_arguments.h"

namespace ecluse::guard {

std::vector<MarkedArgument> marked_arguments(json::Value input) {
  std::vector<MarkedArgument> arguments;
  json::for_each_string(input, [&](json::Value string, json::Value name) {
    std::string text = string.text();
    std::vector<secrets::MarkerShape> shapes = secrets::find_marker_shapes(text);
    if (!shapes.empty()) arguments.push_back({string, name, std::move(text), std::move(shapes)});
  });
  return arguments;
}

bool is_description(const tools::Call& call, const MarkedArgument& argument) {
  return call.action != tools::Action::kUnknown &&
         (argument.name.is("description") || argument.name.is("justification"));
}

std::set<std::int64_t> marker_numbers(std::string_view text) {
  std::set<std::int64_t> numbers;
  for (const auto& shape : secrets::find_marker_shapes(text)) numbers.insert(shape.number);
  return numbers;
}

Result<std::vector<std::int64_t>> issued_markers(secrets::MarkerBook& book, std::string_view text) {
  ECLUSE_ASSIGN(const auto entries, book.find_all(marker_numbers(text)));
  std::vector<std::int64_t> numbers;
  numbers.reserve(entries.size());
  for (const auto& entry : entries) numbers.push_back(entry.marker.number);
  return numbers;
}

}  // namespace ecluse::guard
