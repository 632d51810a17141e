#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/files.h"

namespace ecluse::db {

// On a folder of databases. Whoever opens one shares it, and whoever moves one has it alone, so
// that nobody pairs a new file with the old one's log.
enum class Lock : std::uint8_t { kShared, kAlone };
Result<Fd> lock_folder(const fs::path& folder, Lock lock);

// Moves files of one folder, with their logs, into a new folder inside it. The caller has the lock
// alone. Gives the words for the person, made of the `fault` and of what the `loss` means.
Result<std::string> set_aside(std::span<const fs::path> files, std::string_view fault,
                              std::string_view loss);

}  // namespace ecluse::db
