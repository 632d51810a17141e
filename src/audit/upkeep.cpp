#include "audit/upkeep.h"

#include "journal/retention.h"
#include "journal/schema.h"

namespace ecluse::audit {
namespace {

using namespace std::chrono_literals;

constexpr auto kBetweenBatches = 1s;
constexpr auto kBetweenPrunings = 1min;
constexpr auto kLongestPruning = 2s;  // Then the export has its turn.
constexpr auto kBetweenSteps = 10ms;  // In which the other writers get the journal.
constexpr auto kGraceAtExit = 400ms;

}  // namespace

Upkeep::Upkeep(config::Locations locations, const config::Settings& first, Exporter::Tell tell)
    : locations_(std::move(locations)),
      tell_(std::move(tell)),
      settings_text_(first.files ? std::optional(first.files->personal) : std::nullopt),
      thread_([this] { work(); }) {}

Upkeep::~Upkeep() {
  const std::lock_guard lock(mutex_);
  end_ = Clock::now();
  ending_.notify_all();
}

bool Upkeep::rest(Clock::duration length) {
  std::unique_lock lock(mutex_);
  return !ending_.wait_for(lock, length, [&] { return end_.has_value(); });
}

bool Upkeep::ended_before(Clock::time_point time) {
  const std::lock_guard lock(mutex_);
  return end_ && *end_ <= time;
}

// What is told becomes an event to export, which may fail in turn. Failures that differ only in
// their timings are the same.
void Upkeep::tell_once(const std::string& sentence) {
  if (told_.insert(sentence.substr(0, sentence.find(": "))).second) tell_(sentence);
}

void Upkeep::work() {
  const auto check = [&](const Result<>& done) {
    if (!done) tell_once("The journal is not being pruned or exported: " + done.error().message);
  };
  Result<db::Database> journal = journal::open_database(locations_.state);
  if (!journal) return check(tl::unexpected(journal.error()));
  Exporter exporter(locations_, *journal, std::bind_front(&Upkeep::tell_once, this));
  const auto go_on = [&] {
    return !ended_before(Clock::now() - (exporter.is_failing() ? 0ms : kGraceAtExit));
  };
  const auto send = [&] {
    const Result<bool> had_turn = exporter.send_waiting(go_on);
    check(had_turn.map([](bool) {}));
    return had_turn.value_or(true);
  };
  do {
    if (Clock::now() >= next_pruning_) check(prune(*journal));
    send();
  } while (rest(kBetweenBatches));
  // Another run that is sending may end before it sees our last events.
  while (go_on() && !send()) std::this_thread::sleep_for(kBetweenSteps);
}

Result<> Upkeep::prune(db::Database& journal) {
  const auto start = Clock::now();
  next_pruning_ = start + kBetweenPrunings;
  // The limits are not guessed from a file that is broken, nor from one in the middle of a save.
  const Result<std::string> bytes = config::Settings::read_personal(locations_);
  if (!bytes) return {};
  if (std::exchange(settings_text_, *bytes) != *bytes) {
    next_pruning_ = start;
    return {};
  }
  const auto settings = config::Settings::parse_personal(*bytes, locations_);
  if (!settings) return {};
  const journal::Limits limits{.age = settings->journal_age, .events = settings->journal_events};
  const auto go_on = [&] {
    if (Clock::now() < start + kLongestPruning) return rest(kBetweenSteps);
    next_pruning_ = start;
    return false;
  };
  ECLUSE_ASSIGN(const std::int64_t unsent,
                journal::prune(journal, limits, journal::now_in_milliseconds(), go_on));
  if (unsent > 0) {
    tell_(
        fmt::format("{} audit events were deleted unsent, since the journal is past "
                    "journal.keep_events.",
                    unsent));
  }
  return {};
}

}  // namespace ecluse::audit
