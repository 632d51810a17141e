#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "config/settings.h"
#include "keychain/keychain.h"
#include "triage/finding.h"
#include "triage/report.h"

namespace ecluse::triage {

// One report at a tracker's MCP server. Only this process speaks to it, never the agent.
class Tracker {
 public:
  // Checks both tools against the server's list, so that a wrong setting costs no run.
  static Result<std::unique_ptr<Tracker>> connect(const config::Settings& settings,
                                                  const keychain::Keys& stored,
                                                  const std::string& report_id);
  virtual ~Tracker() = default;

  virtual Result<Report> read() = 0;
  // Sends the known, typed fields alone.
  virtual Result<> write(const Finding& finding) = 0;
};

}  // namespace ecluse::triage
