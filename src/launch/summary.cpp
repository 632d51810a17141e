#include "launch/summary.h"

namespace ecluse::launch {
namespace {

using journal::EventType;

constexpr std::size_t kLongestLine = 600;

// Each line from the sandbox may ask the person to do something.
constexpr std::size_t most_lines(EventType type) { return type == EventType::kSandbox ? 20 : 5; }

}  // namespace

void Summary::add(EventType type, const journal::Entry& entry) {
  const std::scoped_lock lock(mutex_);
  if (type == EventType::kModel) {
    model_line_ = fmt::format("  {}\n", printable(entry.message));
    return;
  }
  // A value is told once, where it was first seen.
  const bool masked = type == EventType::kMasked;
  if (!seen_.insert(masked ? entry.marker : entry.marker + entry.message).second) return;
  Group& group = groups_[type];
  if (++group.count > most_lines(type)) return;
  // The advice is the same for each, and is given once.
  const std::size_t end = masked ? entry.message.rfind(" Move it") : kLongestLine;
  group.first_lines.push_back(printable(std::string_view(entry.message).substr(0, end)));
}

std::string Summary::text(std::size_t requests, std::optional<std::size_t> stand_ins) const {
  const std::scoped_lock lock(mutex_);
  std::string text =
      requests == 0
          ? fmt::format("ecluse: no request to a model came through{}.\n",
                        stand_ins ? "" : ", so nothing was protected")
          : fmt::format("ecluse: inspected {} request{}{}.\n", requests, requests == 1 ? "" : "s",
                        groups_.empty() ? ", and found nothing to protect" : "");
  for (const auto& [type, group] : groups_) {
    for (const std::string& line : group.first_lines) text += fmt::format("  {}\n", line);
    if (group.count > most_lines(type)) {
      text += fmt::format("  ... and {} more: see `ecluse log`.\n", group.count - most_lines(type));
    }
    if (type == EventType::kMasked) {
      text +=
          "  Move such a value to an environment variable or a vault, and rotate it if it was "
          "exposed. `ecluse console` shows where each went.\n";
    }
  }
  text += model_line_;
  if (!stand_ins) {
    return text + "  There was no sandbox: the agent's programs had your files and your network.\n";
  }
  if (*stand_ins == 0) return text + "  The agent ran in a sandbox.\n";
  return text + fmt::format(
                    "  The agent ran in a sandbox, with stand-ins for {} protected file{}. "
                    "`--expose FILE` gives its programs the real one.\n",
                    *stand_ins, *stand_ins == 1 ? "" : "s");
}

}  // namespace ecluse::launch
