#include "sandbox/diagnosis.h"

#include <unistd.h>

#include "base/process.h"
#include "base/text.h"
#include "sandbox/git_files.h"

namespace ecluse::sandbox {
namespace {

tl::unexpected<Error> unavailable(std::string_view cause, std::string_view fix) {
  return fail(
      "the sandbox cannot start ({}). {}. Or use `ecluse run --no-sandbox`, which guards only the "
      "model's traffic",
      cause, fix);
}

bool kernel_setting_is(const char* name, std::string_view value) {
  return trim(read_file(fs::path("/proc/sys") / name).value_or("")) == value;
}

std::string_view likely_fix(std::string_view words) {
  if (kernel_setting_is("user/max_user_namespaces", "0") || contains(words, "max_")) {
    return "Allow user namespaces: sudo sysctl user.max_user_namespaces=15000";
  }
  if (kernel_setting_is("kernel/unprivileged_userns_clone", "0")) {
    return "Allow user namespaces: sudo sysctl kernel.unprivileged_userns_clone=1";
  }
  if (::access("/.dockerenv", F_OK) == 0 || ::access("/run/.containerenv", F_OK) == 0) {
    return "This is a container: start it with --security-opt seccomp=unconfined --security-opt "
           "apparmor=unconfined --security-opt systempaths=unconfined";
  }
  if (kernel_setting_is("kernel/apparmor_restrict_unprivileged_userns", "1")) {
    return "AppArmor restricts user namespaces: give ecluse the profile in docs/sandbox.md, or "
           "run sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0";
  }
  return "It needs Linux 5.12 or later with unprivileged user namespaces, which another sandbox "
         "around it may deny";
}

}  // namespace

std::optional<fs::path> find_program(const fs::path& name) {
  std::error_code ignored;
  if (name.has_parent_path()) return fs::absolute(name, ignored);
  const std::string folders = environment_variable("PATH").value_or("/usr/bin:/bin");
  for (const std::string_view folder : split(folders, ':')) {
    fs::path file = fs::absolute(folder / name, ignored);
    if (::access(file.c_str(), X_OK) == 0 && fs::is_regular_file(file, ignored)) return file;
  }
  return std::nullopt;
}

Result<fs::path> find_bubblewrap() {
  if (auto found = find_program("bwrap")) return *std::move(found);
  return unavailable("bwrap is not on PATH",
                     "Install bubblewrap, as with: sudo apt install bubblewrap");
}

tl::unexpected<Error> explain_failure(std::string_view words) {
  return unavailable(words.empty() ? "bwrap ended with no message" : words, likely_fix(words));
}

std::vector<std::string> find_obstacles(const Places& places, const Layout& layout) {
  std::vector<std::string> lines;
  // These are not opened unasked, since an earlier agent may have named another project's.
  const fs::path folder = git_folder_of(places.workspace);
  if (places.git_folder.empty() && !layout.shows(folder) &&
      ::access((folder / "HEAD").c_str(), F_OK) == 0) {
    lines.push_back(
        fmt::format("Git's folder is {}, which is not in the sandbox. If it is this project's, add "
                    "it to the setting sandbox.write.",
                    folder.native()));
  }
  const fs::path objects = places.common_git_folder / "objects";
  const std::string alternates =
      objects.is_absolute() ? read_file(objects / "info/alternates", kMiB).value_or("") : "";
  for (const std::string_view line : split(alternates, '\n')) {
    const fs::path other = real_path(objects / line);
    if (line.empty() || other.filename() != "objects" || layout.shows(other)) continue;
    lines.push_back(
        fmt::format("Git borrows objects from {}, which is not in the sandbox. If you cloned from "
                    "there, add it to the setting sandbox.read.",
                    other.native()));
  }
  if (struct stat status{}; ::geteuid() == 0 && ::stat(places.workspace.c_str(), &status) == 0 &&
                            status.st_uid != 0 && (status.st_mode & S_IWOTH) == 0) {
    lines.push_back(fmt::format(
        "In the sandbox, root cannot write in another user's workspace. Run ecluse as user {}.",
        status.st_uid));
  }
  return lines;
}

}  // namespace ecluse::sandbox
