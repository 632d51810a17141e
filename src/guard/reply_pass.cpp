#include "guard/reply_pass.h"

#include <map>

#include "guard/marked_arguments.h"
#include "secrets/stream_masker.h"

namespace ecluse::guard {
namespace {

using dialects::ToolCall;

class ReplyPass final : public dialects::ReplyJudge {
 public:
  ReplyPass(Services& services, Reply reply) : services_(services), reply_(std::move(reply)) {}

  Result<> prose(std::size_t block, std::string_view piece, bool last, std::string& out) override {
    secrets::StreamMasker& masker =
        prose_.try_emplace(block, *services_.masker, secrets::StreamMasker::Pace::kWords)
            .first->second;
    ECLUSE_TRY(masker.feed(piece, out));
    if (last) ECLUSE_TRY(masker.finish(out));
    for (secrets::Marker& marker : masker.take_markers()) {
      services_.record(journal::EventType::kMasked, {std::move(marker), dialects::Channel::kReply});
    }
    if (last) prose_.erase(block);
    return {};
  }

  bool depends_on_others(const ToolCall& call) override {
    const auto input = json::Document::parse(call.input);
    if (!input) return false;
    const tools::Call meaning =
        tools::understand(call.tool, input->root(), services_.tool_context());
    reply_.shell_calls += meaning.action == tools::Action::kShell ? 1 : 0;
    const std::vector<fs::path> files = meaning.targets();
    if (files.empty() && !meaning.script) return false;
    // ecluse itself edits a protected file, and must not do so for a reply that then breaks off.
    return !marked_arguments(input->root()).empty() ||
           (files.size() == 1 && services_.files.classify(files[0]));
  }

  Result<std::optional<ToolCall>> judge(const ToolCall& call) override {
    return judge_call(services_, reply_, call);
  }

 private:
  Services& services_;
  Reply reply_;
  std::map<std::size_t, secrets::StreamMasker> prose_;
};

}  // namespace

std::unique_ptr<dialects::ReplyJudge> make_reply_judge(Services& services, Reply reply) {
  return std::make_unique<ReplyPass>(services, std::move(reply));
}

}  // namespace ecluse::guard
