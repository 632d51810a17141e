#pragma once

#include <string_view>
#include <vector>

#include "base/json.h"
#include "tools/call.h"

// A rough guess, for when more care is harmless: which ordinary files does this text concern?
namespace ecluse::guard {

// The existing, unprotected files among the words of a call's arguments. At most a few.
std::vector<fs::path> files_named_in_call(json::Value input, const tools::Context& context);

// A string of several lines, in a tool result that is JSON.
struct QuotedOutput {
  std::size_t begin;
  std::string_view contents;  // Still escaped.
};
std::vector<QuotedOutput> quoted_outputs(std::string_view result);

// The existing, unprotected files among the paths in front of search hits that look like a line of
// a key.
std::vector<fs::path> files_with_key_lines(std::string_view output, const tools::Context& context);

}  // namespace ecluse::guard
