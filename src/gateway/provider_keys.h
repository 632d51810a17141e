#pragma once

#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/locked_memory.h"
#include "base/process.h"
#include "gateway/routes.h"
#include "guard/guard.h"
#include "http/message.h"

namespace ecluse::gateway {

// These headers are meant for the provider, or for a company's gateway in front of it.
bool is_credential_header(std::string_view name);
// Where the value of a query parameter stands in a URL.
std::optional<Span> find_parameter(std::string_view url, std::string_view name);

// Keeps the provider's keys from the agent, which gets tokens that only this gateway honours.
// It may be used by many threads at once.
class ProviderKeys {
 public:
  // Takes the keys among `variables`, and returns those variables with tokens in their place.
  Environment hold(std::span<const Route> routes, const Environment& variables,
                   guard::Guard& guard);

  // A token counts only as the whole value of a header or parameter that its key belongs in: the
  // provider may repeat others in an error.
  void put_in(const Route& route, http::RequestHead& head) const;
  void take_out(std::string& text) const;

 private:
  struct Key {
    std::string route;
    std::string places;  // As in Provider::key_places.
    std::string token;
    std::string_view value;
  };
  std::string add(const Route& route, std::string_view places, std::string_view value,
                  guard::Guard& guard);

  mutable std::mutex mutex_;
  LockedArena arena_;
  std::vector<Key> keys_;
};

}  // namespace ecluse::gateway
