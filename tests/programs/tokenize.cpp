// Usage: tokenize TOKENIZER_JSON <JSON_ARRAY_OF_TEXTS
// Prints, for each text, a line of token ids; then the CPU milliseconds of parsing and of encoding.
#include <fmt/format.h>

#include <ctime>
#include <iostream>
#include <iterator>

#include "base/files.h"
#include "base/json.h"
#include "inference/tokenizer.h"

namespace ecluse::inference {
namespace {

double cpu_ms() { return 1000.0 * static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

Result<> run(const fs::path& file) {
  ECLUSE_ASSIGN(const std::string description, read_file(file));
  const double start = cpu_ms();
  ECLUSE_ASSIGN(const auto tokenizer, Tokenizer::parse(description));
  const double parsing = cpu_ms() - start;

  const std::string input(std::istreambuf_iterator<char>(std::cin), {});
  ECLUSE_ASSIGN(const auto texts, json::Document::parse(input));
  double encoding = 0;
  for (const json::Value each : texts.root().elements()) {
    const std::string text = each.text();
    const double before = cpu_ms();
    const std::vector<Token> tokens = tokenizer->encode(text, Specials::kAsTokens);
    encoding += cpu_ms() - before;
    std::vector<TokenId> ids(tokenizer->opening().begin(), tokenizer->opening().end());
    for (const Token& token : tokens) ids.push_back(token.id);
    for (const TokenId id : tokenizer->closing()) ids.push_back(id);
    fmt::print("{}\n", fmt::join(ids, " "));
  }
  fmt::print("{} {}\n", parsing, encoding);
  return {};
}

}  // namespace
}  // namespace ecluse::inference

int main(int count, char** arguments) {
  const auto done = ecluse::inference::run(count == 2 ? arguments[1] : "");
  if (!done) fmt::print(stderr, "{}\n", done.error().message);
  return done ? 0 : 2;
}
