#include "approval/queue.h"

#include <fcntl.h>

#include <array>

namespace ecluse::approval {
namespace {

constexpr std::string_view kLockFile = "questions.lock";
constexpr std::int64_t kAudienceByte = 0;

// An id is never used again, so a late answer cannot land on another question.
constexpr std::array<const char*, 1> kMigrations = {R"(
  CREATE TABLE questions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    answer INTEGER,
    deadline_ms INTEGER NOT NULL,
    can_be_remembered INTEGER NOT NULL,
    workspace TEXT NOT NULL,
    topic TEXT NOT NULL,
    title TEXT NOT NULL,
    detail TEXT NOT NULL)
)"};

std::int64_t milliseconds(WallClock::time_point time) {
  return std::chrono::duration_cast<std::chrono::milliseconds>(time.time_since_epoch()).count();
}

struct flock one_byte(short type, std::int64_t offset) {
  return {.l_type = type, .l_whence = SEEK_SET, .l_start = offset, .l_len = 1};
}

Result<> hold(const Fd& file, std::int64_t offset) {
  struct flock lock = one_byte(F_RDLCK, offset);
  if (::fcntl(file.get(), F_OFD_SETLK, &lock) != 0) return fail_errno("lock", kLockFile);
  return {};
}

bool is_held_by_another(const Fd& file, std::int64_t offset) {
  struct flock lock = one_byte(F_WRLCK, offset);
  return ::fcntl(file.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

}  // namespace

std::optional<Answer> answer_named(std::string_view name) {
  if (name == "once") return Answer::kOnce;
  if (name == "workspace") return Answer::kWorkspace;
  if (name == "always") return Answer::kAlways;
  return name == "no" ? std::optional(Answer::kNo) : std::nullopt;
}

Waiting Waiting::of(const Question& question, const fs::path& workspace,
                    WallClock::time_point deadline) {
  return {.workspace = workspace,
          .topic = std::string(name_of(question.topic)),
          .title = question.title.text(),
          .detail = question.detail.text(),
          .can_be_remembered = question.can_be_remembered,
          .deadline = deadline};
}

Result<Queue> Queue::open(const fs::path& state_folder) {
  ECLUSE_ASSIGN(db::Database database,
                db::Database::open(
                    state_folder / "questions.db", kMigrations,
                    "Questions that were waiting can be answered only in their run's terminal"));
  const fs::path path = state_folder / kLockFile;
  Fd locks(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (!locks) return fail_errno("open", path.native());
  Queue queue(std::move(database), std::move(locks));
  ECLUSE_TRY(queue.remove_abandoned());
  return queue;
}

bool Queue::has_audience(const fs::path& state_folder) {
  const Fd locks(::open((state_folder / kLockFile).c_str(), O_RDWR | O_CLOEXEC));
  return locks && is_held_by_another(locks, kAudienceByte);
}

Result<> Queue::join_audience() { return hold(locks_, kAudienceByte); }

Result<std::int64_t> Queue::add(const Waiting& question) {
  std::int64_t id = 0;
  // The lock comes before the commit, or the question could be taken for a dead run's.
  const auto insert = [&]() -> Result<> {
    ECLUSE_TRY(
        database_.run("INSERT INTO questions VALUES (NULL, NULL, ?, ?, ?, ?, ?, ?) RETURNING id",
                      {milliseconds(question.deadline), std::int64_t{question.can_be_remembered},
                       question.workspace, question.topic, question.title, question.detail},
                      [&](db::Row row) { id = row.integer(0); }));
    return hold(locks_, id);
  };
  return database_.transaction(insert).map([&] { return id; });
}

// The deadline tells it from a question with the same id in a file that has replaced ours.
Result<std::optional<Answer>> Queue::answer_to(const Waiting& question) {
  std::optional<Answer> answer;
  ECLUSE_TRY(database_.run(
      "SELECT answer FROM questions WHERE id = ? AND deadline_ms = ? AND answer NOT NULL",
      {question.id, milliseconds(question.deadline)},
      [&](db::Row row) { answer = static_cast<Answer>(row.integer(0)); }));
  return answer;
}

Result<Answer> Queue::remove(const Waiting& question, Answer own) {
  Answer first = own;
  ECLUSE_TRY(database_.run(
      "DELETE FROM questions WHERE id = ? AND deadline_ms = ? RETURNING coalesce(answer, ?)",
      {question.id, milliseconds(question.deadline), static_cast<std::int64_t>(own)},
      [&](db::Row row) { first = static_cast<Answer>(row.integer(0)); }));
  ECLUSE_TRY(wipe());
  return first;
}

// Deleted text stays in the write-ahead log until that is emptied.
Result<> Queue::wipe() { return database_.run("PRAGMA wal_checkpoint(TRUNCATE)"); }

Result<> Queue::remove_abandoned() {
  std::vector<std::int64_t> ids;
  ECLUSE_TRY(database_.run("SELECT id FROM questions", {},
                           [&](db::Row row) { ids.push_back(row.integer(0)); }));
  for (const std::int64_t id : ids) {
    if (is_held_by_another(locks_, id)) continue;
    ECLUSE_TRY(database_.run("DELETE FROM questions WHERE id = ?", {id}));
    ECLUSE_TRY(wipe());
  }
  return {};
}

Result<std::vector<std::int64_t>> Queue::waiting_ids() {
  ECLUSE_TRY(remove_abandoned());
  std::vector<std::int64_t> ids;
  ECLUSE_TRY(database_.run(
      "SELECT id FROM questions WHERE answer IS NULL AND deadline_ms > ? ORDER BY id",
      {milliseconds(WallClock::now())}, [&](db::Row row) { ids.push_back(row.integer(0)); }));
  return ids;
}

Result<std::optional<Waiting>> Queue::find(std::int64_t id) {
  std::optional<Waiting> found;
  if (!is_held_by_another(locks_, id)) return found;
  ECLUSE_TRY(database_.run(
      "SELECT workspace, topic, title, detail, can_be_remembered, deadline_ms FROM questions "
      "WHERE id = ? AND answer IS NULL AND deadline_ms > ?",
      {id, milliseconds(WallClock::now())}, [&](db::Row row) {
        found =
            Waiting{.id = id,
                    .workspace = std::string(row.bytes(0)),
                    .topic = std::string(row.bytes(1)),
                    .title = std::string(row.bytes(2)),
                    .detail = std::string(row.bytes(3)),
                    .can_be_remembered = row.integer(4) != 0,
                    .deadline = WallClock::time_point(std::chrono::milliseconds(row.integer(5)))};
      }));
  return found;
}

Result<> Queue::answer(std::int64_t id, Answer answer) {
  return database_.transaction([&]() -> Result<> {
    ECLUSE_ASSIGN(const std::optional<Waiting> waiting, find(id));
    if (!waiting) {
      return fail(
          "question {} is not waiting: it was answered, timed out or withdrawn. "
          "`ecluse approve --list` shows those that are",
          id);
    }
    if (answer > Answer::kOnce && !waiting->can_be_remembered) {
      return fail("the answer to question {} cannot be remembered: answer `once` or `no`", id);
    }
    return database_.run("UPDATE questions SET answer = ?, title = '', detail = '' WHERE id = ?",
                         {static_cast<std::int64_t>(answer), id});
  });
}

}  // namespace ecluse::approval
