#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "guard/refusal.h"
#include "guard/services.h"

namespace ecluse::guard {

struct Restoring {
  std::optional<Refusal> refusal;
  bool may_be_approved = false;  // The person may overrule the refusal.
  std::vector<Splice> splices;   // Of the call's arguments. They hold values.
  std::vector<secrets::Marker> markers;
  std::vector<std::string> places;  // For each marker, the file that it goes into, if any.
};

// Where a call is about to run, as far as the guard knows.
struct Scene {
  tools::Context context;
  bool beside_shell_call = false;
  // A file's text. What is missing, or no regular file, is empty.
  std::function<std::string(const fs::path&)> read;
  std::function<bool(std::int64_t)> may_restore = [](std::int64_t /*number*/) { return true; };
};

// The restore rule: a marker becomes its value only in a file that holds that value already.
Result<Restoring> restore_markers(Services& services, const tools::Call& call, json::Value input,
                                  const Scene& scene);

// One string of a call, with the marker-shaped text in it.
struct MarkedArgument {
  json::Value string;
  json::Value name;
  std::string text;
  std::vector<secrets::MarkerShape> shapes;
};

std::vector<MarkedArgument> marked_arguments(json::Value input);
// The numbers of those of the text's markers that were issued.
Result<std::vector<std::int64_t>> issued_markers(secrets::MarkerBook& book, std::string_view text);
// A call's label for the person, where a marker stays text.
bool is_description(const tools::Call& call, const MarkedArgument& argument);

// Appends splices of a string's text to those of the JSON that it stands in.
void add_string_splices(json::Value string, std::span<const Splice> of_text,
                        std::vector<Splice>& out);

}  // namespace ecluse::guard
