#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "dialects/dialect.h"
#include "guard/ledger.h"

namespace ecluse::guard {

// A passage of the request at hand, with what the ledger says of it.
struct Item {
  const dialects::Passage* passage = nullptr;
  std::span<const dialects::Field> fields;
  Digest position;
  Digest reply_position;       // Of the request that this message of the model answered.
  const Item* call = nullptr;  // For a tool result.
  json::Value previous_text;
  std::shared_ptr<const Sent> sent;
  bool is_new = false;
  bool was_decided = false;  // Under another policy, for a conversation that has not begun.

  [[nodiscard]] const OriginalCall* original() const {
    return sent && sent->original && sent->original->changed ? &*sent->original : nullptr;
  }
  // Whether the model's own call takes the field's place.
  [[nodiscard]] bool replaces(const dialects::Field& field) const {
    if (original() == nullptr || passage->channel != dialects::Channel::kToolCall) return false;
    const json::Value arguments = passage->carrier ? passage->carrier : passage->input;
    return field.is_carried || field.string == passage->tool ||
           arguments.span().contains(field.string.span());
  }
  // The call that this result answers, if the agent got that in another form. Where the provider
  // keeps the conversation, the result comes without it.
  [[nodiscard]] const OriginalCall* answered() const {
    if (passage->channel != dialects::Channel::kToolResult) return nullptr;
    return (call != nullptr ? call : this)->original();
  }
  // The names under which the agent may have got this call, or the call of a result that is alone.
  [[nodiscard]] std::vector<std::string> delivered_names() const;
  // The text before one of its fields, if it is short enough to be one that names an inlined file.
  [[nodiscard]] std::string naming_text(const dialects::Field& field) const;
  // The file that the call, or the result's call, names. Empty if none.
  [[nodiscard]] std::string path() const;
};

}  // namespace ecluse::guard
