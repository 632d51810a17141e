#include "guard/guard.h"

#include "guard/hook_judge.h"
#include "guard/reply_pass.h"
#include "guard/request_pass.h"
#include "guard/services.h"
#include "injection/built_in.h"

namespace ecluse::guard {
namespace {

Result<std::unique_ptr<Services>> open_services(const config::Locations& locations,
                                                const config::Settings& settings,
                                                const Environment& environment,
                                                journal::Journal::Listener listener,
                                                injection::ChooseClassifier classifiers) {
  if (!classifiers)
    classifiers = [](injection::Source) { return injection::built_in_classifier(); };
  ECLUSE_ASSIGN(auto masker, secrets::Masker::open(locations.state, settings.rules));
  masker->treat_as_public(locations.workspace);
  masker->learn_environment(environment);
  ECLUSE_ASSIGN(auto ledger, Ledger::open(locations.state, masker->book()));
  ECLUSE_ASSIGN(auto journal, journal::Journal::open(locations.state,
                                                     masker->redact(locations.workspace.native()),
                                                     std::move(listener)));
  return std::make_unique<Services>(locations, settings, std::move(masker), std::move(ledger),
                                    std::move(journal), std::move(classifiers));
}

}  // namespace

Guard::Guard(std::unique_ptr<Services> services) : services_(std::move(services)) {}
Guard::~Guard() = default;

Result<std::unique_ptr<Guard>> Guard::open(const config::Locations& locations,
                                           const config::Settings& settings,
                                           const Environment& environment,
                                           journal::Journal::Listener listener,
                                           injection::ChooseClassifier classifiers) {
  ECLUSE_ASSIGN(auto services, open_services(locations, settings, environment, std::move(listener),
                                             std::move(classifiers)));
  services->refresh();
  return std::unique_ptr<Guard>(new Guard(std::move(services)));
}

Result<std::unique_ptr<Guard>> Guard::open_for_hook(const config::Locations& locations,
                                                    const config::Settings& settings,
                                                    const Environment& environment) {
  ECLUSE_ASSIGN(auto services,
                open_services(locations, settings, environment, [](auto&&...) {}, {}));
  return std::unique_ptr<Guard>(new Guard(std::move(services)));
}

Result<std::string> Guard::judge_for_hook(std::string_view request, const Ask& ask) {
  return guard::judge_for_hook(*services_, request, ask);
}

Result<Turn> Guard::inspect(const dialects::Dialect* dialect, std::string_view body,
                            const Ask& ask) {
  const Result<json::Document> document = json::Document::parse(body);
  if (!document) return fail("the body is not JSON that can be read: {}", document.error().message);
  const dialects::Request request = dialect != nullptr ? dialect->label(document->root())
                                                       : dialects::label_any_json(document->root());
  if (!request.unreadable.empty()) return fail("{}", request.unreadable);
  services_->refresh();
  ECLUSE_ASSIGN(RequestEdits edits, edit_request(*services_, dialect, request, ask));
  Turn turn{
      .streamed = request.streamed,
      .judge = make_reply_judge(*services_, {edits.position, ask, std::move(edits.own_values)}),
      .later_work = std::move(edits.later_work)};
  if (!edits.splices.empty()) turn.edited_body = splice(body, edits.splices);
  return turn;
}

Result<McpVerdict> Guard::judge_mcp(const McpTraffic& traffic, const Ask& ask) {
  return guard::judge_mcp(*services_, traffic, ask);
}

secrets::StreamMasker Guard::mask_lines() {
  return {*services_->masker, secrets::StreamMasker::Pace::kLines};
}

std::vector<std::string> Guard::check_rules_files() {
  std::vector<std::string> lines = services_->injections.check_rules_files();
  for (std::string& line : lines) line = redact(line).text();
  return lines;
}

std::optional<std::string> Guard::find_secret(std::string_view text) {
  services_->refresh();
  const auto hits = services_->masker->peek(text);
  if (hits.empty()) return std::nullopt;
  return std::string(hits.front().kind);
}

std::optional<std::string> Guard::find_known_secret(std::string_view text) {
  services_->refresh();
  const auto hits = services_->masker->vault().find(text);
  if (hits.empty()) return std::nullopt;
  return std::string(hits.front().kind);
}

bool Guard::is_secret_variable(std::string_view name, std::string_view value) {
  return !services_->masker->peek(value, name).empty();
}

Result<std::optional<std::string>> Guard::stand_in(const fs::path& file) {
  return services_->masker->mask_protected_file(file);
}

void Guard::restore_only_where(std::function<bool(const fs::path&)> agent_sees) {
  services_->agent_sees = std::move(agent_sees);
}

void Guard::learn_key(std::string_view name, std::string_view value) {
  services_->masker->learn_key(name, value);
}

std::string Guard::conceal(std::string_view value) {
  services_->masker->learn(value, "api-key");
  return to_hex(services_->masker->book().hash_for("concealed")(value).bytes());
}

std::shared_ptr<const config::Settings> Guard::settings() const { return services_->settings(); }

secrets::MaskedText Guard::redact(std::string_view text) { return services_->masker->redact(text); }

void Guard::record(journal::EventType type, std::string_view detail, std::string_view path) {
  services_->record(type, {.path = path, .detail = detail});
}

std::string Guard::report(std::string_view message) {
  record(journal::EventType::kError, message);
  return redact(message).text();
}

}  // namespace ecluse::guard
