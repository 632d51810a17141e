#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "guard/refusal.h"
#include "guard/services.h"

namespace ecluse::guard {

struct Restoring {
  std::optional<Refusal> refusal;
  bool may_be_approved = false;  // The person may overrule the refusal.
  std::vector<Splice> splices;   // Of the call's arguments. They hold values.
  std::vector<secrets::Marker> markers;
  std::vector<std::string> places;  // For each marker, the file that it goes into, if any.
};

// Where a call is about to run, as far as the guard knows.
struct Scene {
  tools::Context context;
  int shell_calls = 0;  // In the whole reply.
  // A file's text. What is missing, or no regular file, is empty.
  std::function<std::string(const fs::path&)> read;
  std::function<bool(std::int64_t)> may_restore = [](std::int64_t /*number*/) { return true; };

  [[nodiscard]] bool has_shell_call_beside(const tools::Call& call) const {
    return shell_calls > (call.action == tools::Action::kShell ? 1 : 0);
  }
};

// The restore rule: a marker becomes its value only in a file that holds that value already.
Result<Restoring> restore_markers(Services& services, const tools::Call& call, json::Value input,
                                  const Scene& scene);

}  // namespace ecluse::guard
