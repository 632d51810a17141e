#include "triage/tracker.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "mcp/client.h"
#include "triage/agent.h"
#include "triage/json_text.h"

namespace ecluse::triage {
namespace {

using Names = std::initializer_list<std::string_view>;

constexpr const char* kUrlVariable = "ECLUSE_TRACKER_URL";
constexpr const char* kTokenVariable = "ECLUSE_TRACKER_TOKEN";
constexpr std::chrono::seconds kPatience(60);
constexpr std::size_t kLongestError = 4000;
constexpr std::size_t kShortestToken = 8;
constexpr std::array kFields = {"reproduced",
                                "exploitability",
                                "suggested_severity",
                                "suggested_cvss_vector",
                                "affected_locations",
                                "duplicate_of_report_id",
                                "suggested_remediation",
                                "reasoning",
                                "signals"};

bool is_safe_for_token(std::string_view url) {
  if (!lowercase(url).starts_with("http://")) return true;
  url.remove_prefix(url.find("//") + 2);
  const std::string_view authority = url.substr(0, url.find_first_of("/?#"));
  const std::string_view host = authority.substr(0, authority.rfind(':'));
  return !contains(authority, "@") &&
         (host == "127.0.0.1" || host == "localhost" || host == "[::1]");
}

// How one tool takes its arguments, as its schema tells.
struct Shape {
  std::string id_member;  // With its value, as JSON. Empty if the URL implies the report.
  std::string wrapper;    // The argument that holds the fields, if they are not at the top.
  std::vector<std::string> fields;  // Those that it declares. With none, it gets all.

  static Result<Shape> of(const mcp::Tool& tool, const std::string& id, bool takes_result);
  [[nodiscard]] Result<std::string> arguments(std::string_view result) const;
};

Result<Shape> Shape::of(const mcp::Tool& tool, const std::string& id, bool takes_result) {
  ECLUSE_ASSIGN(const json::Document schema, json::Document::parse(tool.input_schema));
  const json::Value properties = schema.root()["properties"];
  Shape shape;
  for (const char* field : kFields) {
    if (takes_result && properties[field]) shape.fields.emplace_back(field);
  }
  std::string id_name;
  for (const auto [key, property] : properties.members()) {
    const std::string name = key.text();
    const bool is_object = property["type"].is("object") || property["$ref"];
    if (takes_result && shape.fields.empty() && shape.wrapper.empty() && is_object) {
      shape.wrapper = name;
    } else if (name == "report_id" || name == "reportId" || (id_name.empty() && name == "id")) {
      id_name = name;
    }
  }
  for (const json::Value required : schema.root()["required"].elements()) {
    const std::string name = required.text();
    if (name == id_name || name == shape.wrapper || std::ranges::count(shape.fields, name) > 0)
      continue;
    if (!id_name.empty()) {
      return fail("the tracker's tool {} needs the argument {}, which ecluse does not have",
                  tool.name, name);
    }
    id_name = name;
  }
  if (takes_result && shape.fields.empty() && shape.wrapper.empty() &&
      !properties.members().empty() && schema.root()["additionalProperties"].raw() != "true") {
    return fail("the tracker's tool {} takes none of a result's fields", tool.name);
  }
  if (id_name.empty() && properties) return shape;
  const json::Value type = properties[id_name]["type"];
  const bool is_number = type.is("integer") || type.is("number");
  if (is_number && (!std::ranges::all_of(id, is_digit) || id.starts_with('0'))) {
    return fail("the tracker's tool {} takes a number as the report's id", tool.name);
  }
  shape.id_member = fmt::format("{}:{}", json::quote(id_name.empty() ? "report_id" : id_name),
                                is_number ? id : json::quote(id));
  return shape;
}

Result<std::string> Shape::arguments(std::string_view result) const {
  std::vector<std::string> members;
  if (!id_member.empty()) members.push_back(id_member);
  ECLUSE_ASSIGN(const json::Document document, json::Document::parse(result));
  if (!wrapper.empty()) members.push_back(fmt::format("{}:{}", json::quote(wrapper), result));
  for (const auto [name, value] : document.root().members()) {
    if (wrapper.empty() && (fields.empty() || std::ranges::count(fields, name.text()) > 0)) {
      members.push_back(fmt::format("{}:{}", name.raw(), value.raw()));
    }
  }
  return fmt::format("{{{}}}", fmt::join(members, ","));
}

// The members that are not taken are kept as an attachment, so nothing of the report is lost.
Result<Report> report_from(json::Value object) {
  for (const char* envelope : {"result", "report"}) {
    if (object[envelope].is_object()) object = object[envelope];
  }
  std::string rest(object.raw());
  const auto take = [&](Names names) {
    for (const std::string_view name : names) {
      if (!object[name].is_string()) continue;
      rest = with_member(rest, name, "");
      return object[name].text();
    }
    return std::string();
  };
  Report report{.title = take({"title", "summary"}),
                .description = take({"description", "body", "text", "result"}),
                .steps = take({"steps", "steps_to_reproduce", "reproduction_steps"})};
  if (trim(report.whole_text()).empty() && object.members().empty()) return fail("it is empty");
  std::size_t used = report.whole_text().size();
  if (used > kMostTextBytes) {
    return fail("its text is larger than the limit of {} bytes", kMostTextBytes);
  }
  const auto attach = [&](std::string name, std::string text) {
    const std::size_t size = name.size() + text.size();
    const bool fits = used + size <= kMostTextBytes;
    used += fits ? size : 0;
    report.attachments.push_back(
        fits ? Attachment{std::move(name), std::move(text)}
             : Attachment{.omitted = fmt::format("too large, {} bytes", size)});
  };
  if (object["attachments"].is_array()) rest = with_member(rest, "attachments", "");
  for (const json::Value file : object["attachments"].elements()) {
    if (report.attachments.size() == kMostAttachments) {
      return fail("it has more than the limit of {} attachments", kMostAttachments);
    }
    const json::Value text = file["text"] ? file["text"] : file["content"];
    attach((file["name"] ? file["name"] : file["filename"]).text(),
           text.is_string() ? text.text() : indented(file));
  }
  ECLUSE_ASSIGN(const json::Document others, json::Document::parse(rest));
  if (!others.root().members().empty()) attach("other fields", indented(others.root()));
  if (used == Report().whole_text().size()) return fail("it is empty");
  return report;
}

class McpTracker final : public Tracker {
 public:
  McpTracker(const config::Settings& settings, std::string_view token, std::string id)
      : settings_(settings), token_(token), id_(std::move(id)) {}

