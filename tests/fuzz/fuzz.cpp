// fuzz_test                        runs every target on its seeds
// fuzz_test --list                 prints each target's name and sources
// fuzz_test --growth NAME FOLDER N looks for N seconds for inputs that take more than linear time
// fuzz_test --fuzz NAME FOLDER...  is libFuzzer, in the fuzz preset
#include "fuzz/fuzz.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <ctime>
#include <set>

#include "base/files.h"
#include "fuzz/mutator.h"

#ifdef ECLUSE_LIBFUZZER
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" std::size_t LLVMFuzzerMutate(char* data, std::size_t size, std::size_t most);
#endif

namespace ecluse::fuzz {

void require(bool holds, std::string_view property, std::string_view evidence) {
  if (holds) return;
  fmt::print(stderr, "BROKEN: {}\n{}\n", property, printable(evidence.substr(0, 4000)));
  std::abort();
}

void require_same(std::string_view a, std::string_view b, std::string_view property) {
  if (a == b) return;
  const std::size_t same = std::ranges::mismatch(a, b).in1 - a.begin();
  const std::size_t from = same - std::min<std::size_t>(same, 100);
  require(false, property, fmt::format("{}  <>  {}", a.substr(from, 300), b.substr(from, 300)));
}

void require_in_order(std::span<const Span> spans, std::string_view text) {
  std::size_t end = 0;
  for (const Span span : spans) {
    require(end <= span.begin && span.begin <= span.end, "spans are in order");
    end = span.end;
  }
  require(end <= text.size(), "spans lie in the text");
}

std::string checked_splice(std::string_view text, std::span<const Splice> splices) {
  std::vector<Span> spans;
  for (const Splice& edit : splices) spans.push_back(edit.span);
  require_in_order(spans, text);
  return splice(text, splices);
}

std::vector<std::string_view> in_pieces(std::string_view text) {
  const std::size_t hash = std::hash<std::string_view>()(text);
  return testing::Random(hash).cut(text, 1 + hash % 64);
}

std::pair<std::string_view, std::string_view> in_two(std::string_view input) {
  const std::size_t at = input.find("\n%\n");
  return {input.substr(0, at), at == std::string_view::npos ? "" : input.substr(at + 3)};
}

std::string replace_all(std::string_view text, std::string_view part, std::string_view with) {
  std::string out;
  for (std::size_t at = 0; (at = text.find(part)) != std::string_view::npos;) {
    out.append(text.substr(0, at)).append(with);
    text.remove_prefix(at + part.size());
  }
  return out.append(text);
}

std::string with_length(int width, std::string_view content) {
  std::string length;
  while (width-- > 0) length += static_cast<char>(content.size() >> (8 * width));
  return length.append(content);
}

namespace {

std::vector<Target> all_targets() {
  std::vector<Target> all;
  for (const auto some : {wire_targets(), text_targets(), file_targets()}) {
    all.insert(all.end(), some.begin(), some.end());
  }
  return all;
}

Target target_named(std::string_view name) {
  const std::vector<Target> all = all_targets();
  const auto found = std::ranges::find(all, name, &Target::name);
  require(found != all.end(), "there is such a target", name);
  return *found;
}

std::vector<std::string> seeds_of(const Target& target) {
  std::vector<std::string> seeds;
  if (target.make_seeds != nullptr) seeds = target.make_seeds();
  const fs::path file = fmt::format("{}/tests/fuzz/seeds/{}.txt", ECLUSE_SOURCE, target.name);
  if (const auto text = read_file(file, kMiB)) {
    const std::string parted = replace_all(trim(*text), "\n%%\n", "\f");
    for (const std::string_view seed : split(parted, '\f')) seeds.emplace_back(seed);
  }
  require(!seeds.empty(), "a target has seeds", target.name);
  return seeds;
}

[[maybe_unused]] std::vector<std::string> dictionary_of(const Target& target) {
  const fs::path root = fs::path(ECLUSE_SOURCE) / "src";
  std::set<std::string> words = {"\r\n", "\xEF\xBB\xBF", "é", "\u200B", "\U0001F512"};
  for (const fs::path& file : fs::recursive_directory_iterator(root)) {
    const auto is_in = [&](std::string_view start) {
      return contains(file.native(), (root / start).native());
    };
    if (!file.has_extension() || std::ranges::none_of(split(target.sources, ' '), is_in)) continue;
    const std::string code = read_file(file, kMiB).value();
    for (const std::string_view line : split(code, '\n')) {
      const std::vector<std::string_view> parts = split(line, '"');
      if (line.starts_with('#') || contains(line, "fail(") || contains(line, "\\")) continue;
      for (std::size_t i = 1; i + 1 < parts.size(); i += 2) {
        if (parts[i].size() < 24) words.emplace(parts[i]);
        for (const std::string_view word : split(parts[i], ' ')) words.emplace(word);
      }
    }
  }
  return {words.begin(), words.end()};
}

double cpu_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

double seconds_for(const Target& target, std::string_view input) {
  const double start = cpu_seconds();
  target.run(input);
  return cpu_seconds() - start;
}

// A seed that its parser refuses would leave the fuzzer at the door.
int replay_seeds() {
  for (const Target& target : all_targets()) {
    for (const std::string& seed : seeds_of(target)) {
      require(target.run(seed), fmt::format("{} accepts its seeds", target.name), seed);
    }
  }
  return 0;
}

// libFuzzer's inputs are too short to show a quadratic cost, so parts of them are repeated.
int search_growth(const Target& target, const fs::path& corpus, double seconds) {
  constexpr std::size_t kSmall = 8192;
  std::vector<std::string> inputs = seeds_of(target);
  for (const fs::path& file : fs::directory_iterator(corpus)) {
    inputs.push_back(read_file(file, kMiB).value());
  }
  Mutator mutator({}, {}, nullptr);
  mutator.seed(std::time(nullptr));
  int tried = 0;
  int found = 0;
  for (; cpu_seconds() < seconds; ++tried) {
    const auto of_size = mutator.pump(mutator.pick(inputs));
    const auto time_at = [&](std::size_t size) {
      const std::string input = of_size(size);
      require(write_file("growth-latest", input));
      return seconds_for(target, input);
    };
    // Four times the size takes over nine times as long, again and again, until it matters.
    double before = time_at(kSmall);
    for (std::size_t size = 4 * kSmall; size <= 8 * kMiB; size *= 4) {
      const double now = time_at(size);
      if (now < (size == 4 * kSmall ? 6 : 9) * before) break;
      if (now > 0.5 && size > 4 * kSmall) {
        const std::string name = fmt::format("growth-{}-{}", target.name, ++found);
        require(write_file(name, of_size(size)));
        fmt::print("{}: {:.2f} s for {} bytes, {:.2f} s for a quarter\n", name, now, size, before);
        break;
      }
      before = now;
    }
  }
  fmt::print("{}: {} of {} shapes take more than linear time\n", target.name, found, tried);
  return found > 0 ? 1 : 0;
}

int run_command(const std::vector<std::string>& words) {
  if (words.empty()) return replay_seeds();
  if (words.size() == 4 && words[0] == "--growth") {
    return search_growth(target_named(words[1]), words[2], std::stod(words[3]));
  }
  require(words[0] == "--list", "the arguments are known", words[0]);
  for (const Target& target : all_targets()) fmt::print("{} {}\n", target.name, target.sources);
  return 0;
}

}  // namespace
}  // namespace ecluse::fuzz

