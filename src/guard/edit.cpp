#include "guard/edit.h"

#include <algorithm>
#include <array>
#include <charconv>

namespace ecluse::guard {

std::string to_json(std::span<const Edit> edits) {
  std::string text = "[";
  for (const Edit& edit : edits) {
    text += fmt::format("{}[{},{},{},{},{},{}]", text.size() > 1 ? "," : "", edit.field,
                        edit.span.begin, edit.span.end, json::quote(edit.replacement),
                        json::quote(edit.kind), edit.whole);
  }
  return text + ']';
}

std::optional<std::vector<Edit>> edits_from_json(std::string_view text) {
  const auto document = json::Document::parse(text);
  if (!document || !document->root().is_array()) return std::nullopt;
  std::vector<Edit> edits;
  for (const json::Value row : document->root().elements()) {
    std::vector<json::Value> cells;
    for (const json::Value cell : row.elements()) cells.push_back(cell);
    if (cells.size() != 6) return std::nullopt;
    std::array<std::size_t, 3> numbers{};
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      const std::string_view digits = cells[i].raw();
      if (std::from_chars(digits.begin(), digits.end(), numbers[i]).ec != std::errc()) {
        return std::nullopt;
      }
    }
    const Edit edit{numbers[0],
                    {numbers[1], numbers[2]},
                    cells[3].text(),
                    cells[4].text(),
                    cells[5].raw() == "true"};
    const bool in_order = edits.empty() || std::pair(edits.back().field, edits.back().span.end) <=
                                               std::pair(edit.field, edit.span.begin);
    if (edit.span.begin > edit.span.end || !in_order) return std::nullopt;
    edits.push_back(edit);
  }
  return edits;
}

void merge_edits(std::vector<Edit>& edits, std::vector<Edit> weaker) {
  std::vector<std::pair<Edit, bool>> all;
  all.reserve(edits.size() + weaker.size());
  for (Edit& edit : edits) all.emplace_back(std::move(edit), true);
  for (Edit& edit : weaker) all.emplace_back(std::move(edit), false);
  std::ranges::stable_sort(all, {}, [](const auto& each) {
    return std::pair(each.first.span.begin, each.first.span.size() > 0);
  });
  edits.clear();
  bool last_is_strong = false;
  for (auto& [edit, strong] : all) {
    if (edits.empty() || edits.back().span.end <= edit.span.begin) {
      edits.push_back(std::move(edit));
      last_is_strong = strong;
      continue;
    }
    const Span joined{edits.back().span.begin, std::max(edits.back().span.end, edit.span.end)};
    if (strong && !last_is_strong) edits.back() = std::move(edit);
    last_is_strong |= strong;
    edits.back().whole &= edits.back().span == joined;
    edits.back().span = joined;
  }
}

void add_string_splices(json::Value string, std::span<const Splice> of_text,
                        std::vector<Splice>& out) {
  const std::size_t contents = string.span().begin + 1;
  for (Splice& each : json::escape_splices(string.contents(), of_text)) {
    out.push_back(
        {{contents + each.span.begin, contents + each.span.end}, std::move(each.replacement)});
  }
}

}  // namespace ecluse::guard
