#include "tools/probe.h"

#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <deque>

#include "paths/listing.h"
#include "tools/names.h"
#include "tools/patterns.h"

namespace ecluse::tools {
namespace {

using paths::EntryType;
using paths::ProtectedFiles;

std::string join(std::string_view folder, std::string_view name) {
  return std::string(folder)
      .append(folder.empty() || folder.ends_with('/') ? "" : "/")
      .append(name);
}

// What the kernel would find, but with /proc/self as the agent's.
fs::file_status status_of(const fs::path& path, const fs::path& current) {
  std::error_code missing;
  const fs::file_status status = fs::status(path, missing);
  const bool indirect = contains(path.native(), "proc/") || contains(path.native(), "..");
  return indirect ? fs::status(paths::resolve(path, current), missing) : status;
}

bool parts_words(char c) { return !is_alnum(c) && contains(" \t\r\n;&|()<>`'\"=@:,", {&c, 1}); }

bool is_commit_hook(const fs::path& path) {
  const fs::path hooks =
      is_in(path.filename().native(), "pre-commit commit-msg pre-push") ? path.parent_path() : path;
  return hooks.native().ends_with("/.git/hooks") || hooks.native().ends_with("/.git/hooks/");
}

bool any_matches(const std::vector<std::string>& filters, std::string_view path) {
  return std::ranges::any_of(filters, [&](const auto& each) { return filter_matches(each, path); });
}

bool is_aimed_at(std::string_view filter, const fs::path& file) {
  const auto takes = [&](std::string_view path) { return filter_matches(filter, path); };
  return takes(file.native()) && singles_out(file, takes);
}

bool lies_in(const fs::path& path, const fs::path& folder) {
  return join(path.native(), "").starts_with(join(folder.native(), ""));
}

// Saves a walk of the tree for the likes of "*.py".
bool is_plainly_ordinary(std::string_view filter) {
  if (filter.starts_with("**/")) filter.remove_prefix(3);
  return filter.starts_with("*.") && std::ranges::all_of(filter.substr(2), is_alnum) &&
         !ProtectedFiles::classify_name(filter.substr(1));
}

}  // namespace

bool singles_out(const fs::path& file, const std::function<bool(std::string_view)>& takes) {
  const std::string ordinary = "ordinary" + file.extension().native();
  const fs::path twins[] = {ordinary, file.parent_path() / ordinary,
                            file.parent_path() / "ordinary.txt"};
  return std::ranges::none_of(twins, [&](const fs::path& twin) {
    return !ProtectedFiles::classify_name(twin.native()) && takes(twin.native());
  });
}

void Filters::add(std::string_view filter) {
  const bool negated = filter.starts_with('!');
  const auto globs = expand_braces(filter.substr(negated ? 1 : 0));
  std::vector<std::string>& list = negated ? exclude : include;
  if (globs && list.size() < 4096) list.insert(list.end(), globs->begin(), globs->end());
}

bool Filters::excludes(std::string_view path) const { return any_matches(exclude, path); }

Probe::Probe(const Context& context) : files_(&context.files), folders_(context.folders) {
  if (folders_.empty()) folders_.push_back(files_->workspace());
}

bool Probe::spend(std::size_t work) const {
  spent_ += work;
  return !exhausted();
}

fs::path Probe::absolute(std::string_view path) const {
  spend(8 * folders_.front().native().size());
  return folders_.front() / path;
}

// Once a call has looked up many names in a folder, one listing answers for most of the rest.
bool Probe::is_surely_absent(const fs::path& folder, std::string_view path) const {
  constexpr std::size_t kManyLookups = 1000;
  constexpr std::size_t kMostNames = 100'000;
  Listing& listing = listings_[folder.native()];
  if (++listing.lookups == kManyLookups && ::access(folder.c_str(), R_OK) == 0 &&
      !contains(folder.native(), "proc") && !contains(folder.native(), "..")) {
    listing.names = std::unordered_set<std::string>{"", "."};
    paths::list_folder(folder, [&](const std::string& entry, EntryType /*type*/) {
      listing.names->insert(lowercase(paths::file_name(entry)));
      return listing.names->size() < kMostNames;
    });
    if (listing.names->size() >= kMostNames) listing.names.reset();
  }
  return listing.names && !contains(path, "..") &&
         !listing.names->contains(lowercase(path.substr(0, path.find('/'))));
}

std::string Probe::expand_home(std::string_view path) const {
  for (const std::string_view home : {"~", "$HOME", "${HOME}"}) {
    if (path.starts_with(home) && (path.size() == home.size() || path[home.size()] == '/')) {
      return files_->home().native() + std::string(path.substr(home.size()));
    }
  }
  return std::string(path);
}

bool Probe::is_folder(std::string_view path) const {
  return path.size() < PATH_MAX && !is_surely_absent(folders_.front(), path) &&
         fs::is_directory(status_of(absolute(path), folders_.front()));
}

bool Probe::is_protected_file(std::string_view path) const {
  return path.size() < PATH_MAX &&
         fs::is_regular_file(status_of(absolute(path), folders_.front())) &&
         files_->classify(path, folders_.front());
}

// With ~/.aws, the folder is not protected but is known for the file in it.
bool Probe::is_known_for_secrets(std::string_view path) const {
  return path.size() < PATH_MAX &&
         std::ranges::any_of(
             folders_,
             [&](const fs::path& from) {
               return files_->classify(path, from) ||
                      (paths::resolve(from / path, from) / "").parent_path().filename() == ".aws";
             });
}

bool Probe::may_be_swept(std::string_view path) const {
  if (path.size() >= PATH_MAX || !is_folder(path) || is_known_for_secrets(path)) return false;
  const fs::path workspace = paths::resolve(files_->workspace(), "/");
  const fs::path home = paths::resolve(files_->home(), "/");
  return std::ranges::all_of(folders_, [&](const fs::path& from) {
    const fs::path folder = paths::resolve(from / path, from);
    return lies_in(folder, workspace) && !lies_in(home, folder);
  });
}

void Probe::expect_absent(std::string_view path) {
  if (path.size() < PATH_MAX && !exhausted())
    expected_absent_.insert(absolute(path).lexically_normal());
}

void Probe::report(std::string_view path, std::string_view what, Access access) {
  if (review_.protected_use) return;
  std::string shown;
  const std::vector<std::string_view> pieces = split(path, kFileMention);
  for (std::size_t i = 0; i < pieces.size(); i += 2) shown += pieces[i];
  std::erase(shown, kSwept);
  std::ranges::replace(shown, kUnknown[0], '*');
  review_.protected_use = {std::move(shown), what, access == Access::kChange};
}

void Probe::check(std::string_view path, Access access) {
  if (path.ends_with(kSwept) && access != Access::kChange) return;
  path = without_swept_mark(path);
  if (path.empty()) return;
  if (path.size() >= PATH_MAX) {
    // Too long for the kernel, but an agent's own tools shorten "a/../" first.
    if (access == Access::kMention) return;
    const fs::path shortened = fs::path(path).lexically_normal();
    if (shortened.native().size() < PATH_MAX) check(shortened.native(), access);
    return;
  }
  if (access == Access::kChange) expect_absent(path);
  for (const fs::path& folder : folders_) check_from(folder, path, access);
  // An unknown folder may well be this one, or home.
  if (access != Access::kChange && path.starts_with(kUnknown) && path.substr(1).starts_with('/')) {
    for (const fs::path& folder : {folders_.front(), files_->home()}) {
      check_from(folder, path.substr(2), Access::kMention);
    }
  }
}

void Probe::check_from(const fs::path& folder, std::string_view path, Access access) {
  const std::string_view name = path.substr(0, path.find('\0'));
  const bool must_exist = !spend(kStep) || access == Access::kMention || access == Access::kRead;
  if (must_exist && is_surely_absent(folder, name)) return;
  const fs::path whole = folder / name;
  const fs::file_status status = status_of(whole, folder);
  const bool exists = fs::exists(status);
  if (exists && access == Access::kChange && is_commit_hook(whole)) {
    review_.skips_commit_hooks = true;
  }
  if (review_.protected_use || (must_exist && !exists)) return;
  spend(cost_of(whole));
  const auto what = files_->classify(whole, folder);
  if (!what) return;
  const fs::path resolved = paths::resolve(whole, folder);
  bool is_use = exists;
  if (access == Access::kChange && files_->is_own(resolved.native())) {
    is_use = true;  // A new settings file would loosen the guard.
  } else if (fs::is_directory(status)) {
    // A folder called secrets may hold nothing but source code.
    is_use = access != Access::kMention && !protected_files_under(whole).empty();
  } else if (!exists && access == Access::kShow) {
    is_use = !expected_absent_.contains(absolute(path).lexically_normal());
  }
  if (is_use) report(path, *what, access);
}

void Probe::check_either_way(std::string_view path, Access access) {
  check(path, access);
  if (path.size() < PATH_MAX && contains(path, "..")) {
    check(fs::path(path).lexically_normal().native(), access);
  }
}

void Probe::check_word(std::string_view word, Access access) {
  if (word.size() >= PATH_MAX) return;
  check(word, access);
  constexpr int kMostPrefixes = 3;  // As in --from-file=name=@path.
  for (int i = 0; i < kMostPrefixes; ++i) {
    const std::size_t mark = word.find_first_of("=@<");
    const std::size_t scheme = word.find("://");
    if (scheme < mark && word.starts_with("file")) {
      word.remove_prefix(scheme + 3);
    } else if (mark != std::string_view::npos && scheme > mark) {
      word.remove_prefix(mark + 1);
    } else {
      return;
    }
    check(expand_home(word.substr(0, word.find_first_of(";,"))), access);
  }
}

void Probe::check_tree(std::string_view path, const Filters& filters) {
  for (const std::string& file : protected_files_at(path)) {
    if (!spend(kStep * filters.exclude.size())) return;
    if (!filters.excludes(file)) check(file, Access::kRead);
  }
}

void Probe::check_search(std::string_view path, const Filters& filters) {
  review_.searches_folder = review_.searches_folder || is_folder(path);
  if (!spend(16 * kStep)) return;
  const bool aimed_folder = is_known_for_secrets(path);
  if (!aimed_folder && std::ranges::all_of(filters.include, is_plainly_ordinary)) return;
  for (const std::string& file : protected_files_at(path)) {
    if (!spend(4 * kStep * (filters.include.size() + filters.exclude.size()))) return;
    const bool is_named = file == path;
    const bool is_taken =
        aimed_folder ? filters.include.empty() || any_matches(filters.include, file)
                     : std::ranges::any_of(filters.include, [&](const std::string& filter) {
                         return is_aimed_at(filter, file);
                       });
    if (is_named || (is_taken && !filters.excludes(file))) check(file, Access::kRead);
  }
}

void Probe::check_every_word(std::string_view text) {
  std::string bare(text);
  std::erase_if(bare, [](char c) { return c == '\'' || c == '"' || c == '\\'; });
  std::unordered_set<std::string_view> seen;
  for (const std::string_view source : {text, std::string_view(bare)}) {
    for (std::size_t begin = 0, end = 0; begin < source.size(); begin = end + 1) {
      end = std::find_if(source.begin() + begin, source.end(), parts_words) - source.begin();
      const std::string_view word = Span{begin, end}.of(source);
      if (review_.protected_use || word.size() >= PATH_MAX || !seen.insert(word).second) continue;
      const std::string path = expand_home(word.starts_with("$PWD/") ? word.substr(5) : word);
      check(path, Access::kMention);
      if (!has_wildcard(path) || names_left_ == 0) continue;
      for (const std::string& match : glob(path, false)) check(match, Access::kMention);
    }
    if (bare.size() == text.size()) break;
  }
  if (contains(bare, "git") && (contains(bare, "--no-veri") || contains(bare, "hooksPath"))) {
    review_.skips_commit_hooks = true;
  }
}

void Probe::check_patch(std::string_view patch) {
  if (review_.protected_use) return;
  for (const std::string_view name : files_named_in_patch(patch))
    check_either_way(name, Access::kChange);
  if (review_.protected_use) review_.protected_use->by_patch = true;
}

std::vector<std::string> Probe::protected_files_at(std::string_view path) {
  std::vector<std::string> found;
  if (path.empty() || path.size() >= PATH_MAX || !spend(cost_of(absolute(path)))) return found;
  for (const fs::path& folder : folders_) {
    const fs::file_status status = status_of(folder / path, folder);
    if (fs::is_directory(status)) {
      const std::vector<std::string>& files = protected_files_under(folder / path);
      for (const std::string& file : files) found.push_back(join(path, file));
    } else if (fs::exists(status) && files_->classify(path, folder)) {
      found.emplace_back(path);
    }
  }
  spend(found.size() * kStep);
  return found;
}

// Breadth first, so that the limit costs the deepest folders.
const std::vector<std::string>& Probe::protected_files_under(const fs::path& folder) {
  const std::string root = paths::resolve(folder, folders_.front());
  const auto [tree, is_new] = trees_.try_emplace(folder.lexically_normal());
  if (!is_new || paths::is_skipped_folder(root)) return tree->second;
  const std::size_t prefix = join(root, "").size();
  const std::string as_named = join(tree->first.native(), "");
  for (std::deque<std::string> waiting = {root}; !waiting.empty() && names_left_ > 0;
       waiting.pop_front()) {
    paths::list_folder(waiting.front(), [&](const std::string& path, EntryType type) {
      if (type == EntryType::kFolder) {
        if (!paths::is_skipped_folder(path)) waiting.push_back(path);
      } else if (files_->classify_as_written(path) ||
                 (!as_named.starts_with(root) &&
                  files_->classify_as_written(as_named + path.substr(prefix)))) {
        tree->second.push_back(path.substr(prefix));
      }
      return --names_left_ > 0;
    });
  }
  std::ranges::sort(tree->second);
  return tree->second;
}

std::vector<std::string> Probe::glob(std::string_view pattern, bool with_dot_files) {
  std::set<std::string> found;
  if (pattern.size() >= PATH_MAX) return {};
  for (const fs::path& folder : folders_) glob_from(folder, pattern, with_dot_files, found);
  return {found.begin(), found.end()};
}

void Probe::glob_from(const fs::path& folder, std::string_view pattern, bool with_dot_files,
                      std::set<std::string>& found) {
  std::deque<std::string> reached = {pattern.starts_with('/') ? "/" : ""};
  for (const std::string_view part : split(pattern, '/')) {
    if (names_left_ == 0) return;
    names_left_ -= std::min(names_left_, reached.size());
    if (!has_wildcard(part)) {
      for (std::string& path : reached) path = join(path, unquote_pattern(part));
      continue;
    }
    // "**" spans folders, as in zsh and with bash's globstar.
    const bool spans = part == "**";
    std::deque<std::string> next = spans ? reached : std::deque<std::string>();
    for (; !reached.empty() && names_left_ > 0; reached.pop_front()) {
      const fs::path listed = paths::resolve(folder / reached.front(), folder);
      paths::list_folder(listed, [&](const std::string& path, EntryType type) {
        const std::string_view name = paths::file_name(path);
        if (matches(part, name, with_dot_files ? 0 : FNM_PERIOD)) {
          next.push_back(join(reached.front(), name));
          if (spans && type == EntryType::kFolder && !paths::is_skipped_folder(path)) {
            reached.push_back(next.back());
          }
        }
        return --names_left_ > 0;
      });
    }
    reached = std::move(next);
  }
  for (std::string& path : reached) {
    const fs::file_status status = status_of(folder / path, folder);
    if (!path.empty() && fs::exists(status)) found.insert(std::move(path));
  }
}

}  // namespace ecluse::tools
