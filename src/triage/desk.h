#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "config/settings.h"
#include "triage/analyst.h"
#include "triage/finding.h"
#include "triage/report.h"

namespace ecluse::triage {

// Takes reports through the prompt, an analyst and the checks, for one repository.
class Desk {
 public:
  using Listener = std::function<void(std::string_view notice)>;

  // The workspace of `locations` is the repository. A broken prompt or schema is an error here.
  // The settings must outlive the desk.
  static Result<std::unique_ptr<Desk>> open(const config::Locations& locations,
                                            const config::Settings& settings, Listener listener);
  ~Desk();

  // It writes nothing, so a failure leaves no partial result.
  Result<Finding> triage(const Report& report, Analyst& analyst);
  // Writes the four exports into `out`, if given, all or none, and the record that the console
  // lists. From then on the report is offered as a duplicate candidate.
  Result<> file(const Finding& finding, const std::optional<fs::path>& out);
  // Whether `file` has been given a result for this very report, which is then offered too.
  bool resume(const Report& report, bool is_canned, const std::optional<fs::path>& out);

  // Checks a result, or a triage.json, alone.
  Faults validate(std::string_view result);
  // The dry run's built-in result.
  [[nodiscard]] std::string canned_result() const;
  // Makes a value from the keychain a known secret.
  void learn_key(std::string_view name, std::string_view value);
  std::string mask(std::string_view text);

 private:
  struct Parts;
  explicit Desk(std::unique_ptr<Parts> parts);
  std::unique_ptr<Parts> parts_;
};

// Answers every report with one result, for the dry run.
class CannedAnalyst : public Analyst {
 public:
  explicit CannedAnalyst(std::string result) : result_(std::move(result)) {}

  Result<Analysis> analyse(const Assignment& /*assignment*/) override {
    return Analysis{.result = result_};
  }
  [[nodiscard]] bool is_canned() const override { return true; }

 private:
  std::string result_;
};

}  // namespace ecluse::triage
