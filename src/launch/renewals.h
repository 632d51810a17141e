#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "http/message.h"

namespace ecluse::launch {

// Which tokens a provider gave for which refresh token. Only this tells a renewed login from
// another account's. It may be used by many threads at once.
class Renewals {
 public:
  // For a request on a login route that succeeded.
  void note(const http::RequestHead& head, std::string_view body, std::string_view reply);
  // Whether a chain of renewals leads to the token from one that `is_own`.
  [[nodiscard]] bool descends(const std::string& token,
                              const std::function<bool(const std::string&)>& is_own) const;

 private:
  mutable std::mutex mutex_;
  std::map<std::string, std::string> given_for_;
};

}  // namespace ecluse::launch
