#pragma once

#include "inference/kernels.h"
#include "inference/kernels/rows.h"
#include "inference/kernels/simd.h"

// Queries, keys and positions are packed in panels of kPanel tokens: all their first words, then
// all their second ones, and so on. Values are packed in rows, each word across two tokens if bf16.
namespace ecluse::inference::ECLUSE_ISA {

inline constexpr size_t kPanel = 2 * kLanes;
inline constexpr size_t kTileRows = kLanes == 16 ? 8 : 4;  // As many as the registers hold.

struct F32Words {
  static constexpr size_t kValues = 1;
  // `part(i)` is the vector that gives each word its value number i.
  static Floats pack(auto part) { return part(0); }
  static Floats multiply_add(Floats a, Floats b, Floats sum) { return a * b + sum; }
};

struct Bf16Words {
  static constexpr size_t kValues = 2;
  static Floats pack(auto part) {
    const Bits low = round_to_bf16(part(0)) >> 16;
    return Floats(low | (round_to_bf16(part(1)) & 0xFFFF0000));
  }
#ifdef __AVX512F__
  // In assembly, so that the compiler uses the extension nowhere else.
  static Floats multiply_add(Floats a, Floats b, Floats sum) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
  }
#endif
};

template <typename Words>
class Attention {
 public:
  static constexpr AttentionKernels kernels() {
    return {Words::kValues, pack_columns, pack_values, attend};
  }

 private:
  static constexpr size_t kValues = Words::kValues;
  using Tile = Floats[kTileRows][2];

  static size_t depth_of(size_t size) { return round_up(size, kGroup) / kValues; }

  [[gnu::always_inline]] static Floats padded(const HeadRows& rows, size_t row, size_t first) {
    if (row >= rows.count || first >= rows.size) [[unlikely]]
      return Floats{};
    const float* const from = rows.data + row * rows.stride + first;
    return first + kLanes <= rows.size ? load(from) : Part{0, rows.size % kLanes}.load(from);
  }

  static void pack_columns(HeadRows rows, float scale, float* packed) {
    const size_t depth = depth_of(rows.size);
    for (size_t row = 0; row < round_up(rows.count, kGroup); row += kLanes) {
      for (size_t word = 0; word < depth; word += kLanes) {
        Floats square[kLanes];
        for (size_t i = 0; i < kLanes; ++i) {
          square[i] = Words::pack([&](size_t part) {
            return padded(rows, row + i, word * kValues + part * kLanes) * scale;
          });
        }
        transpose(square);
        float* const to = packed + column_offset(row, depth) + word * kPanel;
#pragma GCC unroll 16
        for (size_t i = 0; i < kLanes; ++i) store(to + i * kPanel, square[i]);
      }
    }
  }

  static void pack_values(HeadRows rows, float* packed) {
    const size_t width = round_up(rows.size, kGroup);
    for (size_t word = 0; word < round_up(rows.count, kGroup) / kValues; ++word) {
      const size_t row = word / kLanes * kLanes * kValues + word % kLanes;
      for (size_t first = 0; first < width; first += kLanes) {
        store(packed + word * width + first,
              Words::pack([&](size_t part) { return padded(rows, row + part * kLanes, first); }));
      }
    }
  }

  static size_t column_offset(size_t token, size_t depth) {
    return token / kPanel * kPanel * depth + token % kPanel;
  }

  [[gnu::always_inline]] static void multiply_tile(const float* left, size_t row_stride,
                                                   size_t word_stride, const float* right,
                                                   size_t right_stride, size_t depth, Tile& tile) {
#pragma GCC unroll 8
    for (auto& row : tile) row[0] = row[1] = Floats{};
    for (size_t word = 0; word < depth; ++word, left += word_stride, right += right_stride) {
      const Floats first = load(right);
      const Floats second = load(right + kLanes);
#pragma GCC unroll 8
      for (size_t row = 0; row < kTileRows; ++row) {
        const Floats factor = splat(left[row * row_stride]);
        tile[row][0] = Words::multiply_add(factor, first, tile[row][0]);
        tile[row][1] = Words::multiply_add(factor, second, tile[row][1]);
      }
    }
  }

  // The products of kTileRows packed tokens with each of `count` others.
  static void multiply_columns(const float* tokens, const float* others, size_t count, size_t depth,
                               float* out, size_t stride) {
    for (size_t column = 0; column < count; column += kPanel) {
      Tile tile;
      multiply_tile(tokens, 1, kPanel, others + column * depth, kPanel, depth, tile);
#pragma GCC unroll 8
      for (size_t row = 0; row < kTileRows; ++row) {
        store(out + row * stride + column, tile[row][0]);
        store(out + row * stride + column + kLanes, tile[row][1]);
      }
    }
  }

  // The biases of kTileRows tokens towards the first `count`. A token's row starts at band_shift().
  static void multiply_band(const HeadAttention& head, const float* tokens, size_t token,
                            const float* distances, size_t count, float* out, size_t stride) {
    const size_t depth = depth_of(head.size);
    const size_t first = head.reach - token / kGroup * kGroup - kGroup;
    multiply_columns(tokens + column_offset(token, depth), distances + first * depth,
                     count + kGroup, depth, out, stride);
  }
  static size_t band_shift(size_t token) { return kGroup - token % kGroup; }

