#include "guard/file_restorer.h"

#include <algorithm>
#include <functional>

#include "guard/marked_arguments.h"
#include "secrets/marker_search.h"
#include "secrets/value_traits.h"

namespace ecluse::guard {

using secrets::MarkerShape;

Target::Target(secrets::Masker& masker, std::string text)
    : masker_(masker), text_(std::move(text)) {
  for (const MarkerShape& shape : secrets::find_marker_shapes(text_)) ++literal_[shape.number];
}

Result<> Target::find_secrets(std::set<std::int64_t> wanted) {
  ECLUSE_TRY(mask());
  // The others may have been detected in other text, before a restart.
  std::erase_if(wanted, [&](std::int64_t number) { return secrets_.contains(number); });
  ECLUSE_ASSIGN(auto entries, masker_.book().find_all(wanted));
  std::erase_if(entries, [](const auto& entry) { return !entry.whole; });
  const std::size_t known = masker_.vault().size();
  for (const auto& [span, entry] : secrets::find_values_of(entries, masker_.book(), text_))
    masker_.learn(span.of(text_), entry->marker.kind);
  return masker_.vault().size() > known ? mask() : Result<>();
}

const Target::Secret* Target::secret(const MarkerShape& shape) const {
  const auto found = secrets_.find(shape.number);
  return found != secrets_.end() && shape.form != MarkerShape::Form::kDamaged ? &found->second
                                                                              : nullptr;
}

std::size_t Target::literal_count(std::int64_t number) const {
  const auto found = literal_.find(number);
  return found == literal_.end() ? 0 : found->second;
}

Result<> Target::mask() {
  ECLUSE_ASSIGN(const auto masks, masker_.masks(text_));
  secrets_.clear();
  for (const auto& each : masks) secrets_[each.marker.number] = {each.marker, each.span.of(text_)};
  return {};
}

void Restored::add_line(const Restored& line) {
  for (secrets::Mask word : line.plain_words) {
    word.span = {word.span.begin + text.size(), word.span.end + text.size()};
    plain_words.push_back(std::move(word));
  }
  text.append(line.text).append("\n");
}

FileRestorer::FileRestorer(Services& services, const fs::path& file, const Scene& scene,
                           Restoring& result)
    : masker_(*services.masker),
      scene_(scene),
      path_(services.shown(file)),
      target_(masker_, scene.read(file)),
      result_(result) {}

Result<> FileRestorer::load(std::string_view written) {
  std::set<std::int64_t> wanted = marker_numbers(written);
  std::erase_if(wanted, std::not_fn(std::cref(scene_.may_restore)));
  return target_.find_secrets(std::move(wanted));
}

Result<Restored> FileRestorer::restore(std::string_view written) {
  Restored restored;
  std::map<std::int64_t, std::size_t> left_as_text;
  std::size_t growth = 0;  // It may wrap around, and then wraps back.
  for (const MarkerShape& shape : secrets::find_marker_shapes(written)) {
    const Target::Secret* secret =
        scene_.may_restore(shape.number) ? target_.secret(shape) : nullptr;
    if (secret == nullptr) {
      if (++left_as_text[shape.number] > target_.literal_count(shape.number)) {
        ECLUSE_TRY(judge_unresolved(shape, shape.span.of(written)));
      }
      continue;
    }
    const std::size_t begin = shape.span.begin + growth;
    if (!secrets::is_distinctive(secret->value) || secrets::must_stand_alone(secret->value)) {
      restored.plain_words.push_back({{begin, begin + secret->value.size()}, secret->marker});
    }
    growth += secret->value.size() - shape.span.size();
    restored.splices.push_back({shape.span, std::string(secret->value)});
    if (!restored_.insert(shape.number).second) continue;
    result_.markers.push_back(secret->marker);
    result_.places.push_back(path_);
  }
  restored.text = splice(written, restored.splices);
  return restored;
}

void FileRestorer::check_keeps_secrets(const std::optional<std::string>& before,
                                       std::string_view after) {
  const std::set<std::int64_t> kept = marker_numbers(after);
  const auto is_dropped = [&](std::int64_t number) {
    return target_.held().contains(number) && !kept.contains(number);
  };
  result_.may_be_approved &=
      before ? std::ranges::none_of(marker_numbers(*before), is_dropped)
             : std::ranges::none_of(target_.held(), is_dropped,
                                    [](const auto& each) { return each.first; });
}

void FileRestorer::check_stays_masked(std::string_view before, const Restored& after) {
  if (after.plain_words.empty() || result_.refusal) return;
  std::string file = target_.text();
  if (!contains(file, before)) std::erase(file, '\r');  // Agents match lines with either ending.
  // The edit may be made wherever it fits.
  std::vector<Splice> edits;
  for (std::size_t at = 0; !before.empty() && (at = file.find(before, at)) != std::string::npos;
       at += before.size()) {
    edits.push_back({{at, at + before.size()}, after.text});
  }
  if (edits.empty()) edits.push_back({{0, file.size()}, after.text});
  const auto hits = masker_.peek(splice(file, edits));
  std::size_t growth = 0;  // It may wrap around, and then wraps back.
  for (const Splice& edit : edits) {
    const std::size_t shift = edit.span.begin + growth;
    growth += after.text.size() - edit.span.size();
    for (const secrets::Mask& word : after.plain_words) {
      const Span span{word.span.begin + shift, word.span.end + shift};
      const auto hit = std::ranges::upper_bound(hits, span.begin, {},
                                                [](const auto& each) { return each.span.end; });
      if (hit == hits.end() || !hit->span.contains(span)) {
        result_.refusal = refusals::marker_would_show(word.marker.text(), path_);
      }
    }
  }
}

Result<> FileRestorer::judge_unresolved(const MarkerShape& shape, std::string_view written) {
  if (result_.refusal) return {};
  ECLUSE_ASSIGN(const bool issued, masker_.book().issued(shape.number));
  if (!issued && !target_.holds_secrets()) return {};
  if (!issued || shape.form == MarkerShape::Form::kDamaged) {
    result_.refusal = refusals::marker_unknown(written, path_);
  } else {
    result_.refusal = scene_.may_restore(shape.number)
                          ? refusals::marker_not_in_file(written, path_)
                          : refusals::marker_out_of_reach(written, path_);
  }
  return {};
}

}  // namespace ecluse::guard
