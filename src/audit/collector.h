#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <span>
#include <string>

#include "config/settings.h"
#include "http/client.h"
#include "journal/event.h"
#include "keychain/keychain.h"

namespace ecluse::audit {

// Asked many times a second during any wait, which ends once it says no.
using GoOn = std::function<bool()>;

struct Answer {
  enum class Kind : std::uint8_t { kTaken, kTryAgain, kTooLarge, kRefused };

  Kind kind = Kind::kTaken;
  std::string problem;        // It quotes nothing from the collector, which may echo a key.
  std::int64_t rejected = 0;  // Of a batch that was taken.
  std::chrono::seconds retry_after{0};
};

// Speaks OTLP/HTTP in JSON. One thread uses it at a time.
class CollectorClient {
 public:
  explicit CollectorClient(fs::path state_folder) : state_folder_(std::move(state_folder)) {}

  // The events are of one workspace, whose settings these are. No events make a trial request.
  Answer post(const config::Settings& settings, std::span<const journal::Entry> events,
              const GoOn& go_on);

 private:
  Result<std::string> stored_key(const config::Settings& settings, std::string_view name,
                                 const GoOn& go_on);
  Result<http::Headers> headers_for(const config::Settings& settings, const GoOn& go_on);
  Result<Answer> exchange(const config::Settings& settings, std::string_view body,
                          const GoOn& go_on);

  fs::path state_folder_;
  std::unique_ptr<http::Client> client_;
  std::shared_future<keychain::Keys> keys_;
};

}  // namespace ecluse::audit
