#pragma once

#include <string>
#include <vector>

#include "base/error.h"
#include "scan/allowances.h"
#include "scan/content.h"
#include "scan/git.h"

namespace ecluse::scan {

// All that can be reached from some tips, less what the other side of a push has.
struct Range {
  struct Tip {
    std::string id;
    std::string name;
  };
  std::vector<Tip> tips;
  std::vector<std::string> known_ids;  // They need not be in this repository.
  std::string known_remote;            // Its remote-tracking branches are known too.
};

// Every ref, every work tree's HEAD and every stash.
Result<Range> whole_history(const Git& git);

// Scans each blob and message once. A secret is reported, oldest first, for the commit that first
// put it at its path. The allowances only choose among the paths of a blob that has several.
Result<Report> scan_history(const Search& search, const Git& git, const Range& range,
                            const Allowances& allowances);

// It warns if the clone is shallow.
Result<Report> scan_whole_history(const Search& search, const Git& git,
                                  const Allowances& allowances);

}  // namespace ecluse::scan
