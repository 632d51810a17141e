#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"
#include "base/json.h"

namespace ecluse::launch {

// An agent's settings as a JSON object, in whichever format they are written.
class Document {
 public:
  enum class Format : std::uint8_t { kJson, kToml };  // JSON may have comments and last commas.
  static Format format_of(const fs::path& file);

  Document();
  // An error never quotes the text.
  static Result<Document> parse(std::string_view text, Format format = Format::kJson);
  // An empty one if there is no such file.
  static Result<Document> read(const fs::path& file);

  // Views last until the next change.
  [[nodiscard]] json::Value root() const { return parsed_->document.root(); }
  // By names that are joined with dots.
  [[nodiscard]] json::Value at(std::string_view path) const;
  [[nodiscard]] std::string text(Format format = Format::kJson) const;

  // Objects are merged, and any other value of `over` replaces ours.
  void merge(json::Value over);
  // The same, but lists are joined.
  void extend(json::Value over);
  void set(const std::vector<std::string>& path, std::string_view json_value);

 private:
  struct Parsed {
    std::string text;
    json::Document document;
  };
  Result<> assign(std::string text);

  std::shared_ptr<const Parsed> parsed_;
};

// On one line.
std::string as_toml(json::Value value);
std::vector<std::string> strings_in(json::Value list);

}  // namespace ecluse::launch
