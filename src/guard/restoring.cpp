#include "guard/restoring.h"

#include <algorithm>
#include <map>
#include <set>

#include "guard/named_files.h"
#include "secrets/marker_search.h"
#include "secrets/value_traits.h"

namespace ecluse::guard {
namespace {

using secrets::MarkerShape;

std::string_view destination_of(tools::Action action) {
  switch (action) {
    case tools::Action::kShell:
      return "a shell command or a script";
    case tools::Action::kFetch:
      return "a web request";
    case tools::Action::kWrite:
    case tools::Action::kPatch:
      return "a file's name";
    default:
      return "another tool's arguments";
  }
}

// The file that a call writes. It is the only source of the values that are put back.
class Target {
 public:
  struct Secret {
    secrets::Marker marker;
    std::string_view value;
  };

  Target(secrets::Masker& masker, std::string text) : masker_(masker), text_(std::move(text)) {
    for (const MarkerShape& shape : secrets::find_marker_shapes(text_)) ++literal_[shape.number];
  }

  // The file is masked as the model would see it, so that a part of a longer secret, or of one
  // that has changed since, does not count.
  Result<> find_secrets(const std::set<std::int64_t>& wanted) {
    ECLUSE_TRY(mask());
    const std::size_t known = masker_.vault().size();
    int searches_left = 32;  // Each hashes the whole file, and one that fails refuses the call.
    for (const std::int64_t number : wanted) {
      if (secrets_.contains(number)) continue;
      // It may have been detected in other text, before a restart.
      ECLUSE_ASSIGN(const auto entry, masker_.book().find(number));
      if (!entry || !entry->whole) continue;
      const std::vector<Span> places = secrets::find_value_of(*entry, masker_.book(), text_);
      if (!places.empty()) masker_.learn(places.front().of(text_), entry->marker.kind);
      if (places.empty() && --searches_left == 0) break;
    }
    return masker_.vault().size() > known ? mask() : Result<>();
  }

  [[nodiscard]] const Secret* secret(const MarkerShape& shape) const {
    const auto found = secrets_.find(shape.number);
    return found != secrets_.end() && shape.form != MarkerShape::Form::kDamaged ? &found->second
                                                                                : nullptr;
  }
  [[nodiscard]] const std::map<std::int64_t, Secret>& held() const { return secrets_; }
  [[nodiscard]] bool holds_secrets() const { return !secrets_.empty(); }
  // How often the marker stands in the file as text, as in a saved log.
  [[nodiscard]] std::size_t literal_count(std::int64_t number) const {
    const auto found = literal_.find(number);
    return found == literal_.end() ? 0 : found->second;
  }
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  Result<> mask() {
    ECLUSE_ASSIGN(const auto masks, masker_.masks(text_));
    secrets_.clear();
    for (const auto& each : masks)
      secrets_[each.marker.number] = {each.marker, each.span.of(text_)};
    return {};
  }

  secrets::Masker& masker_;
  std::string text_;
  std::map<std::int64_t, Secret> secrets_;
  std::map<std::int64_t, std::size_t> literal_;
};

// Text on its way into a file.
struct Restored {
  std::string text;
  std::vector<secrets::Mask> plain_words;  // Values that are masked only by their context.
  std::vector<Splice> splices;

  void add_line(const Restored& line) {
    for (secrets::Mask word : line.plain_words) {
      word.span = {word.span.begin + text.size(), word.span.end + text.size()};
      plain_words.push_back(std::move(word));
    }
    text.append(line.text).append("\n");
  }
};

// Adds what goes into one file to a call's result.
class FileRestorer {
 public:
  FileRestorer(Services& services, const fs::path& file, const Scene& scene, Restoring& result)
      : masker_(*services.masker),
        scene_(scene),
        path_(services.shown(file)),
        target_(masker_, scene.read(file)),
        result_(result) {}

  // `written` has all the markers that are to be restored.
  Result<> load(std::string_view written) {
    std::set<std::int64_t> wanted;
    for (const MarkerShape& shape : secrets::find_marker_shapes(written)) {
      if (scene_.may_restore(shape.number)) wanted.insert(shape.number);
    }
    return target_.find_secrets(wanted);
  }

  // A marker of an older value must not take the place of the present one, even with a yes.
  // With nothing `before`, the whole file is replaced.
  void check_keeps_secrets(const std::optional<std::string>& before, std::string_view after) {
    result_.may_be_approved &= std::ranges::all_of(target_.held(), [&](const auto& secret) {
      const std::string number = std::to_string(secret.first);
      return (before && !contains(*before, number)) || contains(after, number);
    });
  }

