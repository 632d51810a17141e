#include "guard/known_files.h"

#include <unistd.h>

#include <algorithm>
#include <unordered_set>

#include "base/utf16.h"

namespace ecluse::guard {
namespace {

constexpr std::size_t kLongestPath = 512;
constexpr std::size_t kShortestLine = 6;  // Of those that are known with no path in front.

thread_local const paths::Watcher* shared_watcher = nullptr;  // NOLINT(*-non-const-global-*)

// What follows a search tool's "path:" or "path-", less a line number.
std::string_view without_line_number(std::string_view rest, char separator) {
  const std::size_t digits = rest.find_first_not_of("0123456789");
  return digits != 0 && digits != std::string_view::npos && rest[digits] == separator
             ? rest.substr(digits + 1)
             : rest;
}

std::string backwards(std::string_view text) { return {text.rbegin(), text.rend()}; }
std::size_t hash_of(std::string_view text) { return std::hash<std::string_view>()(text); }

std::string text_of(const fs::path& file) {
  return std::string(without_byte_order_mark(to_utf8(read_file(file, kMiB).value_or(""))));
}

// Each line, and the whole.
std::vector<std::string_view> parts_of(std::string_view text) {
  std::vector<std::string_view> parts = split(text, '\n');
  parts.push_back(text);
  std::ranges::transform(parts, parts.begin(), trim);
  std::erase(parts, "");
  return parts;
}

}  // namespace

// Files as they are now, each read once.
class KnownFiles::Contents {
 public:
  bool has_part(const fs::path& file, std::string_view text) {
    const auto [entry, is_new] = files_.try_emplace(file.native());
    auto& [whole, parts] = entry->second;
    if (is_new) {
      whole = text_of(file);
      for (const std::string_view part : parts_of(whole)) parts.insert(part);
    }
    return parts.contains(text);
  }

