#include "config/editing.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <toml++/toml.h>
#include <unistd.h>

#include <algorithm>
#include <span>

#include "base/json.h"
#include "base/text.h"
#include "base/utf16.h"
#include "config/saving.h"
#include "config/settings.h"
#include "config/toml_text.h"

// TOML can spell one table in many ways. So an edit is tried in each form that might fit, and the
// first whose text parses to exactly the intended settings is taken.
namespace ecluse::config {
namespace {

using Keys = std::vector<std::string>;
using Edit = std::vector<Splice>;

Splice insertion(std::size_t at, std::string text) { return {{at, at}, std::move(text)}; }

std::string dotted(std::span<const std::string> keys) {
  std::string text;
  for (const std::string& key : keys) {
    const bool bare = std::ranges::all_of(key, [](char c) { return is_alnum(c) || c == '_'; });
    (text += text.empty() ? "" : ".") += bare ? key : json::quote(key);
  }
  return text;
}

template <typename Table>
auto* find_node(Table& root, std::span<const std::string> keys) {
  std::conditional_t<std::is_const_v<Table>, const toml::node, toml::node>* node = &root;
  for (const std::string& key : keys) {
    node = node != nullptr && node->is_table() ? node->as_table()->get(key) : nullptr;
  }
  return node;
}

// The settings have been checked, so what stands where a table belongs is one.
toml::table& parent_of(toml::table& root, const Keys& keys) {
  toml::table* table = &root;
  for (const std::string& key : std::span(keys).first(keys.size() - 1)) {
    table = table->emplace<toml::table>(key).first->second.as_table();
  }
  return *table;
}

std::string as_toml(const std::string& text) { return json::quote(text); }
std::string as_toml(const auto& value) { return fmt::to_string(value); }

auto equal_to(std::string_view value) {
  return [value](const toml::node& item) { return item.value<std::string_view>() == value; };
}

class Document {
 public:
  static Result<Document> parse(std::string text, const Locations& locations) {
    ECLUSE_TRY(Settings::parse_personal(text, locations));
    return Document(to_utf8(std::move(text)), locations);
  }

  static Result<Document> read(const Locations& locations) {
    ECLUSE_ASSIGN(std::string text, Settings::read_personal(locations));
    return parse(std::move(text), locations);
  }

  [[nodiscard]] const std::string& text() const { return text_; }

  // Where the setting is or would be. One workspace may have sections under several spellings.
  [[nodiscard]] std::vector<Keys> places(Scope scope, std::string_view setting) const {
    std::vector<Keys> found;
    if (scope == Scope::kEverywhere) {
      found.emplace_back();
    } else if (const toml::table* sections = root_["workspace"].as_table()) {
      for (const auto& [key, section] : *sections) {
        if (section_folder(key.str(), *locations_) == locations_->workspace / "") {
          found.push_back({"workspace", std::string(key.str())});
        }
      }
    }
    if (found.empty()) found.push_back({"workspace", locations_->workspace});
    for (Keys& keys : found) {
      for (const std::string_view part : split(setting, '.')) keys.emplace_back(part);
    }
    return found;
  }

  [[nodiscard]] std::vector<std::string> values(const Keys& keys) const {
    std::vector<std::string> found;
    if (const toml::array* list = list_at(keys)) {
      for (const toml::node& item : *list) found.push_back(item.value_or(std::string()));
    }
    return found;
  }

  [[nodiscard]] bool holds(const Keys& keys, std::string_view value) const {
    const toml::array* list = list_at(keys);
    return list != nullptr && std::any_of(list->begin(), list->end(), equal_to(value));
  }

  Result<> add(const Keys& keys, std::string_view value) {
    toml::table intended = root_;
    toml::array* grown =
        parent_of(intended, keys).emplace<toml::array>(keys.back()).first->second.as_array();
    if (grown == nullptr) return fail("{} is not a list", dotted(keys));
    grown->push_back(value);
    const toml::array* list = list_at(keys);
    const std::string quoted = json::quote(value);
    return take_first(
        list != nullptr ? ways_to_extend(*list, quoted) : ways_to_start(keys, '[' + quoted + ']'),
        intended, keys);
  }

  Result<> set(const Keys& keys, const Scalar& value) {
    toml::table intended = root_;
    toml::table& parent = parent_of(intended, keys);
    std::visit([&](const auto& each) { parent.insert_or_assign(keys.back(), each); }, value);
    if (intended == root_) return {};
    const std::string written = std::visit([](const auto& each) { return as_toml(each); }, value);
    const toml::node* old = find_node(root_, keys);
    return take_first(old != nullptr ? std::vector<Edit>{{{span_of(*old), written}}}
                                     : ways_to_start(keys, written),
                      intended, keys);
  }

