#include "secrets/masker.h"

#include <gtest/gtest.h>

#include <array>

#include "secrets/marker_search.h"
#include "secrets/stream_masker.h"
#include "support/random.h"
#include "support/secret_texts.h"
#include "support/test_folder.h"

namespace ecluse::secrets {
namespace {

using testing::Random;

class Masking : public ::testing::Test {
 protected:
  std::string mask(std::string_view text) {
    return splice(text, to_splices(masker_->masks(text).value()));
  }
  void restart() { masker_ = Masker::open(folder_.path(), {}).value(); }

  std::string stream(StreamMasker::Pace pace, const std::vector<std::string_view>& pieces) {
    restart();
    StreamMasker masker(*masker_, pace);
    std::string out;
    for (const std::string_view piece : pieces) EXPECT_TRUE(masker.feed(piece, out));
    EXPECT_TRUE(masker.finish(out));
    return out;
  }

  testing::TestFolder folder_;
  std::unique_ptr<Masker> masker_ = Masker::open(folder_.path(), {}).value();
  Random random_{1};
};

TEST_F(Masking, AMarkerHoldsAcrossRestartsAndDependsOnTheKey) {
  const std::string token = random_.token();
  const std::string marker = mask(token);
  ASSERT_EQ(find_marker_shapes(marker).size(), 1U);
  EXPECT_EQ(find_marker_shapes(marker)[0].form, MarkerShape::Form::kExact);
  EXPECT_TRUE(marker.ends_with(" type=string len=40 kind=github-token⟧")) << marker;
  restart();
  EXPECT_EQ(mask("password = '" + token + "'"), "password = '" + marker + "'");
  masker_ = Masker::open(folder_.path() / "another user", {}).value();
  EXPECT_NE(mask(token), marker);
}

TEST_F(Masking, TwoValuesNeverShareANumber) {
  const Marker first = masker_->book().issue({"first", "secret", true}).value();
  // Another value takes its number, as a collision would have it.
  const std::array<const char*, 1> existing_format{""};
  auto database = db::Database::open(folder_.path() / "markers.db", existing_format);
  ASSERT_TRUE(database->run("UPDATE markers SET value_digest = zeroblob(16)"));
  restart();
  const Marker moved = masker_->book().issue({"first", "secret", true}).value();
  EXPECT_NE(moved.number, first.number);
  restart();
  EXPECT_EQ(masker_->book().issue({"first", "other-kind", true}).value(), moved);
}

TEST_F(Masking, ALostKeyTakesItsMarkersWithIt) {
  for (const std::string& key : {std::string(), std::string("short"), random_.alnum(32)}) {
    const Marker before = masker_->book().issue({"first", "secret"}).value();
    fs::remove(folder_.path() / "marker.key");
    if (!key.empty()) folder_.write("marker.key", key);
    restart();
    EXPECT_FALSE(masker_->book().issued(before.number).value());
    EXPECT_NE(masker_->book().issue({"first", "secret"}).value(), before);
  }
}

TEST_F(Masking, HidesEverySecretAndIsIdempotent) {
  for (int round = 0; round < 200; ++round) {
    const testing::SecretText sample = testing::random_secret_text(random_);
    const std::string masked = mask(sample.text);
    for (const std::string& secret : sample.secrets)
      ASSERT_FALSE(contains(masked, secret)) << masked;
    ASSERT_EQ(mask(masked), masked);
  }
}

TEST_F(Masking, ASecretCannotHideInMarkerShapedText) {
  const std::string token = random_.token();
  EXPECT_FALSE(contains(mask("⟦ecluse:secret#1234567890 kind=" + token + "⟧"), token));
  const std::string known = random_.from("0123456789abcdef", 32);
  masker_->learn(known, "secret");
  EXPECT_FALSE(contains(mask(Marker{1234567890, 3, known}.text()), known));
}

TEST_F(Masking, KnowsAProtectedFileAsPeopleSaveIt) {
  const std::string value = random_.alnum(24);
  const std::string clean = "DB_PASSWORD=postgres\nPORT=3000\nSIGNING=" + value + "\n";
  std::string utf16 = "\xFF\xFE";
  for (const char c : clean) utf16 += std::string{c, '\0'};
  const std::string windows =
      "\xEF\xBB\xBF"
      "DB_PASSWORD=postgres\r\n\r\nPORT=3000\r\nSIGNING=" +
      value;
  for (const std::string& content : {clean, windows, utf16}) {
    restart();
    ASSERT_TRUE(masker_->learn_protected_file(folder_.write(".env", content)));
    EXPECT_EQ(mask("postgres listens on PORT=3000"), "postgres listens on PORT=3000");
    EXPECT_TRUE(mask("got " + value + ".").ends_with("⟧."));
    EXPECT_EQ(masker_->vault().find("> DB_PASSWORD=postgres").size(), 1U);
  }
}

TEST_F(Masking, AValueLearntEncodedIsFoundDecoded) {
  const std::string tail = random_.alnum(8);
  mask("postgres://app:P%40ss" + tail + "@db/shop");
  EXPECT_FALSE(contains(mask("login failed with P@ss" + tail), tail));
}

TEST_F(Masking, AValueIsFoundByItsMarkerAlone) {
  const std::string value = random_.alnum(12);
  const Marker marker = masker_->book().issue({value, "password", true}).value();
  const std::string longer = random_.alnum(20);
  const Marker other = masker_->book().issue({longer, "password", true}).value();
  const auto entries = masker_->book().find_all({marker.number, other.number, 7}).value();
  const auto places =
      find_values_of(entries, masker_->book(), "a\n(" + value + ") x" + value + "\n" + longer);
  ASSERT_EQ(places.size(), 2);
  EXPECT_EQ(places[0].span, (Span{3, 15}));
  EXPECT_EQ(places[0].entry->marker, marker);
  EXPECT_EQ(places[1].entry->marker, other);
}

TEST_F(Masking, WhereAStreamIsCutNeverChangesTheResult) {
  for (int round = 0; round < 60; ++round) {
    const testing::SecretText sample = testing::random_secret_text(random_);
    const std::string whole = mask(sample.text);
    for (const auto pace : {StreamMasker::Pace::kWords, StreamMasker::Pace::kLines}) {
      ASSERT_EQ(stream(pace, {sample.text}), whole);
      ASSERT_EQ(stream(pace, random_.cut(sample.text, 1 + random_.below(30))), whole);
    }
  }
}

TEST_F(Masking, ProseIsReleasedAsItComes) {
  StreamMasker masker(*masker_, StreamMasker::Pace::kWords);
  std::string out;
  ASSERT_TRUE(masker.feed("I don't think that this needs more th", out));
  EXPECT_EQ(out, "I don't think that this needs ");
}

TEST_F(Masking, AKnownPhraseIsHeldUntilItIsWhole) {
  const std::string phrase = "Seventeen purple otters dance " + random_.alnum(4);
  masker_->learn(phrase, "password");
  StreamMasker masker(*masker_, StreamMasker::Pace::kWords);
  std::string out;
  ASSERT_TRUE(masker.feed("It was " + phrase + " all along.", out) && masker.finish(out));
  EXPECT_EQ(out, "It was " + mask(phrase) + " all along.");
}

TEST_F(Masking, AnEndlessLineIsReleasedInWindowsWithNoSecretCut) {
  std::string text;
  while (text.size() < 300'000)
    text += std::string(random_.below(3000), ',') + "," + random_.token();
  const std::string whole = mask(text);
  for (const auto pace : {StreamMasker::Pace::kWords, StreamMasker::Pace::kLines}) {
    EXPECT_TRUE(stream(pace, random_.cut(text, 9000)) == whole);
    StreamMasker masker(*masker_, pace);
    std::string out;
    ASSERT_TRUE(masker.feed(text, out));
    EXPECT_GT(out.size(), 200'000U);
  }
}

}  // namespace
}  // namespace ecluse::secrets
