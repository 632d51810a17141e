#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "db/database.h"
#include "journal/event.h"

// Questions to the journal, each answered in a time that does not grow with the number of events.
namespace ecluse::journal {

struct Traits {
  std::string_view detector;  // secret, injection, file, call, network, sandbox or system.
  std::string_view severity;  // high, medium or low.
};

// For an event's type, as it is stored.
Traits traits_of(std::string_view type);

// An empty member lets everything through.
struct Filter {
  std::string workspace;
  std::string run;
  std::string detector;
  std::string severity;
};

// The newest `most` with an id between the two.
struct Page {
  std::int64_t after = 0;
  std::int64_t before = std::numeric_limits<std::int64_t>::max();
  std::int64_t most = 100;
};

struct Count {
  std::int64_t milliseconds = 0;  // The hour's start.
  std::string_view severity;
  std::int64_t events = 0;
};

struct Run {
  std::string id;
  std::string workspace;
  std::int64_t milliseconds = 0;  // Of its first event.
};

// What happened to one secret in one workspace.
struct Trail {
  struct Step {
    std::string type;
    std::string channel;
    std::string path;
    std::int64_t count = 0;
    std::int64_t milliseconds = 0;  // Of the last time.
  };
  static constexpr std::int64_t kMostSteps = 50;  // Of each type.

  std::int64_t id = 0;  // Of its latest event.
  std::string marker;
  std::string workspace;
  std::string kind;
  std::vector<Step> steps;
  bool has_more_steps = false;
};

// One thread uses it at a time. Lists come newest first, unless they say otherwise.
class Query {
 public:
  static Result<Query> open(const fs::path& state_folder);

  Result<std::int64_t> latest_id();
  Result<std::vector<Entry>> events(const Filter& filter, const Page& page);
  // By hour and severity, oldest first, from the hour that holds `since`.
  Result<std::vector<Count>> counts(const Filter& filter, std::int64_t since_milliseconds);
  Result<std::vector<std::string>> workspaces();  // By name.
  Result<std::vector<Run>> runs(std::string_view workspace, std::int64_t most);
  Result<std::vector<Trail>> trails(std::string_view workspace, const Page& page);

 private:
  explicit Query(db::Database database) : database_(std::move(database)) {}
  Result<std::vector<std::string>> distinct(const char* next_value);
  Result<> add_steps(Trail& trail);

  db::Database database_;
};

}  // namespace ecluse::journal
