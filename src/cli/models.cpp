#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <csignal>
#include <iostream>
#include <memory>

#include "base/text.h"
#include "cli/commands.h"
#include "models/install.h"
#include "models/selection.h"
#include "scan/samples.h"

namespace ecluse::cli {
namespace {

using injection::Source;
using models::kSources;

struct Options {
  std::string model;
  std::string detector = "both";
  bool yes = false;
  std::vector<std::string> folders;
  std::string false_alarms = "1";
  bool reset = false;
};

struct Context {
  static Result<Context> find() {
    ECLUSE_ASSIGN(config::Locations locations, config::Locations::discover());
    ECLUSE_ASSIGN(config::Settings settings, config::Settings::load(locations));
    return Context{std::move(locations), std::move(settings)};
  }

  config::Locations locations;
  config::Settings settings;
};

template <typename... Args>
void say(fmt::format_string<Args...> format, Args&&... args) {
  const std::string line = printable(fmt::format(format, std::forward<Args>(args)...)) + '\n';
  std::ignore = write_all(STDOUT_FILENO, line, "standard output");
}

volatile std::sig_atomic_t stop_signal = 0;

// Shows a percentage on standard error, and turns a signal into a cancel. On a terminal it is one
// line that changes; elsewhere, a line for each tenth.
class Meter {
 public:
  Meter() {
    struct sigaction once{};
    once.sa_handler = [](int number) { stop_signal = number; };
    once.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
    for (const int number : {SIGINT, SIGTERM}) ::sigaction(number, &once, nullptr);
  }
  Meter(const Meter&) = delete;
  ~Meter() {
    if (in_place_ && !shown_.empty()) fmt::print(stderr, "\r\x1b[K");
  }

  models::Job job() {
    return {std::bind_front(&Meter::show, this), [] { return stop_signal != 0; }};
  }

 private:
  void show(models::Stage stage, std::uint64_t done, std::uint64_t total) {
    const std::uint64_t percent = done * 100 / std::max<std::uint64_t>(total, 1);
    const std::uint64_t rounded = in_place_ ? percent : percent / 10 * 10;
    std::string line = stage == models::Stage::kFetching
                           ? fmt::format("Fetching: {}% of {}", rounded, models::show_size(total))
                           : fmt::format("Scoring clean text: {}%", rounded);
    if (line == shown_) return;
    shown_ = std::move(line);
    fmt::print(stderr, "{}{}{}", in_place_ ? "\r" : "", shown_, in_place_ ? "\x1b[K" : "\n");
  }

