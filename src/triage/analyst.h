#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace ecluse::triage {

// A command as ecluse saw it end, never as the model tells of it.
struct CommandRun {
  enum class Outcome : std::uint8_t {
    kSucceeded,
    kFailed,       // It ran, and ended with another status than 0. A crash may be the proof.
    kCouldNotRun,  // Refused, not found (127), not executable (126) or cut off.
  };

  std::string command;
  Outcome outcome = Outcome::kCouldNotRun;
};

// What is wrong with a result, a sentence each, masked. They are written for the model to act on.
using Faults = std::vector<std::string>;

struct Assignment {
  std::string instructions;  // The prompt's trusted parts. They hold nothing of any report.
  std::string report;        // What the read-report tool returns: all between delimiters.
  std::string schema;        // The JSON Schema of a result, with no $ref: the write tool's input.
  // `candidate` is a result as JSON, and `commands` are those so far. No faults means accepted.
  // It may be called on any thread, but on one at a time.
  std::function<Faults(std::string_view candidate, std::span<const CommandRun> commands)> check;
};

struct Analysis {
  std::string result;  // The candidate that `check` accepted. It is checked again.
  std::vector<CommandRun> commands;
  std::string model;
};

// Whatever produces a result: the isolated agent, or the dry run's canned answer.
class Analyst {
 public:
  virtual ~Analyst() = default;

  // Called once for each report of a batch. An error names the cause, with the last faults if the
  // result stayed invalid, and the batch goes on.
  virtual Result<Analysis> analyse(const Assignment& assignment) = 0;
  [[nodiscard]] virtual bool is_canned() const { return false; }
};

}  // namespace ecluse::triage
