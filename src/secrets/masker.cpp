#include "secrets/masker.h"

#include <algorithm>

#include "base/utf16.h"
#include "secrets/decodings.h"
#include "secrets/value_traits.h"

namespace ecluse::secrets {
namespace {

constexpr std::size_t kLargestProtectedFile = 16 * kMiB;
constexpr std::size_t kLongestLead = 64;

// Cuts the markers out of the findings, which makes masking idempotent.
std::vector<Vault::Hit> outside_markers(std::string_view text, std::span<const Finding> findings) {
  std::vector<Vault::Hit> hits;
  if (findings.empty()) return hits;
  std::vector<MarkerShape> markers = find_marker_shapes(text);
  std::erase_if(markers, [](const auto& shape) { return shape.form != MarkerShape::Form::kExact; });
  auto marker = markers.begin();
  for (const Finding& finding : findings) {
    Span rest = finding.span;
    while (marker != markers.end() && marker->span.end <= rest.begin) ++marker;
    const auto keep = [&](Span part) {
      if (part == finding.span || (part.begin < part.end && part.size() >= kShortestHunted)) {
        hits.push_back({part, finding.kind, true});
      }
    };
    for (auto inside = marker; inside != markers.end() && inside->span.begin < rest.end; ++inside) {
      keep({rest.begin, inside->span.begin});
      rest.begin = inside->span.end;
    }
    keep(rest);
  }
  return hits;
}

bool is_printable_ascii(char c) { return c >= ' ' && c <= '~'; }

}  // namespace

std::vector<Splice> to_splices(std::span<const Mask> masks) {
  std::vector<Splice> splices;
  splices.reserve(masks.size());
  for (const Mask& mask : masks) splices.push_back({mask.span, mask.marker.text()});
  return splices;
}

Result<std::unique_ptr<Masker>> Masker::open(const fs::path& state_folder,
                                             std::span<const config::SecretRule> extra_rules) {
  ECLUSE_ASSIGN(Detector detector, Detector::create(extra_rules));
  ECLUSE_ASSIGN(auto book, MarkerBook::open(state_folder));
  return std::unique_ptr<Masker>(new Masker(std::move(detector), std::move(book)));
}

void Masker::treat_as_public(const fs::path& workspace) {
  public_names_.assign(workspace.begin(), workspace.end());
}

bool Masker::is_huntable(std::string_view value) const {
  return is_distinctive(value) && std::ranges::find(public_names_, value) == public_names_.end();
}

// A value is often written encoded, as in a URL or a Kubernetes Secret, and used decoded.
void Masker::learn_stored(std::string_view value, std::string_view kind) {
  if (!is_huntable(value)) return;
  vault_.add(value, kind);
  for_each_decoding(value, kShortestHunted, [&](const Decoding& decoding) {
    const std::string_view decoded = trim(decoding.bytes());
    if (!is_distinctive(decoded) || !std::ranges::all_of(decoded, is_printable_ascii) ||
        decoding.origin({0, decoding.bytes().size()}) != std::vector{Span{0, value.size()}}) {
      return;
    }
    // Base64 holds plus signs of its own.
    if (contains(value, "+") && !contains(value, " ") && contains(decoded, " ")) return;
    vault_.add(decoded, kind);
    const std::string_view password = decoded.substr(decoded.find(':') + 1);
    if (kind == "basic-auth" && is_distinctive(password)) vault_.add(password, kind);
  });
}

void Masker::learn(std::string_view value, std::string_view kind) {
  if (vault_.bytes() < stored_bytes_ + kMostRemembered) {
    learn_stored(value, kind);
  } else {
    full_ = true;
  }
}

void Masker::learn_environment(const Environment& environment) {
  for (const auto& [name, value] : environment) detect(value, name);
}

void Masker::learn_key(std::string_view name, std::string_view value) {
  detect(value, name);
  learn_stored(trim(value), "stored-key");
}

Result<> Masker::learn_protected_file(const fs::path& path) {
  ECLUSE_ASSIGN(std::string bytes, read_file(path, kLargestProtectedFile));
  learn_protected_text(to_utf8(std::move(bytes)), path);
  return {};
}

Result<std::optional<std::string>> Masker::mask_protected_file(const fs::path& path) {
  ECLUSE_ASSIGN(std::string bytes, read_file(path, kLargestProtectedFile));
  const std::string text = to_utf8(std::move(bytes));
  // A binary key store cannot be read, so all of it counts as secret.
  if (text.find('\0') != std::string::npos) return "";
  ECLUSE_ASSIGN(const auto masks, masks_of_protected_text(text, path));
  if (masks.empty()) return std::nullopt;
  return splice(text, to_splices(masks));
}

Result<std::vector<Mask>> Masker::masks_of_protected_text(std::string_view text,
                                                          const fs::path& path) {
  return issue(text, locate(text, learn_protected_text(text, path)));
}

std::vector<Vault::Hit> Masker::learn_protected_text(std::string_view text, const fs::path& path) {
  const std::size_t before = vault_.bytes();
  const auto findings = detector_.find_in_protected_file(text, path.filename().native());
  std::vector<Vault::Hit> hits = outside_markers(text, findings);
  for (const Vault::Hit& hit : hits) {
    const std::string_view value = hit.span.of(text);
    learn_stored(value, hit.kind);
    if (is_huntable(value)) continue;
    const std::size_t reach = std::min(hit.span.begin, kLongestLead);
    std::string_view lead = text.substr(hit.span.begin - reach, reach);
    lead.remove_prefix(lead.rfind('\n') + 1);
    if (lead.starts_with("\xEF\xBB\xBF")) lead.remove_prefix(3);
    lead.remove_prefix(std::min(lead.find_first_not_of(" \t"), lead.size()));
    if (!lead.empty()) vault_.add({lead.data(), lead.size() + value.size()}, hit.kind, lead.size());
  }
  stored_bytes_ += vault_.bytes() - before;
  return hits;
}

std::vector<Vault::Hit> Masker::find(std::string_view text, std::string_view name) const {
  return outside_markers(text, detector_.find(text, name));
}

std::vector<Vault::Hit> Masker::detect(std::string_view text, std::string_view name) {
  std::vector<Vault::Hit> hits = find(text, name);
  for (const Vault::Hit& hit : hits) learn(hit.span.of(text), hit.kind);
  return hits;
}

std::vector<Vault::Hit> Masker::locate(std::string_view text,
                                       std::vector<Vault::Hit> detected) const {
  std::vector<Vault::Hit> hits = vault_.find(text);
  hits.insert(hits.end(), detected.begin(), detected.end());
  // Among hits that start together, the longest comes first and names the kind.
  std::ranges::stable_sort(hits, [](const Vault::Hit& a, const Vault::Hit& b) {
    return std::tuple(a.span.begin, b.span.end, b.whole) <
           std::tuple(b.span.begin, a.span.end, a.whole);
  });
  std::vector<Vault::Hit> merged;
  for (Vault::Hit hit : hits) {
    // A fragment may begin or end in the middle of a character.
    const auto continues = [&](std::size_t at) { return (text[at] & 0xC0) == 0x80; };
    for (int i = 0; i < 3 && !hit.whole; ++i) {
      if (hit.span.begin > 0 && continues(hit.span.begin)) --hit.span.begin;
      if (hit.span.end < text.size() && continues(hit.span.end)) ++hit.span.end;
    }
    if (merged.empty() || merged.back().span.end <= hit.span.begin) {
      merged.push_back(hit);
    } else {
      merged.back().span.end = std::max(merged.back().span.end, hit.span.end);
    }
  }
  return merged;
}

Result<std::vector<Mask>> Masker::issue(std::string_view text,
                                        std::span<const Vault::Hit> located) {
  std::vector<Mask> masks;
  if (located.empty()) return masks;
  std::vector<MarkerBook::Value> values;
  values.reserve(located.size());
  for (const Vault::Hit& hit : located) values.push_back({hit.span.of(text), hit.kind, hit.whole});
  ECLUSE_ASSIGN(std::vector<Marker> markers, book_->issue_all(values));
  masks.reserve(located.size());
  for (std::size_t i = 0; i < located.size(); ++i)
    masks.push_back({located[i].span, std::move(markers[i]), located[i].whole});
  return masks;
}

Result<std::vector<Mask>> Masker::masks(std::string_view text) {
  return issue(text, locate(text, detect(text)));
}

std::vector<Vault::Hit> Masker::peek(std::string_view text, std::string_view name) const {
  return locate(text, find(text, name));
}

std::optional<std::string_view> Masker::value_of(const MarkerBook::Entry& entry) const {
  for (const std::string_view value : vault_.values_of_size(entry.marker.length)) {
    if (book_->digest(value) == entry.value) return value;
  }
  return std::nullopt;
}

MaskedText Masker::redact(std::string_view text) {
  std::vector<Splice> splices;
  for (const Vault::Hit& hit : peek(text)) {
    const Result<Marker> marker = book_->issue({hit.span.of(text), hit.kind, hit.whole});
    splices.push_back({hit.span, marker ? marker->text() : "⟦secret⟧"});
  }
  return MaskedText(splice(text, splices));
}

}  // namespace ecluse::secrets
