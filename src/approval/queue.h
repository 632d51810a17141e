#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "approval/question.h"
#include "db/database.h"

namespace ecluse::approval {

using WallClock = std::chrono::system_clock;

// For "once", "workspace", "always" and "no".
std::optional<Answer> answer_named(std::string_view name);

// A question as it waits in the queue.
struct Waiting {
  std::int64_t id = 0;
  std::string workspace;
  std::string topic;
  std::string title;
  std::string detail;
  bool can_be_remembered = false;
  WallClock::time_point deadline;

  static Waiting of(const Question& question, const fs::path& workspace,
                    WallClock::time_point deadline);
};

// The questions of all of a person's runs. One thread uses it at a time.
//
// The kernel keeps track of who is alive: a run holds a lock on one byte of a file for each of its
// questions, and whoever waits for questions shares a lock on byte 0.
class Queue {
 public:
  static Result<Queue> open(const fs::path& state_folder);
  // Creates no file.
  static bool has_audience(const fs::path& state_folder);

  // For whoever asks. A question lasts no longer than the Queue that added it.
  Result<std::int64_t> add(const Waiting& question);
  Result<std::optional<Answer>> answer_to(const Waiting& question);
  // Gives the answer that came first: one in the queue, else `own`.
  Result<Answer> remove(const Waiting& question, Answer own);

  // For whoever answers.
  Result<> join_audience();
  Result<std::vector<std::int64_t>> waiting_ids();  // Oldest first.
  Result<std::optional<Waiting>> find(std::int64_t id);
  Result<> answer(std::int64_t id, Answer answer);

 private:
  Queue(db::Database database, Fd locks)
      : database_(std::move(database)), locks_(std::move(locks)) {}
  Result<> remove_abandoned();
  Result<> wipe();

  db::Database database_;
  Fd locks_;
};

}  // namespace ecluse::approval
