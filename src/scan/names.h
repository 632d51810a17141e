#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "secrets/detector.h"

namespace ecluse::scan {

// A file's name can hold a secret too. This leaves it out of a path, or of an error that has one.
class Names {
 public:
  explicit Names(const secrets::Detector& detector) : detector_(&detector) {}

  // Valid until the next call. A file's findings come together, so the last answer is kept.
  const std::string& masked(std::string_view name) {
    if (name == last_) return masked_;
    std::vector<Splice> masks;
    for (const secrets::Finding& secret : detector_->find(name)) {
      masks.push_back({secret.span, fmt::format("⟦{}⟧", secret.kind)});
    }
    last_ = name;
    return masked_ = splice(name, masks);
  }

 private:
  const secrets::Detector* detector_;
  std::string last_;
  std::string masked_;
};

}  // namespace ecluse::scan
