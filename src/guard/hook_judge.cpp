#include "guard/hook_judge.h"

#include <fmt/format.h>

#include <set>

#include "guard/call_judge.h"
#include "guard/marked_arguments.h"
#include "guard/named_files.h"
#include "guard/scripts.h"
#include "injection/envelope.h"

namespace ecluse::guard {
namespace {

// Those whose text the ruling may depend on, each as a JSON string.
std::set<std::string> files_at_stake(Services& services, std::string_view tool, json::Value input,
                                     const Hearing& hearing) {
  bool depends = !marked_arguments(input).empty();
  json::for_each_string(input, [&](json::Value string, json::Value /*name*/) {
    depends = depends || (hearing.may_rewrite && injection::may_hold_envelope(string.text()));
  });
  if (!depends) return {};
  std::vector<fs::path> files = tools::understand(tool, input, hearing.scene.context).targets();
  if (files.empty()) files = files_named_in_call(input, hearing.scene.context);
  std::set<std::string> names;
  for (const fs::path& file : files) {
    if (!services.files.classify(file)) names.insert(json::quote(file.native()));
  }
  return names;
}

}  // namespace

Result<std::string> judge_for_hook(Services& services, std::string_view request, const Ask& ask) {
  ECLUSE_ASSIGN(const json::Document document, json::Document::parse(request));
  const json::Value asked = document.root();
  const std::string tool = asked["tool"].text();
  const fs::path folder = asked["folder"].text();
  if (tool.empty() || !folder.is_absolute()) return fail("it names no tool, or no folder");
  if (is_neutralised(tool, asked["input"])) return "{}";

  const bool nests = asked["nests"].raw() == "true";
  std::string arguments(asked["input"].raw());
  const std::string patch = nests && tool == "apply_patch" ? asked["input"]["command"].text() : "";
  const std::optional<Ticket> ticket = Ticket::find(patch);
  if (ticket) {
    const Splice removal{ticket->line(), ""};
    arguments = fmt::format(R"({{"command":{}}})", json::quote(splice(patch, {&removal, 1})));
  }
  // The gateway has put its own questions about any call that is not nested.
  const Hearing hearing{
      .scene = {.context = {services.files, {folder}, folder},
                .read = [&](const fs::path& file) { return asked["files"][file.native()].text(); },
                .may_restore =
                    [&](std::int64_t marker) {
                      return ticket && ticket->covers(services.masker->book(), marker);
                    }},
      .ask = nests ? ask : ask_nobody,
      .by_hook = true,
      .may_rewrite = nests};
  if (const auto input = json::Document::parse(arguments); input && !asked["files"]) {
    const std::set<std::string> files = files_at_stake(services, tool, input->root(), hearing);
    if (!files.empty()) return fmt::format(R"({{"files":[{}]}})", fmt::join(files, ","));
  }

  ECLUSE_ASSIGN(const Ruling ruling, rule_on(services, hearing, tool, arguments));
  if (ruling.outcome != Ruling::Outcome::kRuns)
    return fmt::format(R"({{"refusal":{}}})", json::quote(ruling.text));
  return ruling.text == asked["input"].raw() ? "{}" : fmt::format(R"({{"input":{}}})", ruling.text);
}

}  // namespace ecluse::guard
