#include "triage/schema.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <climits>
#include <nlohmann/json.hpp>
#include <regex>

#define VALIJSON_USE_EXCEPTIONS 1  // Without it, a broken schema aborts.
#include <valijson/adapters/nlohmann_json_adapter.hpp>
#include <valijson/schema.hpp>
#include <valijson/schema_parser.hpp>
#include <valijson/validator.hpp>

#include "base/files.h"
#include "base/json.h"
#include "base/text.h"
#include "config/spelling.h"

namespace ecluse::triage {
namespace {

using Json = nlohmann::json;
using Adapter = valijson::adapters::NlohmannJsonAdapter;

constexpr int kMostDepth = 40;
constexpr int kMostSchemas = 10'000;
constexpr std::size_t kMostBytes = 4 * kMiB;
constexpr std::size_t kLongestKeyPattern = 200;
constexpr std::size_t kMostFaults = 20;
constexpr const char* kOwnCheck = "x-ecluse";

bool is_among(std::string_view word, std::string_view words) {
  return std::ranges::count(split(words, ' '), word) > 0;
}

// Keywords by what they take. valijson passes over any that it does not know, and over many that
// have a value of the wrong type, so a mistake would accept every result.
constexpr std::string_view kTakeSchema =
    "additionalItems additionalProperties contains else if items not propertyNames then";
constexpr std::string_view kTakeSchemaList = "allOf anyOf items oneOf";
constexpr std::string_view kTakeSchemaMap = "dependencies patternProperties properties";
constexpr std::string_view kTakeNumber =
    "exclusiveMaximum exclusiveMinimum maximum minimum multipleOf";
constexpr std::string_view kTakeCount =
    "maxItems maxLength maxProperties minItems minLength minProperties";
constexpr std::string_view kTypes = "array boolean integer null number object string";
constexpr std::string_view kOtherChecks = "$ref const enum pattern required type uniqueItems";
constexpr std::string_view kLaterChecks =
    "$dynamicRef $recursiveRef dependentRequired dependentSchemas maxContains minContains "
    "prefixItems unevaluatedItems unevaluatedProperties";
constexpr std::string_view kAnnotations =
    "$comment contentEncoding contentMediaType default deprecated description examples format "
    "readOnly title writeOnly";
constexpr std::string_view kFraming = "$defs $id $schema definitions id";

bool all_strings(const Json& list) {
  return list.is_array() && std::ranges::all_of(list, [](const Json& j) { return j.is_string(); });
}

bool names_types(const Json& value) {
  if (value.is_string()) return is_among(value.get_ref<const std::string&>(), kTypes);
  return all_strings(value) && !value.empty() && std::ranges::all_of(value, names_types);
}

// The keyword that `key` is, or is a misspelling of.
std::optional<std::string_view> keyword_meant(std::string_view key) {
  std::vector<std::string_view> known;
  for (const std::string_view words : {kTakeSchema, kTakeSchemaList, kTakeSchemaMap, kTakeNumber,
                                       kTakeCount, kOtherChecks, kLaterChecks}) {
    std::ranges::copy(split(words, ' '), std::back_inserter(known));
  }
  return config::likely_meant(key, known);
}

bool is_plain_keyword(const std::string& key, const Json& value) {
  return (is_among(key, kTakeNumber) && value.is_number() && (key != "multipleOf" || value > 0)) ||

         (key == "type" && names_types(value)) || (key == "required" && all_strings(value)) ||
         (key == "enum" && value.is_array() && !value.empty()) || key == "const" ||
         (key == "uniqueItems" && value.is_boolean()) ||
         (key == "pattern" && value.is_string() &&
          RE2(value.get_ref<const std::string&>(), RE2::Quiet).ok());
}

// The memory that a keyword takes, roughly, without the schemas in it.
std::size_t own_size(const std::string& key, const Json& value) {
  if (key == "pattern" && value.is_string()) {
    const RE2 compiled(value.get_ref<const std::string&>(), RE2::Quiet);
    return compiled.pattern().size() + sizeof(int) * std::max(compiled.ProgramSize(), 0);
  }
  if (is_among(key, kTakeSchema) || is_among(key, kTakeSchemaList)) return 0;
  if (!is_among(key, kTakeSchemaMap) || !value.is_object()) return value.dump().size();
  std::size_t size = 0;
  for (const auto& item : value.items()) {
    size += item.key().size() + (item.value().is_array() ? item.value().dump().size() : 0);
  }
  return size;
}

// Checks a schema and copies it with its references resolved, which valijson does badly.
class Flattener {
 public:
  Flattener(const Json& root, bool for_valijson) : root_(root), for_valijson_(for_valijson) {}

