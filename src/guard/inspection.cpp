#include "guard/inspection.h"

#include <algorithm>
#include <deque>
#include <set>

#include "dialects/agent_notes.h"
#include "guard/marked_arguments.h"
#include "guard/named_files.h"
#include "guard/withholding.h"
#include "secrets/marker_search.h"

namespace ecluse::guard {
namespace {

using dialects::Channel;
using journal::EventType;
using secrets::Vault;

// A string that has not been sent at this place before.
struct Text {
  const Item* item;
  Sent* sent;
  std::size_t field;
  std::string text;
  Digest digest;
  std::vector<Edit> earlier;  // Its edits in other conversations.
  std::vector<Vault::Hit> detected;
};

class Inspection {
 public:
  Inspection(Services& services, InjectionPass& injections)
      : services_(services), masker_(*services.masker), injections_(injections) {}

  Result<> run(std::span<Item* const> items, std::int64_t policy) {
    std::vector<Ledger::NewPassage> passages;
    std::vector<Sent*> decided;
    for (Item* item : items) {
      auto sent = std::make_shared<Sent>();
      sent->policy = policy;
      decided.push_back(sent.get());
      item->sent = sent;
      ECLUSE_TRY(read(*item, *sent));
      passages.push_back(
          {item->position, item->passage->call_id.text(), std::move(sent), item->was_decided});
    }
    for (Sent* sent : decided)
      sent->searched_for = static_cast<std::int64_t>(masker_.vault().size());
    for (Text& text : texts_) ECLUSE_TRY(decide(text));

    if (const auto& blocked = injections_.blocked()) {
      // Nothing is sent, so only the decision to leave that text out may bind later turns.
      std::erase_if(passages,
                    [&](const auto& passage) { return !held_back_.contains(passage.sent.get()); });
      ECLUSE_TRY(services_.ledger->commit(passages, {}));
      return tl::unexpected(*blocked);
    }
    ECLUSE_TRY(services_.ledger->commit(passages, edited_texts_));
    for (std::size_t i = 0; i < items.size(); ++i) items[i]->sent = passages[i].sent;
    services_.record(notices_);
    return {};
  }

 private:
  // Learns all that the passage has to teach, before anything is masked.
  Result<> read(const Item& item, Sent& sent) {
    for (const std::string& tool : item.delivered_names()) {
      ECLUSE_ASSIGN(sent.original,
                    services_.ledger->find_call(item.passage->call_id.text(), tool,
                                                item.reply_position, item.passage->input));
      if (sent.original) break;
    }
    follow_working_folder(services_, item);
    for (std::size_t index = 0; index < item.fields.size(); ++index) {
      const dialects::Field& field = item.fields[index];
      if (item.replaces(field)) continue;
      Text& text = texts_.emplace_back(Text{&item, &sent, index, field.string.text()});
      text.detected = masker_.detect(text.text, field.name.text());
      if (field.is_text && item.call != nullptr) learn_from_sources(*item.call, text.text);
      text.digest = services_.ledger->digest(text.text);
      // A short string is a secret only by the name beside it, which differs from place to place.
      if (text.text.size() < kShortestRemembered) continue;
      ECLUSE_ASSIGN(text.earlier, services_.ledger->find_text(text.digest));
      for (const Edit& edit : text.earlier) {
        if (edit.span.end > text.text.size()) return damaged_ledger();
        if (edit.kind.empty()) continue;
        text.detected.push_back({edit.span, edit.kind, edit.whole});
        if (edit.whole) masker_.learn(edit.span.of(text.text), edit.kind);
      }
    }
    return {};
  }

  // A result may show the middle of a key, or a value without the line that names it.
  void learn_from_sources(const Item& call, std::string_view result) {
    const tools::Context context = services_.tool_context();
    for (const auto& files : {files_named_in_call(call.passage->input, context),
                              files_with_key_lines(result, context)}) {
      for (const fs::path& file : files) {
        if (files_read_.insert(file).second) masker_.detect(read_file(file, 2 * kMiB).value_or(""));
      }
    }
  }

