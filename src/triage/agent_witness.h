#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "gateway/gateway.h"
#include "triage/analyst.h"

namespace ecluse::triage {

// Narrows the gateway to one model's route, and records the calls that pass it. A call is known
// from the provider's reply, so nothing in the sandbox can make one up.
class Witness final : public gateway::Overseer {
 public:
  Witness(std::vector<std::string> models, std::size_t most_replies)
      : models_(std::move(models)), most_replies_(most_replies) {}

  // The one credential that a request may carry.
  void expect_token(std::string token);

  Result<> admit(const http::RequestHead& head, std::string_view target,
                 std::string_view body) override;
  std::unique_ptr<dialects::ReplyJudge> watch(std::unique_ptr<dialects::ReplyJudge> judge) override;

  [[nodiscard]] std::vector<CommandRun> commands() const;
  [[nodiscard]] std::size_t calls_of(std::string_view tool) const;
  [[nodiscard]] bool was_asked() const;
  [[nodiscard]] bool has_answered() const;

 private:
  class Judge;
  struct Call {
    std::string id;
    std::string tool;
    CommandRun run;
    bool is_open = false;  // The agent got it, and has not yet told how it ended.
  };

  void note_results(json::Value request);

  const std::vector<std::string> models_;
  const std::size_t most_replies_;
  mutable std::mutex mutex_;
  std::string token_;
  std::vector<Call> calls_;
  bool was_asked_ = false;
  std::size_t replies_ = 0;
};

// The text of a tool_result block, in Anthropic's format.
std::string text_of_result(json::Value block);

}  // namespace ecluse::triage