  Result<Json> copy(const Json& schema, const std::string& where, int depth) {
    if (depth > kMostDepth || ++count_ > kMostSchemas) {
      return fail("it refers to itself, nests deeper than {} or has more than {} parts", kMostDepth,
                  kMostSchemas);
    }
    if (schema.is_boolean()) return schema;
    if (!schema.is_object()) return fail("{} must be a schema", where);
    Json out = Json::object();
    for (const auto& item : schema.items()) {
      ECLUSE_TRY(copy_keyword(item.key(), item.value(), where + '/' + item.key(), depth + 1, out));
    }
    if (!schema.contains("$ref")) return out;
    const Json& reference = schema["$ref"];
    if (!reference.is_string() || !reference.get<std::string>().starts_with('#')) {
      return fail("{}/$ref must point into this file, as \"#/$defs/name\" does", where);
    }
    const Json::json_pointer pointer(reference.get<std::string>().substr(1));
    if (!root_.contains(pointer)) return fail("{}/$ref points to nothing", where);
    ECLUSE_ASSIGN(Json target, copy(root_[pointer], reference.get<std::string>(), depth + 1));
    if (out.empty()) return target;
    out["allOf"].push_back(std::move(target));
    return out;
  }

 private:
  Result<> copy_keyword(const std::string& key, const Json& value, const std::string& where,
                        int depth, Json& out) {
    if (key == "$ref" || is_among(key, kFraming) || key.starts_with("x-")) return {};
    // Each $ref copies what it points to.
    if ((bytes_ += own_size(key, value)) > kMostBytes) {
      return fail("with each $ref written out, it is larger than the limit of {} bytes",
                  kMostBytes);
    }
    if (is_among(key, kAnnotations)) {
      // valijson would match a format with std::regex, which overflows the stack on long text.
      if (!for_valijson_) out[key] = value;
    } else if (is_among(key, kTakeSchemaList) && value.is_array() && !value.empty()) {
      for (const Json& item : value) {
        ECLUSE_ASSIGN(Json copied, copy(item, where, depth));
        out[key].push_back(std::move(copied));
      }
    } else if (is_among(key, kTakeSchema)) {
      ECLUSE_ASSIGN(out[key], copy(value, where, depth));
    } else if (is_among(key, kTakeSchemaMap) && value.is_object()) {
      for (const auto& item : value.items()) {
        // valijson compiles these only when it validates. A broken one throws here instead.
        if (key == "patternProperties") {
          if (item.key().size() > kLongestKeyPattern) {
            return fail("{} has a pattern longer than the limit of {} bytes", where,
                        kLongestKeyPattern);
          }
          std::ignore = std::regex(item.key());
        }
        const bool lists_names = key == "dependencies" && all_strings(item.value());
        ECLUSE_ASSIGN(out[key][item.key()],
                      lists_names ? Result<Json>(item.value())
                                  : copy(item.value(), where + '/' + item.key(), depth));
      }
    } else if (is_among(key, kTakeCount) && value.is_number() && value >= 0 && value <= INT_MAX &&
               value == value.get<int>()) {
      out[key] = value.get<int>();
    } else if (is_among(key, kLaterChecks)) {
      return fail("{} is newer than draft 7, and would go unchecked", where);
    } else if (!is_plain_keyword(key, value)) {
      const auto meant = keyword_meant(key);
      if (key == "type") return fail("{} must be among: {}", where, kTypes);
      if (meant == key) return fail("{} cannot have that value", where);
      if (meant) return fail("{} is no keyword; did you mean {}?", where, *meant);
    } else if (for_valijson_ && key == "pattern") {
      out[kOwnCheck] = value;
    } else {
      out[key] = value;
    }
    return {};
  }

  const Json& root_;
  bool for_valijson_;
  int count_ = 0;
  std::size_t bytes_ = 0;
};

// "pattern", in linear time.
class Pattern : public valijson::constraints::PolyConstraint {
 public:
  explicit Pattern(const std::string& pattern) : pattern_(std::make_shared<RE2>(pattern)) {}

