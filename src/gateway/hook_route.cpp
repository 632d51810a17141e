#include "gateway/hook_route.h"

namespace ecluse::gateway {

void serve_hook(http::Exchange& exchange, guard::Guard& guard, approval::Asker* asker,
                std::size_t largest_body) {
  const http::ResponseHead head{200, {{"Content-Type", "application/json"}}};
  bool has_begun = false;
  const guard::Ask ask = [&](const approval::Question& question) {
    if (asker == nullptr) return approval::Answer::kNobody;
    has_begun = exchange.start(head);
    return asker->ask(question, [&] { return exchange.write("\n"); });
  };
  const auto body = exchange.read_body(largest_body);
  Result<std::string> answer =
      body ? guard.judge_for_hook(*body, ask) : fail("{}", body.error().message);
  if (!answer) {
    const std::string cause =
        guard.report("A hook's call was not judged: " + answer.error().message);
    answer = fmt::format(R"({{"error":{}}})", json::quote(cause));
  }
  if (!has_begun) return exchange.respond(head, *answer);
  if (exchange.write(*answer)) exchange.finish();
}

}  // namespace ecluse::gateway
