#include "guard/sealed_envelope.h"

#include "base/json.h"
#include "injection/envelope.h"

namespace ecluse::guard {
namespace {

// Claude Code writes a server's instructions with "&lt;" for some of their "<".
std::string without_escaped_brackets(std::string_view text) {
  constexpr std::string_view kEscape = "&lt;";
  std::vector<Splice> splices;
  for (std::size_t at = 0; (at = text.find(kEscape, at)) != std::string_view::npos; ++at) {
    splices.push_back({{at, at + kEscape.size()}, "<"});
  }
  return splice(text, splices);
}

}  // namespace

std::string seal_envelope(const secrets::MarkerBook& book, std::string envelope) {
  const std::vector<injection::Envelope> found = injection::find_envelopes(envelope);
  if (found.size() != 1 || found[0].name_size < kNonceSize) return envelope;
  const auto number_it = [&](std::string_view nonce) {
    for (const std::size_t at : found[0].names) envelope.replace(at, kNonceSize, nonce);
  };
  number_it(std::string(kNonceSize, '0'));
  const Digest seal = book.hash_for("envelope")(without_escaped_brackets(envelope));
  number_it(to_hex(seal.bytes()).substr(0, kNonceSize));
  return envelope;
}

std::vector<Span> find_sealed_envelopes(const secrets::MarkerBook& book, std::string_view text) {
  std::vector<Span> sealed;
  for (const injection::Envelope& envelope : injection::find_envelopes(text)) {
    std::string whole(envelope.span.of(text));
    // It has line breaks of its own, unless it is escaped.
    if (!contains(whole, "\n")) {
      const std::string quoted = '"' + whole + '"';
      const auto string = json::Document::parse(quoted);
      if (!string) continue;
      whole = string->root().text();
    }
    const std::vector<injection::Envelope> found = injection::find_envelopes(whole);
    if (found.size() == 1 && found[0].name_size >= kNonceSize &&
        seal_envelope(book, whole) == whole) {
      sealed.push_back(envelope.span);
    }
  }
  return sealed;
}

}  // namespace ecluse::guard
