#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/error.h"

namespace ecluse::scan {

struct Samples {
  std::vector<std::string> content;
  std::vector<std::string> rules;
};

// Texts such as an agent would read in those folders: files, and pieces of the longer ones. There
// are at most `most` of each kind, all different, all with language, and drawn the same way each
// time.
Result<Samples> sample_texts(std::span<const std::string> folders, std::size_t most);

}  // namespace ecluse::scan
