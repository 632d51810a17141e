#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "guard/request_item.h"
#include "guard/services.h"

namespace ecluse::guard {

struct Withheld {
  Span span;
  std::string note;  // What the model reads instead.
  fs::path file;
};

// `what` is such as "an environment file".
std::string note_for_protected(std::string_view what);

// The parts of one of the item's texts that show a protected file although no refusable call
// named it: an inlined file, the lines of a recursive search, a read from before the guard.
std::vector<Withheld> find_protected_content(Services& services, const Item& item,
                                             const dialects::Field& field, std::string_view text);

}  // namespace ecluse::guard
