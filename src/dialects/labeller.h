#pragma once

#include <span>
#include <string_view>
#include <utility>

#include "dialects/dialect.h"

namespace ecluse::dialects {

// What the dialects' labellers share: they walk a request, and this gathers its passages.
class Labeller {
 protected:
  // A format's fixed words hold no secret, and agents add, drop and reorder them from one turn to
  // the next.
  using IsFixedWord = bool (*)(std::string_view word);
  explicit Labeller(IsFixedWord is_fixed_word) : is_fixed_word_(is_fixed_word) {}

  // The fields that `fill` adds make one passage.
  template <typename Fill>
  void passage(Passage labelled, const Fill& fill) {
    labelled.fields.begin = request_.fields.size();
    fill();
    labelled.fields.end = request_.fields.size();
    if (labelled.fields.size() == 0 && !labelled.call_id) return;
    labelled.opens_reply = std::exchange(reply_opening_, false);
    request_.passages.push_back(labelled);
  }

  // Adds every string under the value, but for fixed words.
  void plain(json::Value value, json::Value name = {});
  void plain(json::Member member);
  void plain(std::span<const json::Member> members);
  // The same for a value of any shape that the model reads as text, such as a tool's output.
  void texts(json::Value value, json::Value name = {});

  // Sets the `input` and the `carrier` of a call whose arguments come in a string.
  void carry(Passage& call, json::Value string, InputForm form);
  // Adds the fields of such arguments.
  void carried(const Passage& call);

  Request request_;
  bool reply_opening_ = false;  // The next passage is the first of a message from the model.

 private:
  IsFixedWord is_fixed_word_;
};

// Whether data of this media type is left alone: it is no text, so no secret can be found in it.
bool is_binary_media(std::string_view media_type);

}  // namespace ecluse::dialects
