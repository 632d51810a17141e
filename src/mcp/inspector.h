#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "approval/question.h"
#include "guard/guard.h"
#include "mcp/streams.h"

namespace ecluse::mcp {

// The way to the guard, wherever it is. It may be used by many threads at once.
class Inspector {
 public:
  // Both must outlive it.
  static std::unique_ptr<Inspector> with_guard(guard::Guard& guard, approval::Asker& asker);
  static std::unique_ptr<Inspector> through_gateway(std::string url, std::string_view route);
  virtual ~Inspector() = default;

  // A question to the person is withdrawn when `unwanted` is raised.
  virtual Result<guard::McpVerdict> judge(const guard::McpTraffic& traffic,
                                          const Alarm& unwanted) = 0;
  // Takes the next piece of the server's log, or an empty one at its end, and gives what can be
  // judged by itself. It is for one thread.
  virtual Result<std::string> gather_log(std::string_view piece) = 0;
};

}  // namespace ecluse::mcp
