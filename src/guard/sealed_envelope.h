#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "secrets/marker_book.h"

// Text that `ecluse mcp` has wrapped may pass a gateway next, even that of another process. Its
// envelope's number is a keyed hash of the whole envelope, so nobody else can make or alter one.
namespace ecluse::guard {

inline constexpr std::size_t kNonceSize = 12;

// `envelope` is all that injection::wrap made of a text, with any nonce of that size.
std::string seal_envelope(const secrets::MarkerBook& book, std::string envelope);

// In order. An agent may have put one into a JSON string.
std::vector<Span> find_sealed_envelopes(const secrets::MarkerBook& book, std::string_view text);

}  // namespace ecluse::guard