  bool in_place_ = ::isatty(STDERR_FILENO) == 1;
  std::string shown_;
};

std::vector<Source> sources_of(const Options& options) {
  std::vector<Source> sources(kSources.begin(), kSources.end());
  std::erase_if(sources, [&](Source source) {
    return options.detector != "both" && options.detector != models::name_of(source);
  });
  return sources;
}

// The settings are read again, since a workspace's section may outweigh what was just written.
Result<int> say_activity() {
  ECLUSE_ASSIGN(const Context now, Context::find());
  const auto activities = models::check_activity(now.locations, now.settings);
  for (const Source source : kSources) {
    say("{:<8} {}", fmt::format("{}:", models::name_of(source)), activities.of(source).summary);
  }
  return 0;
}

std::string facts_about(std::string_view name) {
  const models::CatalogueEntry* entry = models::in_catalogue(name);
  if (entry == nullptr) return "";
  return fmt::format("{}; {} licence{}{}{}", entry->about, entry->licence,
                     entry->gated ? "; gated" : "", entry->tested ? "" : "; untested",
                     entry == models::catalogue().data() ? "; recommended" : "");
}

Result<int> list() {
  ECLUSE_ASSIGN(const Context here, Context::find());
  std::vector<std::pair<std::string, std::string>> rows{
      {std::string(models::kBuiltIn), "in the program"}};
  const auto add = [&](const std::string& name, const std::string& state) {
    const auto is_same = [&](const auto& row) { return models::full_name(row.first) == name; };
    if (std::ranges::none_of(rows, is_same)) rows.emplace_back(name, state);
  };
  const std::vector<models::Stored> installed = models::installed(here.locations);
  for (const models::Stored& model : installed) {
    add(model.name, "installed, " + models::show_size(model.bytes()));
  }
  for (const models::Stored& model : models::unfinished(here.locations)) {
    const bool is_live = models::is_being_installed(here.locations, model.name);
    add(model.name, (is_live ? "installing, " : "unfinished, ") + models::show_size(model.bytes()));
  }
  for (const models::CatalogueEntry& entry : models::catalogue()) add(entry.id, "not installed");
  for (const auto& [name, state] : rows) {
    say("{}", trim(fmt::format("{:<52}  {:<21}  {}", name, state, facts_about(name))));
  }
  say("");
  if (!installed.empty()) {
    say("The models are in {}. Where no model is set, `scan` uses {}.",
        here.locations.models.native(), installed[0].name);
  }
  return say_activity();
}

Result<bool> confirm(const Options& options, const Context& here, const models::Plan& plan) {
  const bool from_hub = plan.from.empty();
  say("{}{}: {} bytes ({}), to {} into {}", plan.name,
      from_hub ? " at revision " + plan.offer.revision.substr(0, 12) : "", plan.bytes,
      models::show_size(plan.bytes), from_hub ? "download" : "copy",
      here.locations.models.native());
  if (const std::string facts = facts_about(plan.name); !facts.empty()) say("{}.", facts);
  if (plan.bytes_here > 0) say("{} bytes are here from an earlier try.", plan.bytes_here);
  if (models::find_installed(here.locations, plan.name)) say("It replaces the one that is there.");
  if (options.yes) return true;
  if (::isatty(STDIN_FILENO) != 1) {
    return fail("there is no terminal to ask on, so nothing was installed. Add --yes");
  }
  fmt::print(stderr, "Install it? [y/N] ");
  std::string answer;
  std::getline(std::cin, answer);
  return equals_ignoring_case(trim(answer), "y") || equals_ignoring_case(trim(answer), "yes");
}

// A folder of the repository must not take the place of a model on the hub.
Result<models::Plan> plan_for(const Context& here, const std::string& name) {
  std::error_code ignored;
  if (models::in_catalogue(name) != nullptr || !fs::is_directory(name, ignored)) {
    return models::plan_download(here.locations, name, {});
  }
  if (models::is_hub_id(name)) {
    return fail("{0} could be a hub id, and is a folder here. For the folder, write ./{0}", name);
  }
  return models::plan_copy(here.locations, name, {});
}

Result<int> install(const Options& options) {
  ECLUSE_ASSIGN(const Context here, Context::find());
  std::string name =
      options.model.empty() ? models::catalogue()[0].id : models::full_name(options.model);
  // A model that is here and works is only switched on. A path is always copied.
  const auto present =
      name.starts_with('/') ? fail("") : models::load_by_name(here.locations, here.settings, name);
  Result<> done;
  if (present) {
    done = models::with_thresholds(here.locations, here.settings, *present, Meter().job())
               .map([](auto&&) {});
  } else {
    if (!name.starts_with('/') && models::find_installed(here.locations, name)) {
      say("The one that is installed does not load: {}", present.error().message);
    }
    ECLUSE_ASSIGN(const models::Plan plan, plan_for(here, name));
    ECLUSE_ASSIGN(const bool agreed, confirm(options, here, plan));
    if (!agreed) {
      say("Nothing was installed.");
      return 1;
    }
    name = plan.name;
    done = models::install(here.locations, here.settings, plan, Meter().job());
  }
  if (stop_signal != 0) {
    say("Cancelled, and no setting was changed. The same command goes on from here.");
    return 128 + stop_signal;
  }
  if (!done) return fail("{} was not installed or switched on: {}", name, done.error().message);
  ECLUSE_TRY(models::switch_on(here.locations, name, sources_of(options)));
  say("{} is installed and switched on. `ecluse models calibrate` fits its thresholds to your own "
      "repositories.",
      name);
  return say_activity();
}

Result<int> remove(const Options& options) {
  if (options.model.empty()) return fail("name the model to remove; see `ecluse models list`");
  ECLUSE_ASSIGN(const config::Locations locations, config::Locations::discover());
  ECLUSE_TRY(models::remove(locations, options.model));
  say("{} is removed and switched off.", options.model);
  return say_activity();
}

Result<double> read_rate(std::string_view given) {
  if (given.ends_with('%')) given.remove_suffix(1);
  double percent = 0;
  if (std::from_chars(given.begin(), given.end(), percent).ptr != given.end() ||
      !(percent >= 0.01 && percent <= 20)) {
    return fail("--false-alarms takes a percentage from 0.01 to 20");
  }
  return percent;
}

Result<int> calibrate(const Options& options) {
  if (options.reset == !options.folders.empty()) {
    return fail("name folders of text that holds no injection, or else give --reset");
  }
  ECLUSE_ASSIGN(const double rate, read_rate(options.false_alarms));
  ECLUSE_ASSIGN(const Context here, Context::find());
  ECLUSE_ASSIGN(const scan::Samples samples,
                scan::sample_texts(options.folders, models::most_texts(rate)));
  bool changed = false;
  bool has_model = false;
  for (const Source source : sources_of(options)) {
    const std::string name =
        options.model.empty() ? models::switched_on(here.settings, source) : options.model;
    if (name == models::kNone) {
      say("{}: it has only patterns, and so no threshold.", models::name_of(source));
      continue;
    }
    has_model = true;
    ECLUSE_ASSIGN(models::Loaded model, models::load_by_name(here.locations, here.settings, name));
    if (options.reset) {
      ECLUSE_TRY(models::forget_calibration(here.locations, std::move(model), source));
      say("{}: {} is no longer calibrated on your text.", models::name_of(source), name);
      continue;
    }
    const std::string before = model.describe_threshold(source);
    const auto counted = models::calibrate(
        here.locations, here.settings, model, source,
        source == Source::kRules ? samples.rules : samples.content, rate, Meter().job());
    if (stop_signal != 0) return 128 + stop_signal;
    if (!counted) return tl::unexpected(counted.error());
    if (*counted < models::fewest_texts(rate)) {
      say("{}: {} keeps its threshold, since {}% takes {} texts and there are {}.",
          models::name_of(source), name, rate, models::fewest_texts(rate), *counted);
      continue;
    }
    changed = true;
    say("{}: the threshold of {} is now {}. It was {}.", models::name_of(source), name,
        model.describe_threshold(source), before);
  }
  if (changed || options.reset) return 0;
  if (!has_model) return fail("no model is switched on. Name one with --model");
  return fail("there is too little text. Name more folders, or allow more --false-alarms");
}

}  // namespace

void declare_models(Parser ecluse) {
  const auto options = std::make_shared<Options>();
  const std::vector<std::string> detectors = {"both", "content", "rules"};
  Parser all =
      ecluse.command("models", "List, install, remove and calibrate injection classifiers");
  all.command("list", "Show the models, and which are active").action(list);

  Parser command = all.command("install", "Download or copy a model, and switch it on");
  command.option("[HUB-ID|DIR]", options->model,
                 "A hub id or a folder (default: the recommended model)");
  command.choice("--for", options->detector, detectors, "The detector that is to use it");
  command.flag("-y,--yes", options->yes, "Do not ask");
  command.action([options] { return install(*options); });

  command = all.command("remove", "Switch a model off, and delete it");
  command.option("MODEL", options->model, "Its name in the list");
  command.action([options] { return remove(*options); });

  command = all.command("calibrate", "Set the thresholds from your own clean repositories");
  command.option("[DIR...]", options->folders, "Folders that hold no injection");
  command.option("--false-alarms PERCENT", options->false_alarms,
                 "The percentage of such texts that may be flagged (default: 1)");
  command.option("--model MODEL", options->model,
                 "The model (default: the one that is switched on)");
  command.choice("--for", options->detector, detectors, "The detector");
  command.flag("--reset", options->reset, "Go back to the thresholds that the model had at first");
  command.action([options] { return calibrate(*options); });
}

}  // namespace ecluse::cli
