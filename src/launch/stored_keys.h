#pragma once

#include <span>
#include <string>
#include <string_view>

#include "config/locations.h"
#include "config/settings.h"
#include "gateway/gateway.h"
#include "keychain/keychain.h"

namespace ecluse::launch {

// The keychain's part in `run` and `serve`. A stored key counts as the variable of its name. Until
// the gateway takes the value, a reference stands for it, so no forked process gets a copy.
class StoredKeys {
 public:
  // Asks for those of `wanted` that are neither stored nor set. Call it before taking the terminal.
  static Result<StoredKeys> load(const config::Locations& locations,
                                 const config::Settings& settings,
                                 std::span<const std::string> wanted);

  [[nodiscard]] const keychain::Keys& keys() const { return keys_; }
  // This process's variables, and references to the stored keys that they do not outrank.
  [[nodiscard]] Environment variables() const;
  // Makes every value a known secret, and journals those that could not be read.
  void teach(guard::Guard& guard) const;
  // As Gateway::hold_keys, for variables that may be references.
  Environment hold(gateway::Gateway& gateway, Environment variables) const;
  // The tokens for stored keys alone: under `serve`, a client sends the others itself.
  Environment hold_stored(gateway::Gateway& gateway) const;

  static bool is_reference(std::string_view value);
  // Drops the references to this provider's keys if `variables` has a real one. An agent may send
  // both, and the real one often comes with a base URL that the stored one is not meant for.
  static void yield_to_own_key(std::string_view route, Environment& variables);

 private:
  keychain::Keys keys_;
};

}  // namespace ecluse::launch
