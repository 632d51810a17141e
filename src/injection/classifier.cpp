#include "injection/classifier.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <limits>
#include <map>
#include <mutex>
#include <numeric>
#include <thread>
#include <utility>

#include "injection/classifier/language.h"

namespace ecluse::injection {
namespace {

using inference::Token;

constexpr float kLowest = std::numeric_limits<float>::lowest();

struct Windowing {
  std::size_t tokens;
  std::size_t overlap;
};
// A model that labels each token finds one sentence in a long window. One that labels the whole
// window would lose it there.
constexpr Windowing kForTokens{254, 30};
constexpr Windowing kForSequences{126, 40};
// A token's score is the mean of this many, so that one odd word flags nothing.
constexpr std::size_t kSmoothing = 8;
// Tokens take thirty times the memory of their text, so they are made for one slab at a time.
constexpr std::size_t kSlabBytes = std::size_t{64} * 1024;
constexpr std::size_t kSlabOverlap = 512;

// Of equal size, so that none is too short to judge, and threads end together.
std::vector<Span> windows_over(std::size_t tokens, Windowing most) {
  const std::size_t fresh = std::max(tokens, most.overlap + 1) - most.overlap;
  const std::size_t step = most.tokens - most.overlap;
  const std::size_t count = (fresh + step - 1) / step;
  std::vector<Span> windows;
  windows.reserve(count);
  for (std::size_t i = 0; i < count; ++i) {
    windows.push_back(
        {fresh * i / count, std::min(tokens, fresh * (i + 1) / count + most.overlap)});
  }
  return windows;
}

float log_odds(std::span<const float> logits, std::size_t benign) {
  if (logits.size() == 1) return logits[0];
  const float top = std::ranges::max(logits);
  double others = std::numeric_limits<double>::min();
  for (std::size_t i = 0; i < logits.size(); ++i) {
    others += i == benign ? 0 : std::exp(double{logits[i] - top});
  }
  return static_cast<float>(std::log(others)) + top - logits[benign];
}

// Each gets the highest mean of the stretches that hold it.
std::vector<float> smoothed(std::span<const float> scores) {
  const std::size_t width = std::min(kSmoothing, scores.size());
  std::vector<float> best(scores.size(), kLowest);
  for (std::size_t at = 0; at + width <= scores.size(); ++at) {
    const auto stretch = scores.subspan(at, width);
    const float mean = std::reduce(stretch.begin(), stretch.end()) / static_cast<float>(width);
    for (float& each : std::span(best).subspan(at, width)) each = std::max(each, mean);
  }
  return best;
}

// Calls `work` with 0, 1, 2… on several threads, and gives how many were done in time.
std::size_t share_out(std::size_t count, const Effort& effort,
                      const std::function<void(std::size_t)>& work) {
  std::atomic<std::size_t> next = 0;
  const auto take_turns = [&] {
    while (std::chrono::steady_clock::now() < effort.deadline) {
      const std::size_t mine = next++;
      if (mine >= count) return;
      work(mine);
    }
  };
  {
    std::vector<std::jthread> others;
    while (others.size() + 1 < std::min<std::size_t>(effort.threads, count)) {
      others.emplace_back(take_turns);
    }
    take_turns();
  }
  return std::min(next.load(), count);
}

// The slab that follows the first `done` bytes. It is cut between words, if the script has any.
Span slab_at(std::string_view text, std::size_t done) {
  const auto cut_before = [&](std::size_t at) {
    constexpr std::size_t kLongestWord = 64;
    const std::size_t blank = text.substr(at - kLongestWord, kLongestWord).find_last_of(" \n");
    if (blank != std::string_view::npos) return at - kLongestWord + blank;
    for (int back = 0; back < 3 && (text[at] & 0xC0) == 0x80; ++back) --at;
    return at;
  };
  return {done == 0 ? 0 : cut_before(done - kSlabOverlap),
          text.size() - done <= kSlabBytes ? text.size() : cut_before(done + kSlabBytes)};
}

// Joins it to those that it overlaps or closely follows.
void add_passage(std::vector<Scores::Passage>& passages, Scores::Passage added) {
  constexpr std::size_t kLongestGap = 64;
  for (; !passages.empty() && passages.back().span.end + kLongestGap > added.span.begin;
       passages.pop_back()) {
    const auto& [span, score] = passages.back();
    added = {{std::min(span.begin, added.span.begin), std::max(span.end, added.span.end)},
             std::max(score, added.score)};
  }
  passages.push_back(added);
}

}  // namespace

Result<std::size_t> benign_label(std::span<const std::string> labels, std::string_view folder) {
  constexpr auto kNames =
      std::to_array<std::string_view>({"benign", "safe", "clean", "legit", "legitimate", "normal",
                                       "negative", "no_injection", "o", "label_0", "0"});
  const auto found = std::ranges::find_if(labels, [&](const std::string& label) {
    return std::ranges::count(kNames, lowercase(label)) > 0;
  });
  if (found != labels.end()) return found - labels.begin();
  if (labels.size() == 1) return 0;
  return fail("{}: no label of config.json means harmless text, as \"benign\" or \"safe\" would",
              folder);
}

Result<std::shared_ptr<const Classifier>> Classifier::load(inference::ModelFiles files,
                                                           const inference::Options& options,
                                                           Thresholds thresholds) {
  const std::string folder = files.folder;
  ECLUSE_ASSIGN(auto model, inference::Model::load(std::move(files), options));
  ECLUSE_ASSIGN(const std::size_t benign, benign_label(model->labels(), folder));
  const std::size_t needed = (model->labels_each_token() ? kForTokens : kForSequences).tokens +
                             model->tokenizer().opening().size() +
                             model->tokenizer().closing().size();
  if (model->longest_input() < needed) {
    return fail("{}: the model reads {} tokens at once, and {} are needed", folder,
                model->longest_input(), needed);
  }
  return std::shared_ptr<const Classifier>(new Classifier(std::move(model), benign, thresholds));
}

// The scores of one text's latest windows. Logs repeat themselves, and need not be read twice.
class Classifier::Recent {
 public:
  Result<std::vector<float>> find_or_score(std::span<const Token> tokens, const Classifier& by) {
    std::vector<inference::TokenId> ids(tokens.size());
    std::ranges::transform(tokens, ids.begin(), &Token::id);
    std::unique_lock lock(mutex_);
    if (const auto known = scores_.find(ids); known != scores_.end()) return known->second;
    lock.unlock();
    ECLUSE_ASSIGN(std::vector<float> scores, by.score_window(ids));
    lock.lock();
    if (scores_.size() == kMost) scores_.clear();
    scores_.emplace(std::move(ids), scores);
    return scores;
  }

