#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#ifdef __SSE2__
#include <immintrin.h>
#endif

// Vectors as wide as the instruction set that is being compiled for. Code in this folder calls no
// inline function from outside it: the linker would keep one copy, maybe one that needs AVX-512.
namespace ecluse::inference::ECLUSE_ISA {

using std::size_t;

#if defined(__AVX512F__)
inline constexpr size_t kLanes = 16;
#elif defined(__AVX2__)
inline constexpr size_t kLanes = 8;
#else
inline constexpr size_t kLanes = 4;
#endif

using Floats = float __attribute__((vector_size(4 * kLanes)));
using Ints = std::int32_t __attribute__((vector_size(4 * kLanes)));
using Bits = std::uint32_t __attribute__((vector_size(4 * kLanes)));
using Halves = std::uint16_t __attribute__((vector_size(2 * kLanes)));
using Bytes = std::uint8_t __attribute__((vector_size(kLanes)));
using AllLanes = std::make_index_sequence<kLanes>;

inline constexpr float kInfinity = __builtin_inff();

inline size_t round_up(size_t n, size_t unit) { return (n + unit - 1) / unit * unit; }
template <typename T>
T lesser(T a, T b) {
  return a < b ? a : b;
}
template <typename T>
T greater(T a, T b) {
  return a > b ? a : b;
}

#if defined(__AVX512F__)
inline Floats lesser(Floats a, Floats b) { return _mm512_maskz_min_ps(0xFFFF, a, b); }
inline Floats greater(Floats a, Floats b) { return _mm512_maskz_max_ps(0xFFFF, a, b); }
inline Bits widen(Bytes v) { return Bits(_mm512_maskz_cvtepu8_epi32(0xFFFF, __m128i(v))); }
inline Bits widen(Halves v) { return Bits(_mm512_maskz_cvtepu16_epi32(0xFFFF, __m256i(v))); }
inline Bytes low_bytes(Bits v) { return Bytes(_mm512_maskz_cvtepi32_epi8(0xFFFF, __m512i(v))); }
#elif defined(__AVX2__)
inline Floats lesser(Floats a, Floats b) { return _mm256_min_ps(a, b); }
inline Floats greater(Floats a, Floats b) { return _mm256_max_ps(a, b); }
inline Bits widen(Bytes v) {
  return Bits(_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(std::int64_t(v))));
}
inline Bits widen(Halves v) { return Bits(_mm256_cvtepu16_epi32(__m128i(v))); }
inline Bytes low_bytes(Bits v) {
  const auto low = Bits(_mm256_shuffle_epi8(__m256i(v), _mm256_set1_epi32(0x0C080400)));
  return Bytes(__builtin_shufflevector(low, low, 0, 4));
}
#else
inline Bits widen(Bytes v) { return __builtin_convertvector(v, Bits); }
inline Bits widen(Halves v) { return __builtin_convertvector(v, Bits); }
inline Bytes low_bytes(Bits v) { return __builtin_convertvector(v, Bytes); }
#endif

inline Floats splat(float value) { return value - Floats{}; }
inline Floats to_floats(Ints v) { return __builtin_convertvector(v, Floats); }
inline Floats magnitude(Floats v) { return Floats(Bits(v) & 0x7FFFFFFF); }
// The upper halves are the nearest bf16 values.
inline Bits round_to_bf16(Floats v) { return Bits(v) + 0x8000; }
// Adding this to a small number leaves the nearest integer in the lowest bits.
inline constexpr float kRounder = 0x1.8p23F;

template <size_t... kLane>
Ints lane_numbers(std::index_sequence<kLane...>) {
  return Ints{kLane...};
}

// Interleaves the first halves of two vectors, or the second ones.
template <size_t kHalf, typename V, size_t... kLane>
V zip(V a, V b, std::index_sequence<kLane...>) {
  return __builtin_shufflevector(a, b, (kHalf * kLanes / 2 + kLane / 2 + kLane % 2 * kLanes)...);
}

[[gnu::always_inline]] inline void transpose(Floats (&square)[kLanes]) {
#pragma GCC unroll 4
  for (size_t step = 1; step < kLanes; step *= 2) {
    Floats zipped[kLanes];
#pragma GCC unroll 8
    for (size_t i = 0; i < kLanes / 2; ++i) {
      zipped[2 * i] = zip<0>(square[i], square[i + kLanes / 2], AllLanes());
      zipped[2 * i + 1] = zip<1>(square[i], square[i + kLanes / 2], AllLanes());
    }
#pragma GCC unroll 16
    for (size_t i = 0; i < kLanes; ++i) square[i] = zipped[i];
  }
}

template <size_t kStep = kLanes / 2, typename Combine, size_t... kLane>
float reduce(Floats v, Combine combine, std::index_sequence<kLane...> lanes) {
  if constexpr (kStep == 0) {
    return v[0];
  } else {
    return reduce<kStep / 2>(combine(v, __builtin_shufflevector(v, v, (kLane ^ kStep)...)), combine,
                             lanes);
  }
}
inline float sum_of(Floats v) {
  return reduce(v, [](Floats a, Floats b) { return a + b; }, AllLanes());
}
inline float least_of(Floats v) {
  return reduce(v, [](Floats a, Floats b) { return lesser(a, b); }, AllLanes());
}
inline float most_of(Floats v) {
  return reduce(v, [](Floats a, Floats b) { return greater(a, b); }, AllLanes());
}

// `count` lanes' worth of a row, from its value number `first`. The other lanes read as `fill`.
struct Part {
  size_t first = 0;
  size_t count = kLanes;

  template <typename V = Floats>
  [[gnu::always_inline]] V load(const void* row, V fill = V{}) const {
    constexpr size_t kSize = sizeof(V) / kLanes;
    __builtin_memcpy(&fill, static_cast<const char*>(row) + first * kSize, count * kSize);
    return fill;
  }
  template <typename V>
  [[gnu::always_inline]] void store(void* row, V v) const {
    constexpr size_t kSize = sizeof(V) / kLanes;
    __builtin_memcpy(static_cast<char*>(row) + first * kSize, &v, count * kSize);
  }
};

inline Floats load(const float* from) { return Part().load(from); }
inline void store(float* to, Floats v) { Part().store(to, v); }

template <typename Visit>
[[gnu::always_inline]] inline void for_each_part(size_t n, Visit visit) {
  size_t first = 0;
#pragma GCC unroll 2
  for (; first + kLanes <= n; first += kLanes) visit(Part{first, kLanes});
  if (first < n) [[unlikely]]
    visit(Part{first, n % kLanes});
}

template <typename... Higher>
Floats polynomial(Floats x, float lowest, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return splat(lowest);
  } else {
    return polynomial(x, higher...) * x + lowest;
  }
}

// Two to the power of x, for x up to 127, with a relative error of 1e-7, or of 1e-4 if rough. It
// stops at 2^-60, short of the subnormal numbers that slow some processors.
template <bool kRough>
Floats power_of_two(Floats x) {
  x = greater(splat(-60), x);
  const Floats whole = x + kRounder;
  const Floats rest = x - (whole - kRounder);
  const Floats power =
      kRough ? polynomial(rest, 0.999928031F, 0.693261013F, 0.242611862F, 0.0551719137F)
             : polynomial(rest, 1.00000007F, 0.693146967F, 0.240221196F, 0.0555071328F,
                          0.0096755493F, 0.00132764946F);
  return Floats(Bits(power) + (Bits(whole) << 23));
}

}  // namespace ecluse::inference::ECLUSE_ISA
