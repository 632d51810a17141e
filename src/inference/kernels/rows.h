#pragma once

#include "inference/kernels.h"
#include "inference/kernels/simd.h"

namespace ecluse::inference::ECLUSE_ISA {

inline void from_f16(const char* in, size_t n, float* out) {
  for_each_part(n, [=](Part part) {
    const Bits half = widen(part.load<Halves>(in));
    const Bits exponent = half & 0x7C00;
    const Bits normal = ((half & 0x7FFF) << 13) + (112 << 23);
    const auto subnormal = Bits(to_floats(Ints(half & 0x3FF)) * 0x1p-24F);
    const Bits size = exponent == 0 ? subnormal : exponent == 0x7C00 ? normal | 0x7F800000 : normal;
    part.store(out, size | (half & 0x8000) << 16);
  });
}

inline void from_bf16(const char* in, size_t n, float* out) {
  for_each_part(n, [=](Part part) { part.store(out, widen(part.load<Halves>(in)) << 16); });
}

inline void from_int8(const char* in, size_t n, float* out) {
  for_each_part(n, [=](Part part) {
    part.store(out, to_floats(Ints(widen(part.load<Bytes>(in)) << 24) >> 24));
  });
}

inline void from_int4(const char* in, size_t n, float* out) {
  for_each_part(n / 2, [=](Part part) {
    const auto bytes = Ints(widen(part.load<Bytes>(in)));
    const Floats low = to_floats((bytes & 15) - 8);
    const Floats high = to_floats((bytes >> 4) - 8);
    const size_t first_count = lesser(2 * part.count, kLanes);
    Part{2 * part.first, first_count}.store(out, zip<0>(low, high, AllLanes()));
    Part{2 * part.first + first_count, 2 * part.count - first_count}.store(
        out, zip<1>(low, high, AllLanes()));
  });
}

inline void scale_groups(float* row, size_t n, const float* scales, size_t groups) {
  const size_t size = n / groups;
  for (size_t group = 0; group < groups; ++group, row += size) {
    const float scale = scales[group];
    for_each_part(size, [=](Part part) { part.store(row, part.load(row) * scale); });
  }
}

inline bool is_finite(const float* row, size_t n) {
  Bits carries{};  // Only an exponent of all ones carries into the sign.
  for_each_part(n, [&](Part part) { carries |= (part.load<Bits>(row) & 0x7F800000) + 0x800000; });
  return sum_of(to_floats(Ints(carries >> 31))) == 0;
}

inline void to_bf16(const float* row, size_t n, char* out) {
  for_each_part(n, [=](Part part) {
    part.store(out, __builtin_convertvector(round_to_bf16(part.load(row)) >> 16, Halves));
  });
}

// One stage of the Hadamard transform within a vector, and those that follow it.
template <size_t kStep = kLanes / 2, size_t... kLane>
Floats mix_lanes(Floats v, std::index_sequence<kLane...> lanes) {
  if constexpr (kStep == 0) {
    return v;
  } else {
    const Floats signs = {((kLane & kStep) == 0 ? 1.0F : -1.0F)...};
    return mix_lanes<kStep / 2>(v * signs + __builtin_shufflevector(v, v, (kLane ^ kStep)...),
                                lanes);
  }
}

inline void spread(const float* row, size_t n, float* out) {
  constexpr size_t kVectors = 8;
  constexpr size_t kRun = kVectors * kLanes;
  // Signs with no pattern, or a row's mean would gather in one value.
  const Floats signs = to_floats(((Ints{} + 0x1D2B) >> lane_numbers(AllLanes()) & 1) * 2 - 1);
  const Floats scale = signs / __builtin_sqrtf(kRun);
  for (; n >= kRun; n -= kRun, row += kRun, out += kRun) {
    Floats run[kVectors];
#pragma GCC unroll 8
    for (size_t i = 0; i < kVectors; ++i)
      run[i] = mix_lanes(load(row + i * kLanes) * scale, AllLanes());
#pragma GCC unroll 3
    for (size_t step = 1; step < kVectors; step *= 2) {
#pragma GCC unroll 8
      for (size_t i = 0; i < kVectors; ++i) {
        if ((i & step) != 0) continue;
        const Floats other = run[i + step];
        run[i + step] = run[i] - other;
        run[i] += other;
      }
    }
#pragma GCC unroll 8
    for (size_t i = 0; i < kVectors; ++i) store(out + i * kLanes, run[i]);
  }
  for_each_part(n, [=](Part part) { part.store(out, part.load(row)); });
}

inline constexpr float kLeastRange = 1e-20F;  // So that a row of zeros can be divided by its range.

inline ByteScale to_unsigned_bytes(const float* row, size_t n, float largest_byte, char* out) {
  Floats low{};
  Floats high{};
  for_each_part(n, [&](Part part) {
    low = lesser(low, part.load(row));
    high = greater(high, part.load(row));
  });
  const float least = least_of(low);
  const float step = greater(kLeastRange, most_of(high) - least) / (largest_byte - 1);
  const float steps_per_unit = 1 / step;
  // Zero stays exact: most of a row can be near it, and would otherwise be rounded all one way.
  const float zero = kRounder - least * steps_per_unit;
  for_each_part(n, [=](Part part) {
    part.store(out, low_bytes(Bits(part.load(row) * steps_per_unit + zero)));
  });
  return {.least = (kRounder - zero) * step, .step = step};
}

inline float to_signed_bytes(const float* row, size_t n, char* out, float* sum) {
  Floats largest = splat(kLeastRange);
  for_each_part(n, [&](Part part) { largest = greater(largest, magnitude(part.load(row))); });
  const float step = most_of(largest) / 127;
  const float steps_per_unit = 1 / step;
  Floats total{};
  for_each_part(n, [&](Part part) {
    const Floats rounded = part.load(row) * steps_per_unit + kRounder;
    part.store(out, low_bytes(Bits(rounded)));
    total += rounded - kRounder;
  });
  *sum = sum_of(total) * step;
  return step;
}

inline void from_products(float* row, size_t n, ByteScale input, const float* steps,
                          const float* sums, const float* bias) {
  for_each_part(n, [=](Part part) {
    part.store(row, to_floats(part.load<Ints>(row)) * (part.load(steps) * input.step) +
                        (part.load(sums) * input.least + part.load(bias)));
  });
}

inline void add(float* row, const float* other, size_t n) {
  for_each_part(n, [=](Part part) { part.store(row, part.load(row) + part.load(other)); });
}

inline void multiply(float* row, const float* other, size_t n) {
  for_each_part(n, [=](Part part) { part.store(row, part.load(row) * part.load(other)); });
}

inline float dot(const float* row, const float* other, size_t n) {
  Floats total{};
  for_each_part(n, [&](Part part) { total += part.load(row) * part.load(other); });
  return sum_of(total);
}

inline void normalise(const float* row, size_t n, const float* gain, const float* bias,
                      float epsilon, float* out) {
  const float share = 1 / static_cast<float>(n);
  Floats total{};
  for_each_part(n, [&](Part part) { total += part.load(row); });
  const Floats mean = splat(sum_of(total) * share);
  Floats squares{};
  for_each_part(n, [&](Part part) {
    const Floats deviation = part.load(row, mean) - mean;
    squares += deviation * deviation;
  });
  const float scale = 1 / __builtin_sqrtf(sum_of(squares) * share + epsilon);
  for_each_part(n, [=](Part part) {
    part.store(out, (part.load(row) - mean) * scale * part.load(gain) + part.load(bias));
  });
}

inline void rotate(float* row, size_t n, const float* turns) {
  const size_t half = n / 2;
  for_each_part(half, [=](Part part) {
    const Floats x = part.load(row);
    const Floats y = part.load(row + half);
    part.store(row, x * part.load(turns) - y * part.load(turns + half));
    part.store(row + half, y * part.load(turns) + x * part.load(turns + half));
  });
}

// max(x, 0) - |x| * P(Z > |x|), where a polynomial is fitted to the tail's binary logarithm.
template <bool kRough>
Floats gelu(Floats x) {
  const Floats size = magnitude(x);
  const Floats tail =
      kRough ? polynomial(size, -1.00191487F, -1.13430935F, -0.494397515F, -0.0260057021F)
             : polynomial(size, -1.00001411F, -1.15091587F, -0.459759313F, -0.0520119901F,
                          0.00714977997F, -0.000481682798F);
  return greater(Floats{}, x) - size * power_of_two<kRough>(tail);
}

template <bool kRough>
Floats sigmoid(Floats x) {
  return 1 / (1 + power_of_two<kRough>(lesser(splat(60), x * -1.44269504F)));
}

template <bool kRough>
void activate(float* row, size_t n, Activation activation) {
  const auto apply = [=](auto function) {
    for_each_part(n, [=](Part part) { part.store(row, function(part.load(row))); });
  };
  switch (activation) {
    case Activation::kGelu:
      return apply([](Floats x) { return gelu<kRough>(x); });
    case Activation::kGeluTanh:
      return apply(
          [](Floats x) { return x * sigmoid<kRough>(1.59576912F * (x + 0.044715F * x * x * x)); });
    case Activation::kRelu:
      return apply([](Floats x) { return greater(Floats{}, x); });
    case Activation::kSilu:
      return apply([](Floats x) { return x * sigmoid<kRough>(x); });
    case Activation::kTanh:
      return apply([](Floats x) { return 2 * sigmoid<kRough>(2 * x) - 1; });
  }
}

}  // namespace ecluse::inference::ECLUSE_ISA
