#include "approval/desk.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "approval/queue.h"
#include "base/text.h"
#include "support/test_folder.h"

namespace ecluse::approval {
namespace {

using namespace std::chrono_literals;

class DeskTest : public ::testing::Test {
 protected:
  DeskTest() { EXPECT_TRUE(audience_->join_audience()); }

  Question question(bool can_be_remembered = true) {
    return {Topic::kHost, masker_->redact("Connect?"), masker_->redact("particular words"),
            can_be_remembered};
  }
  // Runs `meanwhile` with the question's id, once it waits.
  Answer ask(const Question& asked, const std::function<bool(std::int64_t)>& meanwhile) {
    return desk_.ask(asked, [&] { return meanwhile(audience_->waiting_ids()->at(0)); });
  }
  [[nodiscard]] bool is_on_disk() const {
    return std::ranges::any_of(fs::directory_iterator(state_.path()), [](const fs::path& file) {
      return !file.native().ends_with("-shm") && contains(*read_file(file), "particular words");
    });
  }

  testing::TestFolder state_;
  std::unique_ptr<secrets::Masker> masker_ = secrets::Masker::open(state_.path(), {}).value();
  std::optional<Queue> audience_ = Queue::open(state_.path()).value();
  config::Locations locations_{.workspace = "/shop", .state = state_.path()};
  Desk desk_{locations_, 30s, nullptr};
};

TEST_F(DeskTest, WithNoAudienceThereIsNobodyToAsk) {
  audience_.reset();
  EXPECT_EQ(desk_.ask(question(), [] { return ADD_FAILURE(), false; }), Answer::kNobody);
}

TEST_F(DeskTest, TheFirstAnswerWinsAndTheTextIsThenGone) {
  EXPECT_EQ(ask(question(),
                [&](std::int64_t id) {
                  EXPECT_EQ(audience_->find(id)->value().detail, "particular words");
                  EXPECT_TRUE(is_on_disk());
                  EXPECT_TRUE(audience_->answer(id, Answer::kWorkspace));
                  EXPECT_FALSE(audience_->answer(id, Answer::kNo));
                  return true;
                }),
            Answer::kWorkspace);
  EXPECT_FALSE(is_on_disk());
}

TEST_F(DeskTest, OnlyWhatIsOfferedCanBeAnswered) {
  EXPECT_EQ(ask(question(false),
                [&](std::int64_t id) {
                  EXPECT_FALSE(audience_->answer(id, Answer::kAlways));
                  EXPECT_FALSE(audience_->answer(id + 1, Answer::kOnce));
                  return audience_->answer(id, Answer::kNo).has_value();
                }),
            Answer::kNo);
}

TEST_F(DeskTest, SilenceWithdrawalAndClosingAreNo) {
  EXPECT_EQ(Desk(locations_, 1s, nullptr).ask(question(), [] { return true; }), Answer::kNo);
  EXPECT_EQ(ask(question(), [&](std::int64_t id) { return !audience_->answer(id, Answer::kOnce); }),
            Answer::kNo);
  EXPECT_EQ(ask(question(), [&](std::int64_t) { return desk_.close(), true; }), Answer::kNo);
  EXPECT_TRUE(audience_->waiting_ids()->empty());
}

TEST_F(DeskTest, ADeadRunsQuestionVanishesAndItsIdIsNotReused) {
  const auto add = [&](Queue& queue) {
    return queue.add(Waiting::of(question(), "/shop", WallClock::now() + 1h)).value();
  };
  std::optional<Queue> run = Queue::open(state_.path()).value();
  const std::int64_t first = add(*run);
  EXPECT_EQ(audience_->waiting_ids(), std::vector{first});
  run.reset();
  EXPECT_FALSE(audience_->answer(first, Answer::kOnce));
  EXPECT_TRUE(audience_->waiting_ids()->empty());
  EXPECT_FALSE(is_on_disk());
  run = Queue::open(state_.path()).value();
  EXPECT_GT(add(*run), first);
}

}  // namespace
}  // namespace ecluse::approval
