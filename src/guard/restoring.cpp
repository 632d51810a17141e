#include "guard/restoring.h"

#include <algorithm>
#include <map>

#include "guard/file_restorer.h"
#include "guard/marked_arguments.h"
#include "guard/named_files.h"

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
  restoring.may_be_approved &= restoring.refusal && !scene.has_shell_call_beside(call);
  // A command could swap the file for a link to another between this check and the write.
  if (!restoring.refusal && !restoring.markers.empty() && scene.has_shell_call_beside(call))
    return Restoring{refusals::marker_beside_shell(restoring.places.front())};
  return restoring;
}

}  // namespace ecluse::guard
