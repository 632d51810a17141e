#include "guard/withholding.h"

#include <algorithm>

#include "dialects/agent_notes.h"
#include "guard/named_files.h"

namespace ecluse::guard {
namespace {

tools::Review review(Services& services, const Item& call) {
  return tools::review(call.passage->tool_name(), call.passage->input, services.tool_context());
}

std::optional<tools::ProtectedUse> unguarded_read(Services& services, const Item& call) {
  const bool reads =
      tools::understand(call.passage->tool_name(), call.passage->input, services.tool_context())
          .action == tools::Action::kRead;
  return reads && call.original() == nullptr ? review(services, call).protected_use : std::nullopt;
}

// A script may print a command's output as a string in JSON, where it is all one line.
std::vector<KnownFiles::Quote> find_quotes(KnownFiles& files, std::string_view text) {
  std::vector<KnownFiles::Quote> quotes = files.find_quotes(text);
  for (const QuotedOutput& output : quoted_outputs(text)) {
    std::vector<KnownFiles::Quote> found = files.find_quotes(json::unescape(output.contents));
    std::vector<Splice> places;
    places.reserve(found.size());
    for (const KnownFiles::Quote& quote : found) places.push_back({quote.span});
    places = json::escape_splices(output.contents, places);
    for (std::size_t i = 0; i < found.size(); ++i) {
      found[i].span = {output.begin + places[i].span.begin, output.begin + places[i].span.end};
      quotes.push_back(std::move(found[i]));
    }
  }
  return quotes;
}

}  // namespace

std::string note_for_protected(std::string_view what) {
  return fmt::format(
      "[ecluse withheld this content: the file is {}, which is kept from the model. Do not try to "
      "read it another way. Refer to its values by name, or ask the user.]",
      what);
}

std::vector<Withheld> find_protected_content(Services& services, const Item& item,
                                             const dialects::Field& field, std::string_view text) {
  std::vector<Withheld> parts;
  const dialects::Channel channel = item.passage->channel;
  if (channel == dialects::Channel::kReply || channel == dialects::Channel::kToolCall) return parts;

  for (const dialects::InlinedFile& file :
       dialects::find_inlined_files(item.naming_text(field), text)) {
    // A tool's own output may look like a heading. The agent's notes come after it.
    if (item.call != nullptr && file.heading < dialects::size_without_notes(text)) continue;
    if (const auto what = services.files.classify(file.path)) {
      parts.push_back({file.content, note_for_protected(*what), file.path});
    }
  }
  if (const auto use = item.call != nullptr ? unguarded_read(services, *item.call) : std::nullopt) {
    parts.push_back(
        {{0, dialects::size_without_notes(text)}, note_for_protected(use->what), use->path});
  }
  // Claude Code sends an imported file bare when it counts tokens.
  if (const auto file =
          item.call == nullptr ? services.known_files.file_with_text(text) : std::nullopt) {
    parts.push_back(
        {{0, text.size()},
         note_for_protected(services.files.classify(*file).value_or("a protected file")),
         *file});
  }
  std::vector<KnownFiles::Quote> quotes = find_quotes(services.known_files, text);
  // A line with no path may be a template's twin, so it counts only in a search of a folder.
  const auto is_bare = [](const KnownFiles::Quote& quote) { return !quote.has_path; };
  if (std::ranges::any_of(quotes, is_bare) &&
      (item.call == nullptr || !review(services, *item.call).searches_folder)) {
    std::erase_if(quotes, is_bare);
  }
  for (KnownFiles::Quote& quote : quotes) {
    parts.push_back(
        {quote.span, "[ecluse withheld this line of a protected file]", std::move(quote.file)});
  }
  return parts;
}

}  // namespace ecluse::guard
