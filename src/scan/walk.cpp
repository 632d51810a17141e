#include "scan/walk.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <optional>

#include "config/locations.h"
#include "injection/rules_files.h"
#include "scan/git.h"
#include "scan/ignore.h"

namespace ecluse::scan {
namespace {

struct Entry {
  std::string name;
  unsigned char type;
};

Result<std::vector<Entry>> list_folder(const std::string& path) {
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(::opendir(path.c_str()), ::closedir);
  if (!folder) return fail_errno("read", path);
  std::vector<Entry> entries;
  while (true) {
    errno = 0;
    const dirent* entry = ::readdir(folder.get());
    if (entry == nullptr) break;
    const std::string_view name = entry->d_name;
    if (name == "." || name == "..") continue;
    unsigned char type = entry->d_type;
    if (type == DT_UNKNOWN) {  // Some file systems do not say.
      struct stat status{};
      if (::fstatat(::dirfd(folder.get()), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0) break;
      type = IFTODT(status.st_mode);
    }
    entries.push_back({std::string(name), type});
  }
  if (errno != 0) return fail_errno("read", path);
  return entries;
}

// The ignore rules in force in one work tree, or in a tree that is no repository.
// All paths here are absolute, and those of folders that hold rules end in a slash.
class IgnoreRules {
 public:
  static IgnoreRules outside_repository() { return {}; }

  // Without git we cannot tell what is tracked, so then nothing is ignored.
  static std::optional<IgnoreRules> of_repository(const std::string& top, Report& report) {
    IgnoreRules rules;
    const Result<> loaded = rules.load_repository(top);
    if (loaded) return rules;
    report.warnings.push_back(loaded.error().message + "; its ignored files are scanned too");
    return std::nullopt;
  }

  // Rules that cannot be read only make the scan wider. As in git, a link is not followed.
  void enter(const std::string& folder) {
    std::error_code ignored;
    const std::string file = folder + ".gitignore";
    add(folder, fs::is_symlink(file, ignored) ? "" : file);
  }
  void leave() { levels_.pop_back(); }

  [[nodiscard]] bool ignores(std::string_view path, bool is_folder) const {
    for (std::size_t i = levels_.size(); i-- > 0;) {
      const Level& level = levels_[i];
      if (const auto said = level.patterns.decide(path.substr(level.folder_size), is_folder)) {
        return *said;
      }
    }
    return false;
  }

  [[nodiscard]] bool in_repository() const { return top_size_ > 0; }

  // Whether git tracks this file or submodule, or anything in this folder.
  [[nodiscard]] bool tracks(std::string_view path) const {
    const std::string name(path.substr(top_size_));
    const auto inside = std::ranges::lower_bound(tracked_, name + '/');
    return std::ranges::binary_search(tracked_, name) ||
           (inside != tracked_.end() && inside->starts_with(name + '/'));
  }

 private:
  struct Level {
    std::size_t folder_size;
    PathPatterns patterns;
  };

  void add(const std::string& folder, const fs::path& file) {
    levels_.push_back({folder.size(), {}});
    levels_.back().patterns.add_file(read_file(file, kMiB).value_or(""));
  }

  Result<> load_repository(const std::string& top) {
    ECLUSE_ASSIGN(const Git git, Git::open(top));
    if (git.top() / "" != top) return fail("{}.git is not a repository", top);
    ECLUSE_ASSIGN(const config::Locations locations, config::Locations::discover());
    const fs::path usual = locations.settings.parent_path() / "git/ignore";
    ECLUSE_ASSIGN(const std::string global,
                  git.ask({"config", "--type=path", "--default", usual, "core.excludesFile"}));
    ECLUSE_ASSIGN(const fs::path local, git.path_of("info/exclude"));
    add(top, git.top() / global);
    add(top, local);

    ECLUSE_ASSIGN(const std::string index, git.run({"ls-files", "-z"}));
    for (const std::string_view path : records(index, '\0')) tracked_.emplace_back(path);
    top_size_ = top.size();
    return {};
  }

  std::vector<Level> levels_;  // The last has the last word.
  std::size_t top_size_ = 0;
  std::vector<std::string> tracked_;  // In byte order, as the index has them.
};

// The rules that the folders above `root` lay down, or none if they ignore `root`.
std::optional<IgnoreRules> rules_above(const fs::path& root, Report& report) {
  const std::optional<fs::path> top = config::git_root(root);
  if (!top || *top == root) return IgnoreRules::outside_repository();
  std::optional<IgnoreRules> rules = IgnoreRules::of_repository(*top / "", report);
  if (!rules) return std::nullopt;
  fs::path folder = *top;
  for (const fs::path& name : root.lexically_relative(*top)) {
    rules->enter(folder / "");
    folder /= name;
    if (rules->ignores(folder.native(), true)) return std::nullopt;
  }
  return rules;
}

class Walker {
 public:
  Walker(const fs::path& root, bool wary, const std::set<std::string>& taken, Report& report)
      : path_(root / ""), root_size_(path_.size()), wary_(wary), taken_(&taken), report_(&report) {}

  // Walks the folder at `path_`. With no `rules`, nothing is ignored.
  void visit(IgnoreRules* rules, bool in_ignored_folder) {
    const Result<std::vector<Entry>> entries = list_folder(path_);
    if (!entries) {
      report_->errors.push_back(entries.error().message);
      return;
    }
    const auto holds = [&](std::string_view name) {
      return std::ranges::find(*entries, name, &Entry::name) != entries->end();
    };
    std::optional<IgnoreRules> own_rules;
    if (rules != nullptr && holds(".git")) {
      own_rules = IgnoreRules::of_repository(path_, *report_);
      rules = own_rules ? &*own_rules : nullptr;
      in_ignored_folder = false;
    }
    const bool adds_rules = rules != nullptr && holds(".gitignore");
    if (adds_rules) rules->enter(path_);
    visit_entries(*entries, rules, in_ignored_folder);
    if (adds_rules) rules->leave();
  }

  std::vector<FileBatch> take_batches() { return std::move(batches_); }

 private:
  void visit_entries(const std::vector<Entry>& entries, IgnoreRules* rules,
                     bool in_ignored_folder) {
    const std::size_t folder_size = path_.size();
    FileBatch batch{.folder = path_.substr(root_size_)};
    FileBatch ignored_batch{.folder = batch.folder, .is_ignored = true};
    for (const auto& [name, type] : entries) {
      path_.replace(folder_size, std::string::npos, name);
      if (taken_->contains(path_)) continue;
      const bool ignored =
          rules != nullptr && (in_ignored_folder || rules->ignores(path_, type == DT_DIR));
      const bool left_out = ignored && !rules->tracks(path_);
      if (name == ".git") {
        report_->skip(Skipped::kGitFolder);
      } else if (left_out &&
                 !(wary_ && (!rules->in_repository() || injection::is_rules_file(path_)))) {
        report_->skip(Skipped::kIgnored);
      } else if (type == DT_DIR) {
        path_ += '/';
        visit(rules, ignored);
      } else if (type != DT_REG) {
        report_->skip(type == DT_LNK ? Skipped::kLink : Skipped::kSpecial);
      } else {
        FileBatch& chosen = left_out ? ignored_batch : batch;
        chosen.names.push_back(name);
        if (chosen.names.size() == FileBatch::kMostFiles) flush(chosen);
      }
    }
    if (!batch.names.empty()) flush(batch);
    if (!ignored_batch.names.empty()) flush(ignored_batch);
  }

  void flush(FileBatch& batch) {
    batches_.push_back({batch.folder, std::exchange(batch.names, {}), batch.is_ignored});
  }

  std::string path_;
  std::size_t root_size_;
  bool wary_;
  const std::set<std::string>* taken_;
  Report* report_;
  std::vector<FileBatch> batches_;
};

}  // namespace

std::vector<FileBatch> walk(const fs::path& root, Ignoring ignoring, Report& report,
                            const std::set<std::string>& taken) {
  std::optional<IgnoreRules> rules =
      ignoring == Ignoring::kNothing ? std::nullopt : rules_above(root, report);
  Walker walker(root, ignoring == Ignoring::kWarily, taken, report);
  walker.visit(rules ? &*rules : nullptr, false);
  return walker.take_batches();
}

}  // namespace ecluse::scan
