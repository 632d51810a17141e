#include <gtest/gtest.h>

#include <cmath>
#include <cstring>
#include <numeric>
#include <random>
#include <thread>

#include "inference/matmul.h"
#include "inference/model.h"

// tests/e2e/test_classify.py compares whole models with transformers.
namespace ecluse::inference {
namespace {

std::vector<const Kernels*> runnable_kernels() {
  std::vector<const Kernels*> all = {&kBaselineKernels};
#ifdef __x86_64__
  const Kernels* const best = Processor::find().value().kernels;
  if (best != &kBaselineKernels) all.push_back(&kAvx2Kernels);
  if (best == &kAvx512Kernels) all.push_back(best);
#endif
  return all;
}

TEST(Kernels, ReadEveryF16) {
  std::vector<std::uint16_t> halves(65'536);
  std::iota(halves.begin(), halves.end(), 0);
  for (const Kernels* kernels : runnable_kernels()) {
    std::vector<float> values(halves.size());
    kernels->from_f16(reinterpret_cast<const char*>(halves.data()), halves.size(), values.data());
    for (const int half : halves) {
      const int exponent = half >> 10 & 31;
      ASSERT_EQ(kernels->is_finite(&values[half], 1), exponent != 31) << half;
      if (exponent == 31) continue;
      const double size =
          std::ldexp((half & 1023) + (exponent > 0 ? 1024 : 0), std::max(exponent, 1) - 25);
      ASSERT_EQ(values[half], half < 0x8000 ? size : -size) << half;
    }
  }
}

TEST(Kernels, ActivationsHoldFarFromZeroToo) {
  const std::pair<Activation, double (*)(double)> cases[] = {
      {Activation::kGelu, [](double x) { return x * std::erfc(-x / std::sqrt(2.0)) / 2; }},
      {Activation::kGeluTanh,
       [](double x) { return x * (1 + std::tanh(0.7978845608 * (x + 0.044715 * x * x * x))) / 2; }},
      {Activation::kSilu, [](double x) { return x / (1 + std::exp(-x)); }},
      {Activation::kTanh, [](double x) { return std::tanh(x); }}};
  std::vector<float> inputs = {-1e9F, -3e4F, -200, 200, 3e4F, 1e9F};
  for (int i = -1200; i <= 1200; ++i) inputs.push_back(static_cast<float>(i) / 100);
  for (const Kernels* kernels : runnable_kernels()) {
    for (const auto& [activation, reference] : cases) {
      std::vector<float> exact = inputs;
      std::vector<float> rough = inputs;
      kernels->activate(exact.data(), exact.size(), activation);
      kernels->activate_roughly(rough.data(), rough.size(), activation);
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        ASSERT_NEAR(exact[i], reference(inputs[i]), 2e-6) << inputs[i];
        ASSERT_NEAR(rough[i], reference(inputs[i]), 2e-4) << inputs[i];
      }
    }
  }
}

TEST(Kernels, SpreadingKeepsProductsAndShrinksOutliers) {
  std::mt19937 random(1);
  std::normal_distribution<float> normal;
  for (const Kernels* kernels : runnable_kernels()) {
    for (const std::size_t n : {128, 384, 421}) {
      std::vector<float> row(n);
      std::vector<float> weights(n);
      for (std::size_t i = 0; i < n; ++i) {
        row[i] = i == 77 ? 500 : normal(random);
        weights[i] = normal(random);
      }
      const float product = kernels->dot(row.data(), weights.data(), n);
      kernels->spread(row.data(), n, row.data());
      kernels->spread(weights.data(), n, weights.data());
      EXPECT_NEAR(kernels->dot(row.data(), weights.data(), n), product, 1e-2);
      for (const float value : row) EXPECT_LT(std::abs(value), 100);
    }
  }
}

// A token classifier whose weights are all zero, but for its two last biases.
std::string constant_weights() {
  std::string header;
  std::size_t size = 0;
  const auto add = [&](const std::string& name, std::string_view shape, std::size_t values) {
    header += fmt::format(R"(,"{}":{{"dtype":"F32","shape":[{}],"data_offsets":[{},{}]}})", name,
                          shape, size, size + 4 * values);
    size += 4 * values;
  };
  const auto add_with_bias = [&](const std::string& name) {
    const bool is_norm = name.ends_with("Norm");
    add(name + ".weight", is_norm ? "2" : "2,2", is_norm ? 2 : 4);
    add(name + ".bias", "2", 2);
  };
  add("bert.embeddings.word_embeddings.weight", "2,2", 4);
  add("bert.embeddings.position_embeddings.weight", "3,2", 6);
  add_with_bias("bert.embeddings.LayerNorm");
  for (const char* name : {"attention.self.query", "attention.self.key", "attention.self.value",
                           "attention.output.dense", "attention.output.LayerNorm",
                           "intermediate.dense", "output.dense", "output.LayerNorm"}) {
    add_with_bias(fmt::format("bert.encoder.layer.0.{}", name));
  }
  add_with_bias("classifier");
  header = "{" + header.substr(1) + "}";
  std::string file = std::string(8, '\0') + header + std::string(size, '\0');
  const std::uint64_t length = header.size();
  const float biases[] = {1.5F, -2};
  std::memcpy(file.data(), &length, sizeof length);
  std::memcpy(&file[file.size() - sizeof biases], biases, sizeof biases);
  return file;
}

TEST(Model, RunsFromTheProgramsOwnBytesAndChecksItsInput) {
  const std::string weights = constant_weights();
  const ModelFiles files{
      .folder = "built-in",
      .config = R"({"model_type": "bert", "architectures": ["BertForTokenClassification"],
          "vocab_size": 2, "hidden_size": 2, "num_attention_heads": 1, "num_hidden_layers": 1,
          "intermediate_size": 2, "max_position_embeddings": 3, "type_vocab_size": 0,
          "id2label": {"1": "order", "0": "data"}})",
      .weights = weights,
      .tokenizer = R"({"model": {"type": "WordPiece", "unk_token": "?", "vocab": {"?": 0, "a": 1},
          "continuing_subword_prefix": "##", "max_input_chars_per_word": 100}})"};
  const auto loaded = Model::load(files, {.precision = Precision::kInt8});
  ASSERT_TRUE(loaded) << loaded.error().message;
  const Model& model = **loaded;
  EXPECT_EQ(model.labels()[1], "order");
  EXPECT_EQ(model.logits(std::vector{1, 0}).value(), (std::vector<float>{1.5F, -2, 1.5F, -2}));
  for (const std::vector<TokenId>& ids : {std::vector<TokenId>(), {0, 0, 0, 0}, {2}, {-1}}) {
    EXPECT_FALSE(model.logits(ids));
  }
  // More callers than there are passes take turns.
  std::vector<std::jthread> callers;
  while (callers.size() < 40) {
    callers.emplace_back([&] {
      for (int i = 0; i < 50; ++i) EXPECT_EQ(model.logits(std::vector{1}).value()[1], -2);
    });
  }
}

}  // namespace
}  // namespace ecluse::inference
