#include "audit/collector.h"

#include <fmt/format.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <map>
#include <thread>

#include "base/json.h"
#include "base/percent.h"
#include "base/process.h"
#include "http/retry_after.h"
#include "journal/query.h"

namespace ecluse::audit {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto kSlice = 20ms;
constexpr auto kLongestRequest = 10s;
constexpr std::chrono::seconds kLongestPause = 1h;

using Attributes = std::vector<std::pair<std::string_view, std::string_view>>;

std::string encode(const Attributes& attributes) {
  std::vector<std::string> encoded;
  for (const auto& [key, value] : attributes) {
    if (value.empty()) continue;
    encoded.push_back(fmt::format(R"({{"key":{},"value":{{"stringValue":{}}}}})", json::quote(key),
                                  json::quote(printable(value))));
  }
  return fmt::format("[{}]", fmt::join(encoded, ","));
}

// How a fleet labels its machines, as in "team=payments,site=Lyon%202".
std::map<std::string, std::string> labels_of_machine() {
  std::map<std::string, std::string> labels;
  const std::string list = environment_variable("OTEL_RESOURCE_ATTRIBUTES").value_or("");
  for (const std::string_view pair : split(list, ',')) {
    const std::size_t equals = pair.find('=');
    if (equals == std::string_view::npos || trim(pair).starts_with('=')) continue;
    labels[percent_decoded(trim(pair.substr(0, equals)))] =
        percent_decoded(trim(pair.substr(equals + 1)));
  }
  return labels;
}

// All that leaves the machine is named in these two functions. An entry's message and path are free
// text that the agent can shape, so they stay here.
std::string encode_record(const journal::Entry& event) {
  const auto [detector, severity] = journal::traits_of(event.type);
  const auto [number, level] = severity == "high"     ? std::pair{17, "ERROR"}
                               : severity == "medium" ? std::pair{13, "WARN"}
                                                      : std::pair{9, "INFO"};
  const auto markers = secrets::find_marker_shapes(event.marker);
  return fmt::format(
      R"({{"timeUnixNano":"{0}000000","observedTimeUnixNano":"{0}000000","severityNumber":{1},)"
      R"("severityText":"{2}","eventName":{3},"body":{{"stringValue":{3}}},"attributes":{4}}})",
      event.milliseconds, number, level, json::quote("ecluse." + event.type),
      encode({{"log.record.uid", fmt::format("{}-{}-{}", event.run, event.milliseconds, event.id)},
              {"ecluse.run", event.run},
              {"ecluse.event", event.type},
              {"ecluse.detector", detector},
              {"ecluse.severity", severity},
              {"ecluse.channel", event.channel},
              {"ecluse.secret.kind", event.kind},
              {"ecluse.secret.id", markers.empty() ? "" : std::to_string(markers[0].number)}}));
}

std::string encode_resource(const fs::path& workspace) {
  std::array<char, 256> host{};
  std::ignore = ::gethostname(host.data(), host.size() - 1);
  std::array<char, 4096> buffer{};
  passwd entry{};
  passwd* user = nullptr;
  ::getpwuid_r(::getuid(), &entry, buffer.data(), buffer.size(), &user);
  std::map<std::string, std::string> resource = {
      {"service.name", "ecluse"},
      {"service.version", ECLUSE_VERSION},
      {"host.name", host.data()},
      {"user.name", user != nullptr ? user->pw_name : ""},
      {"ecluse.workspace", workspace.filename()}};
  resource.merge(labels_of_machine());
  return encode({resource.begin(), resource.end()});
}

std::string encode_request(std::span<const journal::Entry> events) {
  if (events.empty()) return R"({"resourceLogs":[]})";
  std::vector<std::string> records;
  std::ranges::transform(events, std::back_inserter(records), encode_record);
  return fmt::format(R"({{"resourceLogs":[{{"resource":{{"attributes":{}}},"scopeLogs":[{{)"
                     R"("scope":{{"name":"ecluse"}},"logRecords":[{}]}}]}}]}})",
                     encode_resource(events[0].workspace), fmt::join(records, ","));
}

std::int64_t leading_number(std::string_view text) {
  std::int64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

Answer interpret(const http::ResponseHead& head, std::string_view body) {
  const int status = head.status;
  std::string problem = fmt::format("the collector answered with status {}", status);
  if (status == 429 || (status >= 502 && status <= 504)) {
    return {Answer::Kind::kTryAgain, std::move(problem), 0,
            std::min(http::retry_after(head.headers), kLongestPause)};
  }
  if (status == 413) return {Answer::Kind::kTooLarge, std::move(problem)};
  if (status / 100 != 2) return {Answer::Kind::kRefused, std::move(problem)};
  // The login page of a hotel's network also says 200.
  if (contains(lowercase(find_header(head.headers, "content-type").value_or("")), "html")) {
    return {Answer::Kind::kTryAgain, "a web page answered in place of the collector"};
  }
  const Result<json::Document> reply = json::Document::parse(body);
  if (!reply) return {};
  const json::Value count = reply->root()["partialSuccess"]["rejectedLogRecords"];
  if (!count) return {};
  return {.rejected = leading_number(count.is_string() ? count.text() : std::string(count.raw()))};
}

}  // namespace

Result<std::string> CollectorClient::stored_key(const config::Settings& settings,
                                                std::string_view name, const GoOn& go_on) {
  ECLUSE_TRY(keychain::check_name(name));
  if (!keys_.valid()) {
    // The keychain can take seconds, and the exit does not wait for it.
    std::packaged_task<keychain::Keys()> load(
        [folder = state_folder_, helper = settings.key_helper] {
          return keychain::Keychain(folder, helper).load();
        });
    keys_ = load.get_future();
    std::thread(std::move(load)).detach();
  }
  while (keys_.wait_for(kSlice) != std::future_status::ready) {
    if (!go_on()) return fail("the keychain did not answer in time");
  }
  ECLUSE_ASSIGN(const std::string_view value, keys_.get().require(name));
  return std::string(value);
}

Result<http::Headers> CollectorClient::headers_for(const config::Settings& settings,
                                                   const GoOn& go_on) {
  constexpr std::string_view kKey = "{key:";
  http::Headers headers = {{"Content-Type", "application/json"},
                           {"User-Agent", "ecluse/" ECLUSE_VERSION}};
  for (const auto& [name, written] : settings.audit_headers) {
    std::string value;
    std::string_view rest = written;
    for (std::size_t at = 0; (at = rest.find(kKey)) != std::string_view::npos;) {
      value += rest.substr(0, at);
      rest.remove_prefix(at + kKey.size());
      const std::size_t end = rest.find('}');
      if (end == std::string_view::npos) return fail("in audit.headers, a {{key: lacks its }}");
      ECLUSE_ASSIGN(const std::string key, stored_key(settings, rest.substr(0, end), go_on));
      value += key;
      rest.remove_prefix(end + 1);
    }
    headers.push_back({name, value.append(rest)});
  }
  return headers;
}

Result<Answer> CollectorClient::exchange(const config::Settings& settings, std::string_view body,
                                         const GoOn& go_on) {
  using Event = http::Transfer::Event;
  ECLUSE_ASSIGN(http::Headers headers, headers_for(settings, go_on));
  if (!client_) {
    ECLUSE_ASSIGN(client_, http::Client::create());
  }
  ECLUSE_ASSIGN(const auto transfer,
                client_->send({"POST", settings.audit_endpoint, std::move(headers)}, body, -1));
  const auto deadline = Clock::now() + kLongestRequest;
  std::string reply;
  for (;;) {
    ECLUSE_ASSIGN(const Event event, transfer->next(kSlice));
    if (event == Event::kData) reply += transfer->data();
    if (event == Event::kEnd || reply.size() > kMiB) return interpret(transfer->head(), reply);
    if (Clock::now() > deadline || (event == Event::kIdle && !go_on())) {
      return fail("the collector did not answer in time");
    }
  }
}

Answer CollectorClient::post(const config::Settings& settings,
                             std::span<const journal::Entry> events, const GoOn& go_on) {
  const Result<Answer> answer = exchange(settings, encode_request(events), go_on);
  // The person may store or replace a key before the next try.
  if (!answer || answer->kind == Answer::Kind::kRefused) keys_ = {};
  return answer ? *answer : Answer{Answer::Kind::kTryAgain, answer.error().message};
}

}  // namespace ecluse::audit
