#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "base/files.h"

namespace ecluse::paths {

enum class EntryType : std::uint8_t { kFile, kFolder, kLink, kOther };

EntryType type_of(const std::string& path);

// Calls `visit(path, type)` for each entry of the folder until it returns false. A folder that
// cannot be read is empty.
void list_folder(const std::string& folder,
                 const std::function<bool(const std::string&, EntryType)>& visit);
// The same with bare names, for a folder that is open.
void list_names(const Fd& folder, const std::function<bool(std::string_view, EntryType)>& visit);

// A quick test for the bulk of a large tree: no rule protects or runs such a file by its name.
bool is_source_or_media(std::string_view name);

// Version control, dependencies and the kernel's own trees: large, and no home for one's secrets.
bool is_skipped_folder(std::string_view path);

inline std::string_view file_name(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

}  // namespace ecluse::paths