  // What the keys' content makes of the queries' positions, as a row for each query.
  static void bias_from_keys(const HeadAttention& head, float* band, float* bias, size_t stride) {
    const size_t queries = round_up(head.outputs, kGroup);
    for (size_t key = 0; key < round_up(head.tokens, kGroup); key += kLanes) {
      for (size_t i = 0; i < kLanes; i += kTileRows) {
        multiply_band(head, head.keys, key + i, head.distance_queries, queries, band + i * stride,
                      stride);
      }
      for (size_t query = 0; query < queries; query += kLanes) {
        Floats square[kLanes];
#pragma GCC unroll 16
        for (size_t i = 0; i < kLanes; ++i)
          square[i] = load(band + i * stride + band_shift(key) - i + query);
        transpose(square);
#pragma GCC unroll 16
        for (size_t i = 0; i < kLanes; ++i) store(bias + (query + i) * stride + key, square[i]);
      }
    }
  }

  // Leaves only the scores in [begin, end).
  static void mask(float* scores, size_t count, size_t begin, size_t end) {
    const auto apply = [=](size_t first) {
      const Ints key = lane_numbers(AllLanes()) + static_cast<int>(first);
      const Ints seen = (key >= static_cast<int>(begin)) & (key < static_cast<int>(end));
      store(scores + first, seen ? load(scores + first) : splat(-kInfinity));
    };
    for (size_t first = 0; first < begin; first += kLanes) apply(first);
    for (size_t first = end / kLanes * kLanes; first < count && end < count; first += kLanes)
      apply(first);
  }

  // Replaces a row of scores with packed weights, and gives their sum.
  static float weigh(float* scores, size_t count) {
    Floats most = splat(-kInfinity);
    for (size_t key = 0; key < count; key += kPanel) {
      most = greater(most, greater(load(scores + key), load(scores + key + kLanes)));
    }
    const float top = most_of(most);
    Floats total{};
    const size_t words = count / kValues;
#pragma GCC unroll 2
    for (size_t word = 0; word < words; word += kLanes) {
      store(scores + word, Words::pack([&](size_t part) {
              const Floats weight =
                  power_of_two<(kValues == 2)>(load(scores + word * kValues + part * kLanes) - top);
              total += weight;
              return weight;
            }));
    }
    return sum_of(total);
  }

  static void attend(const HeadAttention& head) {
    const size_t depth = depth_of(head.size);
    const size_t width = round_up(head.size, kGroup);
    // An odd number of cache lines, so that rows do not evict each other.
    const size_t stride = round_up(head.tokens, kGroup) + kGroup + 16;
    float* const scores = head.scratch;
    float* const band = scores + kGroup * stride;
    float* const bias = band + kGroup * stride;
    if (head.distance_queries != nullptr) bias_from_keys(head, band, bias, stride);

    const auto first_seen = [&](size_t query) { return query - lesser(query, head.window); };
    const auto end_seen = [&](size_t query) {
      return lesser(head.tokens, query + head.window + 1);
    };
    for (size_t top = 0; top < head.outputs; top += kTileRows) {
      const size_t rows = lesser(kTileRows, head.outputs - top);
      const size_t first = first_seen(top) / kPanel * kPanel;
      const size_t count = round_up(end_seen(top + rows - 1), kPanel) - first;
      multiply_columns(head.queries + column_offset(top, depth), head.keys + first * depth, count,
                       depth, scores, stride);
      if (head.distance_keys != nullptr)
        multiply_band(head, head.queries, top, head.distance_keys, first + count, band, stride);

      float totals[kTileRows];
      for (size_t row = 0; row < rows; ++row) {
        const size_t query = top + row;
        float* const own = scores + row * stride;
        if (head.distance_keys != nullptr)
          add(own, band + row * stride + band_shift(query) + first, count);
        if (head.distance_queries != nullptr) add(own, bias + query * stride + first, count);
        mask(own, count, first_seen(query) - first, end_seen(query) - first);
        totals[row] = weigh(own, count);
      }

      for (size_t column = 0; column < head.size; column += kPanel) {
        Tile tile;
        multiply_tile(scores, stride, 1, head.values + first * depth + column, width,
                      count / kValues, tile);
        float sums[kTileRows][kPanel];
#pragma GCC unroll 8
        for (size_t row = 0; row < kTileRows; ++row) {
          store(sums[row], tile[row][0]);
          store(sums[row] + kLanes, tile[row][1]);
        }
        for (size_t row = 0; row < rows; ++row) {
          float* const out = head.out + (top + row) * head.out_stride + column;
          const float share = 1 / totals[row];
          for_each_part(lesser(kPanel, head.size - column),
                        [&](Part part) { part.store(out, part.load(sums[row]) * share); });
        }
      }
    }
  }
};

}  // namespace ecluse::inference::ECLUSE_ISA