  Result<> connect(const std::string& url) {
    mcp::Address address{.url = url};
    if (!token_.empty()) address.headers = {{"Authorization", fmt::format("Bearer {}", token_)}};
    ECLUSE_ASSIGN(client_, mcp::Client::connect(address, kPatience));
    ECLUSE_ASSIGN(const auto tools, client_->list_tools());
    const auto shape_of = [&](const std::string& name, std::string_view verb) -> Result<Shape> {
      const auto found = std::ranges::find(tools, name, &mcp::Tool::name);
      if (found != tools.end()) return Shape::of(*found, id_, verb == "write");
      std::vector<std::string_view> names;
      names.reserve(tools.size());
      for (const mcp::Tool& tool : tools) names.push_back(tool.name);
      return fail("it has no tool called {}. Set triage.tracker_{}_tool to one of: {}", name, verb,
                  fmt::join(names, ", "));
    };
    ECLUSE_ASSIGN(reading_, shape_of(settings_.tracker_read_tool, "read"));
    ECLUSE_ASSIGN(writing_, shape_of(settings_.tracker_write_tool, "write"));
    return {};
  }

  Result<Report> read() override {
    return fetch().map_error([&](const Error& error) {
      return explain("cannot get the tracker's report " + id_, error);
    });
  }

  Result<> write(const Finding& finding) override {
    const auto answer = call(settings_.tracker_write_tool, writing_, for_tracker(finding));
    if (answer) return {};
    return tl::unexpected(explain("the tracker did not take the result", answer.error()));
  }

  // The cause may be the server's own text.
  [[nodiscard]] Error explain(std::string_view what, const Error& cause) const {
    return {fmt::format("{}: {}", what,
                        cause.message.size() > kLongestError ? "its error is too long to show"
                                                             : without_token(cause.message))};
  }

 private:
  [[nodiscard]] std::string without_token(std::string text) const {
    if (token_.size() < kShortestToken) return text;
    std::vector<Splice> cuts;
    for (std::size_t at = 0; (at = text.find(token_, at)) != std::string::npos;
         at += token_.size()) {
      cuts.push_back({{at, at + token_.size()}, std::string(keychain::kMasked)});
    }
    return splice(text, cuts);
  }

  Result<mcp::ToolResult> call(const std::string& tool, const Shape& shape,
                               std::string_view fields) {
    ECLUSE_ASSIGN(const std::string arguments, shape.arguments(fields));
    ECLUSE_ASSIGN(mcp::ToolResult result, client_->call_tool(tool, arguments));
    if (result.failed) return fail("{}", result.text);
    return result;
  }

  Result<Report> fetch() {
    ECLUSE_ASSIGN(const mcp::ToolResult answer, call(settings_.tracker_read_tool, reading_, "{}"));
    // An SDK wraps a tool's plain string as {"result": ...}, so the text block tells more.
    const std::string text = without_token(answer.text);
    const std::string structured = without_token(answer.structured);
    auto document = json::Document::parse(text);
    const auto is_object = [&] { return document && document->root().is_object(); };
    if (!is_object()) document = json::Document::parse(structured);
    const bool is_plain = !is_object() || (!text.empty() && document->root()["result"].is(text));
    ECLUSE_ASSIGN(Report report,
                  is_plain ? parse_report(text, "report.md") : report_from(document->root()));
    report.id = safe_id(id_);
    report.format = "tracker";
    return report;
  }

  const config::Settings& settings_;
  std::string_view token_;
  std::string id_;
  std::unique_ptr<mcp::Client> client_;
  Shape reading_;
  Shape writing_;
};

}  // namespace

Result<std::unique_ptr<Tracker>> Tracker::connect(const config::Settings& settings,
                                                  const keychain::Keys& stored,
                                                  const std::string& report_id) {
  const std::string url(trim(environment_variable(kUrlVariable).value_or(settings.tracker_url)));
  if (url.empty()) return fail("no tracker is chosen. Set triage.tracker_url or {}", kUrlVariable);
  const std::string_view token = find_key(kTokenVariable, stored);
  if (!http::is_header_value(token)) return fail("{} must be one line of text", kTokenVariable);
  if (!is_safe_for_token(url))
    return fail("the URL of a tracker elsewhere must start with https://");
  auto tracker = std::make_unique<McpTracker>(settings, token, report_id);
  if (const Result<> connected = tracker->connect(url); !connected) {
    return tl::unexpected(tracker->explain(
        token.empty() ? fmt::format("cannot use the tracker (with no {})", kTokenVariable)
                      : "cannot use the tracker",
        connected.error()));
  }
  return tracker;
}

}  // namespace ecluse::triage
