#pragma once

#include <map>
#include <optional>
#include <vector>

#include "inference/architecture.h"
#include "inference/matmul.h"
#include "inference/tensors.h"

namespace ecluse::inference {

// An absent one has no gain.
struct Norm {
  std::vector<float> gain, bias;
};

struct Linear {
  const Matmul* matmul = nullptr;
  Precision precision = Precision::kF32;
  std::size_t inputs = 0, outputs = 0;
  float largest_row_byte = 0;
  Buffer<char> packed;
  std::vector<float> bias;
  std::vector<float> steps, sums;  // In int8, of each output's weights.
};

// Rows on their way through a Linear. `put` and `take` handle one row, while it is in the cache.
class Block {
 public:
  explicit Block(const Kernels& kernels) : kernels_(&kernels) {}

  Result<> reserve(std::size_t widest_row);
  void put(const Linear& linear, std::size_t row, const float* values);
  Result<> multiply(const Linear& linear, std::size_t rows);
  // Once for each row. The results lie one after another until the next multiplication.
  float* take(const Linear& linear, std::size_t row);

 private:
  const Kernels* kernels_;
  Buffer<char> in_, scratch_;
  Buffer<float> spread_, out_;
  ByteScale scales_[kBlockRows];
};

struct Layer {
  Linear query_key_value, attention_out, widen, narrow;
  Norm attention_norm, feed_forward_norm;
  Buffer<float> distance_keys, distance_queries;  // Packed, head after head.
};

// A model's weights, ready to run. The embeddings stay in the file.
struct Network {
  // Errors are about the weights, and do not name their file.
  static Result<Network> load(Architecture architecture, const Processor& processor,
                              const ModelFiles& files, const Options& options);

  // The words that one head of one token takes when packed.
  [[nodiscard]] std::size_t packed_head() const {
    return round_up(model.head_size(), kGroup) / attention->values_per_word;
  }
  // Distances are packed for this many places each way.
  [[nodiscard]] std::size_t reach() const { return round_up(model.longest_input, kGroup) + kGroup; }
  // Turns a query's product with a key into a power of two.
  [[nodiscard]] float score_scale() const;
  [[nodiscard]] std::size_t widest_row() const;
  void normalise(const Norm& norm, const float* row, float* out) const;

  Architecture model;
  const Kernels* kernels = nullptr;
  const AttentionKernels* attention = nullptr;
  Precision precision = Precision::kF32;

  std::map<std::tuple<std::size_t, std::size_t, Precision>, std::unique_ptr<Matmul>> matmuls;
  Tensor words;
  std::optional<Tensor> positions;
  std::vector<float> token_type;
  std::vector<float> local_turns,
      global_turns;  // For each position, as Kernels::rotate takes them.
  Norm embedding_norm, convolution_norm, final_norm, head_norm;
  std::vector<Layer> layers;
  std::optional<Linear> convolution, head;
  std::vector<float> classifier, classifier_bias;
};

}  // namespace ecluse::inference
