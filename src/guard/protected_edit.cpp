#include "guard/protected_edit.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "base/utf16.h"
#include "guard/marker_approval.h"

namespace ecluse::guard {
namespace {

std::string with_line_ends_of(std::string_view file, std::string_view text) {
  const bool crlf = contains(file, "\r\n");
  std::string converted;
  for (const char c : text) {
    if (crlf && c == '\n' && !converted.ends_with('\r')) converted += '\r';
    converted += c;
  }
  return converted;
}

// The text of a protected file while it is being edited.
class Draft {
 public:
  static Result<Draft> read(secrets::Masker& masker, const fs::path& path) {
    ECLUSE_ASSIGN(std::string file, read_file(path));
    if (utf16_byte_order(file) || file.find('\0') != std::string::npos)
      return fail("it is not UTF-8 text");
    ECLUSE_ASSIGN(const auto masks, masker.masks_of_protected_text(file, path));
    Draft draft(masker, splice(file, secrets::to_splices(masks)));
    for (const secrets::Mask& mask : masks) draft.own_[mask.marker.number] = mask.span.of(file);
    return draft;
  }

  // The model has not seen the file, so an empty text to replace means "add at the end".
  Result<> apply(const tools::Change& change, bool everywhere) {
    const std::string before = with_line_ends_of(masked_, change.before.text());
    const std::string after = with_line_ends_of(masked_, change.after.text());
    if (!change.before) return replace_all(after);
    if (!before.empty()) return replace(before, after, everywhere);
    for (const std::string_view part : {std::string_view(), std::string_view(after)}) {
      masked_ += part;
      if (!masked_.empty() && !masked_.ends_with('\n')) masked_ += with_line_ends_of(masked_, "\n");
    }
    return {};
  }

  Result<> apply(const tools::Patch& patch) {
    const tools::FilePatch& file = patch.files.front();
    ECLUSE_ASSIGN(std::string after, patch.apply(file, masked_));
    if (file.kind == tools::FilePatch::Kind::kAdd) return replace_all(after);
    masked_ = std::move(after);
    return {};
  }

  // A secret from elsewhere may move in: this is where it belongs.
  [[nodiscard]] Result<std::string> text() const {
    std::vector<Splice> values;
    for (const secrets::MarkerShape& shape : secrets::find_marker_shapes(masked_)) {
      ECLUSE_ASSIGN(const auto entry, masker_->book().find(shape.number));
      std::optional<std::string_view> value = entry ? masker_->value_of(*entry) : std::nullopt;
      if (const auto own = own_.find(shape.number); own != own_.end()) value = own->second;
      if (!value || shape.form == secrets::MarkerShape::Form::kDamaged) {
        return fail("{} stands for no known secret", shape.span.of(masked_));
      }
      values.push_back({shape.span, std::string(*value)});
    }
    return splice(masked_, values);
  }

 private:
  Draft(secrets::Masker& masker, std::string masked)
      : masker_(&masker), masked_(std::move(masked)) {}

  Result<> replace_all(std::string_view after) {
    masked_ = after;
    const auto is_kept = [&](const auto& secret) {
      return contains(after, std::to_string(secret.first));
    };
    if (!std::ranges::all_of(own_, is_kept))
      return fail("it would drop secrets that the file holds");
    return {};
  }

  Result<> replace(std::string_view before, const std::string& after, bool everywhere) {
    const auto markers = secrets::find_marker_shapes(masked_);
    std::vector<Splice> places;
    for (std::size_t at = 0; (at = masked_.find(before, at)) != std::string::npos;
         at += before.size()) {
      const Span place{at, at + before.size()};
      const auto is_cut = [&](const auto& marker) {
        return place.overlaps(marker.span) && !place.contains(marker.span);
      };
      if (std::ranges::none_of(markers, is_cut)) places.push_back({place, after});
    }
    if (places.empty()) return fail("the text to replace is not in the file");
    if (places.size() > 1 && !everywhere)
      return fail("the text to replace is in the file more than once");
    masked_ = splice(masked_, places);
    return {};
  }

