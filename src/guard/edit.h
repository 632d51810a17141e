#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "base/text.h"

namespace ecluse::guard {

// One change to one string. It holds offsets and a marker or a note, never a value.
struct Edit {
  std::size_t field = 0;  // Which string of the passage.
  Span span;
  std::string replacement;
  std::string kind;    // The secret's kind. Empty for text that is withheld or replaced.
  bool whole = false;  // The span is a whole secret, which can be learnt again from it.
};

std::string to_json(std::span<const Edit> edits);
std::optional<std::vector<Edit>> edits_from_json(std::string_view text);

// Adds the edits of `weaker` that no edit of `edits` overlaps, and puts all in order. One that is
// only partly covered widens the edit that it touches.
void merge_edits(std::vector<Edit>& edits, std::vector<Edit> weaker);

// Appends splices of a string's text to those of the JSON that it stands in.
void add_string_splices(json::Value string, std::span<const Splice> of_text,
                        std::vector<Splice>& out);

}  // namespace ecluse::guard
