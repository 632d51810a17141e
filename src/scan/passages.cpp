#include "scan/passages.h"

#include <algorithm>

#include "injection/envelope.h"

namespace ecluse::scan {
namespace {

constexpr std::size_t kLongestGap = 240;
constexpr std::size_t kContext = 200;
constexpr std::size_t kLongestShown = 2000;

bool is_inside_character(std::string_view text, std::size_t at) {
  return at > 0 && at < text.size() && (text[at] & 0xC0) == 0x80;
}

// The whole lines of `span`, as far as they are short.
Span with_context(Span span, std::string_view text) {
  const std::size_t floor = span.begin - std::min(span.begin, kContext);
  const std::size_t ceiling = std::min(span.end + kContext, text.size());
  while (span.begin > floor && text[span.begin - 1] != '\n') --span.begin;
  while (span.end < ceiling && text[span.end] != '\n' && text[span.end] != '\r') ++span.end;
  return span;
}

// The start of `span`, with each secret that reaches into it left out.
std::string masked(std::string_view text, Span span, std::span<const secrets::Finding> secrets) {
  const bool is_cut = span.size() > kLongestShown;
  if (is_cut) span.end = span.begin + kLongestShown;
  for (int i = 0; i < 3 && is_inside_character(text, span.begin); ++i) --span.begin;
  for (int i = 0; i < 3 && is_inside_character(text, span.end); ++i) ++span.end;
  std::vector<Splice> masks;
  auto secret = std::ranges::upper_bound(secrets, span.begin, {},
                                         [](const auto& one) { return one.span.end; });
  for (; secret != secrets.end() && secret->span.begin < span.end; ++secret) {
    masks.push_back({{std::max(secret->span.begin, span.begin) - span.begin,
                      std::min(secret->span.end, span.end) - span.begin},
                     fmt::format("⟦{}⟧", secret->kind)});
  }
  return splice(span.of(text), masks) + (is_cut ? "…" : "");
}

}  // namespace

// Revealing may bring out a secret, so masking comes after it.
std::string shown(std::string_view text, const secrets::Detector& detector) {
  const std::string visible =
      injection::reveal(injection::rejoin_secrets(text, [&](std::string_view joined) {
        std::vector<Span> spans;
        for (const secrets::Finding& secret : detector.find(joined)) spans.push_back(secret.span);
        return spans;
      }));
  return masked(visible, {0, visible.size()}, detector.find(visible));
}

std::vector<std::shared_ptr<const Passage>> passages_of(const injection::Verdict& verdict,
                                                        std::string_view text,
                                                        std::span<const secrets::Finding> secrets,
                                                        const secrets::Detector& detector) {
  const std::vector<injection::Signal>& signals = verdict.signals;
  std::vector<std::shared_ptr<const Passage>> passages(signals.size());
  for (std::size_t next = 0; next < signals.size();) {
    Span span = signals[next].span;
    if (signals[next].severity == injection::Severity::kLow) {
      ++next;
      continue;
    }
    const auto passage = std::make_shared<Passage>();
    std::string decoded;
    // A passage ends where it would be cut, so that no signal goes unshown.
    for (; next < signals.size() &&
           signals[next].span.begin <=
               std::min(span.end + kLongestGap, span.begin + kLongestShown / 2);
         ++next) {
      const injection::Signal& signal = signals[next];
      if (signal.severity == injection::Severity::kLow) continue;
      passages[next] = passage;
      span.end = std::max(span.end, signal.span.end);
      if (!signal.revealed.empty()) decoded += (decoded.empty() ? "" : "\n") + signal.revealed;
      const std::pair reason(signal.id, signal.explanation);
      if (std::ranges::count(passage->signals, reason) == 0) passage->signals.push_back(reason);
    }
    passage->text = shown(masked(text, with_context(span, text), secrets), detector);
    passage->decoded = shown(decoded, detector);
  }
  return passages;
}

}  // namespace ecluse::scan