  secrets::Masker* masker_;
  std::string masked_;  // Edited with markers in it, so that no edit can reach into a value.
  std::map<std::int64_t, std::string> own_;
};

// In place: a rename would take the sandbox's cover off the file.
Result<> overwrite(const Fd& file, std::string_view text, std::string_view name) {
  const auto size = static_cast<off_t>(text.size());
  // Taking the room first means that a full disk cannot leave half a file.
  if (size > 0 && ::fallocate(file.get(), FALLOC_FL_KEEP_SIZE, 0, size) != 0 &&
      errno != EOPNOTSUPP) {
    return fail_errno("write", name);
  }
  // Blank lines cover the rest of the old text, so that a kill before the cut leaves none of it.
  std::string padded(text);
  padded.resize(static_cast<std::size_t>(std::max(size, ::lseek(file.get(), 0, SEEK_END))), '\n');
  if (::lseek(file.get(), 0, SEEK_SET) != 0) return fail_errno("write", name);
  ECLUSE_TRY(write_all(file.get(), padded, name));
  if (::ftruncate(file.get(), size) != 0 || ::fsync(file.get()) != 0)
    return fail_errno("write", name);
  return {};
}

// The person may have saved the file while the question was open.
Result<std::string> edited_text(secrets::Masker& masker, const fs::path& path,
                                const tools::Call& call, json::Value input) {
  ECLUSE_ASSIGN(Draft draft, Draft::read(masker, path));
  for (const tools::Change& change : call.changes) {
    ECLUSE_TRY(draft.apply(change, input["replace_all"].raw() == "true"));
  }
  if (call.patch) ECLUSE_TRY(draft.apply(*call.patch));
  return draft.text();
}

Result<> edit(secrets::Masker& masker, const fs::path& path, const tools::Call& call,
              json::Value input) {
  // The agent must not be able to point the approved path elsewhere meanwhile.
  const Fd file(::open(path.c_str(), O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  if (!file) return fail_errno("open", path.native());
  const fs::path opened = fmt::format("/proc/self/fd/{}", file.get());
  std::error_code ignored;
  if (fs::read_symlink(opened, ignored) != path) return fail("it has moved");
  ECLUSE_ASSIGN(const std::string text, edited_text(masker, path, call, input));
  return overwrite(file, text, path.native());
}

// Whether the call changes one file in place, in a way that a draft can follow.
bool is_plain_edit(const tools::Call& call, json::Value input) {
  if (call.patch) {
    const std::vector<tools::FilePatch>& files = call.patch->files;
    return files.size() == 1 && !files[0].hunks.empty() && files[0].destination.empty();
  }
  return !call.changes.empty() &&
         std::ranges::all_of(call.changes, [&](const tools::Change& change) {
           return change.before || change.after == input["content"];
         });
}

}  // namespace

Result<std::optional<Refusal>> ask_to_edit(Services& services, const Ask& ask,
                                           const tools::Call& call, json::Value input,
                                           const Refusal& otherwise) {
  if (!is_plain_edit(call, input)) return otherwise;
  std::error_code missing;
  const fs::path path =
      fs::canonical(call.patch ? call.patch->files[0].target : call.target, missing);
  if (missing || !path.native().starts_with((services.locations.workspace / "").native()) ||
      services.files.is_own(path.native())) {
    return otherwise;
  }
  secrets::Masker& masker = *services.masker;
  const std::string shown = services.shown(path);
  const bool replaces_all = call.patch ? call.patch->files[0].kind == tools::FilePatch::Kind::kAdd
                                       : !call.changes.front().before;
  // Whether an edit fits is told only after a yes, or the model could test guesses with it.
  if (replaces_all && !edited_text(masker, path, call, input)) return otherwise;
  const approval::Answer answer =
      ask({.topic = approval::Topic::kProtectedEdit,
           .title = masker.redact(fmt::format("Let the agent {} the protected file {}?",
                                              replaces_all ? "replace all of" : "change", shown)),
           .detail = masker.redact(describe_arguments(input))});
  if (!allows(answer)) return otherwise;
  if (const Result<> edited = edit(masker, path, call, input); !edited) {
    return refusals::edit_failed(shown, edited.error().message);
  }
  return std::nullopt;
}

}  // namespace ecluse::guard
