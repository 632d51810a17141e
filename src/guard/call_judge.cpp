#include "guard/call_judge.h"

#include <algorithm>

#include "base/utf16.h"
#include "guard/as_meant.h"
#include "guard/marked_arguments.h"
#include "guard/marker_approval.h"
#include "guard/protected_edit.h"
#include "guard/refusal.h"
#include "guard/scripts.h"

namespace ecluse::guard {
namespace {

using dialects::Channel;
using dialects::ToolCall;
using journal::EventType;
using Outcome = Ruling::Outcome;

// No agent has such tools, so nothing runs.
constexpr std::string_view kRefusedTool = "ecluse_refused";
constexpr std::string_view kAppliedTool = "ecluse_applied";

// The agent's shell may be in another folder than the one where the file was found to hold the
// value.
void pin_target(const tools::Call& call, json::Value input, std::vector<Splice>& splices) {
  for (const json::Member member : input.members()) {
    if (member.value.is_string() && contains(lowercase(member.key.text()), "path") &&
        !member.value.text().starts_with('/')) {
      splices.push_back({member.value.span(), json::quote(call.target.native())});
    }
  }
}

class CallJudge {
 public:
  CallJudge(Services& services, const Hearing& hearing, std::string_view tool)
      : services_(services), hearing_(hearing), context_(hearing.scene.context), tool_(tool) {}

  Result<Ruling> run(std::string_view arguments) {
    const auto written = json::Document::parse(arguments);
    if (!written || !written->root().is_object()) return refuse(refusals::unreadable_arguments());
    const json::Value input = written->root();
    const tools::Call meaning = tools::understand(tool_, input, context_);
    const std::vector<Splice> splices = as_meant(meaning, input, hearing_);
    if (splices.empty()) return judge(arguments, input, meaning);
    const std::string meant = splice(arguments, splices);
    ECLUSE_ASSIGN(const json::Document document, json::Document::parse(meant));
    return judge(meant, document.root(), tools::understand(tool_, document.root(), context_));
  }

 private:
  Result<Ruling> judge(std::string_view text, json::Value input, const tools::Call& meaning) {
    const tools::Review review = tools::review(tool_, input, context_);
    if (meaning.script && contains(meaning.script.contents(), "apply_patch")) {
      ECLUSE_ASSIGN(const auto markers,
                    issued_markers(services_.masker->book(), meaning.script.text()));
      if (review.protected_use ? review.protected_use->by_patch : !markers.empty())
        return leave_to_hook(text, meaning, markers);
    }
    const bool strips = services_.settings()->strip_attribution;
    const bool rewrites = strips && !review.attribution.empty();
    if (review.protected_use) return judge_protected(*review.protected_use, meaning, input);
    if (review.skips_commit_hooks) return refuse(refusals::skips_commit_hooks());
    if (review.attribution_file && strips) {
      return refuse(refusals::attribution_in_file(services_.shown(*review.attribution_file)));
    }
    if (rewrites && !hearing_.may_rewrite) return refuse(refusals::attribution_in_command());

    ECLUSE_ASSIGN(Restoring restoring, restore_markers(services_, meaning, input, hearing_.scene));
    if (restoring.may_be_approved && !hearing_.by_hook) {
      ECLUSE_ASSIGN(auto approved, ask_to_reveal(services_, hearing_.ask, tool_, meaning, input));
      if (approved) restoring = std::move(*approved);
    }
    if (restoring.refusal) return refuse(*restoring.refusal);

    if (meaning.action == tools::Action::kWrite && !restoring.markers.empty() &&
        context_.folders.size() > 1) {
      pin_target(meaning, input, restoring.splices);
    }
    if (rewrites) {
      add_string_splices(meaning.command, review.attribution, restoring.splices);
      services_.record(EventType::kRewritten, {.channel = Channel::kToolCall});
    }
    if (review.new_folder && !hearing_.by_hook) services_.note_shell_folder(*review.new_folder);
    restoring.places.resize(restoring.markers.size(),
                            meaning.action == tools::Action::kWrite
                                ? services_.shown(meaning.target)
                                : fmt::format("a {} call, as you approved", tool_));
    std::vector<Services::Notice> notices;
    notices.reserve(restoring.markers.size());
    for (std::size_t i = 0; i < restoring.markers.size(); ++i) {
      notices.push_back(
          {EventType::kRestored, restoring.markers[i], Channel::kToolCall, restoring.places[i]});
    }
    services_.record(notices);
    put_in_order(restoring.splices);
    return Ruling{Outcome::kRuns, splice(text, restoring.splices)};
  }

