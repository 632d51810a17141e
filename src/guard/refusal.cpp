#include "guard/refusal.h"

#include <fmt/core.h>

namespace ecluse::guard {

std::string Refusal::for_model() const {
  return fmt::format("ecluse refused this call, and it did not run: {}. {}", why, instead);
}

namespace refusals {

Refusal unreadable_arguments() {
  return {"its arguments are not a complete JSON object",
          "If they were cut off, make the call again in smaller parts."};
}

Refusal protected_file(const std::string& path, std::string_view what, bool changes) {
  return {fmt::format("it would {} {}, which is protected as {}", changes ? "change" : "read", path,
                      what),
          changes ? "To add lines, call the edit tool with an empty text to replace, and the user "
                    "is asked. If that is refused, tell the user what to change, and go on with "
                    "the rest of the task."
                  : "Do not try to read it another way. Go on without it: use a template such as "
                    ".env.example, refer to its values by name, or ask the user.",
          path};
}

Refusal protected_file_in_patch(const std::string& path, std::string_view what) {
  Refusal refusal = protected_file(path, what, true);
  refusal.instead =
      "To add lines, send a patch that updates that file alone and has only added lines, and the "
      "user is asked. If that is refused, tell the user what to change, and go on with the rest of "
      "the task.";
  return refusal;
}

Refusal edit_failed(const std::string& path, std::string_view cause) {
  return {fmt::format("the user approved the change to {}, but {}", path, cause),
          "An edit with an empty text to replace, or a patch with only added lines, adds its lines "
          "at the end.",
          path};
}

Refusal skips_commit_hooks() {
  return {"it would skip or switch off git's hooks, as --no-verify does",
          "Run the command with the hooks on. If one fails, fix what it reports or tell the user."};
}

Refusal attribution_in_file(const std::string& path) {
  return {fmt::format("the message in {} credits an AI", path),
          "Take the Co-Authored-By and \"Generated with\" lines out of that file, then run the "
          "command again.",
          path};
}

Refusal attribution_in_command() {
  return {"its message credits an AI",
          "Take the Co-Authored-By and \"Generated with\" lines out, then run the command again."};
}

Refusal marker_bound_for(std::string_view destination) {
  return {fmt::format("it would put a secret's marker into {}", destination),
          "A marker becomes its value only in the file that already holds it, through the write, "
          "edit or patch tool. Use those, or refer to the secret by an environment variable's "
          "name, or ask "
          "the user to do this step."};
}

Refusal marker_beside_shell(const std::string& path) {
  return {fmt::format("it restores a secret in {}, and a shell command is in the same reply", path),
          "Make the same call again, in a reply with no shell command.", path};
}

Refusal marker_not_in_file(std::string_view marker, const std::string& path) {
  return {fmt::format("{} does not hold the secret that {} stands for", path, marker),
          "A marker becomes its value only in a file that already holds it. If the value has "
          "changed, or you saw only a part of it, read the file again and use the marker shown "
          "there. To copy or move the whole file, use cp or mv. Otherwise read the value from an "
          "environment variable, and ask the user to set it.",
          path};
}

Refusal marker_unknown(std::string_view marker, const std::string& path) {
  return {
      fmt::format("{} is not an exact marker, and could overwrite a secret in {}", marker, path),
      "Read the file again, and copy each marker exactly as it is shown.", path};
}

Refusal marker_would_show(std::string_view marker, const std::string& path) {
  return {
      fmt::format("it would move {} to a place in {} where it is no longer masked", marker, path),
      "Keep it as the value of a name that says what it is, such as `password`.", path};
}

Refusal marker_would_break_patch(const std::string& path) {
  return {
      fmt::format("a secret of {} could be read as a part of the patch or of the command", path),
      "Use the patch tool instead of the shell. Keep markers out of @@ lines, and remove and add "
      "such a line instead of giving it as context.",
      path};
}

Refusal marker_out_of_reach(std::string_view marker, const std::string& path) {
  return {
      fmt::format("{} would be written into {} as text, since its value cannot be put back here",
                  marker, path),
      "In a script, spell the marker out in the text for tools.apply_patch. Otherwise make an "
      "edit that leaves that line alone, or ask the user to do this step.",
      path};
}

Refusal script_beyond_patches() {
  return {
      "a script that holds a secret's marker, or patches a protected file, can call only "
      "tools.apply_patch",
      "The script's earlier patches were applied. Run the rest in another script, with no marker "
      "in it."};
}

Refusal hook_not_running() {
  return {"ecluse's hook is not running in this agent, and a patch in a script needs it",
          "Leave the lines with markers and the protected files alone, and tell the user to start "
          "Codex with `ecluse run codex`."};
}

}  // namespace refusals
}  // namespace ecluse::guard
