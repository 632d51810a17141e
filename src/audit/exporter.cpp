#include "audit/exporter.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <cerrno>
#include <thread>

#include "base/crypto.h"
#include "journal/schema.h"

namespace ecluse::audit {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::milliseconds kShortestBackoff = 1s;
constexpr std::chrono::milliseconds kLongestBackoff = 30s;

std::string count_of(std::int64_t events) {
  return fmt::format("{} event{}", events, events == 1 ? "" : "s");
}

}  // namespace

Exporter::Exporter(config::Locations locations, db::Database& journal, Tell tell)
    : locations_(std::move(locations)),
      outbox_(journal),
      tell_(std::move(tell)),
      client_(locations_.state) {}

Result<bool> Exporter::send_waiting(const GoOn& go_on) {
  ECLUSE_ASSIGN(std::vector<std::string> workspaces, outbox_.workspaces());
  if (workspaces.empty()) return true;
  const fs::path file = locations_.state / "audit.lock";
  const Fd lock(::open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (!lock || ::flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno == EWOULDBLOCK) return false;
    return fail_errno("lock", file.native());
  }
  for (const std::string& workspace : workspaces) {
    for (bool has_more = true; has_more && go_on();) {
      ECLUSE_ASSIGN(has_more, send_batch(workspace, go_on));
    }
  }
  return true;
}

Result<bool> Exporter::send_batch(const std::string& workspace, const GoOn& go_on) {
  config::Locations there = locations_;
  there.workspace = workspace;
  // While the file is broken, the events wait: it may be meant to keep them here.
  const auto settings = config::Settings::read_personal(there).and_then(
      [&](std::string bytes) { return config::Settings::parse_personal(std::move(bytes), there); });
  if (!settings) return false;
  if (settings->private_mode) return outbox_.remove_workspace(workspace).map([] { return false; });
  const std::string& endpoint = settings->audit_endpoint;
  ECLUSE_ASSIGN(const std::int64_t paused_until, outbox_.paused_until(endpoint));
  const auto backoff = backoffs_.find(endpoint);
  if (endpoint.empty() || paused_until > journal::now_in_milliseconds() ||
      (backoff != backoffs_.end() && backoff->second.until > std::chrono::steady_clock::now())) {
    return false;
  }

  ECLUSE_ASSIGN(const auto batch, outbox_.oldest(workspace, batch_size_));
  if (batch.empty()) return false;
  const Answer answer = client_.post(*settings, batch, go_on);
  if (answer.kind == Answer::Kind::kTaken) {
    backoffs_.erase(endpoint);
    ECLUSE_TRY(outbox_.remove(batch));
    if (answer.rejected > 0) {
      tell_("The audit collector rejected part of a batch. Its own log says why.");
    }
    return std::ssize(batch) == batch_size_;
  }
  if (answer.kind == Answer::Kind::kTooLarge && batch.size() > 1) {
    batch_size_ = std::ssize(batch) / 2;
    return true;
  }
  back_off(endpoint);
  if (answer.kind != Answer::Kind::kTryAgain) {
    ECLUSE_TRY(outbox_.mark_refused(batch));
    tell_(fmt::format("Audit events are set aside, since {}. `ecluse log --send` sends them again.",
                      answer.problem));
  } else {
    const std::int64_t pause = std::chrono::milliseconds(answer.retry_after).count();
    if (pause > 0) ECLUSE_TRY(outbox_.pause(endpoint, journal::now_in_milliseconds() + pause));
    if (go_on()) tell_(fmt::format("Audit events wait on disk: {}.", answer.problem));
  }
  return false;
}

// The random part keeps a fleet from coming back all at once.
void Exporter::back_off(const std::string& endpoint) {
  Backoff& backoff = backoffs_[endpoint];
  backoff.length = std::clamp(backoff.length * 2, kShortestBackoff, kLongestBackoff);
  const int chance = static_cast<unsigned char>(random_bytes(1)[0]);
  backoff.until = std::chrono::steady_clock::now() + backoff.length * (256 + chance) / 512;
}

Result<journal::Outbox::Size> send_now(const config::Locations& locations,
                                       const Exporter::Tell& tell) {
  constexpr int kMostTries = 150;
  if (!journal::was_ever_written(locations.state)) return {};
  ECLUSE_ASSIGN(db::Database database, journal::open_database(locations.state));
  journal::Outbox outbox(database);
  ECLUSE_TRY(outbox.let_refused_wait_again());
  Exporter exporter(locations, database, tell);
  for (int tries = 0; tries < kMostTries; ++tries) {
    ECLUSE_ASSIGN(const bool had_turn, exporter.send_waiting([] { return true; }));
    if (had_turn) break;
    std::this_thread::sleep_for(100ms);
  }
  return outbox.size();
}

Result<std::string> check_export(const config::Locations& locations,
                                 const config::Settings& settings) {
  ECLUSE_ASSIGN(db::Database database, journal::open_database(locations.state));
  ECLUSE_ASSIGN(const auto size, journal::Outbox(database).size());
  std::string counts = count_of(size.waiting) + " waiting";
  if (size.refused > 0) {
    counts += fmt::format(", and {} refused, for `ecluse log --send`", count_of(size.refused));
  }
  if (settings.private_mode || settings.audit_endpoint.empty()) {
    return fmt::format(
        "off, since {}{}",
        settings.private_mode ? "this workspace is private" : "audit.endpoint is not set",
        size.waiting + size.refused > 0 ? "; " + counts : "");
  }
  const Answer answer = CollectorClient(locations.state).post(settings, {}, [] { return true; });
  if (answer.kind != Answer::Kind::kTaken) return fail("{}; {}", answer.problem, counts);
  std::string seen = fmt::format("{} answers; {}", settings.audit_endpoint, counts);
  if (size.refused > 0) return fail("{}", seen);
  return seen;
}

}  // namespace ecluse::audit
