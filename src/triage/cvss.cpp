#include "triage/cvss.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>
#include <span>
#include <vector>

#include "base/text.h"

namespace ecluse::triage {
namespace {

struct Metric {
  std::string_view name;
  std::string_view values;  // X, "not defined", makes it optional.
};

// clang-format off
constexpr auto kMetrics4 = std::to_array<Metric>({
    {"AV", "N A L P"}, {"AC", "L H"}, {"AT", "N P"}, {"PR", "N L H"}, {"UI", "N P A"},
    {"VC", "H L N"}, {"VI", "H L N"}, {"VA", "H L N"}, {"SC", "H L N"}, {"SI", "H L N"},
    {"SA", "H L N"}, {"E", "X A P U"}, {"CR", "X H M L"}, {"IR", "X H M L"}, {"AR", "X H M L"},
    {"MAV", "X N A L P"}, {"MAC", "X L H"}, {"MAT", "X N P"}, {"MPR", "X N L H"},
    {"MUI", "X N P A"}, {"MVC", "X H L N"}, {"MVI", "X H L N"}, {"MVA", "X H L N"},
    {"MSC", "X H L N"}, {"MSI", "X S H L N"}, {"MSA", "X S H L N"}, {"S", "X N P"},
    {"AU", "X N Y"}, {"R", "X A U I"}, {"V", "X D C"}, {"RE", "X L M H"},
    {"U", "X Clear Green Amber Red"}});

constexpr auto kMetrics3 = std::to_array<Metric>({
    {"AV", "N A L P"}, {"AC", "L H"}, {"PR", "N L H"}, {"UI", "N R"}, {"S", "U C"},
    {"C", "H L N"}, {"I", "H L N"}, {"A", "H L N"}, {"E", "X H F P U"}, {"RL", "X U W T O"},
    {"RC", "X C R U"}, {"CR", "X H M L"}, {"IR", "X H M L"}, {"AR", "X H M L"},
    {"MAV", "X N A L P"}, {"MAC", "X L H"}, {"MPR", "X N L H"}, {"MUI", "X N R"}, {"MS", "X U C"},
    {"MC", "X H L N"}, {"MI", "X H L N"}, {"MA", "X H L N"}});

// The score in tenths of each v4.0 macrovector, from the specification. There is a row for each
// EQ1, EQ2 and pair of EQ3 and EQ6 (00, 01, 10, 11, 21), and in it EQ4 and then EQ5 count up.
constexpr std::array<std::array<int, 9>, 30> kMacroScores = {{
    {100,  98,  95, 100,  93,  91,  93,  89,  81}, { 99,  95,  92,  96,  87,  81,  90,  80,  68},
    { 98,  95,  90,  93,  89,  81,  88,  78,  69}, { 95,  92,  84,  92,  81,  65,  80,  70,  48},
    { 92,  82,  72,  79,  69,  50,  69,  55,  27}, { 99,  95,  92,  95,  90,  84,  92,  82,  72},
    { 97,  92,  85,  91,  83,  71,  81,  71,  53}, { 95,  92,  85,  92,  80,  70,  84,  71,  50},
    { 93,  85,  73,  82,  72,  59,  70,  52,  30}, { 86,  75,  52,  71,  52,  29,  63,  29,  17},
    { 98,  94,  91,  94,  86,  77,  87,  74,  63}, { 95,  87,  81,  89,  74,  64,  75,  63,  49},
    { 94,  88,  76,  86,  74,  59,  72,  57,  52}, { 89,  77,  67,  76,  58,  50,  57,  52,  25},
    { 83,  70,  54,  65,  58,  26,  53,  21,  13}, { 95,  88,  76,  90,  75,  61,  77,  68,  52},
    { 90,  76,  70,  77,  62,  53,  66,  59,  30}, { 89,  76,  62,  74,  57,  47,  61,  57,  24},
    { 78,  67,  58,  59,  57,  23,  52,  29,  16}, { 71,  59,  30,  58,  26,  15,  23,  13,   6},
    { 93,  86,  75,  86,  74,  56,  70,  52,  40}, { 87,  72,  58,  74,  61,  34,  54,  40,  22},
    { 85,  74,  62,  72,  55,  46,  53,  34,  19}, { 75,  55,  51,  57,  41,  19,  36,  19,   8},
    { 64,  51,  20,  47,  21,  11,  24,   9,   4}, { 88,  73,  60,  73,  59,  41,  54,  45,  20},
    { 75,  53,  50,  55,  40,  20,  43,  22,  11}, { 75,  58,  40,  61,  48,  20,  46,  17,   8},
    { 55,  45,  21,  51,  18,   9,  18,   7,   2}, { 53,  24,  14,  24,  12,   5,  10,   3,   1},
}};
// clang-format on

class Vector {
 public:
  static Result<Vector> parse(std::string_view text, std::span<const Metric> metrics) {
    Vector vector;
    for (const std::string_view part : split(text, '/')) {
      const std::string_view name = part.substr(0, part.find(':'));
      const std::string_view value = part.substr(std::min(name.size() + 1, part.size()));
      const auto metric = std::ranges::find(metrics, name, &Metric::name);
      if (metric == metrics.end()) return fail("this version has no metric \"{:.8}\"", name);
      if (std::ranges::count(split(metric->values, ' '), value) == 0) {
        return fail("{} must be one of {}", name, metric->values);
      }
      if (!vector.values_.emplace(name, value[0]).second) return fail("{} is given twice", name);
    }
    for (const Metric& metric : metrics) {
      if (metric.values[0] != 'X' && !vector.values_.contains(metric.name)) {
        return fail("the base metric {} is missing", metric.name);
      }
    }
    return vector;
  }

