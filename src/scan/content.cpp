#include "scan/content.h"

#include <algorithm>
#include <iterator>
#include <span>

#include "injection/rules_files.h"
#include "paths/protected_files.h"
#include "scan/binary.h"
#include "scan/fingerprint.h"
#include "scan/passages.h"

namespace ecluse::scan {
namespace {

constexpr std::string_view kPrivateKeyKind = "private-key";
constexpr std::size_t kNone = std::string_view::npos;

// The lines that carry an allowing comment, in order, each with its line feed.
std::vector<Span> allowed_lines(std::string_view text) {
  std::vector<Span> lines;
  for (std::size_t at = 0; (at = text.find(":allow", at)) != kNone;) {
    const std::string_view before = text.substr(0, at++);
    if (!before.ends_with("ecluse") && !before.ends_with("gitleaks")) continue;
    at = std::min(text.find('\n', at), text.size() - 1) + 1;
    lines.push_back({before.rfind('\n') + 1, at});
  }
  return lines;
}

// A key's own lines cannot hold a comment. Its END line can, and so can its BEGIN line or the
// one that opens the string.
Span with_key_frame(Span body, std::string_view text) {
  for (int line = 0; line < 2 && body.begin > 0; ++line) {
    const std::size_t previous_end = text.rfind('\n', body.begin - 1);
    body.begin = previous_end == kNone ? 0 : previous_end;
  }
  body.end = std::min(text.find('\n', body.end), text.size()) + 2;
  return body;
}

bool touches(std::span<const Span> lines, Span span) {
  const auto line = std::ranges::upper_bound(lines, span.begin, {}, &Span::end);
  return line != lines.end() && line->overlaps(span);
}

// The detector gives a private key line by line, and a person wants to hear of it once.
std::size_t parts_of_first(std::span<const secrets::Finding> found, std::string_view text) {
  constexpr std::size_t kLongestGap = 80;  // Line end, indentation and quotes.
  std::size_t parts = 1;
  for (; parts < found.size(); ++parts) {
    if (found[0].kind != kPrivateKeyKind || found[parts].kind != kPrivateKeyKind) break;
    const Span gap{found[parts - 1].span.end, found[parts].span.begin};
    if (gap.size() > kLongestGap || contains(gap.of(text), "-----")) break;
  }
  return parts;
}

Finding finding_in(const Input& input, std::string_view kind) {
  return {.path = input.path,
          .workspace_path = input.workspace_path,
          .kind = kind,
          .in_protected_file = input.is_protected};
}

}  // namespace

Input Input::file(const std::string& path) {
  return {path, path, paths::ProtectedFiles::classify_name(path).has_value(), Form::kFile,
          injection::is_rules_file(path)};
}

Input Input::message(std::string_view path) {
  return {std::string(path), std::string(path), false, Form::kMessage};
}

Result<> ContentScanner::scan(const Input& input, const Read& read, Report& report) {
  ECLUSE_TRY(window_.open(read));
  const bool for_secrets = search_->for_secrets && !input.is_ignored;
  const bool binary = input.form == Input::Form::kFile && is_binary(window_.text());
  // A few control bytes must not hide a document that an agent reads all the same.
  const bool is_document = binary && search_->for_injections &&
                           (input.is_rules || lowercase(input.path).ends_with(".md"));
  if (for_secrets && input.is_protected && is_binary_private_key(window_.text())) {
    Finding& key = report.findings.emplace_back(finding_in(input, kPrivateKeyKind));
    key.end.offset = window_.bytes_read();
    add_to_value(key, window_.text());
  } else if (binary && !is_document) {
    report.skip(Skipped::kBinary);
    return {};
  } else {
    overhang_ = 0;
    while (true) {
      ECLUSE_ASSIGN(const bool placed, window_.advance());
      if (!placed) break;
      ECLUSE_TRY(scan_window(input, for_secrets && !binary, report.findings));
    }
  }
  ++(input.form == Input::Form::kMessage ? report.messages : report.files);
  report.bytes += window_.bytes_read();
  return {};
}

Result<> ContentScanner::scan_text(const Input& input, std::string_view text, Report& report) {
  const Read read = [&](char* buffer, std::size_t size) {
    const std::size_t copied = text.copy(buffer, size);
    text.remove_prefix(copied);
    return copied;
  };
  return scan(input, read, report);
}

std::vector<secrets::Finding> ContentScanner::detect(const Input& input) const {
  const std::string_view text = window_.text();
  auto found = input.is_protected
                   ? search_->detector.find_in_protected_file(text, input.workspace_path)
                   : search_->detector.find(text);
  if (search_->find_markers) {
    for (const Span span : search_->find_markers(text)) found.push_back({span, kMarkerKind});
    std::ranges::stable_sort(found, {}, [](const auto& one) { return one.span.begin; });
  }
  return found;
}

Result<> ContentScanner::scan_window(const Input& input, bool for_secrets,
                                     std::vector<Finding>& findings) {
  std::vector<Unplaced> found = for_secrets ? find_secrets(input) : std::vector<Unplaced>();
  if (search_->for_injections) {
    ECLUSE_ASSIGN(std::vector<Unplaced> injections, find_injections(input));
    std::ranges::move(injections, std::back_inserter(found));
    std::ranges::stable_sort(found, {}, [](const Unplaced& one) { return one.span.begin; });
  }
  for (auto& [span, finding] : found) {
    finding.start = window_.locate(span.begin);
    finding.end = window_.locate_ahead(span.end);
    findings.push_back(std::move(finding));
  }
  return {};
}

std::vector<ContentScanner::Unplaced> ContentScanner::find_secrets(const Input& input) {
  const std::string_view text = window_.text();
  const Span own = window_.own();
  const std::vector<secrets::Finding> found = detect(input);
  const std::vector<Span> allowed =
      found.empty() ? std::vector<Span>() : allowed_lines(lowercase(text));

  std::vector<Unplaced> findings;
  std::size_t reported_to = own.begin + overhang_;
  for (std::span rest = found; !rest.empty() && rest.front().span.begin < own.end;) {
    const std::span parts = rest.first(parts_of_first(rest, text));
    rest = rest.subspan(parts.size());
    const Span span{parts.front().span.begin, parts.back().span.end};
    if (span.begin < reported_to) continue;
    reported_to = span.end;

    Finding finding = finding_in(input, parts.front().kind);
    for (const secrets::Finding& part : parts) add_to_value(finding, part.span.of(text));
    const bool is_block = contains(span.of(text), "\n");
    finding.allowed_inline = touches(allowed, is_block ? with_key_frame(span, text) : span);
    findings.push_back({span, std::move(finding)});
  }
  overhang_ = std::max(reported_to, own.end) - own.end;
  return findings;
}

Result<std::vector<ContentScanner::Unplaced>> ContentScanner::find_injections(
    const Input& input) const {
  using injection::Source;
  const std::string_view text = window_.text();
  const Span own = window_.own();
  const injection::Verdict verdict = search_->for_injections->inspect(
      text, input.is_rules ? Source::kRules : Source::kContent, {search_->model_threads});
  if (verdict.failure) return tl::unexpected(*verdict.failure);
  const auto passages = verdict.flagged()
                            ? passages_of(verdict, text, detect(input), search_->detector)
                            : std::vector<std::shared_ptr<const Passage>>(verdict.signals.size());

  std::vector<Unplaced> findings;
  for (std::size_t i = 0; i < passages.size(); ++i) {
    const injection::Signal& signal = verdict.signals[i];
    const bool seen_before =
        signal.span.begin < own.begin && signal.span.end <= own.begin + Window::kMargin;
    if (seen_before || signal.span.begin >= own.end) continue;
    Finding finding = finding_in(input, signal.id);
    finding.detector = input.is_rules ? Detector::kRules : Detector::kInjection;
    finding.explanation = signal.explanation;
    finding.passage = passages[i];
    if (finding.passage) {
      set_public_value(finding, finding.passage->text + finding.passage->decoded);
    } else {
      add_to_value(finding, signal.span.of(text));
    }
    findings.push_back(
        {{std::max(signal.span.begin, own.begin), signal.span.end}, std::move(finding)});
  }
  return findings;
}

}  // namespace ecluse::scan
