#pragma once

#include <span>
#include <vector>

#include "inference/network.h"

namespace ecluse::inference {

// The forward pass, with the memory that it works in. One thread uses it at a time.
class Pass {
 public:
  explicit Pass(const Network& network);
  static double bytes_for(const Network& network, std::size_t tokens);

  // The ids are within the vocabulary, and their number within the longest input.
  Result<std::vector<float>> run(std::span<const TokenId> ids);

 private:
  Result<> reserve();
  Result<> embed(std::span<const TokenId> ids);
  Result<> convolve(std::size_t first, std::size_t rows);
  Result<> project(const Layer& layer, const float* turns, std::size_t first, std::size_t rows);
  void attend(const Layer& layer, std::size_t window, std::size_t outputs);
  Result<> feed_forward(const Layer& layer, std::size_t first, std::size_t rows);
  Result<std::vector<float>> classify(std::size_t outputs);

  [[nodiscard]] float* state(std::size_t token) const {
    return states_.data() + token * model_.hidden;
  }
  // Queries are part 0, keys part 1 and values part 2.
  [[nodiscard]] float* packed(std::size_t part, std::size_t head, std::size_t token = 0) const;
  const float* input_to_half(const Norm& norm, std::size_t token);
  void add_output_of_half(const Norm& norm, std::size_t token, const float* output);

  const Network& network_;
  const Architecture& model_;
  const Kernels& kernels_;
  std::size_t tokens_ = 0;
  Block block_;
  Buffer<float> states_, attended_, convolved_, packed_, scores_, row_;
};

}  // namespace ecluse::inference
