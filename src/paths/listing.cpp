#include "paths/listing.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "base/text.h"

namespace ecluse::paths {
namespace {

constexpr std::string_view kSkippedNames[] = {
    ".git",        ".hg",         ".svn",   ".jj",           "node_modules",  "bower_components",
    ".pnpm-store", ".npm",        ".venv",  "site-packages", "dist-packages", "__pycache__",
    ".tox",        ".mypy_cache", "vendor", "Pods",          ".gradle",       ".m2",
    ".rustup",     ".terraform",  ".cache"};
constexpr std::string_view kSkippedPaths[] = {"/proc", "/sys", "/dev"};

constexpr std::uint64_t packed(std::string_view extension) {
  std::uint64_t letters = 0;
  for (const char c : extension) letters = letters << 8U | static_cast<unsigned char>(c);
  return letters;
}

constexpr auto kSourceAndMedia = [] {
  constexpr auto kExtensions = std::to_array<std::string_view>(
      {"c",    "cc",   "class", "cpp",  "cs",    "css",  "csv", "d",   "dart", "ex",   "gif",
       "go",   "h",    "hpp",   "html", "java",  "jpeg", "jpg", "js",  "jsx",  "kt",   "map",
       "mjs",  "mp3",  "o",     "pdf",  "php",   "png",  "py",  "pyc", "rb",   "rs",   "scala",
       "scss", "snap", "sql",   "svg",  "swift", "ts",   "tsx", "vue", "wav",  "webp", "xml"});
  std::array<std::uint64_t, kExtensions.size()> all{};
  std::ranges::transform(kExtensions, all.begin(), packed);
  std::ranges::sort(all);
  return all;
}();

EntryType from_dirent_type(unsigned type) {
  if (type == DT_REG) return EntryType::kFile;
  if (type == DT_DIR) return EntryType::kFolder;
  return type == DT_LNK ? EntryType::kLink : EntryType::kOther;
}

EntryType type_at(int folder, const char* path) {
  struct stat status{};
  if (fstatat(folder, path, &status, AT_SYMLINK_NOFOLLOW) != 0) return EntryType::kOther;
  return from_dirent_type(IFTODT(status.st_mode));
}

}  // namespace

EntryType type_of(const std::string& path) { return type_at(AT_FDCWD, path.c_str()); }

void list_names(const Fd& folder, const std::function<bool(std::string_view, EntryType)>& visit) {
  // Not opendir, whose stat and buffer for each folder add up in a large tree.
  alignas(dirent64) std::array<char, 16384> buffer;  // NOLINT(*-member-init): the kernel fills it.
  for (ssize_t size = 0; (size = getdents64(folder.get(), buffer.data(), buffer.size())) > 0;) {
    for (const char* at = buffer.data(); at < buffer.data() + size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(at);  // NOLINT(*-reinterpret-cast)
      at += entry->d_reclen;
      const std::string_view name = entry->d_name;
      if (name == "." || name == "..") continue;
      const bool is_known = entry->d_type != DT_UNKNOWN;
      const EntryType type =
          is_known ? from_dirent_type(entry->d_type) : type_at(folder.get(), entry->d_name);
      if (!visit(name, type)) return;
    }
  }
}

void list_folder(const std::string& folder,
                 const std::function<bool(const std::string&, EntryType)>& visit) {
  std::string path = folder.ends_with('/') ? folder : folder + '/';
  const Fd opened(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!opened) return;
  list_names(opened, [&, prefix = path.size()](std::string_view name, EntryType type) {
    path.resize(prefix);
    return visit(path.append(name), type);
  });
}

bool is_source_or_media(std::string_view name) {
  const std::size_t dot = name.rfind('.');
  // .env.js and id_rsa.png are protected by their start.
  if (dot >= name.size() || name.size() - dot > sizeof(std::uint64_t) || name[0] == '.' ||
      (name.size() > 2 && name[2] == '_' && to_lower(name[0]) == 'i')) {
    return false;
  }
  return std::ranges::binary_search(kSourceAndMedia, packed(name.substr(dot + 1)));
}

bool is_skipped_folder(std::string_view path) {
  return std::ranges::count(kSkippedNames, file_name(path)) > 0 ||
         std::ranges::count(kSkippedPaths, path) > 0;
}

}  // namespace ecluse::paths
