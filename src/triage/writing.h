#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/files.h"

// Writes into the person's folders, and leaves nothing half done there.
namespace ecluse::triage {

// Whether results could be written there. It creates nothing.
Result<> check_writable(const fs::path& out);

// Writes a file that is not there yet. False, with nothing written, if the name is taken.
Result<bool> create_file(const fs::path& path, std::string_view content);

struct Export {
  std::string_view name;
  std::string content;
  bool is_precious = true;  // Worth the wait for the disk, so that it outlives a power cut.
};

// Writes the files beside their places and calls `before_commit`. Only if all that works do they
// take their names, in order. After a crash, the last is there only if all are.
Result<> write_together(const fs::path& out, std::span<const Export> files,
                        const std::function<Result<>()>& before_commit);

}  // namespace ecluse::triage