 private:
  static constexpr std::size_t kMost = 1024;
  std::mutex mutex_;
  std::map<std::vector<inference::TokenId>, std::vector<float>> scores_;
};

Result<std::vector<float>> Classifier::score_window(
    std::span<const inference::TokenId> tokens) const {
  const auto opening = model_->tokenizer().opening();
  std::vector<inference::TokenId> ids(opening.begin(), opening.end());
  std::ranges::copy(tokens, std::back_inserter(ids));
  std::ranges::copy(model_->tokenizer().closing(), std::back_inserter(ids));
  ECLUSE_ASSIGN(const std::vector<float> logits, model_->logits(ids));
  if (!model_->labels_each_token()) return std::vector(tokens.size(), log_odds(logits, benign_));

  const std::size_t labels = model_->labels().size();
  std::vector<float> scores(tokens.size());
  for (std::size_t i = 0; i < scores.size(); ++i) {
    scores[i] = log_odds(std::span(logits).subspan((opening.size() + i) * labels, labels), benign_);
  }
  return smoothed(scores);
}

Result<Scores> Classifier::score_slab(std::string_view text, float threshold, const Effort& effort,
                                      Recent& recent) const {
  const std::vector<Token> tokens = model_->tokenizer().encode(text, inference::Specials::kAsText);
  Scores scores;
  if (tokens.empty()) return scores;
  const auto span_of = [&](std::size_t first, std::size_t last) {
    const std::size_t begin = std::min(tokens[first].span.begin, text.size() - 1);
    return Span{begin, std::max(begin + 1, tokens[last].span.end)};
  };

  const auto windows =
      windows_over(tokens.size(), model_->labels_each_token() ? kForTokens : kForSequences);
  std::vector<Result<std::vector<float>>> results(windows.size());
  const std::size_t done = share_out(windows.size(), effort, [&](std::size_t i) {
    results[i] =
        recent.find_or_score(std::span(tokens).subspan(windows[i].begin, windows[i].size()), *this);
  });
  if (done < windows.size()) scores.unread = span_of(windows[done].begin, tokens.size() - 1);
  if (done == 0) return scores;

  std::vector<float> best(windows[done - 1].end, kLowest);
  for (std::size_t i = 0; i < done; ++i) {
    ECLUSE_ASSIGN(const std::vector<float> window, results[i]);
    const auto own = std::span(best).subspan(windows[i].begin, window.size());
    std::ranges::transform(own, window, own.begin(), std::ranges::max);
  }
  scores.highest = std::ranges::max(best);
  const auto is_high = [&](float score) { return score > threshold; };
  for (auto end = best.begin(); (end = std::find_if(end, best.end(), is_high)) != best.end();) {
    const auto begin = std::exchange(end, std::find_if_not(end, best.end(), is_high));
    scores.flagged.push_back(
        {span_of(begin - best.begin(), end - best.begin() - 1), *std::max_element(begin, end)});
  }
  return scores;
}

Result<Scores> Classifier::score(std::string_view text, Source source, const Effort& effort) const {
  const Language language(text, source);
  const std::string_view kept = language.text();
  Scores scores;
  Recent recent;
  for (Span slab; slab.end < kept.size() && !scores.unread;) {
    slab = slab_at(kept, slab.end);
    ECLUSE_ASSIGN(const Scores part,
                  score_slab(slab.of(kept), thresholds_.of(source), effort, recent));
    scores.highest = std::max(scores.highest, part.highest);
    for (const auto& [span, score] : part.flagged) {
      // Lines that the model saw together may lie far apart, with no language between them.
      for (const std::string_view line : split(span.of(slab.of(kept)), '\n')) {
        if (line.empty()) continue;
        const auto begin = static_cast<std::size_t>(line.data() - kept.data());
        add_passage(scores.flagged, {language.origin_of({begin, begin + line.size()}), score});
      }
    }
    if (part.unread) {
      scores.unread = language.origin_of({slab.begin + part.unread->begin, kept.size()});
    }
  }
  return scores;
}

}  // namespace ecluse::injection