  // The places, in any section, where the setting is a text that `matches`.
  [[nodiscard]] std::vector<Keys> places_where(
      std::string_view setting, const std::function<bool(std::string_view)>& matches) const {
    std::vector<Keys> found = places(Scope::kEverywhere, setting);
    if (const toml::table* sections = root_["workspace"].as_table()) {
      for (const auto& [key, section] : *sections) {
        Keys keys = found.front();
        keys.insert(keys.begin(), {"workspace", std::string(key.str())});
        found.push_back(std::move(keys));
      }
    }
    std::erase_if(found, [&](const Keys& keys) {
      const toml::node* node = find_node(root_, keys);
      return node == nullptr || !matches(node->value_or(std::string_view()));
    });
    return found;
  }

  // Takes out the first such value, which must be there.
  Result<> remove(const Keys& keys, std::string_view value) {
    const toml::array& list = *list_at(keys);
    const auto item = std::find_if(list.begin(), list.end(), equal_to(value));
    toml::table intended = root_;
    toml::array& shrunk = *find_node(intended, keys)->as_array();
    shrunk.erase(shrunk.cbegin() + (item - list.begin()));
    return take_first(ways_to_remove(span_of(*item)), intended, keys);
  }

 private:
  // The text is known to parse.
  Document(std::string text, const Locations& locations)
      : text_(std::move(text)), root_(toml::parse(text_)), locations_(&locations) {}

  [[nodiscard]] const toml::array* list_at(const Keys& keys) const {
    const toml::node* node = find_node(root_, keys);
    return node != nullptr ? node->as_array() : nullptr;
  }

  [[nodiscard]] std::string_view newline() const { return contains(text_, "\r\n") ? "\r\n" : "\n"; }
  [[nodiscard]] std::size_t first_byte() const {
    return text_.size() - without_byte_order_mark(text_).size();
  }
  [[nodiscard]] std::size_t line_start(std::size_t at) const { return text_.rfind('\n', at) + 1; }
  [[nodiscard]] std::size_t next_line(std::size_t at) const {
    return std::min(text_.find('\n', at), text_.size() - 1) + 1;
  }
  [[nodiscard]] std::size_t skip_blanks(std::size_t at) const {
    return std::min(text_.find_first_not_of(" \t", at), text_.size());
  }

  // Columns count characters.
  [[nodiscard]] std::size_t offset_of(toml::source_position position) const {
    std::size_t at = first_byte();
    for (std::size_t line = 1; line < position.line; ++line) at = next_line(at);
    for (std::size_t column = 1; column < position.column && at < text_.size(); ++column) {
      at += utf8_length(std::string_view(text_).substr(at));
    }
    return at;
  }
  [[nodiscard]] Span span_of(const toml::node& node) const {
    return {offset_of(node.source().begin), offset_of(node.source().end)};
  }

  [[nodiscard]] std::vector<Edit> ways_to_extend(const toml::array& list,
                                                 const std::string& quoted) const {
    if (list.empty()) return {{insertion(span_of(list).begin + 1, quoted)}};
    const Span last = span_of(list.back());
    std::vector<Edit> ways;
    if (const std::size_t start = line_start(last.begin); skip_blanks(start) == last.begin) {
      const Splice line =
          insertion(next_line(last.end),
                    fmt::format("{}{},{}", Span{start, last.begin}.of(text_), quoted, newline()));
      ways = {{line}, {insertion(last.end, ","), line}};
    }
    ways.push_back({insertion(last.end, ", " + quoted)});
    return ways;
  }

  [[nodiscard]] std::vector<Edit> ways_to_start(std::span<const std::string> keys,
                                                const std::string& written) const {
    const std::size_t parents = keys.size() - 1;
    const auto assignment = [&](std::size_t depth) {
      return fmt::format("{} = {}", dotted(keys.subspan(depth)), written);
    };
    const std::string_view line_end = text_.empty() || text_.ends_with('\n') ? "" : newline();
    std::vector<Edit> ways;
    for (std::size_t depth = parents; depth > 0; --depth) {
      if (const toml::node* table = find_node(root_, keys.first(depth))) {
        const std::size_t begin = span_of(*table).begin;
        if (table->as_table()->is_inline()) {
          ways.push_back({insertion(
              begin + 1, " " + assignment(depth) + (table->as_table()->empty() ? " " : ","))});
        } else {
          const std::size_t at = next_line(begin);
          ways.push_back({insertion(at, fmt::format("{}{}{}", at == text_.size() ? line_end : "",
                                                    assignment(depth), newline()))});
        }
      }
      if (depth < parents) continue;
      ways.push_back(
          {insertion(text_.size(),
                     fmt::format("{0}{1}[{2}]{4}{3}{4}", line_end, text_.empty() ? "" : newline(),
                                 dotted(keys.first(parents)), assignment(parents), newline()))});
    }
    ways.push_back({insertion(first_byte(), assignment(0).append(newline()))});
    return ways;
  }

