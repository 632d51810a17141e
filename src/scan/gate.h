#pragma once

#include <string>
#include <string_view>

#include "base/error.h"
#include "base/files.h"
#include "config/settings.h"
#include "scan/allowances.h"
#include "scan/content.h"
#include "scan/git.h"
#include "scan/history.h"

namespace ecluse::scan {

struct Verdict {
  bool passes = true;
  std::string words;  // Whole lines for the person, safe to print. Often none.
};

// Judges commits and pushes in the repository that git runs a hook in.
class Gate {
 public:
  static Result<Gate> open();

  [[nodiscard]] Result<Verdict> check_staged() const;
  // It also takes AI attribution out of the file, and refuses an AI as the author.
  [[nodiscard]] Result<Verdict> check_message(const fs::path& file) const;
  [[nodiscard]] Result<Verdict> check_push(const Range& pushed, const std::string& address) const;

 private:
  Gate(Git git, config::Settings settings, Allowances allowances, Search search);
  [[nodiscard]] Result<Verdict> check_range(const Range& pushed) const;

  Git git_;
  config::Settings settings_;
  Allowances allowances_;
  Search search_;
};

}  // namespace ecluse::scan
