#include "guard/services.h"

#include <algorithm>

#include "config/trust.h"
#include "injection/rules_files.h"
#include "keychain/keychain.h"

namespace ecluse::guard {

Services::Services(const config::Locations& where, config::Settings chosen,
                   std::unique_ptr<secrets::Masker> opened_masker,
                   std::unique_ptr<Ledger> opened_ledger,
                   std::unique_ptr<journal::Journal> opened_journal,
                   injection::ChooseClassifier classifiers)
    : locations(where),
      masker(std::move(opened_masker)),
      ledger(std::move(opened_ledger)),
      files(where.workspace, where.home, {where.settings, where.state}),
      known_files(files, *masker,
                  {[](const std::string& path, auto) { return injection::is_rules_file(path); },
                   [this](const std::string& path, auto) { injections.notice(path); }}),
      injections(*this, std::move(classifiers)),
      settings_(where, std::move(chosen)),
      journal_(std::move(opened_journal)),
      keys_stored_(keychain::last_stored(where.state)),
      folders_{where.current},
      agent_folder_(where.current) {}

void Services::record(journal::EventType type, const Note& note) const {
  journal::Event event{type, note.marker, note.channel ? name_of(*note.channel) : "",
                       masker->redact(note.path), masker->redact(note.detail)};
  store({&event, 1});
}

void Services::record(std::span<const Notice> notices) const {
  std::vector<journal::Event> events;
  events.reserve(notices.size());
  const Notice* last = nullptr;
  for (const Notice& notice : notices) {
    const bool is_same_path = last != nullptr && last->path == notice.path;
    events.push_back({notice.type, notice.marker, name_of(notice.channel),
                      is_same_path ? events.back().path : masker->redact(notice.path)});
    last = &notice;
  }
  if (!events.empty()) store(events);
}

void Services::store(std::span<journal::Event> events) const {
  follow_settings();  // Private mode holds from the next event, which may come with no request.
  const auto now = settings();
  for (journal::Event& event : events)
    event.is_exported = !now->audit_endpoint.empty() && !now->private_mode;
  journal_->record(events);
}

void Services::follow_settings() const {
  if (const Result<> followed = settings_.follow(); !followed) {
    record(journal::EventType::kError,
           {.detail = "The settings stay as they were: " + followed.error().message});
  }
}

// Whoever starts the guard teaches it the keys of that time. These are the later ones.
void Services::follow_keys() {
  const std::lock_guard lock(keys_mutex_);
  const auto stored = keychain::last_stored(locations.state);
  if (std::exchange(keys_stored_, stored) == stored) return;
  const keychain::Keys keys = keychain::Keychain(locations.state, settings()->key_helper).load();
  for (const auto& [name, value] : keys.values()) masker->learn_key(name, value);
  if (const auto warning = keys.warning()) record(journal::EventType::kError, {.detail = *warning});
}

void Services::refresh() {
  follow_settings();
  follow_keys();
  for (const std::string& problem : known_files.refresh()) {
    record(journal::EventType::kError, {.detail = problem});
  }
}

std::int64_t Services::policy() const {
  const auto now = settings();
  const std::string policy = fmt::format(
      "{}{} {}{} {} {}", now->content_model, now->detect_in_content, now->rules_model,
      now->detect_in_rules, name_of(now->injection_action), config::trust_stamp(locations));
  // Short, since each row of the ledger has it.
  return static_cast<std::int16_t>(ledger->digest(policy).words[0]);
}

void Services::note_folder(const fs::path& folder) {
  note_shell_folder(folder);
  const std::lock_guard lock(mutex_);
  agent_folder_ = folder;
}

void Services::note_shell_folder(const fs::path& folder) {
  // Sub-agents and failed commands leave it unsure which is right, so a few are kept.
  constexpr std::size_t kMostFolders = 3;
  const std::lock_guard lock(mutex_);
  std::erase(folders_, folder);
  folders_.insert(folders_.begin(), folder);
  folders_.resize(std::min(folders_.size(), kMostFolders));
}

tools::Context Services::tool_context() {
  const std::lock_guard lock(mutex_);
  tools::Context context{files, folders_, agent_folder_};
  if (std::ranges::find(folders_, locations.current) == folders_.end()) {
    context.folders.push_back(locations.current);
  }
  return context;
}

void Services::note_revealed(std::string_view value) {
  const std::lock_guard lock(mutex_);
  revealed_.insert(masker->book().digest(value));
}

bool Services::was_revealed(std::string_view value) {
  const std::lock_guard lock(mutex_);
  return revealed_.contains(masker->book().digest(value));
}

std::string Services::shown(const fs::path& path) const {
  const std::string prefix = (locations.workspace / "").native();
  return path.native().substr(path.native().starts_with(prefix) ? prefix.size() : 0);
}

}  // namespace ecluse::guard
