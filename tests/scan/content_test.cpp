#include "scan/content.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <set>

#include "scan/fingerprint.h"

namespace ecluse::scan {
namespace {

std::string noise(std::size_t size, unsigned seed) {
  constexpr std::string_view kAlphabet =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
  std::mt19937 dice(seed);
  std::string text(size, ' ');
  for (char& c : text) c = kAlphabet[dice() % kAlphabet.size()];
  return text;
}

std::string private_key() {
  const std::string dashes(5, '-');
  std::string key = dashes + "BEGIN RSA PRIVATE KEY" + dashes + "\n";
  for (unsigned line = 0; line < 25; ++line) key += noise(64, line) + "\n";
  return key + dashes + "END RSA PRIVATE KEY" + dashes + "\n";
}

std::string as_utf16(std::string_view ascii) {
  std::string bytes(2 * ascii.size() + 2, '\0');
  bytes.replace(0, 2, "\xFF\xFE");
  char* unit = bytes.data();
  for (const char c : ascii) *(unit += 2) = c;
  return bytes;
}

std::vector<Finding> findings_in(std::string_view bytes) {
  static const Search search{secrets::Detector::create().value()};
  Report report;
  EXPECT_TRUE(ContentScanner(search).scan_text(Input::file("notes"), bytes, report));
  EXPECT_EQ(report.bytes, bytes.size());
  return report.findings;
}

// One of digits alone may have the checksum of a card.
TEST(Fingerprint, AlwaysHasALetter) {
  for (int file = 0; file < 20'000; ++file) {
    const std::string digits = fingerprint({.workspace_path = std::to_string(file)});
    ASSERT_FALSE(std::ranges::all_of(digits, is_digit)) << digits;
  }
}

// Secrets stand back to back over the whole stretch where one window ends and the next begins.
TEST(ContentScanner, LosesAndRepeatsNothingAtTheEdgeOfAWindow) {
  const std::string token = std::string("gh") + "p_" + noise(36, 1) + " ";
  for (const std::string& secret : {token, private_key()}) {
    const Finding alone = findings_in(secret).at(0);
    const std::size_t lines = std::ranges::count(secret, '\n');
    for (const std::size_t width : {1, 2}) {
      const std::size_t filler = (Window::kStep - 2 * Window::kMargin) / width;
      const std::size_t count = 5 * Window::kMargin / secret.size();
      std::string text(filler, '\n');
      for (std::size_t i = 0; i < count; ++i) text += secret;

      const std::vector<Finding> found = findings_in(width == 2 ? as_utf16(text) : text);
      ASSERT_EQ(found.size(), count);
      for (std::size_t i = 0; i < count; ++i) {
        const std::size_t start = filler + i * secret.size() + alone.start.offset;
        ASSERT_EQ(found[i].start.offset, width == 2 ? 2 * start + 2 : start);
        ASSERT_EQ(found[i].start.line, filler + i * lines + alone.start.line);
        ASSERT_EQ(found[i].start.column, lines == 0 ? i * secret.size() + 1 : 1);
        ASSERT_EQ(found[i].value, alone.value);
      }
    }
  }
}

TEST(ContentScanner, ReadsToTheEndOfAnInputThatJustFillsAWindow) {
  const std::string token = std::string(" gh") + "p_" + noise(36, 1);
  for (const std::size_t size : {Window::kMargin, Window::kMargin + Window::kStep}) {
    for (const std::size_t extra : {0, 1}) {
      const auto found = findings_in(std::string(size + extra - token.size(), '\n') + token);
      ASSERT_EQ(found.size(), 1);
      EXPECT_EQ(found[0].end.offset, size + extra);
    }
  }
}

std::string fingerprint_of(std::string_view value, const std::string& path = "config.yml") {
  Finding finding{.workspace_path = path};
  add_to_value(finding, value);
  return fingerprint(finding);
}

TEST(Fingerprint, NeverChangesSinceBaselinesHoldIt) {
  EXPECT_EQ(fingerprint_of("plum41"), "78bf1ff933e2373e");
}

TEST(Fingerprint, CannotConfirmAGuessAtAShortValueEvenFromManyPlaces) {
  std::set<std::string> all_that_is_told;
  for (unsigned guess = 0; guess < 10'000; ++guess) {
    const std::string value = noise(16, guess);
    all_that_is_told.insert(fingerprint_of(value, "one") + fingerprint_of(value, "other"));
  }
  EXPECT_EQ(all_that_is_told.size(), 256);
}

TEST(Fingerprint, TellsTokensApart) {
  std::set<std::string> fingerprints;
  for (unsigned i = 0; i < 2000; ++i) fingerprints.insert(fingerprint_of(noise(40, i)));
  EXPECT_EQ(fingerprints.size(), 2000);
}

}  // namespace
}  // namespace ecluse::scan
