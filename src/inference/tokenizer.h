#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/text.h"

namespace ecluse::inference {

using TokenId = std::int32_t;

struct Token {
  TokenId id = 0;
  Span span;  // Where it comes from in the text as given: at least its own bytes, at most its word.
};

// What becomes of a special token's spelling, such as [SEP], when the text holds it.
enum class Specials : std::uint8_t { kAsTokens, kAsText };

// A Hugging Face tokenizer.json. Many threads may use one at once.
class Tokenizer {
 public:
  static Result<std::unique_ptr<Tokenizer>> parse(std::string_view json);
  virtual ~Tokenizer() = default;

  // Any bytes, in linear time, with no truncation, and without the opening and closing tokens.
  [[nodiscard]] virtual std::vector<Token> encode(std::string_view text,
                                                  Specials specials) const = 0;
  // What stands before and after each input, such as [CLS] and [SEP].
  [[nodiscard]] virtual std::span<const TokenId> opening() const = 0;
  [[nodiscard]] virtual std::span<const TokenId> closing() const = 0;
  [[nodiscard]] virtual TokenId largest_id() const = 0;
};

}  // namespace ecluse::inference
