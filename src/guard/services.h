#pragma once

#include <functional>
#include <mutex>
#include <span>
#include <string_view>
#include <vector>

#include "config/live_settings.h"
#include "config/locations.h"
#include "dialects/dialect.h"
#include "guard/injection_watch.h"
#include "guard/known_files.h"
#include "guard/ledger.h"
#include "journal/journal.h"
#include "paths/protected_files.h"
#include "secrets/masker.h"
#include "tools/call.h"

namespace ecluse::guard {

// What the request pass and the reply pass share.
class Services {
 public:
  Services(const config::Locations& where, config::Settings chosen,
           std::unique_ptr<secrets::Masker> opened_masker, std::unique_ptr<Ledger> opened_ledger,
           std::unique_ptr<journal::Journal> opened_journal,
           injection::ChooseClassifier classifiers);

  struct Note {
    std::optional<secrets::Marker> marker;
    std::optional<dialects::Channel> channel;
    std::string_view path;
    std::string_view detail;
  };
  // Masks the note's text, and puts it in the journal.
  void record(journal::EventType type, const Note& note) const;
  // One of the many events that a single text can cause.
  struct Notice {
    journal::EventType type;
    std::optional<secrets::Marker> marker;
    dialects::Channel channel;
    std::string path;
  };
  void record(std::span<const Notice> notices) const;
  // Catches up with the person's settings, their stored keys and the protected files.
  void refresh();
  [[nodiscard]] std::shared_ptr<const config::Settings> settings() const {
    return settings_.current();
  }
  // Changes with the settings and the trust that decide what is done about injections.
  [[nodiscard]] std::int64_t policy() const;

  // The agent's shell keeps its folder between calls, and relative paths depend on it.
  void note_shell_folder(const fs::path& folder);
  // Where the agent says that it works.
  void note_folder(const fs::path& folder);
  tools::Context tool_context();
  // The person let a call have this value, so `ecluse mcp` does not ask about it again.
  void note_revealed(std::string_view value);
  bool was_revealed(std::string_view value);
  // Relative to the workspace, if it lies there.
  [[nodiscard]] std::string shown(const fs::path& path) const;

  const config::Locations locations;
  const std::unique_ptr<secrets::Masker> masker;
  const std::unique_ptr<Ledger> ledger;
  const paths::ProtectedFiles files;
  KnownFiles known_files;
  InjectionWatch injections;
  std::function<bool(const fs::path&)> agent_sees = [](const fs::path& /*file*/) { return true; };

 private:
  void store(std::span<journal::Event> events) const;
  void follow_settings() const;
  void follow_keys();

  mutable config::LiveSettings settings_;
  std::unique_ptr<journal::Journal> journal_;
  std::mutex keys_mutex_;
  fs::file_time_type keys_stored_;
  std::mutex mutex_;
  std::unordered_set<Digest, DigestHash> revealed_;
  std::vector<fs::path> folders_;  // The latest first.
  fs::path agent_folder_;
};

}  // namespace ecluse::guard
