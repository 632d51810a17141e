#include "scan/fingerprint.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace ecluse::scan {
namespace {

constexpr std::size_t kDigits = 16;
constexpr std::size_t kSizeThatTellsAll = 72;

}  // namespace

void add_to_value(Finding& finding, std::string_view part) {
  finding.value = KeyedHash::chain(finding.value, part);
  finding.value_size += part.size();
}

void set_public_value(Finding& finding, std::string_view value) {
  finding.value = KeyedHash::chain({}, value);
  finding.value_size = kSizeThatTellsAll;
}

std::string fingerprint(const Finding& finding) {
  const std::size_t bits = std::clamp<std::size_t>(finding.value_size, 16, kSizeThatTellsAll) - 8;
  const std::string told = fmt::format("{} {} {}", finding.value.words[0] >> (64 - bits),
                                       finding.value_size, finding.workspace_path);
  std::string digits = to_hex(KeyedHash::chain({}, told).bytes()).substr(0, kDigits);
  // With no letter it could pass for a card's number, and the baseline itself be refused.
  if (std::ranges::all_of(digits, is_digit)) digits[0] = 'a';
  return digits;
}

bool is_fingerprint(std::string_view text) {
  return text.size() == kDigits &&
         std::ranges::all_of(text, [](char c) { return hex_value(c) >= 0; });
}

}  // namespace ecluse::scan
