#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/process.h"
#include "config/locations.h"
#include "config/settings.h"
#include "dialects/dialect.h"
#include "guard/ask.h"
#include "guard/mcp_judge.h"
#include "injection/classifier.h"
#include "journal/journal.h"
#include "secrets/stream_masker.h"

namespace ecluse::guard {

class Services;

// One request that may be sent, and the judge of its reply.
struct Turn {
  std::optional<std::string> edited_body;  // Nothing if the body goes as it came.
  bool streamed = false;
  std::unique_ptr<dialects::ReplyJudge> judge;
  std::function<void()> later_work;  // If any, to be run once the request is on its way.
};

// All policy about what the model may see and do. It knows no socket and no provider, and may be
// used by many threads at once.
class Guard {
 public:
  // The secrets in `environment` and in the protected files are known from the start. With
  // no `classifiers`, it uses the built-in one.
  static Result<std::unique_ptr<Guard>> open(const config::Locations& locations,
                                             const config::Settings& settings,
                                             const Environment& environment,
                                             journal::Journal::Listener listener,
                                             injection::ChooseClassifier classifiers = {});
  // For one call of a hook that has no gateway. It walks no folder and loads no classifier.
  static Result<std::unique_ptr<Guard>> open_for_hook(const config::Locations& locations,
                                                      const config::Settings& settings,
                                                      const Environment& environment);
  ~Guard();

  // After an error, nothing may be sent. With no dialect, the body is JSON of any shape.
  Result<Turn> inspect(const dialects::Dialect* dialect, std::string_view body,
                       const Ask& ask = ask_nobody);
  // The request and the answer are described in hook_judge.h.
  Result<std::string> judge_for_hook(std::string_view request, const Ask& ask = ask_nobody);
  Result<McpVerdict> judge_mcp(const McpTraffic& traffic, const Ask& ask = ask_nobody);
  // For a log that comes in pieces. The guard must outlive it.
  secrets::StreamMasker mask_lines();
  // Scans the rules files on disk. Returns a line for the person about each that is flagged.
  std::vector<std::string> check_rules_files();
  // For what cannot be edited, such as a URL: the kind of the first secret that the text holds.
  std::optional<std::string> find_secret(std::string_view text);
  // The same for known values alone: other traffic may carry credentials that are its own.
  std::optional<std::string> find_known_secret(std::string_view text);
  bool is_secret_variable(std::string_view name, std::string_view value);
  // What programs in the sandbox get for a protected file: its text with the secrets as markers,
  // or no bytes for a binary one. Nothing if it holds no secret.
  Result<std::optional<std::string>> stand_in(const fs::path& file);
  // Call it before any request. A file that the agent does not see proves nothing: a write there
  // makes a new one, with the value in it.
  void restore_only_where(std::function<bool(const fs::path&)> agent_sees);
  // Makes a value from the keychain a known secret.
  void learn_key(std::string_view name, std::string_view value);
  // Learns a secret, and gives a stable name for it that says nothing about it.
  std::string conceal(std::string_view value);

  // As they were at the latest request or event.
  [[nodiscard]] std::shared_ptr<const config::Settings> settings() const;

  secrets::MaskedText redact(std::string_view text);
  void record(journal::EventType type, std::string_view detail, std::string_view path = {});
  // Records a failure, and returns its message in a form that is safe to show.
  std::string report(std::string_view message);

 private:
  explicit Guard(std::unique_ptr<Services> services);
  std::unique_ptr<Services> services_;
};

}  // namespace ecluse::guard
