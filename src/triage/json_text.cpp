#include "triage/json_text.h"

#include <fmt/format.h>

#include <vector>

namespace ecluse::triage {
namespace {

void write(json::Value value, std::string_view name, const Rewrite& rewrite, std::size_t depth,
           std::string& out) {
  if (value.is_string()) {
    out += json::quote(rewrite ? rewrite(value.text(), name) : value.text());
    return;
  }
  if (!value.is_array() && !value.is_object()) {
    out += value.raw();
    return;
  }
  out += value.raw().front();
  const std::size_t start = out.size();
  const auto next_line = [&] {
    out.append(out.size() > start ? ",\n" : "\n").append(depth + 2, ' ');
  };
  for (const json::Value element : value.elements()) {
    next_line();
    write(element, name, rewrite, depth + 2, out);
  }
  for (const json::Member member : value.members()) {
    next_line();
    write(member.key, "", rewrite, depth + 2, out);
    out += ": ";
    write(member.value, member.key.text(), rewrite, depth + 2, out);
  }
  if (out.size() > start) out.append("\n").append(depth, ' ');
  out += value.raw().back();
}

}  // namespace

std::string indented(json::Value value, const Rewrite& rewrite) {
  std::string out;
  write(value, "", rewrite, 0, out);
  return out + '\n';
}

std::string indented(std::string_view valid_json) {
  return indented(json::Document::parse(valid_json).value().root());
}

std::string with_member(std::string_view valid_object, std::string_view key,
                        std::string_view value) {
  const json::Document document = json::Document::parse(valid_object).value();
  std::vector<std::string> members;
  const auto add = [&](std::string_view quoted_key, std::string_view raw) {
    if (!raw.empty()) members.push_back(fmt::format("{}:{}", quoted_key, raw));
  };
  for (const json::Member member : document.root().members()) {
    add(member.key.raw(), member.key.is(key) ? value : member.value.raw());
  }
  if (!document.root()[key]) add(json::quote(key), value);
  return fmt::format("{{{}}}", fmt::join(members, ","));
}

std::string quoted_list(std::span<const std::string> texts) {
  std::string items;
  for (const std::string& text : texts) items += (items.empty() ? "" : ",") + json::quote(text);
  return '[' + items + ']';
}

std::string scalar(json::Value value) {
  return value.type() == json::Type::kNumber ? std::string(value.raw()) : value.text();
}

}  // namespace ecluse::triage
