#pragma once

#include <cstddef>
#include <memory>

#include "base/error.h"
#include "inference/buffer.h"
#include "inference/kernels.h"
#include "inference/model.h"

// All that is asked of oneDNN. It is loaded on first use, and works on the calling thread.
namespace ecluse::inference {

// What this processor can do, within ONEDNN_MAX_CPU_ISA.
struct Processor {
  static Result<Processor> find();

  const Kernels* kernels = nullptr;
  bool has_bf16 = false;
  bool has_int8 = false;
  // Without VNNI two products are summed in 16 bits, which rows of 8 bits would overflow.
  // Weights keep their 8 bits, since an error in them shifts every result the same way.
  float largest_row_byte = 0;
};

// Rows are multiplied in blocks that stay in the cache, of whole steps, so few primitives are made.
inline constexpr std::size_t kBlockRows = 128;
inline constexpr std::size_t kRowStep = 8;

constexpr std::size_t value_size(Precision precision) {
  if (precision == Precision::kF32) return 4;
  return precision == Precision::kBf16 ? 2 : 1;
}

// Multiplies by matrices of one shape. In int8 the rows are unsigned, the weights signed and the
// results 32-bit integers; otherwise the results are f32.
class Matmul {
 public:
  static Result<std::unique_ptr<Matmul>> create(std::size_t inputs, std::size_t outputs,
                                                Precision precision);
  virtual ~Matmul() = default;

  // `weights` holds a row for each output.
  [[nodiscard]] virtual Result<Buffer<char>> pack(const char* weights) const = 0;
  // Takes at most kBlockRows. It reads and writes on to the next whole step.
  virtual Result<> multiply(const void* rows, std::size_t count, const Buffer<char>& packed,
                            float* out, Buffer<char>& scratch) const = 0;
};

}  // namespace ecluse::inference
