#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/json.h"
#include "inference/tokenizer.h"
#include "inference/tokenizers/traced_text.h"

// The steps of a tokenizer.json before its model, each made from its part of that file.
namespace ecluse::inference {

inline constexpr TokenId kNoToken = -1;
// In bytes, in a Precompiled normalizer. That of SentencePiece has one of 33.
inline constexpr std::size_t kLongestReplacement = 64;

// A stretch of text that no token crosses. It is never empty.
struct Word {
  Span span;
  TokenId added = kNoToken;  // An added token is left alone by the later steps.
};

using Normalizer = std::function<void(TracedText& text)>;
using PreTokenizer = std::function<void(TracedText& text, std::vector<Word>& words)>;
// Appends where a pattern matches: in order, and never empty.
using Finder = std::function<void(std::string_view text, std::vector<Span>& matches)>;

Result<> add_normalizers(json::Value description, std::vector<Normalizer>& steps);
Result<> add_pre_tokenizers(json::Value description, std::vector<PreTokenizer>& steps);
// `pattern` is {"String": …} or {"Regex": …}.
Result<Finder> make_finder(json::Value pattern);

inline bool flag(json::Value value, bool otherwise = false) {
  return value.type() == json::Type::kBoolean ? value.raw() == "true" : otherwise;
}

inline bool is_absent(json::Value value) { return !value || value.type() == json::Type::kNull; }

inline tl::unexpected<Error> unsupported(std::string_view what, json::Value name) {
  return fail("the {} \"{}\" is not supported", what, printable(name.text().substr(0, 200)));
}

}  // namespace ecluse::inference
