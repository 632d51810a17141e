#pragma once

#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/text.h"

namespace ecluse::fuzz {

struct Target {
  std::string_view name;
  // What the paths of its parser's files under src/ start with, parted by spaces. Their string
  // literals are the dictionary.
  std::string_view sources;
  // Checks the parser's properties on any bytes. True if the parser accepted them.
  bool (*run)(std::string_view input);
  // Beside those in seeds/NAME.txt, which lines of "%%" part.
  std::vector<std::string> (*make_seeds)() = nullptr;
};

std::span<const Target> wire_targets();
std::span<const Target> text_targets();
std::span<const Target> file_targets();

// Aborts unless the property holds.
void require(bool holds, std::string_view property, std::string_view evidence = {});
inline void require(const Result<>& done) {
  require(done.has_value(), "it succeeds", done ? "" : done.error().message);
}
void require_same(std::string_view a, std::string_view b, std::string_view property);
// The spans are in order, do not overlap, and lie in the text.
void require_in_order(std::span<const Span> spans, std::string_view text);
std::string checked_splice(std::string_view text, std::span<const Splice> splices);

// Small pieces, as a socket might give them. The same text is always cut the same way.
std::vector<std::string_view> in_pieces(std::string_view text);
// For a target with two inputs, which a line of "%" parts.
std::pair<std::string_view, std::string_view> in_two(std::string_view input);
std::string replace_all(std::string_view text, std::string_view part, std::string_view with);
// After its length, as a big-endian number of `width` bytes.
std::string with_length(int width, std::string_view content);

}  // namespace ecluse::fuzz