  // Only the hook sees a script's patches as they really are.
  Result<Ruling> leave_to_hook(std::string_view text, const tools::Call& call,
                               std::span<const std::int64_t> markers) {
    // Else the hook's caller could write itself a ticket.
    if (hearing_.by_hook) return refuse(refusals::marker_bound_for("a script"));
    if (!markers.empty() && hearing_.scene.has_shell_call_beside(call))
      return refuse(refusals::marker_beside_shell("a script's patch"));
    const Splice preamble =
        confine_to_patches(services_.masker->book(), call.script.text(), markers);
    std::vector<Splice> splices;
    add_string_splices(call.script, {&preamble, 1}, splices);
    return Ruling{Outcome::kRuns, splice(text, splices)};
  }

  Result<Ruling> judge_protected(const tools::ProtectedUse& use, const tools::Call& meaning,
                                 json::Value input) {
    const std::string path = services_.shown(use.path);
    ECLUSE_ASSIGN(
        const std::optional<Refusal> refusal,
        ask_to_edit(services_, hearing_.ask, meaning, input,
                    use.by_patch ? refusals::protected_file_in_patch(path, use.what)
                                 : refusals::protected_file(path, use.what, use.changes)));
    if (refusal) return refuse(*refusal);
    services_.record(EventType::kApplied, {.channel = Channel::kToolCall, .path = path});
    return tell(
        Outcome::kApplied,
        fmt::format("The user approved this change, and ecluse has made it. {} stays protected, "
                    "so do not read it back.",
                    path));
  }

  Ruling refuse(const Refusal& refusal) {
    services_.record(EventType::kRefused, {.channel = Channel::kToolCall,
                                           .path = refusal.path,
                                           .detail = fmt::format("{}: {}", tool_, refusal.why)});
    return tell(Outcome::kRefused, refusal.for_model());
  }

  Ruling tell(Outcome outcome, std::string_view result) {
    return {outcome, services_.masker->redact(result).text()};
  }

  Services& services_;
  const Hearing& hearing_;
  const tools::Context& context_;
  std::string_view tool_;
};

// The call as the model wrote it, masked, for the turns to come.
Result<ToolCall> masked(secrets::Masker& masker, const ToolCall& call) {
  const auto written = json::Document::parse(call.input);
  const json::Value input =
      written && written->root().is_object() ? written->root() : json::Value();
  const std::vector<dialects::Field> fields = dialects::label_any_json(input).fields;
  std::vector<std::vector<secrets::Vault::Hit>> detected;
  detected.reserve(fields.size());
  for (const auto& field : fields)
    detected.push_back(masker.detect(field.string.text(), field.name.text()));
  std::vector<Splice> splices;
  for (std::size_t i = 0; i < fields.size(); ++i) {
    const std::string text = fields[i].string.text();
    ECLUSE_ASSIGN(const auto masks,
                  masker.issue(text, masker.locate(text, std::move(detected[i]))));
    add_string_splices(fields[i].string, secrets::to_splices(masks), splices);
  }
  return ToolCall{call.id, masker.redact(call.tool).text(),
                  input ? splice(call.input, splices) : "{}"};
}

}  // namespace

Result<Ruling> rule_on(Services& services, const Hearing& hearing, std::string_view tool,
                       std::string_view arguments) {
  return CallJudge(services, hearing, tool).run(arguments);
}

bool is_neutralised(std::string_view tool, json::Value input) {
  // OpenCode renames a call that it cannot run.
  const std::string name = tool == "invalid" ? input["tool"].text() : std::string(tool);
  return name == kRefusedTool || name == kAppliedTool;
}

Result<std::optional<ToolCall>> judge_call(Services& services, const Reply& reply,
                                           const ToolCall& call) {
  services.refresh();
  const Hearing hearing{
      .scene = {.context = services.tool_context(),
                .shell_calls = reply.shell_calls,
                .read =
                    [&](const fs::path& file) {
                      return services.agent_sees(file) ? to_utf8(read_file(file).value_or("")) : "";
                    }},
      .ask = reply.ask,
      .own_values = &reply.own_values};
  ECLUSE_ASSIGN(Ruling ruling, rule_on(services, hearing, call.tool, call.input));

  if (ruling.outcome == Outcome::kRuns && ruling.text == call.input) {
    ECLUSE_TRY(services.ledger->record_call(call, reply.position, nullptr));
    return std::nullopt;
  }
  OriginalCall original{.failed = ruling.outcome == Outcome::kRefused};
  ECLUSE_ASSIGN(original.call, masked(*services.masker, call));
  ToolCall delivered{call.id, call.tool, std::move(ruling.text)};
  if (ruling.outcome != Outcome::kRuns) {
    // The agent gets a call that it cannot run, and the model gets the ruling as its result.
    original.result = std::move(delivered.input);
    delivered.tool = original.failed ? kRefusedTool : kAppliedTool;
    delivered.input = fmt::format(R"({{"reason":{}}})", json::quote(original.result));
  }
  ECLUSE_TRY(services.ledger->record_call(delivered, reply.position, &original));
  return delivered;
}

}  // namespace ecluse::guard
