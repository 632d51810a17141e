#include "inference/network.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>

#include "inference/pass.h"

namespace ecluse::inference {
namespace {

using std::size_t;

std::vector<float> turns_for(const Architecture& model, float theta) {
  const size_t size = model.head_size();
  std::vector<float> turns(model.longest_input * size);
  for (size_t pair = 0; pair < size / 2; ++pair) {
    const float frequency =
        1 / std::pow(theta, static_cast<float>(2 * pair) / static_cast<float>(size));
    for (size_t position = 0; position < model.longest_input; ++position) {
      const float angle = frequency * static_cast<float>(position);
      turns[position * size + pair] = std::cos(angle);
      turns[position * size + size / 2 + pair] = std::sin(angle);
    }
  }
  return turns;
}

// The weights once packed, the tables of positions, and one pass over the longest input.
double bytes_needed(const Network& network) {
  const Architecture& model = network.model;
  const auto hidden = static_cast<double>(model.hidden);
  double layer = hidden * (4 * hidden + (model.gated ? 3.0 : 2.0) * model.intermediate) *
                 value_size(network.precision);
  if (model.distances.span > 0)
    layer += 16.0 * network.reach() * model.heads * network.packed_head();
  const double turns =
      model.local_layers.empty() ? 0 : 8.0 * model.longest_input * model.head_size();
  return layer * model.layers +
         4 * hidden * (hidden * (1 + model.convolution_size) + model.labels.size()) + turns +
         Pass::bytes_for(network, model.longest_input);
}

class Loader {
 public:
  Loader(Network& network, const Processor& processor, const ModelFiles& files, Tensors tensors)
      : network_(network),
        model_(network.model),
        kernels_(*network.kernels),
        processor_(processor),
        files_(files),
        tensors_(std::move(tensors)) {}

  Result<> load() {
    ECLUSE_TRY(load_embeddings());
    for (size_t number = 0; number < model_.layers; ++number) ECLUSE_TRY(load_layer(number));
    if (tensors_.contains(layer_prefix(model_.layers) + model_.names.narrow + ".weight")) {
      return fail("it has more than the {} layers that config.json gives", model_.layers);
    }
    return load_head();
  }

 private:
  [[nodiscard]] std::string layer_prefix(size_t number) const {
    return fmt::format("{}.{}.", model_.names.layer, number);
  }

  Result<std::vector<float>> floats(const std::string& name,
                                    const std::vector<size_t>& shape) const {
    ECLUSE_ASSIGN(const Tensor tensor, tensors_.find(name, shape));
    std::vector<float> values(tensor.rows * tensor.columns);
    for (size_t row = 0; row < tensor.rows; ++row)
      ECLUSE_TRY(tensor.read_row(kernels_, row, &values[row * tensor.columns]));
    return values;
  }

  Result<std::vector<float>> bias(const std::string& name, size_t size, bool present) const {
    if (present) return floats(name, {size});
    if (tensors_.contains(name)) return fail("it has {}, which config.json rules out", name);
    return std::vector<float>(size);
  }

  [[nodiscard]] Result<Norm> norm(const std::string& name) const {
    Norm made;
    if (name.empty()) return made;
    const bool old_names = tensors_.contains(name + ".gamma");
    ECLUSE_ASSIGN(made.gain, floats(name + (old_names ? ".gamma" : ".weight"), {model_.hidden}));
    ECLUSE_ASSIGN(made.bias,
                  bias(name + (old_names ? ".beta" : ".bias"), model_.hidden, model_.norm_bias));
    return made;
  }

