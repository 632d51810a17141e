#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/crypto.h"
#include "db/database.h"
#include "dialects/dialect.h"
#include "guard/edit.h"
#include "secrets/marker_book.h"

namespace ecluse::guard {

// A call as the model wrote it.
struct OriginalCall {
  std::int64_t row = 0;
  bool changed = true;      // If the agent got it as it was, nothing more is stored.
  dialects::ToolCall call;  // Masked.
  std::string result;       // What the model is told, if the agent did not run it.
  bool failed = false;
  std::string likeness;  // Of the arguments that the agent got.
};

// How one passage was sent. Offsets are in the escaped contents of its strings.
struct Sent {
  std::vector<Edit> edits;
  std::optional<OriginalCall> original;
  std::int64_t policy = 0;  // Stands for the settings and the trust that it was decided under.
  // How many values the vault held when this was last searched for them. Kept in memory only.
  mutable std::atomic<std::int64_t> searched_for = -1;
};

// What was sent, so that it is sent the same way again. A passage is known by its position: the
// keyed hash of its strings and of all before them. It may be used by many threads and processes.
class Ledger {
 public:
  struct NewPassage {
    Digest position;
    std::string call_id;
    std::shared_ptr<const Sent> sent;
    bool replaces = false;  // It overrules a decision that was made under another policy.
  };
  // The edits of a string's unescaped text, which hold wherever that text appears again.
  struct NewText {
    Digest digest;
    std::vector<Edit> edits;
  };

  static Result<std::unique_ptr<Ledger>> open(const fs::path& state_folder,
                                              const secrets::MarkerBook& book);

  // The position of an empty conversation.
  [[nodiscard]] Digest origin() const { return origin_; }
  [[nodiscard]] Digest digest(std::string_view text) const { return text_hash_(text); }

  // Null if the passage is new.
  Result<std::shared_ptr<const Sent>> find_sent(const Digest& position, json::Value call_id);
  Result<std::vector<Edit>> find_text(const Digest& digest);
  // All or nothing. Where another request came first, its decision replaces the one given.
  Result<> commit(std::span<NewPassage> passages, std::span<const NewText> texts);

  // `position` is that of the request which the call answers, and tells apart calls from a
  // provider that reuses ids. `original` is null for a call that was left alone.
  Result<> record_call(const dialects::ToolCall& delivered, const Digest& position,
                       const OriginalCall* original);
  // A call with no id is found only at its own position. With no `tool`, only a call that was
  // changed is found. `arguments` are the agent's, if its request has them.
  Result<std::optional<OriginalCall>> find_call(std::string_view id, std::string_view tool,
                                                const Digest& position, json::Value arguments);

 private:
  Ledger(db::Database database, const secrets::MarkerBook& book);
  Result<std::shared_ptr<const Sent>> load_sent(const Digest& position, std::string_view call_id);
  Result<std::optional<OriginalCall>> load_call(std::int64_t row, std::string_view id);
  Result<std::optional<OriginalCall>> find_moved_call(const Digest& digest, std::string_view id,
                                                      json::Value arguments);
  [[nodiscard]] std::string likeness_of(json::Value arguments) const;
  void remember(const Digest& position, std::shared_ptr<const Sent> sent);

  Digest origin_;
  KeyedHash text_hash_;
  KeyedHash call_hash_;
  KeyedHash seal_hash_;
  std::mutex mutex_;
  db::Database database_;
  std::unordered_map<Digest, std::shared_ptr<const Sent>, DigestHash> recent_;
  decltype(recent_) older_;
  std::size_t recent_bytes_ = 0;
  std::chrono::steady_clock::time_point recent_since_;
};

tl::unexpected<Error> damaged_ledger();

}  // namespace ecluse::guard
