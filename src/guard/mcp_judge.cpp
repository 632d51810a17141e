#include "guard/mcp_judge.h"

#include <fmt/format.h>

#include <algorithm>
#include <climits>
#include <set>
#include <unordered_map>

#include "base/percent.h"
#include "base/utf16.h"
#include "dialects/mcp.h"
#include "guard/call_judge.h"
#include "guard/injection_pass.h"
#include "guard/marked_arguments.h"
#include "guard/marker_approval.h"
#include "guard/tool_pins.h"
#include "guard/withholding.h"
#include "secrets/value_traits.h"

namespace ecluse::guard {
namespace {

using dialects::Channel;
using dialects::mcp::Message;
using dialects::mcp::Text;
using journal::EventType;
using secrets::Vault;
using Leg = McpTraffic::Leg;
using Outcome = McpVerdict::Outcome;
using Role = Text::Role;

// Nothing shorter can give an order or be a file's line, and most strings of a table are.
constexpr std::size_t kShortestRead = 12;
constexpr std::size_t kShortText = 256;

// A marker's number is a hash of its value, so it would confirm a guess at any other kind.
bool cannot_be_guessed(std::string_view value) {
  const std::string_view random = value.substr(secrets::random_part_begin(value));
  return random.size() >= secrets::kFragmentSize && std::ranges::any_of(random, is_alpha) &&
         !secrets::is_wordy(random);
}

// Empty unless it is a file: URI.
std::string path_of_uri(std::string_view uri) {
  uri = trim(uri);
  if (!equals_ignoring_case(uri.substr(0, 5), "file:") || uri.size() > 3 * std::size_t{PATH_MAX})
    return {};
  uri = uri.substr(5, uri.find_first_of("?#") - 5);
  if (uri.starts_with("//")) uri.remove_prefix(std::min(uri.find('/', 2), uri.size()));
  return percent_decoded(uri);
}

class McpJudge {
 public:
  McpJudge(Services& services, const McpTraffic& traffic, const Ask& ask)
      : services_(services),
        masker_(*services.masker),
        traffic_(traffic),
        ask_(ask),
        injections_(services, {}, ask) {}

  Result<McpVerdict> run() {
    services_.refresh();
    Result<McpVerdict> verdict = traffic_.leg == Leg::kLog ? judge_log() : judge_message();
    if (verdict) verdict->later_work = injections_.take_later_work();
    return verdict;
  }

 private:
  struct Piece {
    Text label;
    std::string text;  // For a blob, what it encodes.
    std::vector<Vault::Hit> detected;
    bool is_decoded = false;
    std::vector<json::Value> repeats;
  };

  Result<McpVerdict> judge_log() {
    origin_ = fmt::format("the log of the MCP server {}", traffic_.server);
    Piece piece{.text = std::string(traffic_.text)};
    piece.detected = masker_.detect(piece.text);
    ECLUSE_ASSIGN(const std::vector<Splice> edits, edit(piece));
    return edits.empty() ? McpVerdict{} : McpVerdict{Outcome::kEdited, splice(piece.text, edits)};
  }

  Result<McpVerdict> judge_message() {
    ECLUSE_ASSIGN(const Message message, Message::read(traffic_.text));
    const std::string method = message.method() ? message.method().text() : traffic_.method;
    const std::string subject = message.subject() ? message.subject().text() : traffic_.subject;
    const bool is_call = method == "tools/call";
    origin_ = fmt::format("mcp__{}__{}", traffic_.server, is_call ? subject : method);
    const bool is_outward = traffic_.leg == Leg::kToServer;
    channel_ = is_outward               ? Channel::kToolCall
               : method == "tools/list" ? Channel::kToolDefinition
                                        : Channel::kToolResult;

    // All are read before any is masked, since one may teach a value that another repeats.
    std::vector<Piece> pieces = read_all(dialects::mcp::label(message, method), is_outward);
    std::vector<Splice> splices;
    if (is_outward && message.kind() == Message::Kind::kRequest) {
      ECLUSE_ASSIGN(auto refusal, judge_request(message, pieces, splices));
      if (refusal) return McpVerdict{Outcome::kRefused, std::move(*refusal)};
      const Span ruled = splices.empty() ? Span{} : splices.front().span;
      std::erase_if(pieces, [&](const Piece& piece) {
        return piece.label.role == Role::kArgument || ruled.contains(piece.label.string.span());
      });
    }
    if (!is_outward && message.result()) {
      ECLUSE_TRY(report_changed_tools(services_, traffic_, message.result()));
    }
    // What the classifier does not reach in time is wrapped. That must be a long text, and not the
    // protocol's own words after it.
    std::vector<std::pair<std::size_t, Piece*>> by_size;
    by_size.reserve(pieces.size());
    for (Piece& piece : pieces) by_size.emplace_back(piece.text.size() / kShortText, &piece);
    std::ranges::sort(by_size);
    for (const auto& [size, next] : by_size) {
      Piece& piece = *next;
      ECLUSE_ASSIGN(const std::vector<Splice> edits, edit(piece));
      if (edits.empty()) continue;
      if (piece.is_decoded) {
        splices.push_back(
            {piece.label.string.span(), json::quote(to_base64(splice(piece.text, edits)))});
      } else {
        add_string_splices(piece.label.string, edits, splices);
        for (const json::Value repeat : piece.repeats) add_string_splices(repeat, edits, splices);
      }
    }
    if (splices.empty()) return McpVerdict{};
    put_in_order(splices);
    return McpVerdict{Outcome::kEdited, splice(traffic_.text, splices)};
  }

