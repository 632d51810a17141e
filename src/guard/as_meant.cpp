#include "guard/as_meant.h"

#include <map>

#include "guard/marked_arguments.h"
#include "injection/envelope.h"

namespace ecluse::guard {
namespace {

// A line that is only an end of the envelope goes with its sign.
std::vector<Splice> unwrap_patch(const tools::Patch& patch, const Scene& scene) {
  std::vector<Splice> splices;
  std::map<fs::path, std::string> files;
  for (const tools::FilePatch& file : patch.files) {
    for (const tools::Hunk& hunk : file.hunks) {
      for (const tools::PatchLine& line : hunk.lines) {
        const std::string_view text = line.text.of(patch.text);
        if (!injection::may_hold_envelope(text)) continue;
        if (!files.contains(file.target)) files[file.target] = scene.read(file.target);
        std::string meant = splice(text, injection::unwrap(text, files[file.target]));
        if (!meant.empty() || line.sign == '@') {
          splices.push_back({line.text, std::move(meant)});
          continue;
        }
        // The closing end brings a line end of its own.
        const tools::PatchLine* above = &line == hunk.lines.data() ? nullptr : &line - 1;
        const bool takes_blank =
            above != nullptr && above->text.size() == 0 &&
            injection::unwrap(fmt::format("\n{}", text), "")[0].span.begin == 0;
        splices.push_back({{(takes_blank ? above : &line)->whole.begin, line.whole.end}, ""});
      }
    }
  }
  return splices;
}

// In a patch or a script, an odd character could change what the text around it means.
bool fits_into(const tools::Call& call, std::string_view value) {
  if (call.patch) return call.patch->as_lines({}, value) == value;
  return !call.script || value.find_first_of("'\"`$\\\r\n") == std::string_view::npos;
}

}  // namespace

std::vector<Splice> as_meant(const tools::Call& call, json::Value input, const Hearing& hearing) {
  std::vector<Splice> splices;
  if (call.action == tools::Action::kNote || !hearing.may_rewrite) return splices;
  if (call.patch) {
    add_string_splices(call.patch_string, unwrap_patch(*call.patch, hearing.scene), splices);
  }
  std::optional<std::string> file;
  json::for_each_string(input, [&](json::Value string, json::Value /*name*/) {
    // The hook does it for each call of a script, where the file is known.
    if (string == call.patch_string || string == call.script) return;
    const std::string text = string.text();
    if (!injection::may_hold_envelope(text)) return;
    if (!file) file = hearing.scene.read(call.target);
    add_string_splices(string, injection::unwrap(text, *file), splices);
  });
  for (const MarkedArgument& argument :
       marked_arguments(hearing.own_values != nullptr ? input : json::Value())) {
    std::vector<Splice> values;
    for (const secrets::MarkerShape& shape : argument.shapes) {
      const auto value = hearing.own_values->find(shape.number);
      if (value != hearing.own_values->end() &&
          shape.form != secrets::MarkerShape::Form::kDamaged && fits_into(call, value->second)) {
        values.push_back({shape.span, value->second});
      }
    }
    add_string_splices(argument.string, values, splices);
  }
  put_in_order(splices);
  return splices;
}

}  // namespace ecluse::guard
