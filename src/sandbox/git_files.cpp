#include "sandbox/git_files.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <fstream>

#include "base/process.h"

namespace ecluse::sandbox {
namespace {

fs::path path_in(const GitSetting& setting, const fs::path& base, const fs::path& home) {
  const std::string value = setting.value.value_or("");
  return value.starts_with("~/") ? home / value.substr(2) : base / value;
}

fs::path read_pointer(const fs::path& file) {
  return pointed_to_by(file, read_file(file, kMiB).value_or(""));
}

// A submodule's name may have slashes in it.
void find_git_folders_under(const Tree& tree, const fs::path& folder,
                            std::vector<fs::path>& found) {
  const Stamp stamp = tree.stamp(folder);
  if (S_ISLNK(stamp.mode) || (S_ISDIR(stamp.mode) && tree.stamp(folder / "HEAD"))) {
    found.push_back(folder);
    if (tree.stamp(folder / "objects") || tree.stamp(folder / "commondir")) return;
  }
  if (!S_ISDIR(stamp.mode)) return;
  tree.unlock(folder);
  for (const fs::path& entry : tree.list(folder)) find_git_folders_under(tree, entry, found);
}

}  // namespace

fs::path pointed_to_by(const fs::path& file, std::string_view text) {
  constexpr std::string_view kLabel = "gitdir: ";
  if (file.filename() == ".git" && text.starts_with(kLabel)) text.remove_prefix(kLabel.size());
  while (text.ends_with('\n') || text.ends_with('\r')) text.remove_suffix(1);
  return text.empty() ? fs::path() : real_path_for_all(file.parent_path() / text);
}

std::pair<fs::path, fs::path> find_git_folders(const fs::path& workspace) {
  const fs::path entry = workspace / ".git";
  std::error_code ignored;
  const fs::path folder = fs::is_directory(entry, ignored) ? real_path(entry) : read_pointer(entry);
  if (folder.empty()) return {};
  if (is_within(folder, workspace)) return {folder, folder};
  const fs::path common = folder.parent_path().parent_path();
  if (read_pointer(folder / "gitdir") == entry && read_pointer(folder / "commondir") == common) {
    return {folder, common};
  }
  GitConfigFiles config;
  config.add(folder / "config", "/");
  const auto is_here = [&](const fs::path& tree) { return real_path(tree) == workspace; };
  if (std::ranges::any_of(config.paths("core.worktree", folder, "/"), is_here))
    return {folder, folder};
  return {};
}

std::vector<fs::path> inner_git_folders(const Tree& tree, const fs::path& folder) {
  std::vector<fs::path> found;
  for (const char* name : {"modules", "worktrees"})
    find_git_folders_under(tree, folder / name, found);
  return found;
}

fs::path git_folder_of(const fs::path& root) {
  const fs::path entry = root / ".git";
  const auto pointer = read_file(entry, kMiB);
  return pointer ? pointed_to_by(entry, *pointer) : real_path(entry);
}

// It reads the usual index alone: version 2, with SHA-1 ids, neither split nor sparse.
bool is_none_indexed(const fs::path& root, const std::set<std::string, std::less<>>& names) {
  constexpr std::string_view kStart("DIRC\0\0\0\2", 8);
  constexpr std::size_t kFixedSize = 62;  // Of an entry, which ends it with its name's length.
  constexpr std::size_t kLongestName = 0xFFF;
  const Tree tree = Tree::of_this_process();
  const fs::path folder = git_folder_of(root);
  const auto is_shared = [](const fs::path& file) { return file.stem() == "sharedindex"; };
  const fs::path common = read_pointer(folder / "commondir");
  const std::string config = tree.read((common.empty() ? folder : common) / "config").value_or("");
  if (contains(lowercase(config), "objectformat")) return false;
  const Fd file = tree.open(folder / "index", O_PATH);
  if (std::error_code ignored; !fs::is_regular_file(path_of(file), ignored) ||
                               std::ranges::any_of(tree.list(folder), is_shared))
    return false;
  std::ifstream index(path_of(file), std::ios::binary);
  std::string bytes;
  const auto read = [&](std::size_t size) {
    bytes.resize(size);
    return index.read(bytes.data(), static_cast<std::streamsize>(size)).good();
  };
  const auto number_at = [&](std::size_t at) {
    std::size_t number = 0;
    for (const char c : bytes.substr(at)) number = number << 8U | static_cast<unsigned char>(c);
    return number;
  };
  if (!read(kStart.size() + 4) || !bytes.starts_with(kStart)) return false;
  for (std::size_t left = number_at(kStart.size()); left > 0; --left) {
    if (!read(kFixedSize)) return false;
    const std::size_t length = number_at(kFixedSize - 2) & kLongestName;
    // Zero bytes pad each entry to a multiple of eight.
    if (!read(length + 8 - (kFixedSize + length) % 8) || bytes.find('\0') != length) return false;
    bytes.resize(length);
    if (names.contains(bytes)) return false;
    if (bytes > *names.rbegin()) break;  // They are sorted.
  }
  return true;
}

GitConfigFiles GitConfigFiles::of_person(const fs::path& home) {
  GitConfigFiles config;
  config.add(environment_variable("GIT_CONFIG_SYSTEM").value_or("/etc/gitconfig"), home);
  config.add(environment_variable("GIT_CONFIG_GLOBAL").value_or(home / ".gitconfig"), home);
  config.add(
      fs::path(environment_variable("XDG_CONFIG_HOME").value_or(home / ".config")) / "git/config",
      home);
  return config;
}

void GitConfigFiles::add(const fs::path& file, const fs::path& home) {
  constexpr std::size_t kMostFiles = 200;
  if (files.size() >= kMostFiles) return;
  const auto [entry, added] = files.try_emplace(file.lexically_normal());
  if (!added) return;
  entry->second =
      parse_git_config(read_file(file).value_or("")).value_or(std::vector<GitSetting>());
  for (const GitSetting& setting : entry->second) {
    if (setting.key == "include.path" || setting.pattern() == "includeif.*.path") {
      add(path_in(setting, file.parent_path(), home), home);
    }
  }
}

std::vector<fs::path> GitConfigFiles::paths(std::string_view key, const fs::path& base,
                                            const fs::path& home) const {
  std::vector<fs::path> found;
  for (const auto& [file, settings] : files) {
    for (const GitSetting& setting : settings) {
      if (setting.key == key && !setting.value.value_or("").empty()) {
        found.push_back(path_in(setting, base, home));
      }
    }
  }
  return found;
}

}  // namespace ecluse::sandbox
