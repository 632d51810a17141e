#include "guard/marker_approval.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "guard/marked_arguments.h"

namespace ecluse::guard {
namespace {

// A value is pasted as it is, so one with a quote or a dollar sign could change a command.
bool is_inert(std::string_view value, const tools::Call& call, const MarkedArgument& argument,
              Span marker) {
  const auto has_only = [&](std::string_view allowed) {
    return std::ranges::all_of(value,
                               [&](char c) { return is_alnum(c) || contains(allowed, {&c, 1}); });
  };
  if (call.action == tools::Action::kWrite) return true;
  if (call.patch) return call.patch->as_lines({}, value) == value;
  if (call.action == tools::Action::kFetch) return has_only("-_.");
  const std::string_view before = std::string_view(argument.text).substr(0, marker.begin);
  const bool in_single_quotes = before.find_first_of("\"\\`") == std::string_view::npos &&
                                std::ranges::count(before, '\'') % 2 == 1;
  return has_only(in_single_quotes ? "-_.+/=:@,%!#^*~? " : "-_.+/=:@,%");
}

}  // namespace

std::string describe_arguments(json::Value input) {
  std::string text;
  for (const json::Member member : input.members()) {
    const std::string value =
        member.value.is_string() ? member.value.text() : std::string(member.value.raw());
    text += fmt::format("{}:{}{}\n", member.key.text(), contains(value, "\n") ? "\n" : " ", value);
  }
  return text;
}

Result<std::optional<Restoring>> ask_to_reveal(Services& services, const Ask& ask,
                                               std::string_view tool, const tools::Call& call,
                                               json::Value input) {
  secrets::Masker& masker = *services.masker;
  Restoring restoring;
  std::set<std::string> kinds;
  std::vector<std::string_view> values;
  for (const MarkedArgument& argument : marked_arguments(input)) {
    if (is_description(call, argument)) continue;
    std::vector<Splice> splices;
    for (const secrets::MarkerShape& shape : argument.shapes) {
      ECLUSE_ASSIGN(const auto entry, masker.book().find(shape.number));
      const auto value = entry && shape.form != secrets::MarkerShape::Form::kDamaged
                             ? masker.value_of(*entry)
                             : std::nullopt;
      if (!value || !is_inert(*value, call, argument, shape.span)) return std::nullopt;
      splices.push_back({shape.span, std::string(*value)});
      if (std::ranges::find(restoring.markers, entry->marker) == restoring.markers.end()) {
        restoring.markers.push_back(entry->marker);
      }
      kinds.insert(entry->marker.kind);
      values.push_back(*value);
    }
    add_string_splices(argument.string, splices, restoring.splices);
  }
  const approval::Answer answer =
      ask({.topic = approval::Topic::kMarker,
           .title = masker.redact(fmt::format("Let this {} call use the real secret ({}), once?",
                                              tool, fmt::join(kinds, ", "))),
           .detail = masker.redact(describe_arguments(input))});
  if (!allows(answer)) return std::nullopt;
  for (const std::string_view value : values) services.note_revealed(value);
  return restoring;
}

}  // namespace ecluse::guard
