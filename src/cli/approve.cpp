#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <limits>
#include <map>
#include <memory>

#include "approval/prompting.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/commands.h"
#include "config/locations.h"
#include "terminal/pager.h"

namespace ecluse::cli {
namespace {

using approval::Answer;
using approval::Queue;
using approval::Waiting;

constexpr int kPollMilliseconds = 50;

struct Options {
  int id = 0;
  std::string answer;
  bool list = false;
  bool follow = false;
  std::string format = "text";
};

long seconds_left(const Waiting& question) {
  return std::chrono::ceil<std::chrono::seconds>(question.deadline - approval::WallClock::now())
      .count();
}

// Each line of hostile `text` after a margin, which it cannot imitate since it always follows one.
std::string after_margin(std::string_view margin, std::string_view text) {
  const terminal::Pager pager(text, std::numeric_limits<int>::max() / 2);
  std::string out;
  for (std::size_t i = 0; i < pager.size(); ++i)
    out += fmt::format("{}{}\n", margin, pager.row(i, false).text);
  return out;
}

std::string title_line(std::string_view before, std::string title) {
  std::ranges::replace(title, '\n', ' ');
  return after_margin(before, title);
}

Result<> print(const Waiting& question, const Options& options) {
  const std::string_view answers =
      question.can_be_remembered ? R"("once","workspace","always","no")" : R"("once","no")";
  std::string text;
  if (options.format == "jsonl") {
    // JSON leaves some controls as they are, and reads `printable`'s spelling of them.
    text =
        printable(fmt::format(
            R"({{"id":{},"workspace":{},"topic":{},"title":{},"detail":{},"answers":[{}],"seconds_left":{}}})",
            question.id, json::quote(question.workspace), json::quote(question.topic),
            json::quote(question.title), json::quote(question.detail), answers,
            seconds_left(question))) +
        '\n';
  } else {
    text = title_line(fmt::format("{:<4} ", question.id), question.title) +
           fmt::format("     in {}, {} s left: --answer {}\n", printable(question.workspace),
                       seconds_left(question),
                       question.can_be_remembered ? "once|workspace|always|no" : "once|no") +
           after_margin("     │ ", question.detail);
  }
  return write_all(STDOUT_FILENO, text, "standard output");
}

Result<> list(Queue& queue, const Options& options) {
  std::signal(SIGPIPE, SIG_DFL);
  if (options.follow) {
    ECLUSE_TRY(queue.join_audience());
    fmt::print(stderr, "ecluse: waiting for questions\n");
  }
  std::vector<std::int64_t> listed;
  pollfd output{STDOUT_FILENO, 0, 0};  // It is ready once nobody reads any more.
  do {
    ECLUSE_ASSIGN(const auto ids, queue.waiting_ids());
    for (const std::int64_t id : ids) {
      if (std::ranges::binary_search(listed, id)) continue;
      ECLUSE_ASSIGN(const auto question, queue.find(id));
      if (question) ECLUSE_TRY(print(*question, options));
    }
    listed = ids;
  } while (options.follow && ::poll(&output, 1, kPollMilliseconds) <= 0);
  if (listed.empty() && !options.follow && options.format == "text")
    fmt::print(stderr, "ecluse: no question is waiting\n");
  return {};
}

Result<> attend(Queue& queue) {
  if (::isatty(STDIN_FILENO) != 1 || ::isatty(STDOUT_FILENO) != 1) {
    return fail(
        "`ecluse approve` needs a terminal. In a script, use `ecluse approve --list --follow` "
        "and `ecluse approve ID --answer ANSWER`");
  }
  sigset_t ending;
  sigemptyset(&ending);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) sigaddset(&ending, signal);
  pthread_sigmask(SIG_BLOCK, &ending, nullptr);
  ECLUSE_ASSIGN(const auto relay, terminal::Relay::open());
  if (!relay->can_prompt())
    return fail("`ecluse approve` needs the foreground of a terminal that is not dumb");
  ECLUSE_TRY(queue.join_audience());
  relay->print("ecluse: waiting for questions; Ctrl-C ends this\n");

  struct Shown {
    std::string title;
    approval::Prompting prompting;
  };
  std::map<std::int64_t, Shown> shown;
  const timespec step{.tv_nsec = kPollMilliseconds * 1'000'000L};
  while (::sigtimedwait(&ending, nullptr, &step) < 0) {
    for (auto entry = shown.begin(); entry != shown.end();) {
      auto& [id, question] = *entry++;
      const std::optional<Answer> answer = question.prompting.wait({});
      if (!answer) continue;
      const Result<> taken = queue.answer(id, *answer);
      relay->print(taken ? title_line(fmt::format("{}: ", label_of(*answer)), question.title)
                         : fmt::format("ecluse: {}\n", taken.error().message));
      shown.erase(std::prev(entry));
    }
    ECLUSE_ASSIGN(const auto ids, queue.waiting_ids());
    std::erase_if(shown,
                  [&](auto& entry) { return !std::ranges::binary_search(ids, entry.first); });
    for (const std::int64_t id : ids) {
      if (shown.contains(id)) continue;
      ECLUSE_ASSIGN(const auto question, queue.find(id));
      if (question) shown.emplace(id, Shown{question->title, {*relay, *question}});
    }
  }
  return {};
}

Result<> approve(const Options& options) {
  const bool lists = options.list || options.follow;
  if (!options.answer.empty() && options.id == 0)
    return fail("name the question, as in `ecluse approve 7 --answer once`");
  if (options.id != 0 && (options.answer.empty() || lists)) {
    return fail("a question's ID goes with --answer alone, as in `ecluse approve {} --answer once`",
                options.id);
  }
  ECLUSE_ASSIGN(const config::Locations locations, config::Locations::discover());
  ECLUSE_ASSIGN(Queue queue, Queue::open(locations.state));
  if (lists) return list(queue, options);
  if (options.id == 0) return attend(queue);
  return queue.answer(options.id, *approval::answer_named(options.answer));
}

}  // namespace

void declare_approve(Parser ecluse) {
  auto options = std::make_shared<Options>();
  Parser parser = ecluse.command("approve", "Answer the questions of runs in other terminals");
  parser.option("[ID]", options->id, 1, std::numeric_limits<int>::max(),
                "The question to answer, as --list shows it");
  parser.choice("--answer", options->answer, {"once", "workspace", "always", "no"},
                "The answer to that question");
  parser.flag("--list", options->list, "List the questions that wait");
  parser.flag("-f,--follow", options->follow,
              "Keep listing new ones. Meanwhile, runs with no terminal wait for answers");
  parser.choice("--format", options->format, {"text", "jsonl"}, "How to list them");
  parser.action([options] { return approve(*options).map([] { return 0; }); });
}

}  // namespace ecluse::cli
