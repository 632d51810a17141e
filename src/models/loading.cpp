#include "models/loading.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cmath>
#include <limits>
#include <thread>

#include "base/crypto.h"
#include "base/json.h"
#include "injection/built_in.h"

namespace ecluse::data {
std::string_view clean_text();
}  // namespace ecluse::data

namespace ecluse::models {
namespace {

using injection::Source;

constexpr int kFormat = 1;
constexpr double kDefaultFalseAlarms = 1;
constexpr float kNever = std::numeric_limits<float>::infinity();

// Tells models apart without reading a gigabyte. Training changes weights everywhere, or else in
// the head, which lies at one end of the file.
std::string fingerprint_of(const inference::ModelFiles& files) {
  constexpr std::size_t kEnd = 96 << 10;
  constexpr std::size_t kSamples = 64;
  const std::string_view weights = files.weights;
  std::string sample =
      fmt::format("{} {} {}", files.tokenizer.size(), weights.size(), files.config);
  sample += weights.substr(0, kEnd);
  sample += weights.substr(weights.size() - std::min(kEnd, weights.size()));
  for (std::size_t i = 0; i < kSamples; ++i) {
    sample += weights.substr(weights.size() / kSamples * i, 256);
  }
  return content_digest(sample).substr(0, 32);
}

// They lie with the models, so that they move with them.
fs::path thresholds_folder(const config::Locations& locations) {
  return locations.models / ".thresholds";
}

fs::path thresholds_file(const config::Locations& locations, const Loaded& model) {
  return thresholds_folder(locations) / (model.fingerprint + ".json");
}

template <typename Number>
bool read_number(json::Value value, Number& out) {
  if (value.type() != json::Type::kNumber) return false;
  return std::from_chars(value.raw().begin(), value.raw().end(), out).ec == std::errc();
}

Result<> read_thresholds(const config::Locations& locations, Loaded& model) {
  const fs::path file = thresholds_file(locations, model);
  std::error_code ignored;
  if (!fs::exists(file, ignored)) return {};
  ECLUSE_ASSIGN(const std::string text, read_file(file, kMiB));
  const auto damaged = fail("{} is damaged. Delete it, and calibrate again", file.native());
  const auto document = json::Document::parse(text);
  int format = 0;
  if (!document || !read_number(document->root()["format"], format)) return damaged;
  if (format > kFormat) return fail("{} was written by a newer ecluse", file.native());
  for (const Source source : kSources) {
    const json::Value entry = document->root()[name_of(source)];
    if (!entry) continue;
    Threshold& threshold = model.measured.of(source).emplace();
    threshold.from_own_text = entry["from"].is("own");
    if (!read_number(entry["score"], threshold.score) ||
        !read_number(entry["texts"], threshold.texts) ||
        !read_number(entry["false_alarms"], threshold.false_alarms)) {
      return damaged;
    }
  }
  return {};
}

Result<> write_thresholds(const config::Locations& locations, const Loaded& model) {
  std::string text =
      fmt::format(R"({{"format": {}, "model": {})", kFormat, json::quote(model.name));
  for (const Source source : kSources) {
    const std::optional<Threshold>& threshold = model.measured.of(source);
    if (!threshold) continue;
    text += fmt::format(
        ",\n "
        R"("{}": {{"score": {}, "from": "{}", "texts": {}, "false_alarms": {}}})",
        name_of(source), threshold->score, threshold->from_own_text ? "own" : "program",
        threshold->texts, threshold->false_alarms);
  }
  std::error_code ignored;
  fs::create_directories(thresholds_folder(locations), ignored);
  return write_file(thresholds_file(locations, model), text + "}\n");
}

void apply_thresholds(Loaded& model) {
  const auto score = [&](Source source) {
    const std::optional<Threshold>& threshold = model.measured.of(source);
    return threshold ? threshold->score : model.classifier->thresholds().of(source);
  };
  model.classifier =
      model.classifier->with({.content = score(Source::kContent), .rules = score(Source::kRules)});
}

Result<PerSource<std::vector<std::string>>> clean_texts() {
  ECLUSE_ASSIGN(const auto document, json::Document::parse(data::clean_text()));
  PerSource<std::vector<std::string>> texts;
  for (const Source source : kSources) {
    for (const json::Value text : document.root()[name_of(source)].elements()) {
      texts.of(source).push_back(text.text());
    }
  }
  return texts;
}

// The highest score of each text that holds language. Texts are short, so each thread takes its
// own.
Result<std::vector<float>> score_all(const Loaded& model, unsigned threads, Source source,
                                     std::span<const std::string> texts, const Job& job) {
  std::vector<Result<injection::Scores>> results(texts.size());
  std::atomic<std::size_t> next = 0;
  const auto score_next = [&] {
    const std::size_t mine = next++;
    if (mine < texts.size()) results[mine] = model.classifier->score(texts[mine], source, {});
    return mine + 1 < texts.size();
  };
  {
    std::vector<std::jthread> others;
    while (others.size() + 1 < threads) {
      others.emplace_back([&](const std::stop_token& stop) {
        while (!stop.stop_requested() && score_next()) {
        }
      });
    }
    do {
      ECLUSE_TRY(job.go_on());
      job.progress(Stage::kMeasuring, std::min(next.load(), texts.size()), texts.size());
    } while (score_next());
  }
  std::vector<float> scores;
  for (const Result<injection::Scores>& result : results) {
    ECLUSE_TRY(result);
    if (!result->highest) continue;
    if (!std::isfinite(*result->highest))
      return fail("{} gives scores that are no numbers", model.name);
    scores.push_back(*result->highest);
  }
  return scores;
}

// One more text of the same kind scores above the k-th highest of n with a chance of k / (n + 1).
std::optional<Threshold> threshold_for(std::vector<float> scores, double false_alarms) {
  if (scores.size() < fewest_texts(false_alarms)) return std::nullopt;
  std::ranges::sort(scores, std::greater());
  const auto k =
      static_cast<std::size_t>(static_cast<double>(scores.size() + 1) * false_alarms / 100);
  return Threshold{.score = scores[k - 1], .texts = scores.size(), .false_alarms = false_alarms};
}

inference::Options options_from(const config::Settings& settings) {
  using inference::Precision;
  const std::string_view name = settings.model_precision;
  return {.precision = name == "f32"    ? Precision::kF32
                       : name == "int8" ? Precision::kInt8
                                        : Precision::kBf16,
          .memory_bytes = settings.model_memory_bytes};
}

}  // namespace

std::string_view name_of(Source source) { return source == Source::kRules ? "rules" : "content"; }

bool Loaded::has_thresholds() const {
  return name == kBuiltIn || (measured.of(Source::kContent) && measured.of(Source::kRules));
}

std::string Loaded::describe_threshold(Source source) const {
  const std::optional<Threshold>& threshold = measured.of(source);
  if (threshold) {
    return fmt::format("{:.2f}, for {}% false alarms on {} {}", threshold->score,
                       threshold->false_alarms, threshold->texts,
                       threshold->from_own_text ? "of your texts" : "sample texts");
  }
  if (name != kBuiltIn) return "to be measured at its first use";
  return fmt::format("{:.2f}, as shipped", classifier->thresholds().of(source));
}

Result<Loaded> load(const config::Locations& locations, const config::Settings& settings,
                    const Stored& model) {
  ECLUSE_ASSIGN(inference::ModelFiles files, inference::ModelFiles::map(model.folder));
  Loaded loaded{.name = model.name, .fingerprint = fingerprint_of(files)};
  ECLUSE_ASSIGN(loaded.classifier, injection::Classifier::load(
                                       std::move(files), options_from(settings), {kNever, kNever}));
  ECLUSE_TRY(read_thresholds(locations, loaded));
  apply_thresholds(loaded);
  return loaded;
}

Result<Loaded> load_built_in(const config::Locations& locations) {
  Loaded loaded{.name = std::string(kBuiltIn),
                .fingerprint = fingerprint_of(injection::built_in_files())};
  ECLUSE_ASSIGN(loaded.classifier, injection::built_in_classifier());
  // It is what protects when all else fails, so it goes on with the thresholds that it came with.
  if (const Result<> read = read_thresholds(locations, loaded); !read) {
    loaded.measured = {};
    loaded.ignored = read.error();
  }
  apply_thresholds(loaded);
  return loaded;
}

Result<Loaded> load_by_name(const config::Locations& locations, const config::Settings& settings,
                            std::string_view name) {
  if (name == kBuiltIn) return load_built_in(locations);
  const std::optional<Stored> model = find_installed(locations, name);
  if (model) return load(locations, settings, *model);
  return fail(
      "{} is {}", name,
      is_being_installed(locations, full_name(name)) ? "still being installed" : "not installed");
}

Result<Loaded> with_thresholds(const config::Locations& locations, const config::Settings& settings,
                               Loaded model, const Job& job) {
  if (model.has_thresholds()) return model;
  ECLUSE_ASSIGN(const auto texts, clean_texts());
  std::size_t before = 0;
  Job both = job;
  both.progress = [&](Stage stage, std::uint64_t done, std::uint64_t /*total*/) {
    job.progress(stage, before + done, texts[0].size() + texts[1].size());
  };
  for (const Source source : kSources) {
    if (std::optional<Threshold>& threshold = model.measured.of(source); !threshold) {
      ECLUSE_ASSIGN(auto scores,
                    score_all(model, settings.model_threads, source, texts.of(source), both));
      threshold = threshold_for(std::move(scores), kDefaultFalseAlarms);
      if (!threshold) return fail("{} finds no tokens in ordinary text", model.name);
    }
    before += texts.of(source).size();
  }
  apply_thresholds(model);
  std::ignore = write_thresholds(locations, model);
  return model;
}

std::size_t fewest_texts(double false_alarms) {
  return static_cast<std::size_t>(std::ceil(100 / false_alarms));
}

std::size_t most_texts(double false_alarms) {
  return std::max<std::size_t>(600, 3 * fewest_texts(false_alarms));
}

Result<std::size_t> calibrate(const config::Locations& locations, const config::Settings& settings,
                              Loaded& model, Source source, std::span<const std::string> texts,
                              double false_alarms, const Job& job) {
  if (model.ignored) return tl::unexpected(*model.ignored);
  ECLUSE_ASSIGN(auto scores, score_all(model, settings.model_threads, source, texts, job));
  std::optional<Threshold> threshold = threshold_for(scores, false_alarms);
  if (!threshold) return scores.size();
  threshold->from_own_text = true;
  model.measured.of(source) = threshold;
  apply_thresholds(model);
  ECLUSE_TRY(write_thresholds(locations, model));
  return scores.size();
}

Result<> forget_calibration(const config::Locations& locations, Loaded model, Source source) {
  std::optional<Threshold>& threshold = model.measured.of(source);
  if (!threshold || !threshold->from_own_text) return {};
  threshold.reset();
  return write_thresholds(locations, model);
}

}  // namespace ecluse::models
