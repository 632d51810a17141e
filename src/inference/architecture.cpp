#include "inference/architecture.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/json.h"

namespace ecluse::inference {
namespace {

constexpr double kMostUnits = 65'536;
constexpr double kMostTokens = 16'777'216;
constexpr double kMostLayers = 256;

std::optional<double> number_of(std::string_view text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

bool is_set(json::Value value) { return value && value.type() != json::Type::kNull; }

std::string shown(json::Value value) { return printable(value.raw().substr(0, 80)); }

// Reads settings with transformers' defaults, and keeps the first fault for the end.
class Config {
 public:
  explicit Config(json::Value root) : root_(root) {}

  json::Value operator[](std::string_view key) const { return root_[key]; }
  [[nodiscard]] const Result<>& outcome() const { return outcome_; }

  void require(bool holds, std::string_view fault) {
    if (!holds && outcome_) outcome_ = fail("{}", fault);
  }
  void refuse(std::string_view key) {
    require(false, fmt::format("{} = {} is not supported", key, shown(root_[key])));
  }
  // For a setting that changes the result, of which only one value is implemented.
  void expect(std::string_view key, std::string_view raw) {
    if (is_set(root_[key]) && root_[key].raw() != raw) refuse(key);
  }

  double number(std::string_view key, double otherwise, double least, double most,
                json::Value within = {}) {
    const json::Value value = (within ? within : root_)[key];
    if (!is_set(value)) return otherwise;
    const auto found = number_of(value.raw());
    if (found && *found >= least && *found <= most) return *found;
    require(false, fmt::format("{} is {}, but must be a number from {} to {}", key, shown(value),
                               least, most));
    return otherwise;
  }
  std::ptrdiff_t integer(std::string_view key, std::size_t otherwise, double least = 1,
                         double most = kMostUnits) {
    const double found = number(key, static_cast<double>(otherwise), least, most);
    require(found == std::floor(found), fmt::format("{} must be a whole number", key));
    return static_cast<std::ptrdiff_t>(found);
  }
  bool flag(std::string_view key, bool otherwise) {
    if (!is_set(root_[key])) return otherwise;
    if (root_[key].type() != json::Type::kBoolean) refuse(key);
    return root_[key].raw() == "true";
  }
  // A list of words, or one string of them with "|" between.
  std::vector<std::string> words(std::string_view key) {
    std::vector<std::string> found;
    for (const json::Value element : root_[key].elements()) found.push_back(element.text());
    if (root_[key].is_string()) {
      const std::string text = lowercase(root_[key].text());
      for (const std::string_view word : split(text, '|')) found.emplace_back(trim(word));
    } else if (is_set(root_[key]) && !root_[key].is_array()) {
      refuse(key);
    }
    return found;
  }
  Activation activation(std::string_view key, Activation otherwise = Activation::kGelu) {
    constexpr std::pair<std::string_view, Activation> kNames[] = {
        {"gelu", Activation::kGelu},
        {"gelu_python", Activation::kGelu},
        {"gelu_new", Activation::kGeluTanh},
        {"gelu_fast", Activation::kGeluTanh},
        {"gelu_pytorch_tanh", Activation::kGeluTanh},
        {"relu", Activation::kRelu},
        {"silu", Activation::kSilu},
        {"swish", Activation::kSilu},
        {"tanh", Activation::kTanh}};
    for (const auto& [name, named] : kNames) {
      if (root_[key].is(name)) return named;
    }
    if (is_set(root_[key])) refuse(key);
    return otherwise;
  }

 private:
  json::Value root_;
  Result<> outcome_;
};

// Replaces the family's defaults, which `model` holds, with what the file says.
void read_sizes(Config& config, Architecture& model) {
  model.vocabulary = config.integer("vocab_size", model.vocabulary, 1, kMostTokens);
  model.hidden = config.integer("hidden_size", model.hidden);
  model.heads = config.integer("num_attention_heads", model.heads);
  model.layers = config.integer("num_hidden_layers", model.layers, 1, kMostLayers);
  model.intermediate = config.integer("intermediate_size", model.intermediate);
  model.positions = config.integer("max_position_embeddings", model.positions, 1, kMostTokens);
  model.longest_input = model.positions;
  config.require(model.hidden % model.heads == 0,
                 "hidden_size is not a multiple of num_attention_heads");
  for (const auto* key : {"head_dim", "attention_head_size"})
    config.expect(key, std::to_string(model.head_size()));
  for (const auto* key : {"is_decoder", "is_causal", "add_cross_attention"})
    config.expect(key, "false");
  if (is_set(config["quantization_config"])) config.refuse("quantization_config");
  if (!config["pruned_heads"].members().empty()) config.refuse("pruned_heads");
}

void read_bert_body(Config& config, const std::string& prefix, Architecture& model) {
  read_sizes(config, model);
  model.token_types = config.integer("type_vocab_size", model.token_types, 0);
  model.epsilon = config.number("layer_norm_eps", model.epsilon, 0, 1);
  model.activation = config.activation("hidden_act");
  config.expect("embedding_size", std::to_string(model.hidden));
  model.names = {
      .words = prefix + ".embeddings.word_embeddings",
      .positions = prefix + ".embeddings.position_embeddings",
      .token_types = model.token_types > 0 ? prefix + ".embeddings.token_type_embeddings" : "",
      .embedding_norm = prefix + ".embeddings.LayerNorm",
      .layer = prefix + ".encoder.layer",
      .query_key_value = {"attention.self.query", "attention.self.key", "attention.self.value"},
      .attention_out = "attention.output.dense",
      .attention_norm = "attention.output.LayerNorm",
      .widen = "intermediate.dense",
      .narrow = "output.dense",
      .feed_forward_norm = "output.LayerNorm",
      .classifier = "classifier"};
}

Architecture read_bert_like(Config& config, const std::string& prefix, std::size_t vocabulary,
                            Pooling pooling) {
  Architecture model{.vocabulary = vocabulary,
                     .hidden = 768,
                     .heads = 12,
                     .layers = 12,
                     .intermediate = 3072,
                     .positions = 512,
                     .token_types = 2,
                     .epsilon = 1e-12F,
                     .pooling = pooling};
  read_bert_body(config, prefix, model);
  config.expect("position_embedding_type", R"("absolute")");
  return model;
}

Architecture read_bert(Config& config, Pooling pooling) {
  Architecture model = read_bert_like(config, "bert", 30'522, pooling);
  if (pooling != Pooling::kNone) model.names.head = "bert.pooler.dense";
  return model;
}

Architecture read_roberta(Config& config, Pooling pooling) {
  Architecture model = read_bert_like(
      config, "roberta", config["model_type"].is("roberta") ? 50'265 : 30'522, pooling);
  model.padding_id = config.integer("pad_token_id", 1, 0, kMostTokens);
  config.require(*model.padding_id + 1 < model.positions,
                 "pad_token_id leaves no position within max_position_embeddings");
  model.longest_input = model.positions - *model.padding_id - 1;
  if (pooling != Pooling::kNone) {
    model.names.head = "classifier.dense";
    model.names.classifier = "classifier.out_proj";
  }
  return model;
}

Architecture read_deberta(Config& config, Pooling pooling) {
  Architecture model{.vocabulary = 128'100,
                     .hidden = 1536,
                     .heads = 24,
                     .layers = 24,
                     .intermediate = 6144,
                     .positions = 512,
                     .epsilon = 1e-7F,
                     .pooling = pooling};
  read_bert_body(config, "deberta", model);
  TensorNames& names = model.names;
  model.convolution_size = config.integer("conv_kernel_size", 0, 0, 255);
  if (model.convolution_size > 0) {
    if (model.convolution_size % 2 == 0) config.refuse("conv_kernel_size");
    config.expect("conv_groups", "1");
    model.convolution_activation = config.activation("conv_act", Activation::kTanh);
    names.convolution = "deberta.encoder.conv.conv";
    names.convolution_norm = "deberta.encoder.conv.LayerNorm";
  }
  for (std::string& name : names.query_key_value) name += "_proj";
  if (!config.flag("position_biased_input", true)) names.positions.clear();
  if (pooling != Pooling::kNone) {
    config.expect("pooler_hidden_size", std::to_string(model.hidden));
    names.head = "pooler.dense";
    model.head_activation = config.activation("pooler_hidden_act");
  }

  const auto lists = [&](std::string_view key, std::string_view word) {
    return std::ranges::count(config.words(key), word) > 0;
  };
  const bool to_positions = lists("pos_att_type", "c2p");
  const bool from_positions = lists("pos_att_type", "p2c");
  model.score_divisor += static_cast<float>(to_positions) + static_cast<float>(from_positions);
  if (!config.flag("relative_attention", false)) return model;

  const bool shared = config.flag("share_att_key", false);
  if (to_positions)
    names.distance_key = shared ? names.query_key_value[1] : "attention.self.pos_key_proj";
  if (from_positions)
    names.distance_query = shared ? names.query_key_value[0] : "attention.self.pos_query_proj";
  names.distances = "deberta.encoder.rel_embeddings";
  if (lists("norm_rel_ebd", "layer_norm")) names.distance_norm = "deberta.encoder.LayerNorm";
  const std::ptrdiff_t longest = config.integer("max_relative_positions", 0, -1);
  const std::ptrdiff_t buckets = config.integer("position_buckets", 0, -1);
  Distances& distances = model.distances;
  distances.longest = longest > 0 ? longest : model.positions;
  distances.bucketed = buckets > 0;
  distances.span = distances.bucketed ? buckets : distances.longest;
  if (distances.bucketed && (buckets < 2 || distances.span / 2 + 1 >= distances.longest))
    config.refuse("position_buckets");
  return model;
}

float read_theta(Config& config, std::string_view layer_type, std::string_view old_key,
                 double otherwise) {
  const json::Value parameters = config["rope_parameters"][layer_type];
  for (const auto [key, value] : parameters.members()) {
    if (!key.is("rope_theta") && !value.is("default")) config.refuse("rope_parameters");
  }
  const double old = config.number(old_key, otherwise, 1, 1e30);
  return parameters ? config.number("rope_theta", old, 1, 1e30, parameters) : old;
}

Architecture read_modernbert(Config& config, Pooling pooling) {
  Architecture model{.names = {.words = "model.embeddings.tok_embeddings",
                               .embedding_norm = "model.embeddings.norm",
                               .layer = "model.layers",
                               .query_key_value = {"attn.Wqkv"},
                               .attention_out = "attn.Wo",
                               .attention_norm = "attn_norm",
                               .widen = "mlp.Wi",
                               .narrow = "mlp.Wo",
                               .feed_forward_norm = "mlp_norm",
                               .final_norm = "model.final_norm",
                               .head = "head.dense",
                               .head_norm = "head.norm",
                               .classifier = "classifier"},
                     .vocabulary = 50'368,
                     .hidden = 768,
                     .heads = 12,
                     .layers = 22,
                     .intermediate = 1152,
                     .positions = 8192,
                     .norm_first = true,
                     .gated = true,
                     .pooling = pooling};
  read_sizes(config, model);
  config.require(model.head_size() % 2 == 0, "rotary positions need heads of an even size");
  model.epsilon = config.number("norm_eps", 1e-5, 0, 1);
  model.activation = config.activation("hidden_activation");
  model.head_activation = config.activation("classifier_activation");
  model.attention_bias = config.flag("attention_bias", false);
  model.feed_forward_bias = config.flag("mlp_bias", false);
  model.norm_bias = config.flag("norm_bias", false);
  model.head_bias = config.flag("classifier_bias", false);
  if (!config["classifier_pooling"].is("mean")) {
    config.expect("classifier_pooling", R"("cls")");
  } else if (pooling != Pooling::kNone) {
    model.pooling = Pooling::kMean;
  }

  model.local_window = config.integer("local_attention", 128, 1, kMostTokens) / 2;
  if (is_set(config["layer_types"])) {
    for (const std::string& type : config.words("layer_types")) {
      model.local_layers.push_back(type == "sliding_attention");
      if (!model.local_layers.back() && type != "full_attention") config.refuse("layer_types");
    }
    config.require(model.local_layers.size() == model.layers,
                   "the length of layer_types is not num_hidden_layers");
  } else {
    const std::size_t period = config.integer("global_attn_every_n_layers", 3);
    for (std::size_t i = 0; i < model.layers; ++i) model.local_layers.push_back(i % period != 0);
  }
  config.expect("rope_scaling", "null");
  for (const auto [key, value] : config["rope_parameters"].members()) {
    if (!key.is("full_attention") && !key.is("sliding_attention")) config.refuse("rope_parameters");
  }
  model.global_theta = read_theta(config, "full_attention", "global_rope_theta", 160'000);
  // An explicit null has always meant the global layers' value.
  const bool same = config["local_rope_theta"].type() == json::Type::kNull;
  model.local_theta = read_theta(config, "sliding_attention", "local_rope_theta",
                                 same ? model.global_theta : 10'000);
  return model;
}

std::vector<std::string> read_labels(Config& config) {
  std::size_t named = 0;
  for ([[maybe_unused]] const json::Member member : config["id2label"].members()) ++named;
  std::vector<std::string> labels(named > 0 ? named : config.integer("num_labels", 2));
  for (std::size_t i = 0; i < labels.size(); ++i) labels[i] = fmt::format("LABEL_{}", i);
  std::vector<bool> seen(named);
  for (const auto [key, value] : config["id2label"].members()) {
    const double number = number_of(key.contents()).value_or(-1);
    if (!(number >= 0 && number < static_cast<double>(named)) ||
        seen[static_cast<std::size_t>(number)]) {
      config.require(false, "id2label must number the labels 0, 1, 2 and so on");
      break;
    }
    seen[static_cast<std::size_t>(number)] = true;
    labels[static_cast<std::size_t>(number)] =
        value.is_string() ? value.text() : std::string(value.raw());
  }
  return labels;
}

}  // namespace

std::size_t Distances::embedding_of(std::ptrdiff_t distance) const {
  const auto signed_span = static_cast<std::ptrdiff_t>(span);
  if (const std::ptrdiff_t exact = signed_span / 2; bucketed && std::abs(distance) > exact) {
    // In f32, as transformers has it, or a distance at the edge of a bucket lands in the next.
    const auto logarithm = [&](auto n) {
      return std::log(static_cast<float>(n) / static_cast<float>(exact));
    };
    const float share = logarithm(std::abs(distance)) / logarithm(longest - 1);
    const auto bucket =
        exact + static_cast<std::ptrdiff_t>(std::ceil(share * static_cast<float>(exact - 1)));
    distance = distance < 0 ? -bucket : bucket;
  }
  return std::clamp<std::ptrdiff_t>(distance + signed_span, 0, 2 * signed_span - 1);
}

Result<Architecture> Architecture::parse(std::string_view text) {
  constexpr struct {
    std::string_view type;
    Architecture (*read)(Config&, Pooling);
  } kFamilies[] = {{"bert", read_bert},
                   {"roberta", read_roberta},
                   {"xlm-roberta", read_roberta},
                   {"deberta-v2", read_deberta},
                   {"modernbert", read_modernbert}};

  const auto document = json::Document::parse(text);
  if (!document) return fail("not valid JSON: {}", document.error().message);
  Config config(document->root());
  if (!config["model_type"]) return fail("it has no model_type");
  const auto* const family = std::ranges::find_if(
      kFamilies, [&](const auto& known) { return config["model_type"].is(known.type); });
  if (family == std::end(kFamilies)) {
    return fail(
        "the architecture {} is not supported; use bert, roberta, xlm-roberta, deberta-v2 or "
        "modernbert",
        shown(config["model_type"]));
  }
  // Without a name, the tensors show whether it is the usual kind, a classifier of sequences.
  const json::Children<json::Value> classes = config["architectures"].elements();
  const std::string name =
      classes.empty() ? "ForSequenceClassification" : (*classes.begin()).text();
  const bool each_token = name.ends_with("ForTokenClassification");
  if (!each_token && !name.ends_with("ForSequenceClassification")) {
    return fail(
        "{} has no classification head; use a model that was fine-tuned to classify sequences or "
        "tokens",
        shown(*classes.begin()));
  }
  Architecture model = family->read(config, each_token ? Pooling::kNone : Pooling::kFirstToken);
  model.labels = read_labels(config);
  ECLUSE_TRY(config.outcome());
  return model;
}

}  // namespace ecluse::inference