  [[nodiscard]] std::vector<Edit> ways_to_remove(Span item) const {
    const std::size_t after = skip_blanks(item.end);
    const bool comma_follows = text_[after] == ',';
    const Span with_comma{item.begin, comma_follows ? skip_blanks(after + 1) : item.end};
    const Span line{line_start(item.begin), next_line(item.end)};
    const std::size_t before = text_.find_last_not_of(" \t", item.begin - 1);
    const std::size_t later = std::min(text_.find(',', item.end), text_.size() - 1);
    std::vector<Edit> ways;
    if (trim(line.of(text_)) == trim(with_comma.of(text_))) ways.push_back({{line, ""}});
    if (!comma_follows && text_[before] == ',') ways.push_back({{{before, item.end}, ""}});
    ways.push_back({{with_comma, ""}});
    if (later >= item.end) ways.push_back({{item, ""}, {{later, later + 1}, ""}});
    return ways;
  }

  Result<> take_first(const std::vector<Edit>& ways, const toml::table& intended,
                      const Keys& keys) {
    std::string cause;
    for (const Edit& way : ways) {
      Result<Document> edited = parse(splice(text_, way), *locations_);
      if (edited && edited->root_ == intended) {
        *this = *std::move(edited);
        return {};
      }
      if (!edited) cause = fmt::format(" (the result would give: {})", edited.error().message);
    }
    return fail("cannot change {} in {}, which was left as it is{}", dotted(keys),
                (locations_->settings / kPersonalSettingsFile).native(), cause);
  }

  std::string text_;
  toml::table root_;
  const Locations* locations_;
};

Result<bool> edit(const Locations& locations, const auto& change) {
  ECLUSE_TRY(make_private_folder(locations.settings));
  // The folder is what is locked, since the file is replaced.
  const Fd folder(::open(locations.settings.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder || TEMP_FAILURE_RETRY(::flock(folder.get(), LOCK_EX)) != 0) {
    return fail_errno("lock", locations.settings.native());
  }
  ECLUSE_ASSIGN(Document document, Document::read(locations));
  const std::string before = document.text();
  ECLUSE_TRY(change(document));
  if (document.text() == before) return false;
  ECLUSE_TRY(
      save_over(locations.settings / kPersonalSettingsFile, document.text(), 0600, kLargestToml));
  return true;
}

}  // namespace

Result<bool> add_to_list(const Locations& locations, Scope scope, std::string_view setting,
                         std::string_view value) {
  return edit(locations, [&](Document& document) -> Result<> {
    const std::vector<Keys> places = document.places(scope, setting);
    for (const Keys& keys : places) {
      if (document.holds(keys, value)) return {};
    }
    return document.add(places.front(), value);
  });
}

Result<bool> remove_from_list(const Locations& locations, Scope scope, std::string_view setting,
                              std::string_view value) {
  return edit(locations, [&](Document& document) -> Result<> {
    for (const Keys& keys : document.places(scope, setting)) {
      while (document.holds(keys, value)) ECLUSE_TRY(document.remove(keys, value));
    }
    return {};
  });
}

Result<bool> set_value(const Locations& locations, Scope scope, std::string_view setting,
                       const Scalar& value) {
  const auto known = Settings().describe();
  if (std::ranges::count(known, setting, &Settings::Assignment::name) == 0) {
    return fail("{} is no setting", setting);
  }
  return edit(locations, [&](Document& document) -> Result<> {
    for (const Keys& keys : document.places(scope, setting)) ECLUSE_TRY(document.set(keys, value));
    return {};
  });
}

Result<bool> blank_where(const Locations& locations, std::string_view setting,
                         const std::function<bool(std::string_view)>& matches) {
  return edit(locations, [&](Document& document) -> Result<> {
    for (const Keys& keys : document.places_where(setting, matches)) {
      ECLUSE_TRY(document.set(keys, std::string()));
    }
    return {};
  });
}

Result<std::vector<std::string>> read_list(const Locations& locations, Scope scope,
                                           std::string_view setting) {
  ECLUSE_ASSIGN(const Document document, Document::read(locations));
  std::vector<std::string> all;
  for (const Keys& keys : document.places(scope, setting)) {
    std::ranges::move(document.values(keys), std::back_inserter(all));
  }
  return all;
}

}  // namespace ecluse::config
