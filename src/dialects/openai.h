#pragma once

#include "dialects/dialect.h"

namespace ecluse::dialects {

// What OpenAI's APIs share. Their requests differ only in the names of their parts, so one reader
// serves them all, embeddings and moderations too.
class OpenAi : public Dialect {
 public:
  [[nodiscard]] Request label(json::Value body) const override;
  [[nodiscard]] std::vector<Splice> replace_call(const Passage& passage,
                                                 const ToolCall& call) const final;
  [[nodiscard]] std::vector<Splice> mark_result(const Passage& result, bool failed) const final;

  [[nodiscard]] std::string error_body(int status, std::string_view message) const override;
  // On any other, Codex sends the request six times.
  [[nodiscard]] int refusal_status() const final { return 400; }
};

// Chat Completions, and the legacy Completions.
class OpenAiChat : public OpenAi {
 public:
  [[nodiscard]] std::unique_ptr<ReplyStream> stream(ReplyJudge& judge) const override;
  Result<std::string> rewrite_reply(std::string_view body, ReplyJudge& judge) const override;
};

class OpenAiResponses final : public OpenAi {
 public:
  [[nodiscard]] std::unique_ptr<ReplyStream> stream(ReplyJudge& judge) const override;
  Result<std::string> rewrite_reply(std::string_view body, ReplyJudge& judge) const override;
};

// Ollama's own chat and generate, whose requests are close to Chat Completions'.
class Ollama final : public OpenAi {
 public:
  [[nodiscard]] std::string_view stream_type() const override { return "application/x-ndjson"; }
  [[nodiscard]] std::unique_ptr<ReplyStream> stream(ReplyJudge& judge) const override;
  Result<std::string> rewrite_reply(std::string_view body, ReplyJudge& judge) const override;
  [[nodiscard]] std::string error_body(int status, std::string_view message) const override;
};

}  // namespace ecluse::dialects
