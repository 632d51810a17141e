#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "inference/kernels.h"

namespace ecluse::inference {

enum class Storage : std::uint8_t { kF32, kF16, kBf16, kInt8, kInt4 };

// A matrix or vector of weights, left where the file has it, at any alignment.
struct Tensor {
  std::string name;
  std::size_t rows = 0;
  std::size_t columns = 0;
  Storage storage = Storage::kF32;
  std::string_view bytes;
  // Integers have a scale for each group of consecutive columns in each row.
  std::size_t groups = 0;
  Storage scale_storage = Storage::kF32;
  std::string_view scales;

  // A value that is not finite is an error.
  Result<> read_row(const Kernels& kernels, std::size_t row, float* out) const;
};

// The index of a safetensors file, checked against the file. Errors do not name the file.
class Tensors {
 public:
  static Result<Tensors> parse(std::string_view file);

  [[nodiscard]] bool contains(const std::string& name) const { return entries_.contains(name); }
  [[nodiscard]] Result<Tensor> find(const std::string& name,
                                    const std::vector<std::size_t>& shape) const;

 private:
  struct Entry {
    std::string type;
    std::vector<std::size_t> shape;
    std::string_view bytes;
  };

  std::map<std::string, Entry> entries_;
};

}  // namespace ecluse::inference
