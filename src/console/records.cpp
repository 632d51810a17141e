// What runs have left in the state folder: events, questions and triage results.

#include <algorithm>
#include <array>
#include <ranges>

#include "approval/queue.h"
#include "console/api.h"
#include "injection/envelope.h"
#include "journal/query.h"

namespace ecluse::console {
namespace {

using injection::reveal;

constexpr std::int64_t kMostPerPage = 500;

Result<journal::Query> open_journal(const Request& request) {
  return journal::Query::open(request.shared.locations.state);
}

journal::Filter filter_of(const Request& request) {
  return {request.parameter("workspace"), request.parameter("run"), request.parameter("detector"),
          request.parameter("severity")};
}

Result<journal::Page> page_of(const Request& request) {
  journal::Page page;
  ECLUSE_ASSIGN(page.after, request.number("after", page.after));
  ECLUSE_ASSIGN(page.before, request.number("before", page.before));
  ECLUSE_ASSIGN(page.most, request.number("limit", page.most));
  if (page.most > kMostPerPage) return fail("limit may be at most {}", kMostPerPage);
  return page;
}

std::string shortened(std::string_view text) {
  constexpr std::size_t kLongest = 600;
  if (text.size() <= kLongest) return reveal(text);
  std::size_t end = kLongest;
  while (end > 0 && (text[end] & 0xC0) == 0x80) --end;
  return reveal(text.substr(0, end)) + "…";
}

Json event_json(const journal::Entry& entry) {
  const journal::Traits traits = journal::traits_of(entry.type);
  return object({{"id", entry.id},
                 {"time", entry.milliseconds},
                 {"run", entry.run},
                 {"workspace", entry.workspace},
                 {"event", entry.type},
                 {"detector", traits.detector},
                 {"severity", traits.severity},
                 {"path", shortened(entry.path)},
                 {"marker", entry.marker},
                 {"message", shortened(entry.message)}});
}

Json step_json(const journal::Trail::Step& step) {
  return object({{"event", step.type},
                 {"channel", step.channel},
                 {"path", shortened(step.path)},
                 {"count", step.count},
                 {"time", step.milliseconds}});
}

Json question_json(const approval::Waiting& question) {
  const auto deadline =
      std::chrono::duration_cast<std::chrono::milliseconds>(question.deadline.time_since_epoch());
  return object({{"id", question.id},
                 {"workspace", question.workspace},
                 {"topic", question.topic},
                 {"title", reveal(question.title)},
                 {"detail", reveal(question.detail)},
                 {"can_be_remembered", question.can_be_remembered},
                 {"deadline", deadline.count()}});
}

// The same JSON, with the hidden characters of each string spelled out.
Json revealed(json::Value value) {
  std::vector<Splice> splices;
  json::for_each_string(value, [&](json::Value string, json::Value) {
    const std::size_t begin = string.span().begin - value.span().begin;
    splices.push_back({{begin, begin + string.span().size()}, json::quote(reveal(string.text()))});
  });
  return {splice(value.raw(), splices)};
}

Result<std::vector<fs::path>> newest_first(const fs::path& folder) {
  std::multimap<fs::file_time_type, fs::path, std::greater<>> by_time;
  std::error_code error;
  for (fs::directory_iterator at(folder, error), end; !error && at != end; at.increment(error)) {
    std::error_code vanished;
    if (at->path().extension() == ".json") by_time.emplace(at->last_write_time(vanished), *at);
  }
  if (error && error != std::errc::no_such_file_or_directory) {
    return fail("cannot read {}: {}", folder.native(), error.message());
  }
  const auto files = std::views::values(by_time);
  return std::vector<fs::path>(files.begin(), files.end());
}

}  // namespace

Result<Json> get_workspaces(const Request& request) {
  const config::Locations& here = request.shared.locations;
  ECLUSE_ASSIGN(journal::Query journal, open_journal(request));
  ECLUSE_ASSIGN(std::vector<std::string> all, journal.workspaces());
  std::erase(all, here.workspace.native());
  all.insert(all.begin(), here.workspace);
  return object({{"home", here.home.native()}, {"workspaces", array_of(all)}});
}

Result<Json> get_runs(const Request& request) {
  ECLUSE_ASSIGN(const journal::Page page, page_of(request));
  ECLUSE_ASSIGN(journal::Query journal, open_journal(request));
  ECLUSE_ASSIGN(const auto runs, journal.runs(request.parameter("workspace"), page.most));
  return array_of(runs, [](const journal::Run& run) {
    return object({{"id", run.id}, {"workspace", run.workspace}, {"time", run.milliseconds}});
  });
}

Result<Json> get_events(const Request& request) {
  ECLUSE_ASSIGN(const journal::Page page, page_of(request));
  ECLUSE_ASSIGN(journal::Query journal, open_journal(request));
  ECLUSE_ASSIGN(const auto entries, journal.events(filter_of(request), page));
  return array_of(entries, event_json);
}

Result<> stream_events(const Request& request, const http::ResponseHead& head) {
  constexpr int kPollMilliseconds = 150;
  const journal::Filter filter = filter_of(request);
  ECLUSE_ASSIGN(journal::Page page, page_of(request));
  ECLUSE_ASSIGN(journal::Query journal, open_journal(request));
  ECLUSE_ASSIGN(approval::Queue queue, approval::Queue::open(request.shared.locations.state));
  // Runs wait for an answer only while a page is there to show the question.
  ECLUSE_TRY(queue.join_audience());
  ECLUSE_ASSIGN(page.after, journal.latest_id());
  if (!request.exchange.start(head)) return {};
  std::string questions_sent;
  do {
    std::string news;
    ECLUSE_ASSIGN(const std::int64_t latest, journal.latest_id());
    if (latest != page.after) {
      if (latest < page.after) page.after = 0;  // The journal was emptied, and its ids start anew.
      page.before = latest + 1;
      ECLUSE_ASSIGN(const auto entries, journal.events(filter, page));
      for (const journal::Entry& entry : std::views::reverse(entries)) {
        news += fmt::format("event: entry\ndata: {}\n\n", event_json(entry).text);
      }
      page.after = latest;
    }
    ECLUSE_ASSIGN(const auto ids, queue.waiting_ids());
    if (Json waiting = array_of(ids); waiting.text != questions_sent) {
      questions_sent = std::move(waiting.text);
      news += fmt::format("event: questions\ndata: {}\n\n", questions_sent);
    }
    if (!request.exchange.write(news)) break;
  } while (!request.is_abandoned(kPollMilliseconds));
  return {};
}

Result<Json> get_counts(const Request& request) {
  ECLUSE_ASSIGN(const std::int64_t since, request.number("since", 0));
  ECLUSE_ASSIGN(journal::Query journal, open_journal(request));
  ECLUSE_ASSIGN(const auto counts, journal.counts(filter_of(request), since));
  return array_of(counts, [](const journal::Count& count) {
    return object(
        {{"time", count.milliseconds}, {"severity", count.severity}, {"events", count.events}});
  });
}

Result<Json> get_secrets(const Request& request) {
  ECLUSE_ASSIGN(const journal::Page page, page_of(request));
  ECLUSE_ASSIGN(journal::Query journal, open_journal(request));
  ECLUSE_ASSIGN(const auto trails, journal.trails(request.parameter("workspace"), page));
  return array_of(trails, [](const journal::Trail& trail) {
    return object({{"id", trail.id},
                   {"marker", trail.marker},
                   {"workspace", trail.workspace},
                   {"kind", trail.kind},
                   {"steps", array_of(trail.steps, step_json)},
                   {"has_more_steps", trail.has_more_steps}});
  });
}

Result<Json> get_questions(const Request& request) {
  ECLUSE_ASSIGN(approval::Queue queue, approval::Queue::open(request.shared.locations.state));
  ECLUSE_ASSIGN(const auto ids, queue.waiting_ids());
  std::vector<Json> questions;
  for (const std::int64_t id : ids) {
    ECLUSE_ASSIGN(const auto question, queue.find(id));
    if (question) questions.push_back(question_json(*question));
  }
  return array_of(questions);
}

Result<Json> post_answer(const Request& request) {
  const auto answer = approval::answer_named(request.body["answer"].text());
  if (!answer) return fail("the answer must be once, workspace, always or no");
  ECLUSE_ASSIGN(const std::int64_t id, request.number("id", 0));
  ECLUSE_ASSIGN(approval::Queue queue, approval::Queue::open(request.shared.locations.state));
  ECLUSE_TRY(queue.answer(id, *answer));
  return Json();
}

Result<Json> get_triage(const Request& request) {
  const std::string workspace = request.parameter("workspace");
  ECLUSE_ASSIGN(const journal::Page page, page_of(request));
  ECLUSE_ASSIGN(std::int64_t to_skip, request.number("skip", 0));
  ECLUSE_ASSIGN(const auto files, newest_first(request.shared.locations.state / "triage"));
  std::vector<Json> results;
  std::vector<std::string> unreadable;
  for (const fs::path& file : files) {
    if (std::ssize(results) == page.most) break;
    const std::string text = read_file(file).value_or("");
    const auto document = json::Document::parse(text);
    const json::Value record = document ? document->root() : json::Value();
    if (record["version"].raw() != "1" || !record["triage"]["ecluse"]["report"].is_object()) {
      unreadable.push_back(file);
    } else if ((workspace.empty() || record["repository"].is(workspace)) && --to_skip < 0) {
      results.push_back(revealed(record));
    }
  }
  return object({{"results", array_of(results)}, {"unreadable", array_of(unreadable)}});
}

}  // namespace ecluse::console
