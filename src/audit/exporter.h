#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <string>

#include "audit/collector.h"
#include "journal/outbox.h"

namespace ecluse::audit {

// Sends the outbox: each workspace's events go where the person's file now says for that workspace.
class Exporter {
 public:
  // Gets a sentence for the person about each failure.
  using Tell = std::function<void(const std::string&)>;

  Exporter(config::Locations locations, db::Database& journal, Tell tell);

  // Sends all that is due. False if another process is sending: only one does at a time.
  Result<bool> send_waiting(const GoOn& go_on);
  // Whether the last try at some collector failed.
  [[nodiscard]] bool is_failing() const { return !backoffs_.empty(); }

 private:
  struct Backoff {
    std::chrono::milliseconds length{0};
    std::chrono::steady_clock::time_point until;
  };

  // Whether there may be more to send at once.
  Result<bool> send_batch(const std::string& workspace, const GoOn& go_on);
  void back_off(const std::string& endpoint);

  config::Locations locations_;
  journal::Outbox outbox_;
  Tell tell_;
  CollectorClient client_;
  std::map<std::string, Backoff> backoffs_;
  std::int64_t batch_size_ = 500;  // Until a collector finds that too large.
};

// Sends what waits and what was refused before. A failure has been told, or is the error.
Result<journal::Outbox::Size> send_now(const config::Locations& locations,
                                       const Exporter::Tell& tell);

// For `doctor`: tries the collector with an empty request, and counts the outbox.
Result<std::string> check_export(const config::Locations& locations,
                                 const config::Settings& settings);

}  // namespace ecluse::audit
