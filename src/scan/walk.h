#pragma once

#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "base/files.h"
#include "scan/report.h"

namespace ecluse::scan {

// Some regular files of one folder: a thread's unit of work.
struct FileBatch {
  static constexpr std::size_t kMostFiles = 32;

  std::string folder;  // From the root of the walk: empty, or ending in a slash.
  std::vector<std::string> names;
  bool is_ignored = false;
};

enum class Ignoring : std::uint8_t {
  kNothing,
  kAsGit,
  // Also lists, as ignored, what may have come with the tree or is obeyed all the same: all that
  // lies in no repository, and rules files.
  kWarily,
};

// Lists the files under `root`, a canonical path, and counts the rest in `report`. It follows no
// links. What git would ignore is left out unless git tracks it, or `root` itself is ignored.
// The files and folders in `taken` are seen to elsewhere, and neither listed nor counted.
std::vector<FileBatch> walk(const fs::path& root, Ignoring ignoring, Report& report,
                            const std::set<std::string>& taken = {});

}  // namespace ecluse::scan
