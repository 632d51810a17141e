// What comes in a file or opens a connection: models, reports, settings and names of hosts.
#include <fmt/format.h>
#include <sodium.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/json.h"
#include "egress/first_bytes.h"
#include "egress/git_call.h"
#include "fuzz/fuzz.h"
#include "inference/architecture.h"
#include "inference/model.h"
#include "inference/tensors.h"
#include "launch/document.h"
#include "sandbox/git_config.h"
#include "scan/binary.h"
#include "scan/ignore.h"
#include "triage/cvss.h"
#include "triage/report.h"
#include "triage/schema.h"

namespace ecluse::fuzz {
namespace {

using namespace inference;
using namespace std::string_literals;
using Shape = std::vector<std::size_t>;

std::string safetensors(std::string_view header, std::string_view data) {
  std::string length = with_length(8, header).substr(0, 8);
  std::ranges::reverse(length);
  return length.append(header).append(data);
}

std::string as_saved_on_windows(std::string_view text) {
  return "\xEF\xBB\xBF" + replace_all(text, "\n", "\r\n");
}
bool is_clean(std::string_view text) { return !contains(text, "\r") && utf8_length(text) == 1; }

// A header, and the tensors' bytes.
bool fuzz_safetensors(std::string_view input) {
  std::ignore = Tensors::parse(input);
  const auto [header, data] = in_two(input);
  const std::string file = safetensors(header, data);
  const auto tensors = Tensors::parse(file);
  if (!tensors) return false;
  const json::Document document = json::Document::parse(header).value();
  for (const auto [name, entry] : document.root().members()) {
    Shape shape;
    for (const json::Value size : entry["shape"].elements()) {
      shape.push_back(std::strtoull(size.raw().data(), nullptr, 10));
    }
    if (shape.empty() || shape.size() > 3) continue;
    if (entry["dtype"].is("U8")) shape.back() *= 2;
    const auto tensor = tensors->find(name.text(), shape);
    for (std::size_t row = 0; tensor && row < tensor->rows; ++row) {
      std::vector<float> values(tensor->columns);
      require(!tensor->read_row(kBaselineKernels, row, values.data()) ||
                  std::ranges::all_of(values, [](float value) { return std::isfinite(value); }),
              "weights are finite");
    }
  }
  return true;
}

// Weights that fit the architecture, so that its sizes reach the kernels.
std::string weights_for(const Architecture& model) {
  std::string header;
  std::size_t size = 0;
  const auto add = [&](const std::string& name, const Shape& shape) {
    std::size_t bytes = 2;
    for (const std::size_t each : shape) bytes *= each;
    header += fmt::format(R"(,"{}":{{"dtype":"BF16","shape":[{}],"data_offsets":[{},{}]}})", name,
                          fmt::join(shape, ","), size, size + bytes);
    size += bytes;
  };
  const auto layer = [&](const std::string& name, const Shape& shape, bool has_bias) {
    if (name.empty() || name.ends_with('.') || contains(header, '"' + name + ".weight")) return;
    add(name + ".weight", shape);
    if (has_bias) add(name + ".bias", {shape[0]});
  };
  const TensorNames& names = model.names;
  const std::size_t hidden = model.hidden;
  layer(names.words, {model.vocabulary, hidden}, false);
  layer(names.positions, {model.positions, hidden}, false);
  layer(names.token_types, {model.token_types, hidden}, false);
  layer(names.distances, {2 * model.distances.span, hidden}, false);
  layer(names.convolution, {hidden, hidden, model.convolution_size}, true);
  layer(names.head, {hidden, hidden}, model.head_bias);
  layer(names.classifier, {model.labels.size(), hidden}, true);
  for (const std::string& norm : {names.embedding_norm, names.distance_norm, names.convolution_norm,
                                  names.final_norm, names.head_norm}) {
    layer(norm, {hidden}, model.norm_bias);
  }
  for (std::size_t number = 0; number < model.layers; ++number) {
    const std::string in = fmt::format("{}.{}.", names.layer, number);
    for (const std::string& name : names.query_key_value) {
      layer(in + name, {3 * hidden / names.query_key_value.size(), hidden}, model.attention_bias);
    }
    for (const std::string& name :
         {names.attention_out, names.distance_key, names.distance_query}) {
      layer(in + name, {hidden, hidden}, model.attention_bias);
    }
    layer(in + names.widen, {(model.gated ? 2 : 1) * model.intermediate, hidden},
          model.feed_forward_bias);
    layer(in + names.narrow, {hidden, model.intermediate}, model.feed_forward_bias);
    layer(in + names.attention_norm, {hidden}, model.norm_bias);
    layer(in + names.feed_forward_norm, {hidden}, model.norm_bias);
  }
  std::string data;
  while (data.size() < size)
    data += {static_cast<char>(data.size() * 37), data.size() % 6 == 0 ? '\x3d' : '\xbd'};
  return safetensors('{' + header.substr(1) + '}', data);
}

bool fuzz_model(std::string_view config) {
  const auto model = Architecture::parse(config);
  if (!model || model->layers > 3 ||
      std::max({model->vocabulary, model->hidden, model->intermediate, model->positions,
                model->token_types, model->distances.span, model->convolution_size,
                model->labels.size()}) > 80) {
    return false;
  }
  const std::string weights = weights_for(*model);
  const auto loaded = Model::load(
      {.config = config,
       .weights = weights,
       .tokenizer = R"({"model": {"type": "WordPiece", "unk_token": "?", "vocab": {"?": 0}}})"},
      {.precision = static_cast<Precision>(config.size() % 3)});
  require(loaded.has_value(), "fitting weights load", loaded ? "" : loaded.error().message);
  std::vector<TokenId> ids;
  while (ids.size() < model->longest_input) ids.push_back(ids.size() % model->vocabulary);
  for (const std::size_t count : {std::size_t{1}, ids.size()}) {
    const auto logits = (*loaded)->logits(std::span(ids).first(count));
    const std::size_t rows = (*loaded)->labels_each_token() ? count : 1;
    require(!logits || logits->size() == rows * model->labels.size(), "each label has a logit");
  }
  return true;
}

// A tokenizer.json, and a text.
bool fuzz_tokenizer(std::string_view input) {
  const auto [description, text] = in_two(input);
  const auto tokenizer = Tokenizer::parse(description);
  if (!tokenizer) return false;
  for (const Specials specials : {Specials::kAsTokens, Specials::kAsText}) {
    for (const inference::Token token : (*tokenizer)->encode(text, specials)) {
      require(token.id >= 0 && token.id <= (*tokenizer)->largest_id(), "ids are in the vocabulary");
      require_in_order({&token.span, 1}, text);
    }
  }
  return true;
}

// SentencePiece's table, for one replacement: "a" by "é".
std::vector<std::string> precompiled_tokenizer() {
  std::vector<std::uint32_t> units(1 + 128);
  units[0] = 128 * 4;
  units[1 + 'a'] = 'a' | 0x100 | ('a' ^ 1) << 10;
  units[1 + 1] = 0x80000000;
  const std::string table =
      std::string(reinterpret_cast<const char*>(units.data()), units.size() * 4) + "é\0"s;
  std::string base64(2 * table.size(), '\0');
  sodium_bin2base64(base64.data(), base64.size(),
                    reinterpret_cast<const unsigned char*>(table.data()), table.size(),
                    sodium_base64_VARIANT_ORIGINAL);
  return {fmt::format(R"({{"normalizer":{{"type":"Precompiled","precompiled_charsmap":"{}"}},)"
                      R"("model":{{"type":"Unigram","unk_id":0,"vocab":[["?",0],["é",-1]]}}}})"
                      "\n%\na a\u0301\r\n👩\u200D💻",
                      base64.c_str())};
}

// The first line is the file's name.
bool fuzz_report(std::string_view input) {
  const std::string_view name = input.substr(0, input.find('\n'));
  const std::string text(input.substr(std::min(name.size() + 1, input.size())));
  const auto report = triage::parse_report(text, name);
  if (is_clean(text)) {
    const auto saved = triage::parse_report(as_saved_on_windows(text), name);
    require_same(saved ? saved->whole_text() : "", report ? report->whole_text() : "",
                 "a byte-order mark and CRLF change nothing");
  }
  if (!report) return false;
  require(!report->id.empty() && is_alnum(report->id[0]) && report->id.size() <= 80 &&
              !contains(report->id, "/"),
          "an id is safe as a file's name", report->id);
  require(report->attachments.size() <= triage::kMostAttachments, "attachments are limited");
  return true;
}

// A schema, and a result.
bool fuzz_schema(std::string_view input) {
  const auto [text, result] = in_two(input);
  const auto schema = triage::Schema::parse(text, "schema.json");
  if (!schema) return false;
  require(json::Document::parse(schema->text()).has_value(), "a flattened schema is JSON");
  if (json::Document::parse(result)) std::ignore = schema->check(result);
  return true;
}

bool fuzz_cvss(std::string_view input) {
  const auto cvss = triage::score_cvss(input);
  if (!cvss) return false;
  require(cvss->score >= 0 && cvss->score <= 100 && !cvss->rating().empty(), "scores are in range");
  const auto again = triage::score_cvss(cvss->vector);
  require(again && again->score == cvss->score, "the vector that is given back scores the same");
  return true;
}

bool fuzz_git_config(std::string_view input) {
  using namespace sandbox;
  const auto settings = parse_git_config(input);
  if (!settings) return false;
  const std::string written = write_git_config(*settings);
  require(parse_git_config(written) == settings, "settings are read as they were written", written);
  std::vector<GitSetting> removed;
  std::vector<GitSetting> kept;
  for (const GitSetting& setting : *settings)
    (setting.is_harmless() ? kept : removed).push_back(setting);
  kept.push_back({"user.name", "added"});
  const std::string edited = edit_git_config(input, removed, {kept.back()});
  require(parse_git_config(edited) == kept, "an edit touches no other setting", edited);
  return true;
}

// A .gitignore, and a path.
bool fuzz_ignore(std::string_view input) {
  const auto [file, path] = in_two(input);
  const auto covers = [&](std::string_view text) {
    scan::PathPatterns patterns;
    patterns.add_file(text);
    return patterns.covers(in_two(input).second.substr(0, 200));
  };
  require(!is_clean(file) || covers(file) == covers(as_saved_on_windows(file)),
          "a byte-order mark and CRLF change nothing");
  return covers(file);
}

// An agent's settings: JSON with comments, or TOML.
bool fuzz_agent_settings(std::string_view input) {
  using launch::Document;
  auto document = Document::parse(input);
  if (!document) document = Document::parse(input, Document::Format::kToml);
  if (!document) return false;
  document->set({"added", "by us"}, "[1]");
  const auto again = Document::parse(document->text());
  require(again && again->at("added.by us").is_array(), "a setting is read as it was written");
  std::ignore = document->text(Document::Format::kToml);
  return true;
}

bool fuzz_host(std::string_view input) {
  using namespace egress;
  const auto url = Url::parse(input);
  const auto destination = url ? url->destination : Destination::parse(input, kHttpsPort);
  if (destination) {
    const auto again = Destination::parse(destination->text(), std::nullopt);
    require(again && again->text() == destination->text(), "a host has one form",
            destination->text());
    require(Rule::covering(*destination).matches(*destination), "a host's rule covers it");
  }
  const auto rule = Rule::parse(input);
  require(!rule || Rule::parse(rule->text()).value().text() == rule->text(), "a rule has one form");
  std::vector<std::string> arguments;
  for (const std::string_view line : split(input, '\n')) arguments.emplace_back(line);
  const auto call = GitCall::from_arguments(arguments, true);
  require(
      !call || (std::ranges::count(call->to_request(), '\n') == 5 && !call->host.starts_with('-')),
      "no part of a git call is a header or an option");
  return destination || rule || call;
}

bool fuzz_first_bytes(std::string_view input) {
  using egress::Opening;
  const Opening whole = egress::recognise(input);
  const Opening early =
      egress::recognise(input.substr(0, std::hash<std::string_view>()(input) % (input.size() + 1)));
  require(early.protocol == Opening::Protocol::kNeedsMore ||
              (early.protocol == whole.protocol && early.server_name == whole.server_name),
          "later bytes change no verdict");
  std::ignore = scan::is_binary(input);
  return scan::is_binary_private_key(input) || whole.protocol != Opening::Protocol::kOther;
}

std::vector<std::string> openings() {
  const std::string name =
      "\0\0"s + with_length(2, with_length(2, '\0' + with_length(2, "a.test")));
  const std::string hello = '\1' + with_length(3, "\3\3" + std::string(32, 'r') +
                                                      "\0\0\2\x13\1\1\0"s + with_length(2, name));
  return {"\x16\3\1" + with_length(2, hello),
          "\x16\3\1" + with_length(2, hello.substr(0, 9)) + "\x16\3\1" +
              with_length(2, hello.substr(9)),
          "GET / HTTP/1.1\r\n", "PRI * HTTP/2.0\r\n"};
}

constexpr Target kTargets[] = {
    {"safetensors", "inference/tensors", fuzz_safetensors},
    {"model", "inference/architecture inference/network inference/pass", fuzz_model},
    {"tokenizer", "inference/tokenizer", fuzz_tokenizer, precompiled_tokenizer},
    {"report", "triage/report triage/email", fuzz_report},
    {"schema", "triage/schema", fuzz_schema},
    {"cvss", "triage/cvss", fuzz_cvss},
    {"git_config", "sandbox/git_config", fuzz_git_config},
    {"ignore", "scan/ignore", fuzz_ignore},
    {"agent_settings", "launch/document", fuzz_agent_settings},
    {"host", "egress/names egress/address egress/git_call", fuzz_host},
    {"first_bytes", "egress/first_bytes scan/binary", fuzz_first_bytes, openings},
};

}  // namespace

std::span<const Target> file_targets() { return kTargets; }

}  // namespace ecluse::fuzz