  Result<> decide(Text& text) {
    const Item& item = *text.item;
    const dialects::Field& field = item.fields[text.field];
    const OriginalCall* answered = item.answered();
    const bool is_note = item.call != nullptr && !item.passage->in_history;
    const OriginalCall* echoed = is_note ? item.call->original() : answered;
    if (echoed != nullptr && (field.is_text || is_note)) ECLUSE_TRY(find_echoes(*echoed, text));

    std::vector<Edit> edits;
    if (field.is_text) edits = withheld(text);
    ECLUSE_ASSIGN(const auto masks,
                  masker_.issue(text.text, masker_.locate(text.text, std::move(text.detected))));
    std::vector<Edit> masked;
    const std::string path = masks.empty() ? "" : services_.shown(item.path());
    for (const secrets::Mask& mask : masks) {
      masked.push_back({0, mask.span, mask.marker.text(), mask.marker.kind, mask.whole});
      notices_.push_back({EventType::kMasked, mask.marker, item.passage->channel, path});
    }
    merge_edits(edits, std::move(masked));
    if (!edits.empty() && text.text.size() >= kShortestRemembered)
      edited_texts_.push_back({text.digest, edits});

    if (answered != nullptr && !answered->result.empty() && field.is_text &&
        std::ranges::none_of(item.fields.first(text.field), &dialects::Field::is_text)) {
      std::vector<Edit> result{{0, {0, dialects::size_without_notes(text.text)}, answered->result}};
      merge_edits(result, std::move(edits));
      edits = std::move(result);
    }
    InjectionPass::Edits guarded = injections_.edits_for(item, field, text.text, edits);
    if (!guarded.withheld.empty()) held_back_.insert(text.sent);
    merge_edits(guarded.withheld, std::move(edits));
    edits = std::move(guarded.withheld);
    merge_edits(edits, std::move(guarded.envelopes));
    store_escaped(std::move(edits), text);
    return {};
  }

  // A tool, or an agent's note on its call, may repeat its arguments, and a plain word that was
  // restored there is not hunted.
  Result<> find_echoes(const OriginalCall& answered, Text& text) {
    if (!answered.result.empty()) return {};
    ECLUSE_ASSIGN(const auto entries, masker_.book().find_all(marker_numbers(answered.call.input)));
    for (const auto& [span, entry] : secrets::find_values_of(entries, masker_.book(), text.text))
      text.detected.push_back({span, *kinds_.insert(entry->marker.kind).first, entry->whole});
    return {};
  }

  std::vector<Edit> withheld(const Text& text) {
    std::vector<Edit> edits;
    for (Withheld& part :
         find_protected_content(services_, *text.item, text.item->fields[text.field], text.text)) {
      edits.push_back({0, part.span, std::move(part.note)});
      notices_.push_back({EventType::kWithheld, std::nullopt, text.item->passage->channel,
                          services_.shown(part.file)});
    }
    std::ranges::copy_if(text.earlier, std::back_inserter(edits),
                         [](const Edit& edit) { return edit.kind.empty(); });
    return edits;
  }

  static void store_escaped(std::vector<Edit> edits, const Text& text) {
    std::vector<Splice> splices;
    splices.reserve(edits.size());
    for (Edit& edit : edits) splices.push_back({edit.span, std::move(edit.replacement)});
    splices = json::escape_splices(text.item->fields[text.field].string.contents(), splices);
    for (std::size_t i = 0; i < edits.size(); ++i) {
      text.sent->edits.push_back({text.field, splices[i].span, std::move(splices[i].replacement),
                                  std::move(edits[i].kind), edits[i].whole});
    }
  }

  static constexpr std::size_t kShortestRemembered = 12;

  Services& services_;
  secrets::Masker& masker_;
  InjectionPass& injections_;
  std::deque<Text> texts_;
  std::set<std::string> kinds_;
  std::set<fs::path> files_read_;
  std::set<const Sent*> held_back_;
  std::vector<Ledger::NewText> edited_texts_;
  std::vector<Services::Notice> notices_;
};

}  // namespace

Result<> inspect_and_commit(Services& services, std::span<Item* const> items,
                            InjectionPass& injections, std::int64_t policy) {
  return Inspection(services, injections).run(items, policy);
}

void follow_working_folder(Services& services, const Item& item) {
  for (const dialects::Field& field : item.fields) {
    const std::string_view contents = field.string.contents();
    // Only Claude Code says so in a tool result.
    const bool says_so =
        item.passage->channel == Channel::kToolResult
            ? contains(contents, "Primary working directory")
            : contains(contents, "orking directory: ") || contains(contents, "<cwd>");
    if (!field.is_text || !says_so) continue;
    const std::string text = field.string.text();
    if (const auto folder = dialects::find_working_folder(text)) services.note_folder(*folder);
  }
}

}  // namespace ecluse::guard
