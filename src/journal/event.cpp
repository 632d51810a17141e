#include "journal/event.h"

#include <array>
#include <chrono>
#include <ctime>

#include "base/json.h"

namespace ecluse::journal {
namespace {

std::string format_time(std::int64_t milliseconds, const char* format,
                        std::tm* (*convert)(const std::time_t*, std::tm*)) {
  const std::time_t seconds = milliseconds / 1000;
  std::tm parts{};
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), format, convert(&seconds, &parts))};
}

}  // namespace

std::string_view name_of(EventType type) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"masked", "restored", "refused", "withheld", "exposed", "rewritten", "applied", "flagged",
       "blocked", "sandbox", "auto-run", "committed", "model", "changed", "error"});
  return kNames.at(static_cast<std::size_t>(type));
}

std::int64_t now_in_milliseconds() {
  using namespace std::chrono;
  return duration_cast<milliseconds>(system_clock::now().time_since_epoch()).count();
}

std::string message_for(const Event& event) {
  const std::string& path = event.path.text();
  const std::string kind = event.marker ? event.marker->kind : "";
  const std::string place =
      fmt::format("{} in the {}{}{}", kind, event.channel, path.empty() ? "" : " for ", path);
  switch (event.type) {
    case EventType::kMasked:
      return fmt::format(
          "A sensitive value was protected: {}. Move it to an environment variable or a vault, and "
          "rotate it if it was exposed.",
          place);
    case EventType::kRestored:
      return fmt::format("A sensitive value was restored: {} in {}.", kind, path);
    case EventType::kRefused:
      return fmt::format("A call was refused: {}.", event.detail.text());
    case EventType::kWithheld:
      return fmt::format("The content of {} was withheld from the {}.", path, event.channel);
    case EventType::kExposed:
      return fmt::format(
          "A sensitive value reached the provider before it was known to be one: {}. You should "
          "rotate it now.",
          place);
    case EventType::kRewritten:
      return "AI attribution was taken out of a command.";
    case EventType::kApplied:
      return fmt::format("The protected file {} was changed, as you approved.", path);
    case EventType::kAutoRun:
      return fmt::format("Review {}: it changed, and tools outside the sandbox act on it.", path);
    case EventType::kSandbox:
    case EventType::kCommitted:
    case EventType::kFlagged:
    case EventType::kBlocked:
    case EventType::kModel:
    case EventType::kChanged:
    case EventType::kError:
      break;
  }
  return event.detail.text();
}

std::string to_text(const Entry& entry) {
  return printable(fmt::format("{}  {:<9} {}",
                               format_time(entry.milliseconds, "%F %T", ::localtime_r), entry.type,
                               entry.message));
}

std::string to_json(const Entry& entry) {
  std::string line =
      fmt::format(R"({{"time":"{}.{:03}Z")", format_time(entry.milliseconds, "%FT%T", ::gmtime_r),
                  entry.milliseconds % 1000);
  for (const auto& [name, value] : {std::pair{"run", &entry.run},
                                    {"workspace", &entry.workspace},
                                    {"event", &entry.type},
                                    {"kind", &entry.kind},
                                    {"channel", &entry.channel},
                                    {"path", &entry.path},
                                    {"marker", &entry.marker},
                                    {"message", &entry.message}}) {
    line += fmt::format(R"(,"{}":{})", name, value->empty() ? "null" : json::quote(*value));
  }
  return line + '}';
}

}  // namespace ecluse::journal
