#pragma once

#include <emmintrin.h>

#include <cstdint>
#include <cstring>
#include <string_view>

// Sixteen bytes at a time. Comparing them gives all ones in each byte that passes.
namespace ecluse {

using Bytes = signed char __attribute__((vector_size(16)));

inline Bytes load_bytes(const char* from) {
  Bytes bytes;
  std::memcpy(&bytes, from, sizeof bytes);
  return bytes;
}

inline Bytes between(Bytes bytes, signed char low, signed char high) {
  return (bytes >= low) & (bytes <= high);
}

[[gnu::always_inline]] inline Bytes among(Bytes bytes, std::string_view characters) {
  Bytes found{};
#pragma GCC unroll 8
  for (const char c : characters) found |= bytes == static_cast<signed char>(c);
  return found;
}

inline Bytes are_letters(Bytes bytes) { return between(bytes | 0x20, 'a', 'z'); }

// A bit for each byte that passed.
inline std::uint64_t bits_of(Bytes passed) {
  return static_cast<std::uint16_t>(_mm_movemask_epi8(reinterpret_cast<__m128i>(passed)));
}

}  // namespace ecluse
