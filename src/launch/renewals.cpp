#include "launch/renewals.h"

#include <set>

#include "base/json.h"
#include "base/percent.h"

namespace ecluse::launch {
namespace {

using Fields = std::map<std::string, std::set<std::string>>;

// A server may take the first of two fields or the last, under any spelling, from the query or the
// body, as a form or as JSON. So all are read.
Fields fields_of(std::string_view target, std::string_view body) {
  Fields fields;
  const auto add = [&](std::string_view name, std::string value) {
    std::string letters = lowercase(name);
    std::erase_if(letters, [](char c) { return !is_alpha(c); });
    fields[letters].insert(std::move(value));
  };
  for (const std::string_view form : {target.substr(target.find('?') + 1), body}) {
    for (const std::string_view part : split(form, '&')) {
      for (const std::string_view field : split(part, ';')) {
        const std::size_t equals = field.find('=');
        if (equals == std::string_view::npos) continue;
        add(percent_decoded(field.substr(0, equals)), percent_decoded(field.substr(equals + 1)));
      }
    }
  }
  if (const auto document = json::Document::parse(body)) {
    for (const auto [name, value] : document->root().members()) add(name.text(), value.text());
  }
  return fields;
}

bool is_plain_to_read(const http::RequestHead& head, std::string_view body) {
  const bool is_json = json::Document::parse(body).has_value();
  const std::string_view expected =
      is_json ? "application/json" : "application/x-www-form-urlencoded";
  bool has_type = false;
  for (const auto& [name, value] : head.headers) {
    if (equals_ignoring_case(name, "content-encoding")) return false;
    if (!equals_ignoring_case(name, "content-type")) continue;
    const std::string type = lowercase(value);
    if (!type.starts_with(expected) || (contains(type, "charset") && !type.ends_with("utf-8")))
      return false;
    has_type = true;
  }
  return has_type;
}

}  // namespace

void Renewals::note(const http::RequestHead& head, std::string_view body, std::string_view reply) {
  Fields fields = fields_of(head.target, body);
  const std::set<std::string>& used = fields["refreshtoken"];
  const auto granted = json::Document::parse(reply);
  if (!granted || !is_plain_to_read(head, body) || used.size() != 1 ||
      fields["granttype"] != std::set<std::string>{"refresh_token"}) {
    return;
  }
  const std::lock_guard lock(mutex_);
  for (const auto [name, value] : granted->root().members()) {
    if (value.is_string() && lowercase(name.text()).ends_with("token")) {
      given_for_.try_emplace(value.text(), *used.begin());
    }
  }
}

bool Renewals::descends(const std::string& token,
                        const std::function<bool(const std::string&)>& is_own) const {
  const std::lock_guard lock(mutex_);
  // A provider may give the same refresh token again.
  std::size_t steps = given_for_.size();
  for (auto at = given_for_.find(token); at != given_for_.end() && steps-- > 0;
       at = given_for_.find(at->second)) {
    if (is_own(at->second)) return true;
  }
  return false;
}

}  // namespace ecluse::launch
