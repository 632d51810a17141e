#pragma once

#include <algorithm>
#include <initializer_list>
#include <span>
#include <string_view>
#include <utility>

#include "dialects/dialect.h"

namespace ecluse::dialects {

inline bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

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
    in_call_ = labelled.channel == Channel::kToolCall;
    fill();
    close(labelled);
  }
  void definition(json::Value tool, json::Value name, bool in_history = false);

  // Some APIs take one element in the place of a list.
  template <typename Visit>
  static void for_each(json::Value list, const Visit& visit) {
    if (!list.is_array()) visit(list);
    for (const json::Value element : list.elements()) visit(element);
  }

  // Adds every string under the value, but for fixed words.
  void plain(json::Value value, json::Value name = {});
  void plain(json::Member member);
  void plain(std::span<const json::Member> members);
  void all_but(json::Value value, std::initializer_list<json::Value> left_out,
               json::Value name = {});
  // The same for a value of any shape that the model reads as text, such as a tool's output.
  void texts(json::Value value, json::Value name = {});

  // For a file in base64. Media is left alone, and text becomes a passage after the one at hand.
  void encoded(json::Value data, std::string_view media_type);

  // Sets the `input` and the `carrier` of a call whose arguments come in a string.
  void carry(Passage& call, json::Value string, InputForm form);
  // Adds the fields of such arguments.
  void carried(const Passage& call);

  Request request_;
  bool reply_opening_ = false;  // The next passage is the first of a message from the model.

 private:
  void close(Passage labelled);
  // Missing if the text is no JSON.
  json::Value keep(std::string text);

  IsFixedWord is_fixed_word_;
  bool in_call_ = false;
  std::vector<std::pair<json::Value, json::Value>> attached_;  // Each string, and its text.
};

}  // namespace ecluse::dialects