  Result<Restored> restore(std::string_view written) {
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

  [[nodiscard]] bool has_restored() const { return !restored_.empty(); }

  // Otherwise the model could write a weak password into a comment, and read it there.
  void check_stays_masked(std::string_view before, const Restored& after) {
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

 private:
  Result<> judge_unresolved(const MarkerShape& shape, std::string_view written) {
    ECLUSE_ASSIGN(const bool issued, masker_.book().issued(shape.number));
    if (result_.refusal || (!issued && !target_.holds_secrets())) return {};
    if (!issued || shape.form == MarkerShape::Form::kDamaged) {
      result_.refusal = refusals::marker_unknown(written, path_);
    } else {
      result_.refusal = scene_.may_restore(shape.number)
                            ? refusals::marker_not_in_file(written, path_)
                            : refusals::marker_out_of_reach(written, path_);
    }
    return {};
  }

  secrets::Masker& masker_;
  const Scene& scene_;
  std::string path_;
  Target target_;
  Restoring& result_;
  std::set<std::int64_t> restored_;
};

std::optional<Refusal> refuse_if_protected(Services& services, const fs::path& file) {
  const auto what = services.files.classify(file);
  if (!what) return std::nullopt;
  return refusals::protected_file(services.shown(file), *what, true);
}

Result<Restoring> restore_in_write(Services& services, const tools::Call& call,
                                   const Scene& scene) {
  Restoring result{.may_be_approved = true};
  FileRestorer file(services, call.target, scene, result);
  std::string written;
  for (const tools::Change& change : call.changes)
    written += change.before.text() + '\n' + change.after.text() + '\n';
  ECLUSE_TRY(file.load(written));
  for (const auto& [before, after] : call.changes) {
    ECLUSE_ASSIGN(const Restored old_text, file.restore(before.text()));
    ECLUSE_ASSIGN(const Restored new_text, file.restore(after.text()));
    add_string_splices(before, old_text.splices, result.splices);
    add_string_splices(after, new_text.splices, result.splices);
    file.check_stays_masked(old_text.text, new_text);
    file.check_keeps_secrets(before ? std::optional(before.text()) : std::nullopt, after.text());
  }
  if (result.refusal || !file.has_restored()) return result;
  if (auto refusal = refuse_if_protected(services, call.target)) return Restoring{refusal};
  return result;
}

class PatchRestorer {
 public:
  PatchRestorer(Services& services, const tools::Patch& patch, const Scene& scene)
      : services_(services), patch_(patch), scene_(scene) {}

  Result<Restoring> run(json::Value string) {
    std::map<fs::path, std::vector<const tools::FilePatch*>> by_target;
    std::string names = patch_.folder;
    for (const tools::FilePatch& part : patch_.files) {
      by_target[part.target].push_back(&part);
      names += fmt::format("\n{}\n{}", part.name.of(patch_.text), part.new_name.of(patch_.text));
    }
    ECLUSE_ASSIGN(const auto in_names, issued_markers(services_.masker->book(), names));
    if (!in_names.empty())
      return Restoring{refusals::marker_bound_for(destination_of(tools::Action::kPatch))};
    for (const auto& [target, parts] : by_target) ECLUSE_TRY(restore_file(target, parts));
    put_in_order(splices_);
    add_string_splices(string, splices_, result_.splices);
    return std::move(result_);
  }

 private:
  Result<> restore_file(const fs::path& target, std::span<const tools::FilePatch* const> parts) {
    std::string written;
    for (const tools::FilePatch* part : parts) {
      for (const tools::Hunk& hunk : part->hunks) {
        for (const tools::PatchLine& line : hunk.lines) written += line.whole.of(patch_.text);
      }
    }
    if (secrets::find_marker_shapes(written).empty()) return {};
    FileRestorer file(services_, target, scene_, result_);
    ECLUSE_TRY(file.load(written));
    std::string removed;
    std::string added;
    for (const std::string_view line : split(written, '\n')) {
      if (line.starts_with('-')) removed += line;
      if (line.starts_with('+')) added += line;
    }
    for (const tools::FilePatch* part : parts) {
      for (const tools::Hunk& hunk : part->hunks) ECLUSE_TRY(restore_hunk(file, *part, hunk));
      const bool replaces_all = part->kind == tools::FilePatch::Kind::kAdd;
      if (replaces_all || part == parts.front())
        file.check_keeps_secrets(replaces_all ? std::nullopt : std::optional(removed), added);
      if (file.has_restored()) settle_place(*part);
    }
    return {};
  }

  Result<> restore_hunk(FileRestorer& file, const tools::FilePatch& part, const tools::Hunk& hunk) {
    Restored before;
    Restored after;
    for (const tools::PatchLine& line : hunk.lines) {
      ECLUSE_ASSIGN(const Restored restored, file.restore(line.text.of(patch_.text)));
      if (line.sign == ' ' || line.sign == '-') before.add_line(restored);
      if (line.sign == ' ' || line.sign == '+') after.add_line(restored);
      if (restored.splices.empty()) continue;
      if (auto lines = patch_.as_lines(line, restored.text)) {
        splices_.push_back({line.text, *std::move(lines)});
      } else {
        refuse(refusals::marker_would_break_patch(services_.shown(part.target)));
      }
    }
    // The file's last line may have no end.
    if (!before.text.empty()) before.text.pop_back();
    if (!after.text.empty()) after.text.pop_back();
    file.check_stays_masked(before.text, after);
    return {};
  }

  // A move carries the proof, to a place that is as plain as the first.
  void settle_place(const tools::FilePatch& part) {
    for (const auto& [name, path] :
         {std::pair(part.name, part.target), std::pair(part.new_name, part.destination)}) {
      if (path.empty()) continue;
      if (auto refusal = refuse_if_protected(services_, path)) refuse(*std::move(refusal));
      // The agent may be in another folder than it was said to be.
      if (scene_.context.agent_folder == services_.locations.current) continue;
      if (auto pinned = patch_.as_lines({'@'}, path.native()))
        splices_.push_back({name, *std::move(pinned)});
    }
    std::error_code absent;
    const fs::file_status status = fs::symlink_status(part.destination, absent);
    if (fs::exists(status) && !fs::is_regular_file(status))
      refuse(refusals::marker_bound_for("a link, or something that is no regular file"));
  }

  void refuse(Refusal refusal) {
    result_.refusal = std::move(refusal);
    result_.may_be_approved = false;
  }

  Services& services_;
  const tools::Patch& patch_;
  const Scene& scene_;
  Restoring result_{.may_be_approved = true};
  std::vector<Splice> splices_;  // Of the patch's text.
};

// A command or another tool may write a mistyped marker over a secret just as well.
Result<Restoring> check_named_files(Services& services, const tools::Call& call, json::Value input,
                                    std::span<const MarkedArgument> arguments, const Scene& scene) {
  for (const fs::path& file : files_named_in_call(input, scene.context)) {
    Target target(*services.masker, scene.read(file));
    ECLUSE_TRY(target.find_secrets({}));
    for (const MarkedArgument& argument : arguments) {
      for (const MarkerShape& shape : argument.shapes) {
        const std::string_view written = shape.span.of(argument.text);
        if (target.holds_secrets() && !written.ends_with('#') &&
            target.literal_count(shape.number) == 0 && !is_description(call, argument)) {
          return Restoring{refusals::marker_unknown(written, services.shown(file))};
        }
      }
    }
  }
  return Restoring{};
}

}  // namespace

std::vector<MarkedArgument> marked_arguments(json::Value input) {
  std::vector<MarkedArgument> arguments;
  json::for_each_string(input, [&](json::Value string, json::Value name) {
    std::string text = string.text();
    std::vector<MarkerShape> shapes = secrets::find_marker_shapes(text);
    if (!shapes.empty()) arguments.push_back({string, name, std::move(text), std::move(shapes)});
  });
  return arguments;
}

Result<std::vector<std::int64_t>> issued_markers(secrets::MarkerBook& book, std::string_view text) {
  std::set<std::int64_t> seen;
  std::vector<std::int64_t> numbers;
  for (const MarkerShape& shape : secrets::find_marker_shapes(text)) {
    if (!seen.insert(shape.number).second) continue;
    ECLUSE_ASSIGN(const bool issued, book.issued(shape.number));
    if (issued) numbers.push_back(shape.number);
  }
  return numbers;
}

bool is_description(const tools::Call& call, const MarkedArgument& argument) {
  return call.action != tools::Action::kUnknown &&
         (argument.name.is("description") || argument.name.is("justification"));
}

void add_string_splices(json::Value string, std::span<const Splice> of_text,
                        std::vector<Splice>& out) {
  const std::size_t contents = string.span().begin + 1;
  for (Splice& each : json::escape_splices(string.contents(), of_text)) {
    out.push_back(
        {{contents + each.span.begin, contents + each.span.end}, std::move(each.replacement)});
  }
}

Result<Restoring> restore_markers(Services& services, const tools::Call& call, json::Value input,
                                  const Scene& scene) {
  // In a search or a note a marker stays text, and can replace nothing.
  if (call.action == tools::Action::kRead || call.action == tools::Action::kNote)
    return Restoring{};
  const std::vector<MarkedArgument> arguments = marked_arguments(input);
  if (arguments.empty()) return Restoring{};

  const bool writes = call.action == tools::Action::kWrite || call.patch;
  for (const MarkedArgument& argument : arguments) {
    const bool goes_into_file =
        argument.string == call.patch_string ||
        std::ranges::any_of(call.changes, [&](const tools::Change& change) {
          return argument.string == change.before || argument.string == change.after;
        });
    if (goes_into_file || is_description(call, argument)) continue;
    ECLUSE_ASSIGN(const auto issued, issued_markers(services.masker->book(), argument.text));
    if (!issued.empty()) {
      // No value goes into a script's text, even with a yes.
      return Restoring{refusals::marker_bound_for(destination_of(call.action)),
                       !writes && !call.script};
    }
  }
  if (!writes) return check_named_files(services, call, input, arguments, scene);

  ECLUSE_ASSIGN(Restoring restoring,
                call.patch ? PatchRestorer(services, *call.patch, scene).run(call.patch_string)
                           : restore_in_write(services, call, scene));
  restoring.may_be_approved &= restoring.refusal && !scene.beside_shell_call;
  // A command could swap the file for a link to another between this check and the write.
  if (!restoring.refusal && !restoring.markers.empty() && scene.beside_shell_call)
    return Restoring{refusals::marker_beside_shell(restoring.places.front())};
  return restoring;
}

}  // namespace ecluse::guard