  // The named matrices share the outputs, in order. A convolution's has `taps` for each channel.
  Result<Linear> linear(const std::vector<std::string>& names, size_t inputs, size_t outputs,
                        bool has_bias, Precision precision, size_t taps = 0) {
    Linear made{.precision = precision,
                .inputs = inputs,
                .outputs = outputs,
                .largest_row_byte = processor_.largest_row_byte};
    const size_t row_bytes = inputs * value_size(precision);
    std::vector<float> row(inputs);
    std::vector<size_t> shape = {outputs / names.size(), inputs};
    if (taps > 0) shape = {outputs, inputs / taps, taps};
    size_t done = 0;
    for (const std::string& name : names) {
      ECLUSE_ASSIGN(const Tensor tensor, tensors_.find(name + ".weight", shape));
      ECLUSE_ASSIGN(const auto part, bias(name + ".bias", tensor.rows, has_bias));
      made.bias.insert(made.bias.end(), part.begin(), part.end());
      ECLUSE_TRY(unpacked_.reserve(outputs * row_bytes));
      for (size_t i = 0; i < tensor.rows; ++i) {
        ECLUSE_TRY(tensor.read_row(kernels_, i, row.data()));
        char* const to = unpacked_.data() + done++ * row_bytes;
        if (precision == Precision::kInt8) {
          kernels_.spread(row.data(), inputs, row.data());
          made.steps.push_back(
              kernels_.to_signed_bytes(row.data(), inputs, to, &made.sums.emplace_back()));
        } else if (precision == Precision::kBf16) {
          kernels_.to_bf16(row.data(), inputs, to);
        } else {
          std::memcpy(to, row.data(), row_bytes);
        }
      }
      files_.release(tensor.bytes);
    }
    std::unique_ptr<Matmul>& matmul = network_.matmuls[{inputs, outputs, precision}];
    if (!matmul) {
      ECLUSE_ASSIGN(matmul, Matmul::create(inputs, outputs, precision));
    }
    made.matmul = matmul.get();
    ECLUSE_ASSIGN(made.packed, matmul->pack(unpacked_.data()));
    return made;
  }

  Result<> load_embeddings() {
    const TensorNames& names = model_.names;
    const size_t hidden = model_.hidden;
    ECLUSE_ASSIGN(network_.words,
                  tensors_.find(names.words + ".weight", {model_.vocabulary, hidden}));
    ECLUSE_ASSIGN(network_.embedding_norm, norm(names.embedding_norm));
    if (!names.positions.empty()) {
      ECLUSE_ASSIGN(network_.positions,
                    tensors_.find(names.positions + ".weight", {model_.positions, hidden}));
    }
    if (!names.token_types.empty()) {
      ECLUSE_ASSIGN(network_.token_type,
                    floats(names.token_types + ".weight", {model_.token_types, hidden}));
    }
    if (!model_.local_layers.empty()) {
      network_.local_turns = turns_for(model_, model_.local_theta);
      network_.global_turns = turns_for(model_, model_.global_theta);
    }
    if (const size_t taps = model_.convolution_size; taps > 0) {
      ECLUSE_ASSIGN(network_.convolution, linear({names.convolution}, taps * hidden, hidden, true,
                                                 network_.precision, taps));
      ECLUSE_ASSIGN(network_.convolution_norm, norm(names.convolution_norm));
    }
    if (!names.distances.empty()) {
      ECLUSE_ASSIGN(distances_,
                    floats(names.distances + ".weight", {2 * model_.distances.span, hidden}));
      ECLUSE_ASSIGN(const Norm distance_norm, norm(names.distance_norm));
      for (size_t at = 0; at < distances_.size(); at += hidden)
        network_.normalise(distance_norm, &distances_[at], &distances_[at]);
    }
    return {};
  }

