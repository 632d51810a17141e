#include "inference/pass.h"

#include <algorithm>

namespace ecluse::inference {
namespace {

using std::size_t;

size_t packed_words(const Network& network, size_t tokens) {
  return 3 * network.model.heads * round_up(tokens, kGroup) * network.packed_head();
}

size_t score_floats(const Network& network, size_t tokens) {
  const size_t width = round_up(tokens, kGroup) + 2 * kGroup;
  return width * (2 * kGroup + (network.model.distances.span > 0 ? width : 0));
}

// Calls `visit(first, rows)` for blocks that are about equal, and start on whole groups.
Result<> for_each_block(size_t count, const auto& visit) {
  const size_t blocks = round_up(count, kBlockRows) / kBlockRows;
  const size_t size = round_up(round_up(count, blocks) / blocks, kGroup);
  for (size_t first = 0; first < count; first += size)
    ECLUSE_TRY(visit(first, std::min(size, count - first)));
  return {};
}

}  // namespace

Pass::Pass(const Network& network)
    : network_(network), model_(network.model), kernels_(*network.kernels), block_(kernels_) {}

double Pass::bytes_for(const Network& network, size_t tokens) {
  return 4.0 *
         static_cast<double>(3 * tokens * network.model.hidden + packed_words(network, tokens) +
                             score_floats(network, tokens) + 2 * kBlockRows * network.widest_row());
}

Result<> Pass::reserve() {
  const size_t room = std::min(round_up(tokens_, kBlockRows), model_.longest_input);
  ECLUSE_TRY(block_.reserve(network_.widest_row()));
  ECLUSE_TRY(states_.reserve(room * model_.hidden));
  ECLUSE_TRY(attended_.reserve(room * model_.hidden));
  ECLUSE_TRY(packed_.reserve(packed_words(network_, room)));
  ECLUSE_TRY(scores_.reserve(score_floats(network_, room)));
  if (network_.convolution) ECLUSE_TRY(convolved_.reserve(room * model_.hidden));
  return row_.reserve(network_.widest_row());
}

float* Pass::packed(size_t part, size_t head, size_t token) const {
  return packed_.data() +
         ((3 * head + part) * round_up(tokens_, kGroup) + token) * network_.packed_head();
}

const float* Pass::input_to_half(const Norm& norm, size_t token) {
  if (!model_.norm_first) return state(token);
  network_.normalise(norm, state(token), row_.data());
  return row_.data();
}

void Pass::add_output_of_half(const Norm& norm, size_t token, const float* output) {
  kernels_.add(state(token), output, model_.hidden);
  if (!model_.norm_first) network_.normalise(norm, state(token), state(token));
}

Result<> Pass::embed(std::span<const TokenId> ids) {
  size_t next_position = model_.padding_id ? *model_.padding_id + 1 : 0;
  for (size_t token = 0; token < tokens_; ++token) {
    const auto id = static_cast<size_t>(ids[token]);
    ECLUSE_TRY(network_.words.read_row(kernels_, id, state(token)));
    if (network_.positions) {
      ECLUSE_TRY(network_.positions->read_row(
          kernels_, id == model_.padding_id ? id : next_position++, row_.data()));
      kernels_.add(state(token), row_.data(), model_.hidden);
    }
    if (!network_.token_type.empty())
      kernels_.add(state(token), network_.token_type.data(), model_.hidden);
    network_.normalise(network_.embedding_norm, state(token), state(token));
  }
  return {};
}

Result<> Pass::convolve(size_t first, size_t rows) {
  const Linear& linear = *network_.convolution;
  const size_t taps = model_.convolution_size;
  for (size_t i = 0; i < rows; ++i) {
    for (size_t tap = 0; tap < taps; ++tap) {
      const size_t token =
          first + i + tap - taps / 2;  // Before the first, it wraps to beyond the last.
      for (size_t channel = 0; channel < model_.hidden; ++channel) {
        row_.data()[channel * taps + tap] = token < tokens_ ? state(token)[channel] : 0;
      }
    }
    block_.put(linear, i, row_.data());
  }
  ECLUSE_TRY(block_.multiply(linear, rows));
  for (size_t i = 0; i < rows; ++i) {
    float* const row = block_.take(linear, i);
    kernels_.activate(row, model_.hidden, model_.convolution_activation);
    std::copy_n(row, model_.hidden, convolved_.data() + (first + i) * model_.hidden);
  }
  return {};
}

Result<> Pass::project(const Layer& layer, const float* turns, size_t first, size_t rows) {
  const Linear& linear = layer.query_key_value;
  const size_t size = model_.head_size();
  for (size_t i = 0; i < rows; ++i)
    block_.put(linear, i, input_to_half(layer.attention_norm, first + i));
  ECLUSE_TRY(block_.multiply(linear, rows));
  for (size_t group = 0; group < rows; group += kGroup) {
    const size_t count = std::min(kGroup, rows - group);
    const float* start = nullptr;
    for (size_t i = group; i < group + count; ++i) {
      float* const row = block_.take(linear, i);
      if (i == group) start = row;
      for (size_t head = 0; turns != nullptr && head < 2 * model_.heads; ++head) {
        kernels_.rotate(row + head * size, size, turns + (first + i) * size);
      }
    }
    for (size_t head = 0; head < model_.heads; ++head) {
      const auto part = [&](size_t number) {
        return HeadRows{start + number * model_.hidden + head * size, linear.outputs, count, size};
      };
      network_.attention->pack_columns(part(0), network_.score_scale(),
                                       packed(0, head, first + group));
      network_.attention->pack_columns(part(1), 1, packed(1, head, first + group));
      network_.attention->pack_values(part(2), packed(2, head, first + group));
    }
  }
  return {};
}

void Pass::attend(const Layer& layer, size_t window, size_t outputs) {
  for (size_t head = 0; head < model_.heads; ++head) {
    const auto part_of = [&](const Buffer<float>& table) {
      return table.data() != nullptr
                 ? table.data() + head * 2 * network_.reach() * network_.packed_head()
                 : nullptr;
    };
    network_.attention->attend({.size = model_.head_size(),
                                .tokens = tokens_,
                                .outputs = outputs,
                                .window = window,
                                .queries = packed(0, head),
                                .keys = packed(1, head),
                                .values = packed(2, head),
                                .distance_keys = part_of(layer.distance_keys),
                                .distance_queries = part_of(layer.distance_queries),
                                .reach = network_.reach(),
                                .scratch = scores_.data(),
                                .out = attended_.data() + head * model_.head_size(),
                                .out_stride = model_.hidden});
  }
}

// All that follows attention, which takes each token by itself.
Result<> Pass::feed_forward(const Layer& layer, size_t first, size_t rows) {
  const auto activate =
      network_.precision == Precision::kF32 ? kernels_.activate : kernels_.activate_roughly;
  for (size_t i = 0; i < rows; ++i)
    block_.put(layer.attention_out, i, attended_.data() + (first + i) * model_.hidden);
  ECLUSE_TRY(block_.multiply(layer.attention_out, rows));
  for (size_t i = 0; i < rows; ++i) {
    add_output_of_half(layer.attention_norm, first + i, block_.take(layer.attention_out, i));
    block_.put(layer.widen, i, input_to_half(layer.feed_forward_norm, first + i));
  }
  ECLUSE_TRY(block_.multiply(layer.widen, rows));
  for (size_t i = 0; i < rows; ++i) {
    float* const wide = block_.take(layer.widen, i);
    activate(wide, model_.intermediate, model_.activation);
    if (model_.gated) kernels_.multiply(wide, wide + model_.intermediate, model_.intermediate);
    block_.put(layer.narrow, i, wide);
  }
  ECLUSE_TRY(block_.multiply(layer.narrow, rows));
  for (size_t i = 0; i < rows; ++i)
    add_output_of_half(layer.feed_forward_norm, first + i, block_.take(layer.narrow, i));
  return {};
}

Result<std::vector<float>> Pass::classify(size_t outputs) {
  const size_t hidden = model_.hidden;
  for (size_t token = 0; token < outputs; ++token)
    network_.normalise(network_.final_norm, state(token), state(token));
  if (model_.pooling == Pooling::kMean) {
    for (size_t token = 1; token < outputs; ++token) kernels_.add(state(0), state(token), hidden);
    const float share = 1 / static_cast<float>(std::exchange(outputs, 1));
    kernels_.scale_groups(state(0), hidden, &share, 1);
  }
  if (const std::optional<Linear>& head = network_.head) {
    const auto apply_head = [&](size_t first, size_t rows) -> Result<> {
      for (size_t i = 0; i < rows; ++i) block_.put(*head, i, state(first + i));
      ECLUSE_TRY(block_.multiply(*head, rows));
      for (size_t i = 0; i < rows; ++i) {
        float* const row = block_.take(*head, i);
        kernels_.activate(row, hidden, model_.head_activation);
        network_.normalise(network_.head_norm, row, state(first + i));
      }
      return {};
    };
    ECLUSE_TRY(for_each_block(outputs, apply_head));
  }
  std::vector<float> logits;
  for (size_t token = 0; token < outputs; ++token) {
    for (size_t label = 0; label < model_.labels.size(); ++label) {
      logits.push_back(kernels_.dot(state(token), &network_.classifier[label * hidden], hidden) +
                       network_.classifier_bias[label]);
    }
  }
  if (!kernels_.is_finite(logits.data(), logits.size()))
    return fail("its weights give logits that are NaN or infinite");
  return logits;
}

Result<std::vector<float>> Pass::run(std::span<const TokenId> ids) {
  tokens_ = ids.size();
  ECLUSE_TRY(reserve());
  ECLUSE_TRY(embed(ids));
  if (network_.convolution) {
    ECLUSE_TRY(
        for_each_block(tokens_, [&](size_t first, size_t rows) { return convolve(first, rows); }));
  }
  size_t outputs = tokens_;
  for (size_t number = 0; number < model_.layers; ++number) {
    const Layer& layer = network_.layers[number];
    const bool local = !model_.local_layers.empty() && model_.local_layers[number];
    const std::vector<float>& turns = local ? network_.local_turns : network_.global_turns;
    if (number + 1 == model_.layers && model_.pooling == Pooling::kFirstToken) outputs = 1;
    ECLUSE_TRY(for_each_block(tokens_, [&](size_t first, size_t rows) {
      return project(layer, turns.empty() ? nullptr : turns.data(), first, rows);
    }));
    attend(layer, local ? model_.local_window : tokens_, outputs);
    ECLUSE_TRY(for_each_block(
        outputs, [&](size_t first, size_t rows) { return feed_forward(layer, first, rows); }));
    for (size_t token = 0; number == 0 && network_.convolution && token < outputs; ++token) {
      add_output_of_half(network_.convolution_norm, token,
                         convolved_.data() + token * model_.hidden);
    }
  }
  return classify(outputs);
}

}  // namespace ecluse::inference
