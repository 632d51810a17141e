#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "secrets/marker_book.h"

namespace ecluse::secrets {

struct ValuePlace {
  Span span;
  const MarkerBook::Entry* entry;
};

// Where the markers' values stand in the text, not as part of a longer word. It needs neither the
// values nor the detector: each run of a right length is hashed.
std::vector<ValuePlace> find_values_of(std::span<const MarkerBook::Entry> entries,
                                       const MarkerBook& book, std::string_view text);

}  // namespace ecluse::secrets
