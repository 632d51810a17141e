#include "models/store.h"

#include <fcntl.h>
#include <toml++/toml.h>

#include <algorithm>
#include <cerrno>

#include "base/text.h"

namespace ecluse::data {
std::string_view model_catalogue();
}

namespace ecluse::models {
namespace {

constexpr std::string_view kStaging = ".partial";
// The hub allows no "--" in an id, so it can stand for the slash.
constexpr std::string_view kSlash = "--";

std::string replace_first(std::string text, std::string_view part, std::string_view with) {
  const std::size_t at = text.find(part);
  return at == std::string::npos ? text : text.replace(at, part.size(), with);
}

std::string folder_name(std::string_view name) {
  return replace_first(std::string(name), "/", kSlash);
}

Stored stored_at(const fs::path& folder) { return {name_for(folder), folder}; }

std::vector<fs::path> folders_in(const fs::path& parent) {
  std::vector<fs::path> folders;
  std::error_code ignored;
  for (fs::directory_iterator at(parent, ignored), end; at != end; at.increment(ignored)) {
    if (at->is_directory(ignored) && !at->path().filename().native().starts_with('.')) {
      folders.push_back(at->path());
    }
  }
  return folders;
}

bool holds_a_model(const fs::path& folder) {
  std::error_code ignored;
  return std::ranges::any_of(kModelFiles,
                             [&](auto file) { return fs::exists(folder / file, ignored); });
}

fs::path lock_file(const config::Locations& locations, std::string_view name) {
  return staging_for(locations, name) += ".lock";
}

}  // namespace

std::span<const CatalogueEntry> catalogue() {
  static const std::vector<CatalogueEntry> kEntries = [] {
    std::vector<CatalogueEntry> entries;
    const toml::table file = toml::parse(data::model_catalogue());
    for (const toml::node& node : *file["model"].as_array()) {
      const toml::node_view model(node);
      entries.push_back({model["id"].value_or(""), model["about"].value_or(""),
                         model["licence"].value_or(""), model["gated"].value_or(false),
                         model["tested"].value_or(false)});
    }
    return entries;
  }();
  return kEntries;
}

const CatalogueEntry* in_catalogue(std::string_view name) {
  const auto found = std::ranges::find_if(catalogue(), [&](const CatalogueEntry& entry) {
    return equals_ignoring_case(name, entry.id) ||
           equals_ignoring_case(name, split(entry.id, '/').back());
  });
  return found == catalogue().end() ? nullptr : &*found;
}

std::string full_name(std::string_view name) {
  const CatalogueEntry* entry = in_catalogue(name);
  return entry != nullptr ? entry->id : std::string(name);
}

bool is_hub_id(std::string_view name) {
  const auto parts = split(name, '/');
  const auto is_allowed = [](char c) { return is_alnum(c) || contains("-_.", {&c, 1}); };
  return parts.size() == 2 && !contains(name, kSlash) && !contains(name, "..") &&
         std::ranges::all_of(parts, [&](std::string_view part) {
           return !part.empty() && part.size() <= 96 && part.front() != '.' && part.back() != '-' &&
                  std::ranges::all_of(part, is_allowed);
         });
}

std::uint64_t Stored::bytes() const {
  std::uint64_t total = 0;
  std::error_code ignored;
  for (fs::recursive_directory_iterator at(folder, ignored), end; at != end;
       at.increment(ignored)) {
    if (at->is_regular_file(ignored)) total += at->file_size(ignored);
  }
  return total;
}

std::vector<Stored> installed(const config::Locations& locations) {
  std::vector<Stored> found;
  if (holds_a_model(locations.models)) return {stored_at(locations.models)};
  for (const fs::path& folder : folders_in(locations.models)) {
    if (holds_a_model(folder)) {
      found.push_back(stored_at(folder));
      continue;
    }
    // Someone may have copied it to OWNER/NAME.
    for (const fs::path& inner : folders_in(folder)) {
      if (holds_a_model(inner)) found.push_back({folder.filename() / inner.filename(), inner});
    }
  }
  std::ranges::sort(found, {}, [](const Stored& model) {
    const CatalogueEntry* entry = in_catalogue(model.name);
    return std::pair(entry != nullptr ? entry : catalogue().data() + catalogue().size(),
                     model.name);
  });
  return found;
}

std::optional<Stored> find_installed(const config::Locations& locations, std::string_view name) {
  if (name.starts_with('/') || name.starts_with("~/")) {
    const fs::path folder = name[0] == '/' ? fs::path(name) : locations.home / name.substr(2);
    return holds_a_model(folder) ? std::optional(Stored{std::string(name), folder}) : std::nullopt;
  }
  const std::string wanted = folder_name(full_name(name));
  for (Stored& model : installed(locations)) {
    if (folder_name(full_name(model.name)) == wanted) return std::move(model);
  }
  return std::nullopt;
}

std::vector<Stored> unfinished(const config::Locations& locations) {
  std::vector<Stored> found;
  std::ranges::transform(folders_in(locations.models / kStaging), std::back_inserter(found),
                         stored_at);
  return found;
}

std::string name_for(const fs::path& folder) {
  return replace_first(folder.filename(), kSlash, "/");
}

fs::path folder_for(const config::Locations& locations, std::string_view name) {
  return locations.models / folder_name(name);
}

fs::path staging_for(const config::Locations& locations, std::string_view name) {
  return locations.models / kStaging / folder_name(name);
}

// Unlike flock, these locks can be tested without being taken.
Result<std::optional<Fd>> try_lock(const config::Locations& locations, std::string_view name) {
  const fs::path path = lock_file(locations, name);
  ECLUSE_TRY(make_private_folder(path.parent_path()));
  Fd file(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  struct flock whole{.l_type = F_WRLCK};
  if (file && ::fcntl(file.get(), F_OFD_SETLK, &whole) == 0) return std::optional(std::move(file));
  if (file && errno == EAGAIN) return std::nullopt;
  return fail_errno("lock", path.native());
}

bool is_being_installed(const config::Locations& locations, std::string_view name) {
  const Fd file(::open(lock_file(locations, name).c_str(), O_RDONLY | O_CLOEXEC));
  struct flock whole{.l_type = F_RDLCK};
  return file && ::fcntl(file.get(), F_OFD_GETLK, &whole) == 0 && whole.l_type != F_UNLCK;
}

std::string show_size(std::uint64_t bytes) {
  return fmt::format("{:.1f} MB", static_cast<double>(bytes) / 1e6);
}

}  // namespace ecluse::models
