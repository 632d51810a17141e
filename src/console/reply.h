#pragma once

#include <concepts>
#include <string>
#include <string_view>

#include "base/json.h"

namespace ecluse::console {

// JSON that is written already.
struct Json {
  std::string text = "null";
};

inline Json to_json(Json written) { return written; }
inline Json to_json(std::string_view text) { return {json::quote(text)}; }
template <typename Number>
  requires std::is_arithmetic_v<Number>
Json to_json(Number number) {
  return {fmt::format("{}", number)};
}

struct Field {
  template <typename Value>
  Field(std::string_view key, const Value& value)
      : text(json::quote(key) + ':' + to_json(value).text) {}
  std::string text;
};

template <typename Items, typename Convert = std::identity>
Json array_of(const Items& items, const Convert& convert = {}) {
  std::string text;
  for (const auto& item : items) (text += text.empty() ? "" : ",") += to_json(convert(item)).text;
  return {'[' + text + ']'};
}

inline Json object(std::initializer_list<Field> fields) {
  std::string text;
  for (const Field& field : fields) (text += text.empty() ? "" : ",") += field.text;
  return {'{' + text + '}'};
}

}  // namespace ecluse::console
