#include "mcp/inspector.h"

#include "http/loopback.h"

namespace ecluse::mcp {
namespace {

using guard::McpTraffic;
using guard::McpVerdict;

class OwnGuard final : public Inspector {
 public:
  OwnGuard(guard::Guard& guard, approval::Asker& asker)
      : guard_(guard), asker_(asker), log_(guard.mask_lines()) {}

  Result<McpVerdict> judge(const McpTraffic& traffic, const Alarm& unwanted) override {
    const guard::Ask ask = [&](const approval::Question& question) {
      return asker_.ask(question, [&] { return !unwanted.wait(); });
    };
    Result<McpVerdict> verdict = guard_.judge_mcp(traffic, ask);
    if (!verdict) return fail("{}", guard_.report(verdict.error().message));
    if (verdict->later_work) scans_.start(std::move(verdict->later_work));
    return verdict;
  }

  // A key's first line says what the next ones are, however they are cut.
  Result<std::string> gather_log(std::string_view piece) override {
    std::string lines;
    ECLUSE_TRY(piece.empty() ? log_.finish(lines) : log_.feed(piece, lines));
    log_.take_markers();
    return lines;
  }

 private:
  guard::Guard& guard_;
  approval::Asker& asker_;
  secrets::StreamMasker log_;
  Jobs scans_;
};

class GatewayClient final : public Inspector {
 public:
  GatewayClient(std::string url, std::string_view route) : url_(std::move(url)), route_(route) {}

  Result<McpVerdict> judge(const McpTraffic& traffic, const Alarm& unwanted) override {
    const Result<std::string> answer =
        http::ask_gateway(url_, route_, traffic.encode(), std::chrono::minutes(3), unwanted.fd());
    if (!answer) return tl::unexpected(answer.error());
    if (answer->empty()) return fail("the gateway gave no verdict");
    using enum McpVerdict::Outcome;
    for (const auto outcome : {kPasses, kEdited, kRefused}) {
      if (answer->front() == static_cast<char>(outcome))
        return McpVerdict{outcome, answer->substr(1)};
    }
    return fail("{}", answer->substr(1));
  }

  Result<std::string> gather_log(std::string_view piece) override {
    constexpr std::size_t kMostHeld = std::size_t{64} * 1024;
    held_ += piece;
    std::size_t cut = held_.rfind('\n') + 1;
    // The gateway remembers nothing between verdicts, and a key's lines are known by its first.
    const std::size_t opening = held_.rfind("-----BEGIN ");
    if (opening < cut && held_.find("-----END ", opening) >= cut)
      cut = held_.rfind('\n', opening) + 1;
    if (piece.empty() || held_.size() - cut > kMostHeld) cut = held_.size();
    std::string lines = held_.substr(0, cut);
    held_.erase(0, cut);
    return lines;
  }

 private:
  const std::string url_;
  const std::string route_;
  std::string held_;
};

}  // namespace

std::unique_ptr<Inspector> Inspector::with_guard(guard::Guard& guard, approval::Asker& asker) {
  return std::make_unique<OwnGuard>(guard, asker);
}

std::unique_ptr<Inspector> Inspector::through_gateway(std::string url, std::string_view route) {
  return std::make_unique<GatewayClient>(std::move(url), route);
}

}  // namespace ecluse::mcp
