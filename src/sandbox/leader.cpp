#include "sandbox/leader.h"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>

namespace ecluse::sandbox {

Result<std::unique_ptr<Leader>> Leader::start_outside() {
  ECLUSE_ASSIGN(Companion process, Companion::start(lead_outside));
  ECLUSE_ASSIGN(auto ends, process.channel().await_reply());
  auto leader =
      std::make_unique<Leader>(Channel(std::move(ends.at(0))), Channel(std::move(ends.at(1))));
  leader->outside_ = std::move(process);
  return leader;
}

Result<> Leader::start_agent(const Agent& agent) {
  std::vector<std::string> words = {request::kStart, agent.folder,
                                    std::to_string(agent.arguments.size())};
  words.insert(words.end(), agent.arguments.begin(), agent.arguments.end());
  for (const auto& [name, value] : agent.environment) {
    words.push_back(fmt::format("{}={}", name, value));
  }
  const Fd null(::open("/dev/null", O_RDWR | O_CLOEXEC));
  std::vector<int> files;
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    // If the stream was closed at our start, its number now belongs to a file of our own.
    const bool inherited = ::fcntl(stream, F_GETFD) == 0;
    const bool relayed = agent.terminal >= 0 && ::isatty(stream) != 0;
    files.push_back(!inherited ? null.get() : relayed ? agent.terminal : stream);
  }
  if (!agent.streams.empty()) files = agent.streams;
  if (agent.terminal >= 0) files.push_back(agent.terminal);
  const std::lock_guard lock(mutex_);
  ECLUSE_TRY(requests_.ask(words, files));
  return {};
}

void Leader::signal(Audience audience, int number) {
  const std::lock_guard lock(mutex_);
  std::ignore = requests_.ask(
      {request::kSignal, std::to_string(static_cast<int>(audience)), std::to_string(number)});
}

// A socket stays in the network that it was made in, whoever binds or connects it.
Result<Fd> Leader::ask_for_socket(const char* request, const std::string& argument) {
  const std::lock_guard lock(mutex_);
  ECLUSE_ASSIGN(auto files, requests_.ask({request, argument}));
  if (files.empty()) return fail("cannot get a socket from the sandbox: too many files are open");
  return std::move(files[0]);
}

void Leader::mark_time() {
  const std::lock_guard lock(mutex_);
  std::ignore = requests_.ask({request::kMarkTime});
}

bool Leader::has_slept() {
  const std::lock_guard lock(mutex_);
  return requests_.ask({request::kHasSlept}).has_value();
}

int Leader::next_status() {
  const auto message = statuses_.receive();
  return message ? std::stoi(message->words.at(0)) : SIGKILL;
}

}  // namespace ecluse::sandbox
