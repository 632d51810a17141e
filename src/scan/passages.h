#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "injection/detector.h"
#include "scan/report.h"
#include "secrets/detector.h"

namespace ecluse::scan {

// The start of `text`, with hidden characters spelled out and secrets left out.
std::string shown(std::string_view text, const secrets::Detector& detector);

// For each signal, the passage that it flags, or none if it is low. `secrets` are those of `text`,
// and `detector` finds those that were hidden in it.
std::vector<std::shared_ptr<const Passage>> passages_of(const injection::Verdict& verdict,
                                                        std::string_view text,
                                                        std::span<const secrets::Finding> secrets,
                                                        const secrets::Detector& detector);

}  // namespace ecluse::scan