  // A server's table has the same keys in each row, and those are read once.
  std::vector<Piece> read_all(std::span<const Text> labels, bool is_outward) {
    std::vector<Piece> pieces;
    std::unordered_map<std::string_view, std::size_t> keys;
    for (const Text& label : labels) {
      if (!is_outward && !label.name && !label.tool && !label.uri && label.role == Role::kProse) {
        const auto [first, is_new] = keys.try_emplace(label.string.raw(), pieces.size());
        if (!is_new) {
          pieces[first->second].repeats.push_back(label.string);
          continue;
        }
      }
      pieces.push_back(read(label));
    }
    return pieces;
  }

  Piece read(const Text& label) {
    Piece piece{label, label.string.text()};
    // A known value may be valid base64 as it stands.
    if ((label.role == Role::kBlob || label.role == Role::kMedia) &&
        masker_.vault().find_plain(piece.text, 0).empty()) {
      auto bytes = from_base64(piece.text);
      piece.is_decoded = bytes.has_value();
      if (bytes) piece.text = to_utf8(std::move(*bytes));
    }
    if (!is_opaque(piece)) piece.detected = masker_.detect(piece.text, label.name.text());
    return piece;
  }

  static bool is_opaque(const Piece& piece) {
    return piece.is_decoded && piece.label.role == Role::kMedia;
  }

  std::vector<Vault::Hit> locate(Piece& piece) const {
    if (!traffic_.from_sandbox) return masker_.locate(piece.text, std::move(piece.detected));
    std::erase_if(piece.detected, [&](const Vault::Hit& hit) {
      return !cannot_be_guessed(hit.span.of(piece.text));
    });
    return std::move(piece.detected);
  }

  // A marker in the place of a value would make the server do something else, such as write the
  // marker to a file. So arguments pass as they are, or not at all.
  Result<std::optional<std::string>> judge_request(const Message& request, std::span<Piece> pieces,
                                                   std::vector<Splice>& splices) {
    const json::Value params = request.params();
    const json::Value input = params["arguments"].is_object() ? params["arguments"] : params;
    for (const Piece& piece : pieces) {
      const std::string path = piece.label.role == Role::kArgument ? path_of_uri(piece.text) : "";
      if (const auto what = path.empty() ? std::nullopt : services_.files.classify(path)) {
        return refuse(refusals::protected_file(services_.shown(path), *what, false));
      }
    }
    if (const auto refusal = check_secrets(pieces, input)) return refuse(*refusal);
    if (!input.is_object()) return std::nullopt;

    const auto read_text = [&](const fs::path& file) {
      return traffic_.from_sandbox ? "" : to_utf8(read_file(file).value_or(""));
    };
    const Hearing hearing{.scene = {.context = services_.tool_context(), .read = read_text},
                          .ask = ask_,
                          .by_hook = traffic_.from_sandbox};
    ECLUSE_ASSIGN(Ruling ruling, rule_on(services_, hearing, origin_, input.raw()));
    if (ruling.outcome == Ruling::Outcome::kRuns) {
      if (ruling.text != input.raw()) splices.push_back({input.span(), std::move(ruling.text)});
      return std::nullopt;
    }
    if (!traffic_.from_sandbox) return std::move(ruling.text);
    // The ruling's words quote the call, masked, which would tell what is a known value.
    if (const auto use = tools::review(origin_, input, hearing.scene.context).protected_use) {
      return refusals::protected_file(services_.shown(use->path), use->what, use->changes)
          .for_model();
    }
    return marked_arguments(input).empty()
               ? Refusal{"it breaks one of the user's rules", "`ecluse log` tells the user which."}
                     .for_model()
               : refusals::marker_bound_for("an MCP tool").for_model();
  }

