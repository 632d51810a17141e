#include "guard/request_pass.h"

#include <algorithm>
#include <deque>
#include <unordered_map>

#include "dialects/attachment.h"
#include "guard/inspection.h"
#include "guard/request_item.h"

namespace ecluse::guard {
namespace {

using dialects::Channel;

// Gives each passage its position, and each result its call. Returns the conversation's end.
Digest place(std::span<Item> items, const Digest& origin) {
  const auto advance = [](Digest position, const Item& item) {
    // The count keeps the same strings from being read as other passages.
    position.words[0] += item.fields.size();
    for (const auto& field : item.fields)
      position = KeyedHash::chain(position, field.string.contents());
    return position;
  };
  Digest position = origin;
  Digest reply_position = origin;
  std::optional<Digest> opening;
  json::Value previous_text;
  std::unordered_map<std::string_view, const Item*> calls;
  const auto link_to_call = [&](Item& item) {
    const auto call = calls.find(item.passage->call_id.contents());
    if (call != calls.end()) item.call = call->second;
  };
  for (Item& item : items) {
    const dialects::Passage& passage = *item.passage;
    if (!passage.in_history) continue;
    if (passage.opens_reply) {
      reply_position = position;
      if (!opening) opening = position;
    }
    item.reply_position = reply_position;
    item.position = position = advance(position, item);
    item.previous_text = previous_text;
    for (const auto& field : item.fields) {
      if (field.is_text) previous_text = field.string;
    }
    if (passage.channel == Channel::kToolCall) {
      calls[passage.call_id.contents()] = &item;
    } else if (passage.channel == Channel::kToolResult) {
      link_to_call(item);
    }
  }
  // Many conversations share a system prompt, tools and rules files. Those belong to this one
  // through all that it opened with.
  const Digest opened_with = opening.value_or(position);
  for (Item& item : items) {
    if (!item.passage->in_history) {
      item.position = advance(KeyedHash::chain(opened_with, "beside"), item);
      if (item.passage->call_id) link_to_call(item);
    } else if (item.reply_position == origin) {
      item.position = KeyedHash::chain(opened_with, item.position.bytes());
    }
  }
  return position;
}

Result<> check_fits(const Item& item) {
  const auto fits = [&](const Edit& edit) {
    return edit.field < item.fields.size() &&
           edit.span.end <= item.fields[edit.field].string.contents().size();
  };
  if (!std::ranges::all_of(item.sent->edits, fits)) return damaged_ledger();
  return {};
}

// No value is stored, but the ledger says where in the history each one stands.
Result<> learn_again(secrets::Masker& masker, const Item& item) {
  std::deque<std::string> texts;
  std::vector<secrets::MarkerBook::Value> values;
  for (const Edit& edit : item.sent->edits) {
    if (!edit.whole) continue;
    texts.push_back(json::unescape(edit.span.of(item.fields[edit.field].string.contents())));
    masker.learn(texts.back(), edit.kind);
    values.push_back({texts.back(), edit.kind});
  }
  ECLUSE_TRY(masker.book().issue_all(values));  // The book may have been lost.
  return {};
}

// What was sent stays as it was sent, so all that is left to do is to tell the person.
void report_exposures(Services& services, const Item& item) {
  secrets::Masker& masker = *services.masker;
  const auto known = static_cast<std::int64_t>(masker.vault().size());
  const std::int64_t searched_for = item.sent->searched_for.exchange(known);
  if (searched_for == known) return;
  // Decoding all the history is worth its time for a protected file's value, which is rarely new.
  const bool decode =
      searched_for < static_cast<std::int64_t>(services.known_files.vault_size_at_last_change());
  for (std::size_t index = 0; index < item.fields.size(); ++index) {
    if (item.replaces(item.fields[index])) continue;
    const std::string_view contents = item.fields[index].string.contents();
    const auto edits = std::ranges::equal_range(item.sent->edits, index, {}, &Edit::field);
    for (const auto& hit : decode ? masker.vault().find(contents)
                                  : masker.vault().find_plain(contents, searched_for)) {
      const auto edit = std::ranges::upper_bound(edits, hit.span.begin, {},
                                                 [](const Edit& each) { return each.span.end; });
      if (edit != edits.end() && edit->span.overlaps(hit.span)) continue;
      services.record(journal::EventType::kExposed,
                      {.marker = masker.book()
                                     .issue({hit.span.of(contents), hit.kind, hit.whole})
                                     .value_or(secrets::Marker{.kind = std::string(hit.kind)}),
                       .channel = item.passage->channel,
                       .path = services.shown(item.path())});
    }
  }
}

void collect_own_values(const Item& item, OwnValues& values) {
  if (!item.sent->original || item.sent->original->changed) return;
  for (const Edit& edit : item.sent->edits) {
    const auto shapes = secrets::find_marker_shapes(edit.replacement);
    if (!edit.whole || shapes.empty()) continue;
    values[shapes[0].number] =
        json::unescape(edit.span.of(item.fields[edit.field].string.contents()));
  }
}

void add_splices(const dialects::Dialect* dialect, const Item& item, std::vector<Splice>& splices) {
  std::vector<Splice> carried;
  for (const Edit& edit : item.sent->edits) {
    const dialects::Field& field = item.fields[edit.field];
    const std::size_t contents = field.string.span().begin + 1;
    (field.is_carried ? carried : splices)
        .push_back({{contents + edit.span.begin, contents + edit.span.end}, edit.replacement});
  }
  if (!carried.empty() && item.passage->form == dialects::InputForm::kBase64) {
    splices.push_back(dialects::edit_attachment(*item.passage, carried));
  } else if (!carried.empty()) {
    add_string_splices(item.passage->carrier, carried, splices);
  }
  std::vector<Splice> framing;
  if (item.original() != nullptr && item.passage->channel == Channel::kToolCall) {
    framing = dialect->replace_call(*item.passage, item.original()->call);
  } else if (item.answered() != nullptr && !item.answered()->result.empty()) {
    framing = dialect->mark_result(*item.passage, item.answered()->failed);
  }
  std::ranges::move(framing, std::back_inserter(splices));
}

}  // namespace

Result<RequestEdits> edit_request(Services& services, const dialects::Dialect* dialect,
                                  const dialects::Request& request, const Ask& ask) {
  std::vector<Item> items;
  items.reserve(request.passages.size());
  for (const auto& passage : request.passages)
    items.push_back({&passage, request.fields_of(passage)});
  RequestEdits edits{.position = place(items, services.ledger->origin())};

  // Until the model has replied nothing is bound to the past, so changed settings apply at once.
  const bool has_begun = std::ranges::any_of(request.passages, &dialects::Passage::opens_reply);
  const std::int64_t policy = services.policy();
  std::vector<Item*> new_items;
  for (Item& item : items) {
    ECLUSE_ASSIGN(item.sent, services.ledger->find_sent(item.position, item.passage->call_id));
    item.was_decided = item.sent && !has_begun && item.sent->policy != policy;
    item.is_new = !item.sent || item.was_decided;
    if (item.is_new) {
      new_items.push_back(&item);
    } else if (item.sent->searched_for < 0) {
      ECLUSE_TRY(check_fits(item));
      ECLUSE_TRY(learn_again(*services.masker, item));
      follow_working_folder(services, item);
    }
  }
  InjectionPass injections(services, request, ask);
  ECLUSE_TRY(inspect_and_commit(services, new_items, injections, policy));
  edits.later_work = injections.take_later_work();

  for (const Item& item : items) {
    if (!item.is_new) report_exposures(services, item);
    add_splices(dialect, item, edits.splices);
    collect_own_values(item, edits.own_values);
  }
  put_in_order(edits.splices);
  return edits;
}

}  // namespace ecluse::guard