 private:
  std::map<std::string, std::pair<std::string, std::unordered_set<std::string_view>>> files_;
};

KnownFiles::Sharing::Sharing(const paths::Watcher* watcher) { shared_watcher = watcher; }
KnownFiles::Sharing::~Sharing() { shared_watcher = nullptr; }

KnownFiles::KnownFiles(const paths::ProtectedFiles& files, secrets::Masker& masker,
                       paths::Watcher::Observer observer)
    : masker_(masker),
      watcher_(shared_watcher != nullptr ? paths::Watcher(*shared_watcher, std::move(observer))
                                         : paths::Watcher(files, {}, std::move(observer))) {}

std::vector<std::string> KnownFiles::refresh() {
  std::vector<std::string> problems;
  const std::lock_guard lock(mutex_);
  const auto report = [&](std::string problem) {
    if (reported_.insert(problem).second) problems.push_back(std::move(problem));
  };
  for (const fs::path& file : watcher_.changed()) {
    index(file);
    const std::size_t before = masker_.vault().size();
    const Result<> learnt = masker_.learn_protected_file(file);
    if (masker_.vault().size() > before) vault_size_ = masker_.vault().size();
    // A file that is gone, or closed to this user, is out of the agent's reach too.
    if (!learnt && ::access(file.c_str(), R_OK) == 0) {
      report(
          fmt::format("The values in a protected file are not known: {}.", learnt.error().message));
    }
  }
  if (watcher_.incomplete()) {
    report(
        "The workspace has too many folders to follow, so values in its deepest protected files "
        "are not known. Start in a smaller folder.");
  }
  if (!masker_.vault().locked()) {
    report("Secrets could not all be locked in memory, and may be swapped out. Raise `ulimit -l`.");
  }
  if (masker_.full()) {
    report(
        "Too many secrets were detected to remember them all. New ones are masked where they "
        "are detected, but not by value elsewhere.");
  }
  return problems;
}

void KnownFiles::index(const fs::path& file) {
  names_.insert(file.filename());
  auto& [path, hashes] = *hashes_.try_emplace(backwards(file.native())).first;
  for (const std::size_t hash : std::exchange(hashes, {})) by_hash_.erase({hash, path});
  const std::string text = text_of(file);
  for (const std::string_view part : parts_of(text)) {
    by_hash_.emplace(hashes.emplace_back(hash_of(part)), path);
  }
}

std::optional<fs::path> KnownFiles::find_file(std::string_view ending) const {
  const auto found = hashes_.lower_bound(ending);
  if (found == hashes_.end() || !found->first.starts_with(ending)) return std::nullopt;
  return backwards(found->first);
}

std::optional<fs::path> KnownFiles::find_file(std::string_view ending, std::string_view text,
                                              Contents& contents) const {
  const std::size_t hash = hash_of(text);
  for (auto at = by_hash_.lower_bound({hash, ending});
       at != by_hash_.end() && at->first == hash && at->second.starts_with(ending); ++at) {
    if (fs::path file = backwards(at->second); contents.has_part(file, text)) return file;
  }
  return std::nullopt;
}

std::optional<std::string> KnownFiles::ending_of(std::string_view path) const {
  if (!names_.contains(paths::file_name(path))) return std::nullopt;
  // The path may be relative to any folder.
  while (path.starts_with("./") || path.starts_with("../")) path.remove_prefix(path.find('/') + 1);
  if (std::string ending = backwards(path); find_file(ending)) return ending;
  std::error_code missing;
  const fs::path folder = fs::canonical(fs::path(path).parent_path(), missing);
  std::string ending = backwards((folder / paths::file_name(path)).native());
  return !missing && find_file(ending) ? std::optional(std::move(ending)) : std::nullopt;
}

std::optional<fs::path> KnownFiles::file_with_text(std::string_view text) {
  text = trim(without_byte_order_mark(text));
  const std::lock_guard lock(mutex_);
  if (by_hash_.empty() || text.size() < kShortestLine || text.size() > 2 * kMiB)
    return std::nullopt;
  const std::size_t hash = hash_of(text);
  for (auto at = by_hash_.lower_bound({hash, ""}); at != by_hash_.end() && at->first == hash;
       ++at) {
    // A bare value is more likely one that the person pasted, and gets its marker.
    if (text.find_first_of("\n=") == std::string_view::npos) break;
    // The whole is hashed last.
    if (hashes_.find(at->second)->second.back() != hash) continue;
    if (fs::path file = backwards(at->second); trim(text_of(file)) == text) return file;
  }
  return std::nullopt;
}

std::vector<KnownFiles::Quote> KnownFiles::find_quotes(std::string_view output) {
  std::vector<Quote> quotes;
  Contents contents;
  const std::lock_guard lock(mutex_);
  if (names_.empty()) return quotes;
  const auto span_of = [&](std::string_view text) {
    const auto begin = static_cast<std::size_t>(text.data() - output.data());
    return Span{begin, begin + text.size()};
  };
  for (const std::string_view line : split(output, '\n')) {
    const std::string_view bare =
        trim(without_byte_order_mark(without_line_number(without_line_number(line, ':'), '-')));
    if (auto file = bare.size() < kShortestLine ? std::nullopt : find_file("", bare, contents)) {
      quotes.push_back({span_of(bare), *std::move(file), false});
      continue;
    }
    const std::string_view head = line.substr(0, std::min(line.find(':'), kLongestPath) + 1);
    for (std::size_t at = 1; at < head.size(); ++at) {
      if ((head[at] != ':' && head[at] != '-') || !is_alnum(head[at - 1])) continue;
      const std::optional<std::string> ending = ending_of(head.substr(0, at));
      if (!ending) continue;
      const std::string_view rest = line.substr(at + 1);
      const std::string_view text = trim(without_line_number(rest, head[at]));
      // A bare number is a count of matches.
      if (std::ranges::all_of(text, is_digit)) continue;
      // Whether a mere piece stands in the file must not decide, or a model could spell the file
      // out by guessing. So a line in a search tool's form is withheld whatever it says.
      const bool is_hit =
          paths::ProtectedFiles::classify_name(head.substr(0, at)) &&
          (without_line_number(rest, head[at]) != rest || (head[at] == ':' && !is_space(rest[0])));
      auto file =
          is_hit ? find_file(*ending) : find_file(*ending, without_byte_order_mark(text), contents);
      if (!file) continue;
      quotes.push_back({span_of(text), *std::move(file), true});
      break;
    }
  }
  return quotes;
}

}  // namespace ecluse::guard