  std::optional<Refusal> check_secrets(std::span<Piece> pieces, json::Value input) {
    std::set<std::string_view> kinds;
    for (Piece& piece : pieces) {
      if (piece.label.role != Role::kArgument) continue;
      for (const Vault::Hit& hit : locate(piece)) {
        if (!traffic_.from_sandbox || !services_.was_revealed(hit.span.of(piece.text)))
          kinds.insert(hit.kind);
      }
    }
    if (kinds.empty()) return std::nullopt;
    const std::string names = fmt::format("{}", fmt::join(kinds, ", "));
    const approval::Question question{
        .topic = approval::Topic::kMarker,
        .title = masker_.redact(
            fmt::format("Let this {} call send a secret ({}), once?", origin_, names)),
        .detail = masker_.redact(describe_arguments(input))};
    if (allows(ask_(question))) return std::nullopt;
    return Refusal{
        fmt::format("it would send a secret ({}) to an MCP server", names),
        "Leave it out, use a plain placeholder, refer to it by an environment variable's "
        "name, or ask the user to do this step."};
  }

  std::string refuse(const Refusal& refusal) {
    services_.record(EventType::kRefused, {.channel = Channel::kToolCall,
                                           .path = refusal.path,
                                           .detail = fmt::format("{}: {}", origin_, refusal.why)});
    return traffic_.from_sandbox ? refusal.for_model() : masker_.redact(refusal.for_model()).text();
  }

  std::vector<Withheld> find_withheld(const Piece& piece) {
    const std::string path = piece.label.uri ? path_of_uri(piece.label.uri.text()) : "";
    if (const auto what = path.empty() ? std::nullopt : services_.files.classify(path)) {
      return {{{0, piece.text.size()}, note_for_protected(*what), path}};
    }
    if (traffic_.from_sandbox || is_opaque(piece) || piece.text.size() < kShortestRead) return {};
    const dialects::Passage passage{.channel = Channel::kToolResult};
    const dialects::Field field;
    return find_protected_content(services_, {&passage, {&field, 1}}, field, piece.text);
  }

  // The splices of the piece's text.
  Result<std::vector<Splice>> edit(Piece& piece) {
    std::vector<Edit> edits;
    for (Withheld& part : find_withheld(piece)) {
      edits.push_back({0, part.span, std::move(part.note)});
      services_.record(EventType::kWithheld,
                       {.channel = channel_, .path = services_.shown(part.file)});
    }
    std::vector<Edit> masked;
    if (!is_opaque(piece)) {
      ECLUSE_ASSIGN(const auto masks, masker_.issue(piece.text, locate(piece)));
      for (const secrets::Mask& mask : masks) {
        masked.push_back({0, mask.span, mask.marker.text(), mask.marker.kind, mask.whole});
        if (told_.insert(mask.marker.number).second)
          services_.record(EventType::kMasked, {mask.marker, channel_, origin_});
      }
    }
    merge_edits(edits, std::move(masked));
    std::vector<Splice> splices;
    splices.reserve(edits.size());
    for (Edit& each : edits) splices.push_back({each.span, std::move(each.replacement)});

    const bool is_binary =
        piece.is_decoded && (is_opaque(piece) || contains(piece.text, {"\0", 1}));
    if (traffic_.leg == Leg::kToServer || is_binary || piece.text.size() < kShortestRead)
      return splices;
    const std::string shown = splices.empty() ? "" : splice(piece.text, splices);
    const json::Value tool = piece.label.tool;
    auto guarded = injections_.guard_in_transit(
        {piece.label.role == Role::kPrompt ? injection::Source::kRules
                                           : injection::Source::kContent,
         tool ? fmt::format("mcp__{}__{}", traffic_.server, tool.text()) : origin_,
         splices.empty() ? piece.text : shown});
    if (guarded) splices = {{{0, piece.text.size()}, std::move(*guarded)}};
    return splices;
  }

  Services& services_;
  secrets::Masker& masker_;
  const McpTraffic& traffic_;
  const Ask& ask_;
  InjectionPass injections_;
  std::string origin_;
  Channel channel_ = Channel::kToolResult;
  std::set<std::int64_t> told_;
};

}  // namespace

std::string McpTraffic::encode() const {
  return fmt::format(R"({{"leg":{},"server":{},"identity":{},"method":{},"subject":{}}}{}{})",
                     static_cast<int>(leg), json::quote(server), json::quote(identity),
                     json::quote(method), json::quote(subject), '\n', text);
}

Result<McpTraffic> McpTraffic::decode(std::string_view bytes) {
  const std::size_t end = bytes.find('\n');
  if (end == std::string_view::npos) return fail("it does not come from `ecluse mcp`");
  ECLUSE_ASSIGN(const json::Document document, json::Document::parse(bytes.substr(0, end)));
  const json::Value head = document.root();
  const std::string_view leg = head["leg"].raw();
  return McpTraffic{leg == "0"   ? Leg::kToServer
                    : leg == "1" ? Leg::kFromServer
                                 : Leg::kLog,
                    head["server"].text(),
                    head["identity"].text(),
                    head["method"].text(),
                    head["subject"].text(),
                    bytes.substr(end + 1),
                    true};
}

Result<McpVerdict> judge_mcp(Services& services, const McpTraffic& traffic, const Ask& ask) {
  return McpJudge(services, traffic, ask).run();
}

}  // namespace ecluse::guard
