#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "inference/tokenizers/steps.h"

namespace ecluse::inference {

// A tokenizer.json's "model": BPE, Unigram or WordPiece.
class WordModel {
 public:
  static Result<std::unique_ptr<WordModel>> parse(json::Value description);
  virtual ~WordModel() = default;

  // Appends the words' tokens, with spans in `text`. No piece of text is given an id that is in
  // `barred`, which is sorted.
  virtual void encode(std::string_view text, std::span<const Word> words,
                      std::span<const TokenId> barred, std::vector<Token>& tokens) const = 0;

  [[nodiscard]] TokenId largest_id() const { return largest_id_; }

 protected:
  TokenId largest_id_ = 0;
};

Result<TokenId> read_id(json::Value number);

template <typename Item>
std::size_t count_of(json::Children<Item> children) {
  std::size_t count = 0;
  for (auto at = children.begin(); at != children.end(); ++at) ++count;
  return count;
}

// The first two elements of an array.
inline std::pair<json::Value, json::Value> pair_of(json::Value array) {
  const auto elements = array.elements();
  if (elements.empty()) return {};
  auto second = elements.begin();
  ++second;
  return {*elements.begin(), second == elements.end() ? json::Value() : *second};
}

}  // namespace ecluse::inference
