#include "sandbox/exposure.h"

#include "paths/protected_files.h"
#include "sandbox/tree.h"

namespace ecluse::sandbox {

Result<std::string> name_to_expose(const fs::path& given, const config::Locations& locations) {
  fs::path file = (locations.current / given).lexically_normal();
  const fs::path real = real_path(file);
  std::error_code ignored;
  if (!fs::is_regular_file(real, ignored)) return fail("no such file");
  if (paths::ProtectedFiles({}, {}, {locations.settings, locations.state}).is_own(real.native())) {
    return fail("ecluse's own files stay out of the sandbox");
  }
  if (is_within(real, locations.workspace)) return real.lexically_relative(locations.workspace);
  if (!is_within(file, locations.workspace)) return file;
  // An earlier run's agent may have made the symlink.
  return fail("it leads to {}. If you mean that file, name it", real.native());
}

}  // namespace ecluse::sandbox
