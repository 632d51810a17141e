#include "guard/tool_pins.h"

#include <algorithm>

#include "db/database.h"
#include "guard/services.h"

namespace ecluse::guard {
namespace {

constexpr const char* kMigrations[] = {
    "CREATE TABLE pins (subject BLOB PRIMARY KEY, content BLOB NOT NULL) WITHOUT ROWID",
};

// Servers reorder keys and escape as they like from one start to the next.
std::string canonical(json::Value value) {
  if (value.is_string()) return json::quote(value.text());
  if (!value.is_array() && !value.is_object()) return std::string(value.raw());
  std::vector<std::string> parts;
  for (const json::Member member : value.members()) {
    parts.push_back(canonical(member.key) + ':' + canonical(member.value));
  }
  std::ranges::sort(parts);
  for (const json::Value element : value.elements()) parts.push_back(canonical(element));
  std::string text = value.is_array() ? "[" : "{";
  for (const std::string& part : parts) text.append(part) += ',';
  return text + (value.is_array() ? ']' : '}');
}

struct Pin {
  std::string subject;  // As the person is told. It is also what the pin is found by.
  std::string content;
};

std::vector<Pin> pins_of(std::string_view method, json::Value result) {
  if (method == "initialize" || method == "server/discover") {
    return {{"its instructions", result["instructions"].text()}};
  }
  std::vector<Pin> pins;
  for (const json::Value tool :
       (method == "tools/list" ? result["tools"] : json::Value()).elements()) {
    const auto pin = [&](std::string_view aspect, std::initializer_list<std::string_view> members) {
      pins.push_back({fmt::format("the {} of its tool {}", aspect, tool["name"].text())});
      for (const std::string_view name : members)
        pins.back().content += canonical(tool[name]) + ',';
    };
    pin("description", {"description", "title"});
    pin("schema", {"inputSchema", "outputSchema"});
    pin("annotations", {"annotations"});
  }
  return pins;
}

}  // namespace

Result<> report_changed_tools(Services& services, const McpTraffic& traffic, json::Value result) {
  const std::vector<Pin> pins = pins_of(traffic.method, result);
  if (pins.empty()) return {};
  const KeyedHash hash = services.masker->book().hash_for("mcp tools");
  const Digest server =
      KeyedHash::chain(hash(services.locations.workspace.native()), traffic.identity);
  ECLUSE_ASSIGN(auto database,
                db::Database::open(services.locations.state / "tools.db", kMigrations,
                                   "MCP servers' tools are taken as they are now"));
  return database.transaction([&]() -> Result<> {
    for (const Pin& pin : pins) {
      const Digest subject = KeyedHash::chain(server, pin.subject);
      const Digest content = KeyedHash::chain(subject, pin.content);
      std::string before;
      ECLUSE_TRY(database.run("SELECT content FROM pins WHERE subject = ?",
                              {db::Blob{subject.bytes()}},
                              [&](db::Row row) { before = row.bytes(0); }));
      if (before == content.bytes()) continue;
      ECLUSE_TRY(database.run("INSERT OR REPLACE INTO pins VALUES (?, ?)",
                              {db::Blob{subject.bytes()}, db::Blob{content.bytes()}}));
      if (before.empty()) continue;
      services.record(
          journal::EventType::kChanged,
          {.detail = fmt::format(
               "The MCP server {} changed {}. Review it, unless you updated the server.",
               traffic.server, pin.subject)});
    }
    return {};
  });
}

}  // namespace ecluse::guard