  bool validate(const valijson::adapters::Adapter& target, const std::vector<std::string>& context,
                valijson::ValidationResults* results) const override {
    if (!target.isString() || RE2::PartialMatch(target.asString(), *pattern_)) return true;
    if (results != nullptr) results->pushError(context, "it must match " + pattern_->pattern());
    return false;
  }

 private:
  Constraint* cloneInto(void* place) const override { return new (place) Pattern(*this); }
  [[nodiscard]] std::size_t sizeOf() const override { return sizeof(Pattern); }

  std::shared_ptr<const RE2> pattern_;
};

struct PatternBuilder : valijson::ConstraintBuilder {
  [[nodiscard]] valijson::constraints::Constraint* make(
      const valijson::adapters::Adapter& value) const override {
    return new Pattern(value.asString());
  }
};

// valijson's <root>, [signals], [0] as /signals/0.
std::string pointer_of(const std::vector<std::string>& context) {
  std::string pointer;
  for (const std::string& step : context) {
    if (step.starts_with('[')) pointer += '/' + step.substr(1, step.size() - 2);
  }
  return pointer;
}

// valijson does not say which values or types would do.
std::string what_fits(json::Value schema, std::string_view pointer, std::string_view description) {
  for (const std::string_view step : split(pointer, '/')) {
    if (step.empty()) continue;
    schema = is_digit(step[0]) ? schema["items"] : schema["properties"][step];
  }
  if (contains(description, "enum values") && schema["enum"]) {
    return fmt::format("it must be one of {}", schema["enum"].raw());
  }
  if (contains(description, "'type' constraint") && schema["type"]) {
    return fmt::format("its type must be {}", schema["type"].raw());
  }
  return std::string(description);
}

}  // namespace

struct Schema::Compiled {
  valijson::Schema schema;
};

Result<Schema> Schema::parse(std::string_view text, std::string_view origin) {
  const auto broken = [&](std::string_view cause) {
    return fail("the schema {} is broken: {}", origin, cause);
  };
  // Our tokenizer bounds the depth, and its errors quote nothing.
  const auto document = json::Document::parse(text);
  if (!document) return broken("it is not valid JSON: " + document.error().message);
  if (!document->root().is_object()) return broken("it is not a JSON object");
  try {
    const Json root = Json::parse(text);
    const auto flat = Flattener(root, false).copy(root, "#", 0);
    if (!flat) return broken(flat.error().message);
    const Json checked = Flattener(root, true).copy(root, "#", 0).value();
    const auto compiled = std::make_shared<Compiled>();
    valijson::SchemaParser parser(valijson::SchemaParser::kDraft7);
    parser.addConstraintBuilder(kOwnCheck, new PatternBuilder);
    parser.populateSchema(Adapter(checked), compiled->schema);
    Schema schema;
    schema.compiled_ = compiled;
    schema.text_ = flat->dump();
    return schema;
  } catch (const std::exception& error) {
    return broken(error.what());
  }
}

Faults Schema::check(std::string_view result) const {
  const Json value = Json::parse(result, nullptr, false);
  if (value.is_discarded()) return {"the result holds a number or character out of range"};
  valijson::ValidationResults results;
  try {
    if (valijson::Validator().validate(compiled_->schema, Adapter(value), &results)) return {};
  } catch (const std::exception& error) {
    return {fmt::format("the result cannot be validated: {}", error.what())};
  }
  const json::Document flat = json::Document::parse(text_).value();
  Faults faults;
  std::string previous;
  for (valijson::ValidationResults::Error error; results.popError(error);) {
    // Each fault is followed by one for every value around it, which adds nothing.
    const std::string pointer = pointer_of(error.context);
    const bool is_echo =
        previous.starts_with(pointer) && error.description.starts_with("Failed to validate");
    if (is_echo || faults.size() == kMostFaults) continue;
    faults.push_back(fmt::format("{}: {}", pointer.empty() ? "the result" : pointer,
                                 what_fits(flat.root(), pointer, error.description)));
    previous = pointer + '/';
  }
  if (faults.empty()) faults.emplace_back("the result does not match the schema");
  return faults;
}

}  // namespace ecluse::triage