  [[nodiscard]] char given(std::string_view name) const {
    const auto found = values_.find(name);
    return found == values_.end() ? 'X' : found->second;
  }
  [[nodiscard]] char modified(std::string_view name) const {
    const char value = given("M" + std::string(name));
    return value == 'X' ? given(name) : value;
  }

 private:
  std::map<std::string_view, char> values_;
};

// EQ1, EQ2, the pair of EQ3 and EQ6, EQ4 and EQ5. A higher level is less severe.
using Macrovector = std::array<std::size_t, 5>;

int macro_score(const Macrovector& macro) {
  return kMacroScores.at((macro[0] * 2 + macro[1]) * 5 + macro[2]).at(macro[3] * 3 + macro[4]);
}

// How many steps a metric is below its most severe value. "Not defined" counts as the worst.
template <typename... Names>
auto steps_of(const Vector& vector, std::string_view scale, Names... names) {
  const auto step = [&](std::string_view name) {
    const char value = vector.modified(name);
    return value == 'X' ? 0 : static_cast<int>(scale.find(value));
  };
  return std::array{step(names)...};
}

int sum(std::span<const int> steps) { return std::accumulate(steps.begin(), steps.end(), 0); }

// The macrovector's score, less the mean share of the way down to each next macrovector.
int score_v4(const Vector& vector) {
  const int av = steps_of(vector, "NALP", "AV")[0];
  const std::array reach = {av, steps_of(vector, "NLH", "PR")[0], steps_of(vector, "NPA", "UI")[0]};
  const int hurdles = steps_of(vector, "LH", "AC")[0] + steps_of(vector, "NP", "AT")[0];
  const auto impact = steps_of(vector, "HLN", "VC", "VI", "VA");
  const auto needs = steps_of(vector, "HML", "CR", "IR", "AR");
  const auto beyond = steps_of(vector, "SHLN", "SC", "SI", "SA");
  if (sum(impact) == 6 && sum(beyond) == 9) return 0;

  const auto has = [](const auto& steps, int step) { return std::ranges::count(steps, step) > 0; };
  const bool hits_a_need =
      has(std::array{impact[0] + needs[0], impact[1] + needs[1], impact[2] + needs[2]}, 0);
  Macrovector macro{};
  if (sum(reach) > 0) macro[0] = av != 3 && has(reach, 0) ? 1 : 2;
  macro[1] = hurdles > 0 ? 1 : 0;
  macro[2] = 4;
  if (has(impact, 0)) macro[2] = (impact[0] + impact[1] == 0 ? 0 : 2) + (hits_a_need ? 0 : 1);
  if (!has(beyond, 0)) macro[3] = has(beyond, 1) ? 1 : 2;
  macro[4] = steps_of(vector, "APU", "E")[0];

  // The most severe vectors of a level all have the same sum of steps, so that sum is all it takes
  // to measure a distance from them.
  struct Level {
    int top;
    int depth;
    std::vector<std::size_t> next;
  };
  static const std::array<std::vector<Level>, 5> kLevels = {{
      {{0, 1, {1}}, {1, 4, {2}}, {3, 5, {}}},
      {{0, 1, {1}}, {1, 2, {}}},
      {{0, 7, {1, 2}}, {3, 6, {3}}, {1, 8, {3}}, {3, 8, {4}}, {3, 10, {}}},
      {{1, 6, {1}}, {3, 5, {2}}, {6, 4, {}}},
      {{0, 1, {1}}, {0, 1, {2}}, {0, 1, {}}},
  }};
  const std::array steps = {sum(reach), hurdles, sum(impact) + sum(needs), sum(beyond), 0};
  const int score = macro_score(macro);
  constexpr int kParts = 840;  // Every depth divides it, so that a tie is exact and rounds up.
  int drop = 0;
  int count = 0;
  for (std::size_t eq = 0; eq < macro.size(); ++eq) {
    const Level& level = kLevels.at(eq)[macro.at(eq)];
    if (level.next.empty()) continue;
    int below = 0;
    for (const std::size_t next : level.next) {
      Macrovector lower = macro;
      lower.at(eq) = next;
      below = std::max(below, macro_score(lower));
    }
    drop += (score - below) * (steps.at(eq) - level.top) * (kParts / level.depth);
    ++count;
  }
  const int unit = kParts * std::max(count, 1);
  return std::clamp((score * unit - drop + unit / 2) / unit, 0, 100);
}

double weight(char value, std::string_view values, std::initializer_list<double> weights) {
  const std::size_t at = values.find(value);
  return at == std::string_view::npos ? 1 : std::data(weights)[at];
}

// The specification's "Roundup", which first sheds the error of floating point.
int round_up(double score) { return static_cast<int>((std::lround(score * 1e5) + 9999) / 10000); }

int score_v3(const Vector& vector, bool in_environment) {
  const auto get = [&](std::string_view name) {
    return in_environment ? vector.modified(name) : vector.given(name);
  };
  const bool spreads = get("S") == 'C';
  double spared = 1;
  for (const std::string name : {"C", "I", "A"}) {
    const double need = in_environment ? weight(vector.given(name + "R"), "HL", {1.5, 0.5}) : 1;
    spared *= 1 - need * weight(get(name), "HLN", {0.56, 0.22, 0});
  }
  const double harm = in_environment ? std::min(1 - spared, 0.915) : 1 - spared;
  const double damping =
      in_environment ? std::pow(harm * 0.9731 - 0.02, 13) : std::pow(harm - 0.02, 15);
  const double impact = spreads ? 7.52 * (harm - 0.029) - 3.25 * damping : 6.42 * harm;
  if (impact <= 0) return 0;
  const double ease =
      8.22 * weight(get("AV"), "NALP", {0.85, 0.62, 0.55, 0.2}) *
      weight(get("AC"), "LH", {0.77, 0.44}) *
      weight(get("PR"), "NLH", {0.85, spreads ? 0.68 : 0.62, spreads ? 0.5 : 0.27}) *
      weight(get("UI"), "NR", {0.85, 0.62});
  return round_up(std::min((spreads ? 1.08 : 1) * (impact + ease), 10.0));
}

int over_time(const Vector& vector, int score) {
  return round_up(score / 10.0 * weight(vector.given("E"), "FPU", {0.97, 0.94, 0.91}) *
                  weight(vector.given("RL"), "WTO", {0.97, 0.96, 0.95}) *
                  weight(vector.given("RC"), "RU", {0.96, 0.92}));
}

}  // namespace

std::string_view Cvss::rating() const {
  if (score >= 90) return "critical";
  if (score >= 70) return "high";
  if (score >= 40) return "medium";
  return score > 0 ? "low" : "none";
}

Result<Cvss> score_cvss(std::string_view vector) {
  constexpr std::string_view kVersion4 = "CVSS:4.0/";
  const bool is_v4 = vector.starts_with(kVersion4);
  if (!is_v4 && !vector.starts_with("CVSS:3.1/")) {
    return fail("it must start with CVSS:4.0/ or CVSS:3.1/");
  }
  ECLUSE_ASSIGN(const Vector metrics, Vector::parse(vector.substr(kVersion4.size()),
                                                    is_v4 ? std::span<const Metric>(kMetrics4)
                                                          : std::span<const Metric>(kMetrics3)));
  Cvss cvss{.vector = std::string(vector)};
  if (is_v4) {
    cvss.score = score_v4(metrics);
    return cvss;
  }
  cvss.base = score_v3(metrics, false);
  cvss.temporal = over_time(metrics, cvss.base);
  cvss.environmental = over_time(metrics, score_v3(metrics, true));
  const auto environment = std::span(
      std::ranges::find(kMetrics3, std::string_view("CR"), &Metric::name), kMetrics3.end());
  const bool has_environment = std::ranges::any_of(
      environment, [&](const Metric& metric) { return metrics.given(metric.name) != 'X'; });
  cvss.score = has_environment ? cvss.environmental : cvss.temporal;
  return cvss;
}

}  // namespace ecluse::triage
