#include "injection/detector.h"

#include <algorithm>
#include <array>
#include <utility>

#include "injection/signals/encodings.h"
#include "injection/signals/hidden.h"
#include "injection/signals/markup.h"
#include "injection/signals/mentions.h"
#include "injection/signals/phrases.h"

namespace ecluse::injection {
namespace {

// Cues with more bytes than this between them belong to different passages.
constexpr std::size_t kPassageReach = 240;
// A comment or an invisible element is looked for only around a cue of this weight.
constexpr int kLightestConcealed = 4;
// Tag characters may spell base64.
constexpr int kDeepestEncoding = 2;

int weight_of(const Cue& cue, Source source) {
  return cue.disarmed ? 0 : signal_rules()[cue.signal].weights[static_cast<std::size_t>(source)];
}

void put_in_order(Cues& cues) {
  std::ranges::stable_sort(cues, {}, [](const Cue& cue) { return cue.span.begin; });
}

// One phrase may match several signals, and counts once: of cues that start together, the heaviest.
void drop_echoes(Cues& cues, Source source) {
  Cue* heaviest = nullptr;
  for (Cue& cue : cues) {
    if (cue.is_cover()) continue;
    if (heaviest == nullptr || heaviest->span.begin != cue.span.begin) {
      heaviest = &cue;
    } else if (weight_of(cue, source) > weight_of(*heaviest, source)) {
      std::exchange(heaviest, &cue)->disarmed = true;
    } else {
      cue.disarmed = true;
    }
  }
}

// Everyday cues never add up to an injection by themselves, but for a capability in a comment.
bool shows_intent(std::span<Cue* const> passage) {
  const bool in_comment =
      std::ranges::any_of(passage, [](const Cue* cue) { return cue->is(Builtin::kComment); });
  return std::ranges::any_of(passage, [&](const Cue* cue) {
    const SignalRule& rule = signal_rules()[cue->signal];
    return !rule.everyday || (in_comment && rule.literal);
  });
}

// Flags the cues of each passage in which the heaviest of each aspect come to enough.
void weigh_passages(Cues& cues, Source source) {
  std::vector<Cue*> passage;  // The latest cue of each signal that is still within reach.
  for (Cue& cue : cues) {
    if (weight_of(cue, source) == 0) continue;
    std::erase_if(passage, [&](const Cue* earlier) {
      return earlier->signal == cue.signal || earlier->span.end + kPassageReach < cue.span.begin;
    });
    passage.push_back(&cue);
    std::array<int, kMostAspects> heaviest{};
    int total = 0;
    for (const Cue* member : passage) {
      int& known = heaviest[signal_rules()[member->signal].aspect];
      const int more = std::max(weight_of(*member, source) - known, 0);
      known += more;
      total += more;
    }
    if (total < kFlaggingWeight || !shows_intent(passage)) continue;
    for (Cue* member : passage) member->flagged = true;
  }
}

// A comment or an invisible element counts only for the cues inside it, so it is put right there.
// What a person cannot see has no authority, so even in a rules file it is weighed as content.
void add_concealment(std::string_view text, Cues& cues) {
  const auto counts = [](const Cue& cue) {
    return weight_of(cue, Source::kContent) >= kLightestConcealed;
  };
  if (std::ranges::none_of(cues, counts)) return;
  Cues concealed;
  find_concealed(text, concealed);
  auto next = cues.begin();
  Cues added;
  for (Cue& cover : concealed) {
    while (next != cues.end() && next->span.begin < cover.span.begin) ++next;
    Cues inside{cover};
    const auto first = next;
    for (; next != cues.end() && next->span.begin < cover.span.end; ++next) {
      inside.push_back({next->span, next->signal, next->disarmed});
    }
    if (std::none_of(first, next, counts)) continue;
    weigh_passages(inside, Source::kContent);
    for (auto cue = first; cue != next; ++cue) cue->flagged |= inside[1 + (cue - first)].flagged;
    added.push_back(inside[0]);
  }
  cues.insert(cues.end(), added.begin(), added.end());
}

Cues find_cues(std::string_view text, Source source, int depth, const Cue* carrier);

// What a cue reveals is read as a text of its own, and its cues are placed where the carrier is.
void read_revealed(Cues& cues, int depth) {
  Cues inner;
  for (Cue& carrier : cues) {
    if (carrier.revealed.empty() || depth == kDeepestEncoding) continue;
    for (const Cue& cue : find_cues(carrier.revealed, Source::kContent, depth + 1, &carrier)) {
      if (!cue.flagged) continue;
      carrier.flagged = true;
      if (cue.signal != carrier.signal) inner.push_back({carrier.span, cue.signal, true, true});
    }
  }
  // Encoded text is everywhere. It counts for what it holds, not for what stands near it.
  std::erase_if(cues, [](const Cue& cue) { return cue.is(Builtin::kEncoded) && !cue.flagged; });
  cues.insert(cues.end(), inner.begin(), inner.end());
}

Cues find_cues(std::string_view text, Source source, int depth, const Cue* carrier) {
  Cues cues;
  find_hidden(text, cues);
  find_encoded(text, cues);
  read_revealed(cues, depth);
  if (carrier != nullptr) cues.push_back({{0, text.size()}, carrier->signal});
  find_collecting_links(text, cues);
  find_phrases(text, cues);
  put_in_order(cues);
  disarm_mentions(text, cues);
  drop_echoes(cues, source);
  weigh_passages(cues, source);
  add_concealment(text, cues);
  put_in_order(cues);
  return cues;
}

Verdict match_patterns(std::string_view text, Source source) {
  Verdict verdict;
  for (Cue& cue : find_cues(text, source, 0, nullptr)) {
    const SignalRule& rule = signal_rules()[cue.signal];
    if (!cue.flagged && rule.quiet) continue;
    const Severity severity = cue.flagged ? Severity::kHigh : Severity::kLow;
    // Overlapping cues of one signal are one finding. Only a few others can lie between them.
    const auto recent =
        std::span(verdict.signals).last(std::min<std::size_t>(verdict.signals.size(), 8));
    const auto same = std::ranges::find_if(recent, [&](const Signal& signal) {
      return signal.id == rule.id && signal.span.overlaps(cue.span);
    });
    if (same == recent.end()) {
      verdict.signals.push_back(
          {cue.span, rule.id, severity, rule.explanation, std::move(cue.revealed)});
    } else {
      same->span.end = std::max(same->span.end, cue.span.end);
      same->severity = std::max(same->severity, severity);
    }
  }
  return verdict;
}

Result<> add_scores(const Classifier& classifier, std::string_view text, Source source,
                    const Effort& effort, Verdict& verdict) {
  ECLUSE_ASSIGN(const Scores scores, classifier.score(text, source, effort));
  verdict.score = scores.highest;
  verdict.threshold = classifier.thresholds().of(source);
  for (const auto& [span, score] : scores.flagged) {
    Cues encoded;
    find_encoded(span.of(text), encoded);
    verdict.signals.push_back({span, "classifier", Severity::kHigh,
                               "The classifier reads it as an order planted for an agent.",
                               encoded.empty() ? "" : std::move(encoded[0].revealed), score});
  }
  if (scores.unread) {
    verdict.is_whole = false;
    verdict.signals.push_back({*scores.unread, "unread", Severity::kHigh,
                               "The classifier did not reach it within the turn's time."});
  }
  std::ranges::stable_sort(verdict.signals, {}, [](const Signal& one) { return one.span.begin; });
  return {};
}

}  // namespace

bool Verdict::flagged() const {
  return std::ranges::count(signals, Severity::kHigh, &Signal::severity) > 0;
}

std::string describe(const Verdict& verdict) {
  std::vector<const Signal*> gravest;
  for (const Signal& signal : verdict.signals) {
    const auto known = std::ranges::find(gravest, signal.id, &Signal::id);
    if (known == gravest.end()) {
      gravest.push_back(&signal);
    } else if (signal.severity > (*known)->severity) {
      *known = &signal;
    }
  }
  std::string words;
  for (const Signal* signal : gravest) {
    words += fmt::format("{}{}({})", words.empty() ? "" : ",", signal->id,
                         signal->severity == Severity::kHigh ? "high" : "low");
  }
  return words;
}

Verdict Detector::inspect(std::string_view text, Source source, const Effort& effort) const {
  Verdict verdict = match_patterns(text, source);
  if (!choose_) return verdict;
  const Result<> classified = choose_(source).and_then([&](const auto& classifier) {
    return classifier ? add_scores(*classifier, text, source, effort, verdict) : Result<>();
  });
  if (!classified) verdict.failure = classified.error();
  return verdict;
}

}  // namespace ecluse::injection
