#include "approval/desk.h"

#include <thread>

#include "approval/prompting.h"

namespace ecluse::approval {

Desk::Desk(const config::Locations& locations, std::chrono::seconds timeout, terminal::Relay* relay)
    : state_(locations.state), workspace_(locations.workspace), timeout_(timeout), relay_(relay) {}

Answer Desk::ask(const Question& question, const std::function<bool()>& still_wanted) {
  constexpr std::chrono::milliseconds kStep{50};
  if (closed_) return Answer::kNo;
  const bool on_terminal = relay_ != nullptr && relay_->can_prompt();
  if (!on_terminal && !Queue::has_audience(state_)) return Answer::kNobody;

  Waiting waiting = Waiting::of(question, workspace_, WallClock::now() + timeout_);
  Result<Queue> queue = Queue::open(state_);
  waiting.id = queue.and_then([&](Queue& open) { return open.add(waiting); }).value_or(0);
  const bool is_queued = waiting.id != 0;
  // A full disk leaves the terminal to answer.
  if (!is_queued && !on_terminal) return Answer::kNobody;

  // It is posted in the background too, and shows after `fg`.
  std::optional<Prompting> prompting;
  if (relay_ != nullptr) prompting.emplace(*relay_, waiting);
  std::optional<Answer> answer;
  bool wanted = true;
  while (!answer && WallClock::now() < waiting.deadline && (wanted = !closed_ && still_wanted())) {
    if (prompting) {
      answer = prompting->wait(kStep);
    } else {
      std::this_thread::sleep_for(kStep);
    }
    if (!answer && is_queued) answer = queue->answer_to(waiting).value_or(std::nullopt);
  }
  prompting.reset();
  const Answer own = answer.value_or(Answer::kNo);
  const Answer first = is_queued ? queue->remove(waiting, own).value_or(own) : own;
  return wanted ? first : Answer::kNo;
}

}  // namespace ecluse::approval
