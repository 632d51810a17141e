#pragma once

#include <map>
#include <string>

#include "config/locations.h"
#include "console/reply.h"
#include "console/task.h"
#include "http/server.h"

// The handlers of /api/. They run on many threads, and only for a request that has the token.
namespace ecluse::console {

struct Shared {
  const config::Locations locations;
  Task scan;
  Task download;
};

struct Request {
  Shared& shared;
  http::Exchange& exchange;
  std::map<std::string, std::string, std::less<>> query;
  json::Value body;

  // Of the query. One that is absent is empty, or `otherwise`.
  [[nodiscard]] std::string parameter(std::string_view name) const;
  [[nodiscard]] Result<std::int64_t> number(std::string_view name, std::int64_t otherwise) const;
  // As if ecluse ran in the folder of the parameter "workspace". By default, where the console
  // does.
  [[nodiscard]] Result<config::Locations> locations() const;
  // Waits that long for the browser to hang up, or for the console to end.
  [[nodiscard]] bool is_abandoned(int milliseconds = 0) const;
};

// records.cpp
Result<Json> get_workspaces(const Request& request);
Result<Json> get_runs(const Request& request);
Result<Json> get_events(const Request& request);
Result<> stream_events(const Request& request, const http::ResponseHead& head);
Result<Json> get_counts(const Request& request);
Result<Json> get_secrets(const Request& request);
Result<Json> get_questions(const Request& request);
Result<Json> post_answer(const Request& request);
Result<Json> get_triage(const Request& request);

// inspection.cpp
Result<Json> post_scan(const Request& request);
Result<Json> post_inspect(const Request& request);

// settings.cpp
Result<Json> get_settings(const Request& request);
Result<Json> post_setting(const Request& request);
Result<Json> post_list(const Request& request);
Result<Json> post_key(const Request& request);
Result<Json> post_model(const Request& request);

}  // namespace ecluse::console
