#include "console/task.h"

namespace ecluse::console {

Result<> Task::start(Json about, Work work) {
  const std::scoped_lock lock(mutex_);
  if (status_.state == "running") return fail("another is under way: wait for it, or cancel it");
  status_ = {.state = "running", .about = std::move(about)};
  worker_ = std::jthread([this, work = std::move(work)](const std::stop_token& stop) {
    Result<Json> result = work(stop);
    const std::scoped_lock ending(mutex_);
    if (result) {
      status_.state = "done";
      status_.result = *std::move(result);
    } else if (stop.stop_requested()) {
      status_.state = "cancelled";
    } else {
      status_.state = "failed";
      status_.error = result.error().message;
    }
  });
  return {};
}

void Task::advance(std::string_view stage, std::uint64_t done, std::uint64_t total) {
  const std::scoped_lock lock(mutex_);
  status_.stage = stage;
  status_.done = done;
  status_.total = total;
}

void Task::cancel() {
  const std::scoped_lock lock(mutex_);
  worker_.request_stop();
}

Json Task::status() {
  const std::scoped_lock lock(mutex_);
  return object({{"state", status_.state},
                 {"about", status_.about},
                 {"stage", status_.stage},
                 {"done", status_.done},
                 {"total", status_.total},
                 {"result", status_.result},
                 {"error", status_.error}});
}

}  // namespace ecluse::console
