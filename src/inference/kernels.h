#pragma once

#include <cstddef>
#include <cstdint>

// The encoder's vector code. It is written once, in kernels/, and compiled for each instruction
// set.
namespace ecluse::inference {

enum class Activation : std::uint8_t { kGelu, kGeluTanh, kRelu, kSilu, kTanh };

// A byte q stands for least + q * step.
struct ByteScale {
  float least = 0;
  float step = 0;
};

// Attention's operands are packed in 32-bit words, each one f32 or two bf16. They are padded with
// zeros to whole groups, of tokens and of a head's size.
inline constexpr std::size_t kGroup = 32;

// One head's part of each row of a matrix.
struct HeadRows {
  const float* data;
  std::size_t stride;
  std::size_t count;
  std::size_t size;
};

struct HeadAttention {
  std::size_t size;
  std::size_t tokens;
  std::size_t outputs;   // Only the first tokens' results may be wanted.
  std::size_t window;    // How far a token sees each way.
  const float* queries;  // Scaled so that a score is a power of two.
  const float* keys;
  const float* values;
  // DeBERTa's positions, or null. Column `reach + d` is multiplied by a token's query, or its key,
  // to give the bias towards the token that stands d places later.
  const float* distance_keys;
  const float* distance_queries;
  std::size_t reach;
  // With w = tokens in whole groups + 2 * kGroup: 2 * kGroup rows of w, and w more for DeBERTa.
  float* scratch;
  float* out;
  std::size_t out_stride;
};

struct AttentionKernels {
  std::size_t values_per_word;
  void (*pack_columns)(HeadRows rows, float scale, float* packed);  // Queries, keys and positions.
  void (*pack_values)(HeadRows rows, float* packed);
  void (*attend)(const HeadAttention& head);
};

// Each of these works on one row of `n` values, of any length and alignment.
struct Kernels {
  void (*from_f16)(const char* in, std::size_t n, float* out);
  void (*from_bf16)(const char* in, std::size_t n, float* out);
  void (*from_int8)(const char* in, std::size_t n, float* out);
  void (*from_int4)(const char* in, std::size_t n, float* out);
  void (*scale_groups)(float* row, std::size_t n, const float* scales, std::size_t groups);
  bool (*is_finite)(const float* row, std::size_t n);

  void (*to_bf16)(const float* row, std::size_t n, char* out);
  // A rotation, which keeps the products of rows. It shares an outlier among many values, so that
  // rounding to bytes does not wipe out the rest.
  void (*spread)(const float* row, std::size_t n, float* out);
  ByteScale (*to_unsigned_bytes)(const float* row, std::size_t n, float largest_byte, char* out);
  // Gives the step, and in `sum` the sum of the values that the bytes stand for.
  float (*to_signed_bytes)(const float* row, std::size_t n, char* out, float* sum);
  // Turns 32-bit sums of products of those two kinds of bytes into f32, in place.
  void (*from_products)(float* row, std::size_t n, ByteScale input, const float* steps,
                        const float* sums, const float* bias);

  void (*add)(float* row, const float* other, std::size_t n);
  void (*multiply)(float* row, const float* other, std::size_t n);
  float (*dot)(const float* row, const float* other, std::size_t n);
  void (*normalise)(const float* row, std::size_t n, const float* gain, const float* bias,
                    float epsilon, float* out);
  // Rotary positions: `turns` holds n / 2 cosines, then as many sines.
  void (*rotate)(float* row, std::size_t n, const float* turns);
  void (*activate)(float* row, std::size_t n, Activation activation);
  void (*activate_roughly)(float* row, std::size_t n, Activation activation);  // Within 2e-4.

  AttentionKernels f32_attention;
  AttentionKernels bf16_attention;  // Only for AVX-512 with bf16.
};

extern const Kernels kBaselineKernels;
extern const Kernels kAvx2Kernels;
extern const Kernels kAvx512Kernels;

}  // namespace ecluse::inference