  // Projects the distances' embeddings, and lays them out by distance so that no pass has to
  // gather.
  Result<Buffer<float>> distance_table(const std::string& name, std::ptrdiff_t direction,
                                       float scale) {
    const size_t hidden = model_.hidden;
    const bool has_bf16 = network_.attention->values_per_word == 2;
    ECLUSE_ASSIGN(const Linear projection, linear({name}, hidden, hidden, true,
                                                  has_bf16 ? Precision::kBf16 : Precision::kF32));
    std::vector<float> projected(distances_.size());
    Block block(kernels_);
    ECLUSE_TRY(block.reserve(hidden));
    for (size_t first = 0; first < 2 * model_.distances.span; first += kBlockRows) {
      const size_t rows = std::min(kBlockRows, 2 * model_.distances.span - first);
      for (size_t i = 0; i < rows; ++i) block.put(projection, i, &distances_[(first + i) * hidden]);
      ECLUSE_TRY(block.multiply(projection, rows));
      for (size_t i = 0; i < rows; ++i)
        std::copy_n(block.take(projection, i), hidden, &projected[(first + i) * hidden]);
    }

    const size_t columns = 2 * network_.reach();
    Buffer<float> table;
    ECLUSE_TRY(table.reserve(model_.heads * columns * network_.packed_head()));
    std::vector<float> group(kGroup * hidden);
    for (size_t first = 0; first < columns; first += kGroup) {
      for (size_t i = 0; i < kGroup; ++i) {
        const auto later = static_cast<std::ptrdiff_t>(first + i - network_.reach());
        std::copy_n(&projected[model_.distances.embedding_of(direction * later) * hidden], hidden,
                    &group[i * hidden]);
      }
      for (size_t head = 0; head < model_.heads; ++head) {
        network_.attention->pack_columns(
            {&group[head * model_.head_size()], hidden, kGroup, model_.head_size()}, scale,
            table.data() + (head * columns + first) * network_.packed_head());
      }
    }
    return table;
  }

  Result<> load_layer(size_t number) {
    const TensorNames& names = model_.names;
    const std::string prefix = layer_prefix(number);
    const size_t hidden = model_.hidden;
    const Precision precision = network_.precision;
    std::vector<std::string> projections = names.query_key_value;
    for (std::string& name : projections) name.insert(0, prefix);

    Layer& layer = network_.layers.emplace_back();
    ECLUSE_ASSIGN(layer.query_key_value,
                  linear(projections, hidden, 3 * hidden, model_.attention_bias, precision));
    ECLUSE_ASSIGN(layer.attention_out, linear({prefix + names.attention_out}, hidden, hidden,
                                              model_.attention_bias, precision));
    ECLUSE_ASSIGN(layer.widen, linear({prefix + names.widen}, hidden,
                                      (model_.gated ? 2 : 1) * model_.intermediate,
                                      model_.feed_forward_bias, precision));
    ECLUSE_ASSIGN(layer.narrow, linear({prefix + names.narrow}, model_.intermediate, hidden,
                                       model_.feed_forward_bias, precision));
    ECLUSE_ASSIGN(layer.feed_forward_norm, norm(prefix + names.feed_forward_norm));
    if (!model_.norm_first || number > 0) {  // The embeddings' norm serves the first layer.
      ECLUSE_ASSIGN(layer.attention_norm, norm(prefix + names.attention_norm));
    }
    if (!names.distance_key.empty()) {
      ECLUSE_ASSIGN(layer.distance_keys, distance_table(prefix + names.distance_key, -1, 1));
    }
    if (!names.distance_query.empty()) {
      ECLUSE_ASSIGN(layer.distance_queries,
                    distance_table(prefix + names.distance_query, 1, network_.score_scale()));
    }
    return {};
  }

  Result<> load_head() {
    const TensorNames& names = model_.names;
    ECLUSE_ASSIGN(network_.classifier,
                  floats(names.classifier + ".weight", {model_.labels.size(), model_.hidden}));
    ECLUSE_ASSIGN(network_.classifier_bias,
                  floats(names.classifier + ".bias", {model_.labels.size()}));
    ECLUSE_ASSIGN(network_.final_norm, norm(names.final_norm));
    ECLUSE_ASSIGN(network_.head_norm, norm(names.head_norm));
    if (!names.head.empty()) {
      ECLUSE_ASSIGN(network_.head, linear({names.head}, model_.hidden, model_.hidden,
                                          model_.head_bias, Precision::kF32));
    }
    return {};
  }

