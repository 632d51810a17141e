#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "approval/question.h"
#include "base/error.h"
#include "base/files.h"
#include "base/process.h"
#include "config/locations.h"
#include "config/settings.h"
#include "egress/inspector.h"
#include "guard/guard.h"
#include "sandbox/inside.h"

// Every connection from the sandbox that is not model traffic.
//
//   1. Put `variables(...)` over the agent's environment.
//   2. Once the sandbox's network exists, and before the agent runs, call `Egress::start`.
//   3. Destroy it before the sandbox, the guard and the asker.
namespace ecluse::egress {

// The proxy's port on the sandbox's loopback. Nothing else may take it.
inline constexpr std::uint16_t kProxyPort = 27128;

// `ecluse` is this program's path inside the sandbox. `inherited` is what the agent would get
// otherwise, with secrets already removed: a few of its variables are extended.
Environment variables(const fs::path& ecluse, const Environment& inherited);

struct Options {
  std::vector<std::string> upstreams;    // The gateway's upstream URLs, which are never tunnelled.
  std::vector<std::string> published;    // Each --publish as typed: PORT, or OUTSIDE:INSIDE.
  bool attended = false;                 // A person is at the terminal, so hosts can be offered.
  const Inspector* inspector = nullptr;  // If any, it must outlive the egress.
};

class Egress {
 public:
  // What is passed by reference must outlive it.
  static Result<std::unique_ptr<Egress>> start(const config::Locations& locations,
                                               const config::Settings& settings,
                                               guard::Guard& guard, approval::Asker& asker,
                                               sandbox::Inside& inside, const Options& options);
  // Cuts all connections and withdraws its questions.
  virtual ~Egress() = default;
};

}  // namespace ecluse::egress
