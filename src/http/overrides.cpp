#include "http/overrides.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace ecluse::http {
namespace {

constexpr std::array<std::string_view, 7> kOverridingHeaders = {
    "x-http-method-override", "x-http-method", "x-method-override", "x-forwarded-host", "forwarded",
    "x-original-url",         "x-rewrite-url"};

// Google's servers take the method, and more, from parameters whose names start with a dollar.
bool overrides_method(std::string_view parameter) {
  const std::string name = lowercase(parameter.substr(0, parameter.find('=')));
  if (name == "$alt" || name == "%24alt") return false;
  return name.starts_with('$') || name.starts_with('%') || name == "_method";
}

}  // namespace

Result<> check_no_override(std::string_view target, const Headers& headers) {
  const std::size_t query = target.find('?');
  if (query != std::string_view::npos &&
      std::ranges::any_of(split(target.substr(query + 1), '&'), overrides_method)) {
    return fail("its query could ask for another method");
  }
  int operations = 0;
  for (const Header& header : headers) {
    const std::string name = lowercase(header.name);
    if (std::ranges::count(kOverridingHeaders, name) > 0 ||
        (name == "x-amz-target" && ++operations > 1)) {
      return fail("its {} header could lead to another route", name);
    }
  }
  return {};
}

}  // namespace ecluse::http
