#pragma once

#include <string>
#include <string_view>

namespace ecluse::guard {

struct Refusal {
  std::string why;
  std::string instead;  // What the model can do to get on with the work.
  std::string path;     // The file concerned, if any.

  [[nodiscard]] std::string for_model() const;
};

// Every refusal's wording, in one place.
namespace refusals {

Refusal unreadable_arguments();
Refusal protected_file(const std::string& path, std::string_view what, bool changes);
Refusal protected_file_in_patch(const std::string& path, std::string_view what);
Refusal edit_failed(const std::string& path, std::string_view cause);
Refusal skips_commit_hooks();
Refusal attribution_in_file(const std::string& path);
Refusal attribution_in_command();

// `destination` is such as "a shell command".
Refusal marker_bound_for(std::string_view destination);
Refusal marker_beside_shell(const std::string& path);
Refusal marker_not_in_file(std::string_view marker, const std::string& path);
Refusal marker_unknown(std::string_view marker, const std::string& path);
Refusal marker_would_show(std::string_view marker, const std::string& path);
Refusal marker_would_break_patch(const std::string& path);
Refusal marker_out_of_reach(std::string_view marker, const std::string& path);

// For a script that is confined to patches.
Refusal script_beyond_patches();
Refusal hook_not_running();

}  // namespace refusals
}  // namespace ecluse::guard
