#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "inference/kernels.h"

namespace ecluse::inference {

enum class Pooling : std::uint8_t { kFirstToken, kMean, kNone };

// What the tensors are called, less ".weight" and ".bias". An empty name is a part that is absent.
struct TensorNames {
  std::string words, positions, token_types, embedding_norm;
  std::string layer;  // What follows is within a layer, after its number.
  std::vector<std::string> query_key_value;
  std::string attention_out, attention_norm, widen, narrow, feed_forward_norm;
  std::string distance_query, distance_key;
  std::string distances, distance_norm, convolution, convolution_norm;  // Outside again.
  std::string final_norm, head, head_norm, classifier;
};

// DeBERTa's relative positions.
struct Distances {
  std::size_t span = 0;  // There are twice as many embeddings.
  std::size_t longest = 0;
  bool bucketed = false;

  // The embedding for a query that stands `distance` places after its key.
  [[nodiscard]] std::size_t embedding_of(std::ptrdiff_t distance) const;
};

// What config.json says, in the terms that all the supported families share.
struct Architecture {
  // Errors do not name the file.
  static Result<Architecture> parse(std::string_view text);

  [[nodiscard]] std::size_t head_size() const { return hidden / heads; }

  TensorNames names;
  std::size_t vocabulary = 0, hidden = 0, heads = 0, layers = 0, intermediate = 0;
  std::size_t positions = 0, token_types = 0, longest_input = 0;
  float epsilon = 0;
  Activation activation = Activation::kGelu;
  bool norm_first = false;  // Before each half of a layer, and not after it.
  bool gated = false;
  bool attention_bias = true, feed_forward_bias = true, norm_bias = true, head_bias = true;
  float score_divisor = 1;  // Beside the head's size, under the square root.

  std::optional<std::size_t> padding_id;  // RoBERTa counts positions from here, skipping padding.
  Distances distances;
  std::size_t convolution_size = 0;  // DeBERTa-v2 has one beside its first layer.
  Activation convolution_activation = Activation::kTanh;
  std::vector<bool> local_layers;  // ModernBERT's, with the next three.
  std::size_t local_window = 0;
  float local_theta = 0, global_theta = 0;

  Pooling pooling = Pooling::kFirstToken;
  Activation head_activation = Activation::kTanh;
  std::vector<std::string> labels;
};

}  // namespace ecluse::inference
