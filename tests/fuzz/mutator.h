#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "support/random.h"

namespace ecluse::fuzz {

// Changes inputs by words, lines and JSON values, since changed bytes seldom get past a tokenizer.
class Mutator {
 public:
  using ChangeBytes = std::string (*)(std::string text);

  Mutator(std::vector<std::string> seeds, std::vector<std::string> words, ChangeBytes change_bytes)
      : seeds_(std::move(seeds)), words_(std::move(words)), change_bytes_(change_bytes) {}

  void seed(unsigned number) { random_ = testing::Random(number); }

  std::string mutate(std::string_view input) {
    if (random_.below(8) > 0) {
      if (const auto place = pick_value(input)) return with(input, change_value(input, *place));
    }
    const std::string_view other = pick(seeds_);
    const Span line = pick_line(input);
    switch (random_.below(8)) {
      case 0:
        return with(input,
                    {{line.begin, line.begin}, std::string(pick_line(other).of(other)) + '\n'});
      case 1:
        return with(input, {pick_range(input, 4), std::string(pick_range(other, 40).of(other))});
      case 2:
        return with(input,
                    {pick_range(input, 0), pick(words_) + (random_.below(2) == 0 ? " " : "")});
      case 3:
        return with(input, {pick_word(input), pick(words_)});
      case 4:
        return with(input, {{line.begin, std::min(line.end + 1, input.size())}, ""});
      default:
        return change_bytes_(std::string(input));
    }
  }

  // Gives the input at about any size, by repeating one or two of its parts.
  std::function<std::string(std::size_t)> pump(const std::string& input) {
    Span first =
        random_.below(4) == 0 ? pick_line(input) : pick_range(input, 1 << random_.below(6));
    std::string after = first == line_around(input, first.begin) ? "\n" : "";
    Span second{first.end, first.end};
    if (const auto place = random_.below(4) > 0 ? pick_value(input) : std::nullopt) {
      first = place->member;
      second = {first.end, first.end};
      after = ",";
    } else if (random_.below(3) == 0) {
      const Span later = pick_range(std::string_view(input).substr(first.end), 6);
      second = {first.end + later.begin, first.end + later.end};
    }
    // Numbering keeps the copies from being taken for one.
    const std::size_t digit = random_.below(2) == 0 ? first.of(input).find_first_of("0123456789")
                                                    : random_.below(4 * first.size() + 1);
    return [=](std::size_t size) {
      std::string firsts;
      std::string seconds;
      for (std::size_t copy = 1; firsts.size() + seconds.size() < size && copy < size; ++copy) {
        std::string part(first.of(input));
        if (digit < part.size()) part.insert(digit, std::to_string(copy));
        firsts += part + after;
        seconds += second.of(input);
      }
      const Splice insertions[] = {{{first.begin, first.begin}, firsts},
                                   {{second.begin, second.begin}, seconds}};
      return splice(input, insertions);
    };
  }

  const std::string& pick(const std::vector<std::string>& choices) {
    return choices[random_.below(choices.size())];
  }

 private:
  struct Place {
    Span value;
    Span member;  // With its key, if it has one.
  };

  static std::string with(std::string_view text, const Splice& edit) {
    return splice(text, {&edit, 1});
  }

  static Span line_around(std::string_view text, std::size_t at) {
    return {text.substr(0, at).rfind('\n') + 1, std::min(text.find('\n', at), text.size())};
  }
  Span pick_line(std::string_view text) {
    return line_around(text, random_.below(text.size() + 1));
  }

  Span pick_range(std::string_view text, std::size_t longest) {
    const std::size_t begin = random_.below(text.size() + 1);
    return {begin, std::min(begin + (longest > 0 ? 1 + random_.below(longest) : 0), text.size())};
  }

  Span pick_word(std::string_view text) {
    const std::size_t at = random_.below(text.size() + 1);
    return {text.substr(0, at).find_last_of(" \n") + 1,
            std::min(text.find_first_of(" \n", at), text.size())};
  }

  // From a line that is a JSON array or object.
  std::optional<Place> pick_value(std::string_view text) {
    const Span line = pick_line(text);
    const auto document = json::Document::parse(line.of(text));
    std::vector<Place> places;
    if (document) list_values(document->root(), line.begin, places);
    if (places.empty()) return std::nullopt;
    return places[random_.below(places.size())];
  }

  static void list_values(json::Value parent, std::size_t offset, std::vector<Place>& places) {
    const auto add = [&](json::Value first, json::Value value) {
      const std::size_t end = offset + value.span().end;
      places.push_back({{offset + value.span().begin, end}, {offset + first.span().begin, end}});
      list_values(value, offset, places);
    };
    for (const json::Value element : parent.elements()) add(element, element);
    for (const auto [key, value] : parent.members()) add(key, value);
  }

  Splice change_value(std::string_view input, const Place& place) {
    const std::string_view other = random_.below(4) == 0 ? input : pick(seeds_);
    const bool has_key = place.value != place.member;
    const std::string_view raw = place.value.of(input);
    const std::size_t choice = random_.below(10);
    if (const auto donor = choice < 4 ? pick_value(other) : std::nullopt) {
      if (choice == 0 || has_key != (donor->value != donor->member)) {
        return {place.value, std::string(donor->value.of(other))};
      }
      return {{place.member.end, place.member.end}, ',' + std::string(donor->member.of(other))};
    }
    if (choice == 4 && has_key) {
      return {place.member, json::quote(pick(words_)) + ':' + std::string(raw)};
    }
    if (choice == 5) {
      Span gone = place.member;
      if (input[gone.end] == ',') ++gone.end;
      if (gone == place.member && input[gone.begin - 1] == ',') --gone.begin;
      return {gone, ""};
    }
    if (choice == 6) return {place.value, json::quote(pick(words_))};
    if (choice > 7 && raw.starts_with('"')) {
      return {place.value, json::quote(mutate(json::unescape(raw.substr(1, raw.size() - 2))))};
    }
    if (is_digit(raw[0]) && choice > 7) return {place.value, std::to_string(random_.below(70))};
    return {place.value,
            std::string(random_.pick({"null", "true", "false", "0", "1", "-1", "0.5", "1e99",
                                      "4294967296", "\"\"", "[]", "{}", "[[]]", "[{}]"}))};
  }

  std::vector<std::string> seeds_;
  std::vector<std::string> words_;
  ChangeBytes change_bytes_;
  testing::Random random_{1};
};

}  // namespace ecluse::fuzz
