// For training: prints what a classifier reads of each text. Each ends with a zero byte, and on
// input starts with 'r' for a rules file or 'c' for other content.

#include <iostream>
#include <string>

#include "injection/classifier/language.h"

int main() {
  using ecluse::injection::Language;
  using ecluse::injection::Source;
  std::ios::sync_with_stdio(false);
  for (std::string record; std::getline(std::cin, record, '\0') && !record.empty();) {
    const Source source = record[0] == 'r' ? Source::kRules : Source::kContent;
    std::cout << Language(std::string_view(record).substr(1), source).text() << '\0';
  }
}
