#include "guard/known_files.h"

#include <unistd.h>

#include <algorithm>

namespace ecluse::guard {
namespace {

constexpr std::size_t kLongestPath = 512;

// What follows a search tool's "path:" or "path-", less a line number.
std::string_view without_line_number(std::string_view rest, char separator) {
  const std::size_t digits = rest.find_first_not_of("0123456789");
  return digits != 0 && digits != std::string_view::npos && rest[digits] == separator
             ? rest.substr(digits + 1)
             : rest;
}

}  // namespace

std::vector<std::string> KnownFiles::refresh() {
  std::vector<std::string> problems;
  const std::lock_guard lock(mutex_);
  const auto report = [&](std::string problem) {
    if (reported_.insert(problem).second) problems.push_back(std::move(problem));
  };
  for (const fs::path& file : watcher_.changed()) {
    index(*by_name_[file.filename()].insert(file).first, read_file(file, kMiB).value_or(""));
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

void KnownFiles::index(const fs::path& file, std::string_view text) {
  constexpr std::size_t kShortestLine = 6;
  std::vector<std::string_view> parts = split(text, '\n');
  parts.push_back(text);
  for (const std::string_view part : parts) {
    if (trim(part).size() >= kShortestLine)
      by_text_[std::hash<std::string_view>()(trim(part))] = &file;
  }
}

const fs::path* KnownFiles::file_hashed_as(std::string_view text) const {
  const auto found = by_text_.find(std::hash<std::string_view>()(text));
  return found == by_text_.end() ? nullptr : found->second;
}

std::optional<fs::path> KnownFiles::file_with_text(std::string_view text) {
  text = trim(text);
  const std::lock_guard lock(mutex_);
  const fs::path* file = by_text_.empty() ? nullptr : file_hashed_as(text);
  // A bare value is more likely one that the person pasted, and gets its marker.
  if (file == nullptr || text.find_first_of("\n=") == std::string_view::npos ||
      trim(read_file(*file).value_or("")) != text)
    return std::nullopt;
  return *file;
}

std::vector<fs::path> KnownFiles::files_named(std::string_view path) const {
  const auto found = by_name_.find(path.substr(path.rfind('/') + 1));
  if (found == by_name_.end()) return {};
  // The path may be relative to any folder.
  while (path.starts_with("./") || path.starts_with("../")) path.remove_prefix(path.find('/') + 1);
  std::vector<fs::path> files;
  std::ranges::copy_if(found->second, std::back_inserter(files), [&](const fs::path& file) {
    std::error_code ignored;
    return file.native().ends_with(path) || fs::equivalent(file, path, ignored);
  });
  return files;
}

std::vector<KnownFiles::Quote> KnownFiles::find_quotes(std::string_view output) {
  std::vector<Quote> quotes;
  std::map<fs::path, std::string> contents;
  const auto holds = [&](const fs::path& file, std::string_view text) {
    const auto [entry, added] = contents.try_emplace(file);
    if (added) entry->second = read_file(file).value_or("");
    return contains(entry->second, text);
  };
  const auto has_line = [&](const fs::path& file, std::string_view text) {
    return holds(file, text) && std::ranges::count(split(contents[file], '\n'), text, trim) > 0;
  };
  const std::lock_guard lock(mutex_);
  if (by_name_.empty()) return quotes;
  const auto span_of = [&](std::string_view text) {
    const auto begin = static_cast<std::size_t>(text.data() - output.data());
    return Span{begin, begin + text.size()};
  };
  for (const std::string_view line : split(output, '\n')) {
    const std::string_view bare = trim(without_line_number(without_line_number(line, ':'), '-'));
    if (const fs::path* file = file_hashed_as(bare); file != nullptr && holds(*file, bare)) {
      quotes.push_back({span_of(bare), *file, false});
      continue;
    }
    const std::string_view head = line.substr(0, std::min(line.find(':'), kLongestPath) + 1);
    for (std::size_t at = 1; at < head.size(); ++at) {
      if ((head[at] != ':' && head[at] != '-') || !is_alnum(head[at - 1])) continue;
      const std::vector<fs::path> files = files_named(head.substr(0, at));
      if (files.empty()) continue;
      const std::string_view text = trim(without_line_number(line.substr(at + 1), head[at]));
      // A bare number is a count of matches.
      if (std::ranges::all_of(text, is_digit)) continue;
      // Whether a mere piece stands in the file must not decide, or a model could spell the file
      // out by guessing. So a line in a search tool's form is withheld whatever it says.
      const std::string_view rest = line.substr(at + 1);
      const bool is_hit =
          paths::ProtectedFiles::classify_name(head.substr(0, at)) &&
          (without_line_number(rest, head[at]) != rest || (head[at] == ':' && !is_space(rest[0])));
      const auto file =
          std::ranges::find_if(files, [&](auto& each) { return is_hit || has_line(each, text); });
      if (file == files.end()) continue;
      quotes.push_back({span_of(text), *file, true});
      break;
    }
  }
  return quotes;
}

}  // namespace ecluse::guard
