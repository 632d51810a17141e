#include "launch/document.h"

#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>
#include <ranges>
#include <sstream>

#include "base/utf16.h"

namespace ecluse::launch {
namespace {

std::string without_comments(std::string_view text) {
  std::string plain;
  std::size_t last_comma = std::string::npos;
  for (std::size_t at = 0; at < text.size();) {
    const std::string_view rest = text.substr(at);
    if (rest.starts_with("//") || rest.starts_with("/*")) {
      const std::string_view end = rest[1] == '/' ? "\n" : "*/";
      at += std::min(rest.find(end, 2), rest.size()) + end.size();
      continue;
    }
    std::size_t size = 1;
    if (rest[0] == '"') {
      while (size < rest.size() && rest[size] != '"') size += rest[size] == '\\' ? 2U : 1U;
      ++size;
    }
    if ((rest[0] == '}' || rest[0] == ']') && last_comma != std::string::npos) {
      plain[last_comma] = ' ';
    }
    if (!is_space(rest[0])) last_comma = rest[0] == ',' ? plain.size() : std::string::npos;
    plain += rest.substr(0, size);
    at += size;
  }
  return plain;
}

Result<toml::table> parse_toml(std::string_view text) {
  // toml++ recurses once for each part of a dotted name, with no limit of its own.
  constexpr std::ptrdiff_t kMostDots = 1000;
  for (const std::string_view line : split(text, '\n')) {
    if (std::ranges::count(line.substr(0, line.find_last_of("=]")), '.') > kMostDots)
      return fail("one of its lines has too many dots");
  }
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    return fail("line {} is not valid TOML", error.source().begin.line);
  }
}

std::string merged(json::Value under, json::Value over, bool joins_lists) {
  if (joins_lists && !under.elements().empty() && !over.elements().empty()) {
    return fmt::format("{},{}", under.raw().substr(0, under.raw().size() - 1),
                       over.raw().substr(1));
  }
  if (!under.is_object() || !over.is_object()) return std::string((over ? over : under).raw());
  std::vector<std::string> members;
  for (const auto [key, value] : under.members()) {
    members.push_back(
        fmt::format("{}:{}", key.raw(), merged(value, over[key.text()], joins_lists)));
  }
  for (const auto [key, value] : over.members()) {
    if (!under[key.text()]) members.push_back(fmt::format("{}:{}", key.raw(), value.raw()));
  }
  return fmt::format("{{{}}}", fmt::join(members, ","));
}

std::string toml_string(const std::string& text) {
  std::ostringstream written;
  written << toml::toml_formatter(toml::value(text), toml::format_flags::allow_unicode_strings);
  return written.str();
}

}  // namespace

Document::Format Document::format_of(const fs::path& file) {
  return file.extension() == ".toml" ? Format::kToml : Format::kJson;
}

Document::Document() { std::ignore = assign("{}"); }

Result<> Document::assign(std::string text) {
  auto parsed = std::make_shared<Parsed>(Parsed{std::move(text)});
  ECLUSE_ASSIGN(parsed->document, json::Document::parse(parsed->text));
  if (!parsed->document.root().is_object()) return fail("it is not an object");
  parsed_ = std::move(parsed);
  return {};
}

Result<Document> Document::parse(std::string_view text, Format format) {
  text = without_byte_order_mark(text);
  Document document;
  if (format == Format::kJson) {
    if (!trim(text).empty()) ECLUSE_TRY(document.assign(without_comments(text)));
    return document;
  }
  ECLUSE_ASSIGN(const toml::table table, parse_toml(text));
  std::ostringstream converted;
  converted << toml::json_formatter(table, toml::format_flags::quote_dates_and_times |
                                               toml::format_flags::quote_infinities_and_nans |
                                               toml::format_flags::allow_unicode_strings);
  ECLUSE_TRY(document.assign(converted.str()));
  return document;
}

Result<Document> Document::read(const fs::path& file) {
  if (std::error_code ignored; !fs::exists(file, ignored)) return Document();
  ECLUSE_ASSIGN(std::string bytes, read_file(file));
  auto document = parse(to_utf8(std::move(bytes)), format_of(file));
  if (!document) return fail("cannot read {}: {}", file.native(), document.error().message);
  return document;
}

json::Value Document::at(std::string_view path) const {
  json::Value value = root();
  for (const std::string_view name : split(path, '.')) value = value[name];
  return value;
}

std::string Document::text(Format format) const {
  if (format == Format::kJson) return parsed_->text;
  std::string lines;
  std::string tables;
  for (const auto [key, value] : root().members()) {
    const std::string name = toml_string(key.text());
    if (!value.is_object()) {
      lines += fmt::format("{} = {}\n", name, as_toml(value));
      continue;
    }
    tables += fmt::format("\n[{}]\n", name);
    for (const json::Member inner : value.members()) {
      tables += fmt::format("{} = {}\n", toml_string(inner.key.text()), as_toml(inner.value));
    }
  }
  return lines + tables;
}

void Document::merge(json::Value over) { std::ignore = assign(merged(root(), over, false)); }
void Document::extend(json::Value over) { std::ignore = assign(merged(root(), over, true)); }

void Document::set(const std::vector<std::string>& path, std::string_view json_value) {
  std::string text(json_value);
  for (const std::string& name : std::views::reverse(path)) {
    text = fmt::format("{{{}:{}}}", json::quote(name), text);
  }
  if (const auto over = json::Document::parse(text)) merge(over->root());
}

std::string as_toml(json::Value value) {
  if (value.is_string()) return toml_string(value.text());
  std::vector<std::string> parts;
  for (const json::Value element : value.elements()) parts.push_back(as_toml(element));
  for (const json::Member member : value.members()) {
    parts.push_back(fmt::format("{} = {}", toml_string(member.key.text()), as_toml(member.value)));
  }
  if (value.is_array()) return fmt::format("[{}]", fmt::join(parts, ", "));
  return value.is_object() ? fmt::format("{{{}}}", fmt::join(parts, ", "))
                           : std::string(value.raw());
}

std::vector<std::string> strings_in(json::Value list) {
  std::vector<std::string> strings;
  for (const json::Value element : list.elements()) strings.push_back(element.text());
  return strings;
}

}  // namespace ecluse::launch
