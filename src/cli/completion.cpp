#include <fmt/format.h>

#include <algorithm>

#include "base/process.h"
#include "base/text.h"
#include "cli/usage.h"
#include "keychain/keychain.h"
#include "launch/profile.h"
#include "models/store.h"

namespace ecluse::cli {
namespace {

// The ways in which one word may end.
class Offers {
 public:
  explicit Offers(std::string_view typed) : typed_(typed) {}

  void add(std::string_view word, std::string_view meaning = {}) {
    const std::string whole = lead_ + printable(word);
    if (whole.starts_with(typed_)) lines_ += fmt::format("{}\t{}\n", whole, meaning);
  }

  // `lead` is what stands before the value, as in --format=.
  void add_values(const Argument& argument, std::string_view lead = {}) {
    lead_ = lead;
    for (const std::string& choice : argument.choices) add(choice);
    if (!argument.choices.empty()) return;
    for (const std::string& word : words_of(argument)) add_kind(word);
  }

  // The words that a positional argument takes as they stand, as in "REPORT | init".
  void add_keywords(const Argument& argument) {
    for (const std::string& word : words_of(argument)) {
      if (is_lower(word[0])) add(word);
    }
  }

  [[nodiscard]] bool has_words() const { return !lines_.empty(); }
  [[nodiscard]] std::string text() const { return fmt::format("{}\n{}", from_shell_, lines_); }

 private:
  static std::vector<std::string> words_of(const Argument& argument) {
    std::string spaced = argument.value;
    std::ranges::replace_if(spaced, [](char c) { return contains("[]|.", {&c, 1}); }, ' ');
    std::vector<std::string> words;
    for (const std::string_view word : split(spaced, ' ')) {
      if (!word.empty()) words.emplace_back(word);
    }
    return words;
  }

  void add_kind(std::string_view kind) {
    if (kind == "FILE" || kind == "PATH" || kind == "REPORT") from_shell_ = "files";
    if (kind == "DIR") from_shell_ = "folders";
    if (kind == "AGENT" && launch::Profile::all()) {
      for (const launch::Profile& profile : *launch::Profile::all()) {
        if (!profile.programs.empty()) add(profile.programs[0], profile.title);
      }
    }
    if (kind == "HUB-ID") {
      for (const models::CatalogueEntry& entry : models::catalogue()) add(entry.id, entry.about);
    }
    if (kind == "VARIABLE") {
      for (const auto& [name, value] : current_environment()) add(name);
    }
    if (kind == "MODEL" && locations_) {
      for (const models::Stored& model : models::installed(*locations_)) add(model.name);
    }
    if (kind == "KEY" && locations_) {
      for (const std::string& name : keychain::Keychain(locations_->state, "").names()) add(name);
    }
  }

  Result<config::Locations> locations_ = config::Locations::discover();
  std::string_view typed_;
  std::string lead_;
  std::string_view from_shell_ = "nothing";
  std::string lines_;
};

// What the words before the last one have settled.
struct Position {
  const Command* command = nullptr;
  const Argument* unfilled = nullptr;  // An option that waits for its value.
  std::vector<std::size_t> positionals;
  bool past_options = false;

  [[nodiscard]] bool starts_a_program() const {
    return !command->positionals.empty() && contains(command->positionals[0].value, "ARGUMENT");
  }

  [[nodiscard]] const Argument* next_positional() const {
    const std::vector<Argument>& all = command->positionals;
    if (positionals.size() < all.size()) return &all[positionals.size()];
    const bool takes_more =
        !all.empty() && all.back().value.find_first_of(". ") != std::string::npos;
    return takes_more ? &all.back() : nullptr;
  }
};

Position follow(const Command& root, std::span<const std::string> words) {
  Position at{.command = &root};
  for (std::size_t index = 0; index < words.size(); ++index) {
    const std::string& word = words[index];
    if (at.unfilled != nullptr) {
      at.unfilled = nullptr;
    } else if (!at.past_options && word.starts_with('-') && word != "-") {
      const Argument* option = at.command->find_option(word);
      if (option != nullptr && !option->value.empty()) at.unfilled = option;
      at.past_options = word == "--";
    } else if (const Command* inner = at.command->find_command(word)) {
      at.command = inner;
    } else {
      at.positionals.push_back(index);
      at.past_options = at.past_options || at.starts_a_program();
    }
  }
  return at;
}

}  // namespace

std::string complete(const Command& root, std::span<const std::string> words) {
  if (words.empty()) return "nothing\n";
  const std::string& typed = words.back();
  const Position at = follow(root, words.first(words.size() - 1));
  const auto program_from = [](std::size_t index) {
    return fmt::format("program {}\n", index + 1);
  };
  if (at.starts_a_program() && !at.positionals.empty()) return program_from(at.positionals[0]);

  Offers offers(typed);
  if (at.unfilled != nullptr) {
    offers.add_values(*at.unfilled);
  } else if (!at.past_options && typed.starts_with('-')) {
    for (const Argument& option : at.command->options) {
      const std::string lead = option.flags.back() + '=';
      if (typed.starts_with(lead)) offers.add_values(option, lead);
      offers.add(option.flags.back(), option.help);
    }
    offers.add("--help", "Show how to use it");
  } else if (const Argument* positional = at.next_positional()) {
    if (at.positionals.empty()) offers.add_keywords(*positional);
    offers.add_values(*positional);
    if (at.starts_a_program() && !offers.has_words()) return program_from(words.size() - 1);
  } else if (at.positionals.empty()) {
    for (const Command& inner : at.command->commands) offers.add(inner.name, inner.help);
  }
  return offers.text();
}

}  // namespace ecluse::cli
