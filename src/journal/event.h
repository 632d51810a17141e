#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "secrets/masker.h"

namespace ecluse::journal {

enum class EventType : std::uint8_t {
  kMasked,     // A secret was replaced by a marker.
  kRestored,   // A marker became its value again, in a file.
  kRefused,    // A tool call did not run.
  kWithheld,   // A protected file's content was taken out of a request.
  kExposed,    // Text that was sent earlier turned out to hold a secret.
  kRewritten,  // AI attribution was taken out of a command.
  kApplied,    // ecluse changed a protected file, as the person approved.
  kFlagged,    // Outside text holds hidden instructions.
  kBlocked,    // A connection or a request from the sandbox was refused.
  kSandbox,    // The sandbox undid or held back a change, or kept work aside.
  kAutoRun,    // A file that tools run by themselves was changed.
  kCommitted,  // A new commit holds a secret.
  kModel,      // A classifier is being fetched, or became active.
  kChanged,    // An MCP server's tool is not as it was.
  kError,      // A request failed, or a protection is incomplete.
};

std::string_view name_of(EventType type);

// Free text can only be MaskedText, so no value can get in.
struct Event {
  EventType type = EventType::kError;
  std::optional<secrets::Marker> marker;
  std::string_view channel;  // A fixed word.
  secrets::MaskedText path;
  secrets::MaskedText detail;
  bool is_exported = false;  // Whether it goes into the outbox too.
};

// An event as it is stored.
struct Entry {
  std::int64_t id = 0;
  std::int64_t milliseconds = 0;  // Since 1970.
  std::string run;
  std::string workspace;
  std::string type;
  std::string kind;
  std::string channel;
  std::string path;
  std::string marker;
  std::string message;  // For the person, with advice.
};

std::int64_t now_in_milliseconds();

std::string message_for(const Event& event);

// One line each, with no line break. The text is safe for a terminal.
std::string to_text(const Entry& entry);
std::string to_json(const Entry& entry);

}  // namespace ecluse::journal
