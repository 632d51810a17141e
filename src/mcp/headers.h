#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "dialects/mcp.h"
#include "http/message.h"

namespace ecluse::mcp {

// The headers in which the stateless era repeats a request. They are made from the body as it is
// sent, so they hold nothing that it does not. It may be used by many threads at once.
class MirroredHeaders {
 public:
  // Notes which arguments the tools of a tools/list result want in a header.
  void learn(json::Value result);
  [[nodiscard]] http::Headers of(const dialects::mcp::Message& message) const;

 private:
  struct Parameter {
    std::vector<std::string> path;
    std::string header;
  };
  static void collect(json::Value schema, std::vector<std::string>& path,
                      std::vector<Parameter>& out);

  mutable std::mutex mutex_;
  std::map<std::string, std::vector<Parameter>> by_tool_;
};

}  // namespace ecluse::mcp