#ifndef ECLUSE_LIBFUZZER

int main(int count, char** words) { return ecluse::fuzz::run_command({words + 1, words + count}); }

#else

namespace ecluse::fuzz {
namespace {

Target chosen;
std::optional<Mutator> mutator;

std::string change_bytes(std::string text) {
  const std::size_t size = text.size();
  text.resize(size + 64);
  text.resize(LLVMFuzzerMutate(text.data(), size, text.size()));
  return text;
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  const std::vector<std::string> words(*arguments + 1, *arguments + *count);
  if (words.size() < 3 || words[0] != "--fuzz") std::exit(run_command(words));
  chosen = target_named(words[1]);
  const std::vector<std::string> seeds = seeds_of(chosen);
  for (std::size_t i = 0; i < seeds.size() && fs::is_directory(words[2]); ++i) {
    require(write_file(fmt::format("{}/seed-{}", words[2], i), seeds[i]));
  }
  mutator.emplace(seeds, dictionary_of(chosen), change_bytes);
  *count -= 2;
  (*arguments)[2] = (*arguments)[0];
  *arguments += 2;
  return 0;
}

// An input that is slow within its parser's budget is not kept, or its children would take all the
// time.
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  return seconds_for(chosen, {data, size}) > 0.03 ? -1 : 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(char* data, std::size_t size, std::size_t most,
                                               unsigned seed) {
  mutator->seed(seed);
  return mutator->mutate({data, size}).copy(data, most);
}

}  // namespace ecluse::fuzz

#endif
