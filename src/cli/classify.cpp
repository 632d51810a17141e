#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <thread>

#include "base/json.h"
#include "cli/commands.h"
#include "inference/model.h"

namespace ecluse::cli {
namespace {

using inference::Model;
using inference::Precision;

constexpr std::size_t kLongestLine = 16 * kMiB;

struct Arguments {
  std::string folder;
  std::string precision = "f32";
  int threads = static_cast<int>(std::clamp(std::thread::hardware_concurrency(), 1U, 8U));
  int memory_mib = static_cast<int>(inference::Options().memory_bytes / kMiB);
  bool tokens = false;
};

std::vector<inference::TokenId> truncated_ids(const Model& model, std::string_view text) {
  const inference::Tokenizer& tokenizer = model.tokenizer();
  std::vector ids(tokenizer.opening().begin(), tokenizer.opening().end());
  // Tokenizing takes fifty bytes for each, so it stops well past the tokens that are kept.
  std::vector<inference::Token> tokens;
  for (std::size_t size = kMiB / 16;; size *= 4) {
    tokens = tokenizer.encode(text.substr(0, size), inference::Specials::kAsTokens);
    if (size >= text.size() || tokens.size() > 2 * model.longest_input()) break;
  }
  for (const inference::Token& token : tokens) {
    if (ids.size() + tokenizer.closing().size() == model.longest_input()) break;
    ids.push_back(token.id);
  }
  ids.insert(ids.end(), tokenizer.closing().begin(), tokenizer.closing().end());
  return ids;
}

Result<std::string> answer(const Model& model, std::string_view line, bool with_ids) {
  if (line.size() > kLongestLine)
    return fail("longer than the limit of {} MiB", kLongestLine / kMiB);
  if (line.starts_with("\xEF\xBB\xBF")) line.remove_prefix(3);
  if (trim(line).empty()) return "";
  const auto document = json::Document::parse(line);
  if (!document) return fail("not valid JSON: {}", document.error().message);
  const json::Value text = document->root()["text"];
  if (!text.is_string()) return fail(R"(expected an object whose "text" is a string)");
  const auto ids = truncated_ids(model, text.text());
  ECLUSE_ASSIGN(const std::vector<float> logits, model.logits(ids));

  std::vector<std::string> rows;
  for (std::size_t at = 0; at < logits.size(); at += model.labels().size()) {
    rows.push_back(
        fmt::format("[{}]", fmt::join(std::span(logits).subspan(at, model.labels().size()), ",")));
  }
  return fmt::format(
      "{{\"logits\":{}{}}}\n",
      model.labels_each_token() ? fmt::format("[{}]", fmt::join(rows, ",")) : rows.front(),
      with_ids ? fmt::format(",\"ids\":[{}]", fmt::join(ids, ",")) : "");
}

// Prints the answers in order, up to the first error. `printed` counts the lines before these.
Result<> answer_all(const Model& model, const Arguments& arguments,
                    std::span<const std::string_view> lines, std::size_t& printed) {
  std::vector<Result<std::string>> answers(lines.size());
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t i = next++; i < lines.size(); i = next++) {
      answers[i] = answer(model, lines[i], arguments.tokens);
      if (!answers[i]) next = lines.size();
    }
  };
  std::vector<std::jthread> others;
  while (others.size() + 1 < std::min<std::size_t>(arguments.threads, lines.size()))
    others.emplace_back(work);
  work();
  others.clear();
  for (const Result<std::string>& line : answers) {
    ++printed;
    if (!line) return fail("standard input, line {}: {}", printed, line.error().message);
    ECLUSE_TRY(write_all(STDOUT_FILENO, *line, "standard output"));
  }
  return {};
}

Result<int> classify(const Arguments& arguments) {
  std::signal(SIGPIPE, SIG_DFL);  // As other filters do, so that `| head` ends it quietly.
  if (arguments.folder.empty()) return fail("name the model's folder with --model DIR");
  inference::Options options{.precision = Precision::kF32,
                             .memory_bytes = arguments.memory_mib * kMiB};
  if (arguments.precision == "bf16") options.precision = Precision::kBf16;
  if (arguments.precision == "int8") options.precision = Precision::kInt8;
  ECLUSE_ASSIGN(auto files, inference::ModelFiles::map(arguments.folder));
  ECLUSE_ASSIGN(const auto model, Model::load(std::move(files), options));

  // What has arrived is answered before more is read, so another program can ask line by line.
  std::string chunk(std::size_t{64} * 1024, '\0');
  std::string held;
  std::size_t printed = 0;
  for (std::size_t got = 1; got > 0;) {
    ECLUSE_ASSIGN(got, read_some(STDIN_FILENO, chunk.data(), chunk.size(), "standard input"));
    const std::string_view fresh(chunk.data(), got);
    held += fresh;
    const bool is_last = got == 0 || (held.size() > kLongestLine && !contains(fresh, "\n"));
    if (!is_last && !contains(fresh, "\n")) continue;
    const std::size_t end = is_last ? held.size() : held.rfind('\n');
    ECLUSE_TRY(
        answer_all(*model, arguments, split(std::string_view(held).substr(0, end), '\n'), printed));
    held.erase(0, end + 1);
  }
  return 0;
}

}  // namespace

void declare_classify(Parser ecluse) {
  const auto arguments = std::make_shared<Arguments>();
  Parser command = ecluse.command(
      "classify", R"(Print a model's logits for each line {"text": ...} of standard input)");
  command.option("--model DIR", arguments->folder,
                 "A folder with config.json, model.safetensors and tokenizer.json");
  command.choice("--precision", arguments->precision, {"f32", "bf16", "int8"},
                 "The arithmetic: f32 agrees with transformers, and int8 is the fastest");
  command.option("--threads", arguments->threads, 1, 1024, "How many lines to work on at once");
  command.option("--memory MIB", arguments->memory_mib, 1, 1 << 20,
                 "Refuse a model that needs more MiB than this");
  command.flag("--tokens", arguments->tokens, "Also print the ids of the tokens");
  command.action([arguments] { return classify(*arguments); });
}

}  // namespace ecluse::cli
