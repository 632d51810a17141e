#include "secrets/marker_search.h"

#include <set>
#include <unordered_map>

#include "secrets/value_traits.h"

namespace ecluse::secrets {

std::vector<ValuePlace> find_values_of(std::span<const MarkerBook::Entry> entries,
                                       const MarkerBook& book, std::string_view text) {
  std::vector<ValuePlace> places;
  if (entries.empty()) return places;
  std::set<std::size_t> lengths;
  std::unordered_map<Digest, const MarkerBook::Entry*, DigestHash> by_value;
  for (const MarkerBook::Entry& entry : entries) {
    lengths.insert(entry.marker.length);
    by_value[entry.value] = &entry;
  }
  for (const std::string_view line : split(text, '\n')) {
    const auto offset = static_cast<std::size_t>(line.data() - text.data());
    for (const std::size_t length : lengths) {
      if (length > line.size()) break;
      for (Span span{0, length}; length > 0 && span.end <= line.size(); ++span.begin, ++span.end) {
        if (!stands_alone(line, span)) continue;
        if (const auto found = by_value.find(book.digest(span.of(line))); found != by_value.end())
          places.push_back({{offset + span.begin, offset + span.end}, found->second});
      }
    }
  }
  return places;
}

}  // namespace ecluse::secrets