  Network& network_;
  const Architecture& model_;
  const Kernels& kernels_;
  const Processor& processor_;
  const ModelFiles& files_;
  Tensors tensors_;
  Buffer<char> unpacked_;
  std::vector<float> distances_;
};

}  // namespace

Result<> Block::reserve(size_t widest_row) {
  ECLUSE_TRY(in_.reserve(kBlockRows * widest_row * sizeof(float)));
  ECLUSE_TRY(spread_.reserve(widest_row));
  return out_.reserve(kBlockRows * widest_row);
}

void Block::put(const Linear& linear, size_t row, const float* values) {
  char* const to = in_.data() + row * linear.inputs * value_size(linear.precision);
  if (linear.precision == Precision::kInt8) {
    kernels_->spread(values, linear.inputs, spread_.data());
    scales_[row] =
        kernels_->to_unsigned_bytes(spread_.data(), linear.inputs, linear.largest_row_byte, to);
  } else if (linear.precision == Precision::kBf16) {
    kernels_->to_bf16(values, linear.inputs, to);
  } else {
    std::memcpy(to, values, linear.inputs * sizeof(float));
  }
}

Result<> Block::multiply(const Linear& linear, size_t rows) {
  // Left-over bytes could spell subnormal numbers, which are slow.
  const size_t row_bytes = linear.inputs * value_size(linear.precision);
  std::memset(in_.data() + rows * row_bytes, 0, (round_up(rows, kRowStep) - rows) * row_bytes);
  return linear.matmul->multiply(in_.data(), rows, linear.packed, out_.data(), scratch_);
}

float* Block::take(const Linear& linear, size_t row) {
  float* const values = out_.data() + row * linear.outputs;
  if (linear.precision == Precision::kInt8) {
    kernels_->from_products(values, linear.outputs, scales_[row], linear.steps.data(),
                            linear.sums.data(), linear.bias.data());
  } else {
    kernels_->add(values, linear.bias.data(), linear.outputs);
  }
  return values;
}

float Network::score_scale() const {
  return std::numbers::log2e_v<float> /
         std::sqrt(static_cast<float>(model.head_size()) * model.score_divisor);
}

size_t Network::widest_row() const {
  return std::max(std::max<size_t>(3, model.convolution_size) * model.hidden,
                  (model.gated ? 2 : 1) * model.intermediate);
}

void Network::normalise(const Norm& norm, const float* row, float* out) const {
  if (norm.gain.empty()) {
    std::memmove(out, row, model.hidden * sizeof(float));
  } else {
    kernels->normalise(row, model.hidden, norm.gain.data(), norm.bias.data(), model.epsilon, out);
  }
}

Result<Network> Network::load(Architecture architecture, const Processor& processor,
                              const ModelFiles& files, const Options& options) {
  Network network{.model = std::move(architecture), .kernels = processor.kernels};
  const bool possible =
      options.precision == Precision::kInt8 ? processor.has_int8 : processor.has_bf16;
  network.precision = possible ? options.precision : Precision::kF32;
  const bool attends_in_bf16 = network.precision != Precision::kF32 && processor.has_bf16;
  network.attention =
      attends_in_bf16 ? &network.kernels->bf16_attention : &network.kernels->f32_attention;

  ECLUSE_ASSIGN(Tensors tensors, Tensors::parse(files.weights));
  if (const double bytes = bytes_needed(network);
      bytes > static_cast<double>(options.memory_bytes)) {
    return fail(
        "with the sizes in config.json it needs {:.0f} MiB of memory, over the limit of {} MiB",
        std::ceil(bytes / kMiB), options.memory_bytes / kMiB);
  }
  ECLUSE_TRY(Loader(network, processor, files, std::move(tensors)).load());
  files.release(files.weights);
  return network;
}

}  // namespace ecluse::inference
