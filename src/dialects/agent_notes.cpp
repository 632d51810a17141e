#include "dialects/agent_notes.h"

#include <algorithm>
#include <array>

#include "base/json.h"

namespace ecluse::dialects {
namespace {

constexpr auto kNone = std::string_view::npos;
constexpr std::string_view kNoteStart = "<system-reminder>\n";
constexpr std::string_view kNoteEnd = "\n</system-reminder>";
constexpr std::string_view kReadCall = "Called the Read tool with the following input: ";
// Gemini CLI's form of a note on a tool result.
constexpr std::string_view kContextStart = "--- Newly Discovered Project Context ---\n";
constexpr std::string_view kContextEnd = "\n--- End Project Context ---";
constexpr std::size_t kLongestHeading = 4096;

// The rest of the line from `begin`, if it is short enough to be a heading.
std::string_view heading_at(std::string_view text, std::size_t begin) {
  const std::string_view near = text.substr(begin, kLongestHeading);
  return near.substr(0, near.find('\n'));
}

// Up to the note's closing tag. The file may hold that tag itself, so the last one counts.
Span rest_of_note(std::string_view text, std::size_t begin) {
  const std::size_t end = text.rfind(kNoteEnd);
  return {begin, end != kNone && end >= begin ? end : text.size()};
}

void find_mention(std::string_view previous, std::string_view text,
                  std::vector<InlinedFile>& files) {
  constexpr std::string_view kResult = "Result of calling the Read tool:";
  std::string path;
  const auto read_call = [&](std::string_view before) {
    const std::size_t call = before.rfind(kReadCall);
    if (call == kNone) return;
    const auto input = json::Document::parse(heading_at(before, call + kReadCall.size()));
    path = input ? input->root()["file_path"].text() : "";
  };
  for (std::size_t from = 0, at = 0; (at = text.find(kResult, from)) != kNone;) {
    if (from == 0) read_call(previous);
    read_call(Span{from, at}.of(text));
    from = at + kResult.size();
    // Each line of the content starts with its number, so none starts with the tag.
    const Span content{std::min(from + 1, text.size()),
                       std::min(text.find(kNoteEnd, from), text.size())};
    if (!path.empty() && content.begin < content.end)
      files.push_back({path, content, content.begin});
    from = std::max(from, content.end);
  }
}

// OpenCode and Gemini CLI name a file in one part, and give its content in the next.
void find_attachment(std::string_view previous, std::string_view text,
                     std::vector<InlinedFile>& files) {
  constexpr std::string_view kHeading = "Content from @";
  previous = trim(previous);
  std::string path;
  if (previous.starts_with(kReadCall)) {
    const auto input = json::Document::parse(previous.substr(kReadCall.size()));
    if (input) path = input->root()["filePath"].text();
  } else if (previous.starts_with(kHeading) && previous.ends_with(':') &&
             !contains(previous, "\n")) {
    path = Span{kHeading.size(), previous.size() - 1}.of(previous);
  }
  // An empty file has no part of its own.
  const std::string_view line = trim(text);
  const bool is_heading =
      line.starts_with(kHeading) && line.ends_with(':') && !contains(line, "\n");
  if (path.empty() || is_heading || line == "--- End of content ---") return;
  files.push_back({std::move(path), {0, size_without_notes(text)}});
}

void find_imports(std::string_view text, std::vector<InlinedFile>& files) {
  constexpr std::string_view kHeading = "Contents of /";
  const std::size_t first = files.size();
  const std::size_t note_end = contains(text, kHeading) ? rest_of_note(text, 0).end : 0;
  for (std::size_t at = 0; (at = text.find(kHeading, at)) < note_end; ++at) {
    if (at > 0 && text[at - 1] != '\n') continue;
    std::string_view heading = heading_at(text, at + kHeading.size() - 1);
    const std::size_t begin = at + kHeading.size() - 1 + heading.size() + 2;
    if (!heading.ends_with(':') || begin > note_end) continue;
    heading = heading.substr(0, heading.ends_with("):") ? heading.rfind(" (") : heading.size() - 1);
    if (files.size() > first)
      files.back().content.end = std::max(files.back().content.begin, at - 2);
    files.push_back({std::string(heading), {begin, note_end}, at, true});
  }
}

void find_changes(std::string_view text, std::vector<InlinedFile>& files) {
  constexpr std::string_view kHeading = "Note: /";
  for (std::size_t at = 0; (at = text.find(kHeading, at)) != kNone;) {
    const std::string_view heading = heading_at(text, at + kHeading.size() - 1);
    at += kHeading.size() - 1 + heading.size();
    const std::size_t path_end =
        std::min(heading.find(" changed on disk "), heading.find(" was modified, "));
    if (path_end == kNone || at == text.size()) continue;
    // The excerpt's lines are numbered, or are "...".
    Span content{at + 1, at};
    while (content.end + 1 < text.size() &&
           (is_digit(text[content.end + 1]) || text[content.end + 1] == ' ' ||
            text[content.end + 1] == '.')) {
      content.end = std::min(text.find('\n', content.end + 1), text.size());
    }
    if (content.begin < content.end)
      files.push_back({std::string(heading.substr(0, path_end)), content, content.begin});
    at = content.end;
  }
}

// Text that runs from a heading to its closing, or else to the end of its note.
struct Section {
  std::string_view opening;
  std::string_view closing;
  std::string_view origin;  // If empty, the rest of the heading's line.
  bool is_rules;
  bool follows_rules;  // The agent puts it after a rules file, whose end it may not mark.
};

constexpr auto kSections = std::to_array<Section>({
    // Claude Code.
    {"Base directory for this skill: ", "", "", true},
    {"# MCP Server Instructions", "", "MCP server instructions", false},
    {"<task-notification>", "</task-notification>", "a background task", false},
    {"<bash-stdout>", "</bash-stderr>", "a shell command", false},
    // Codex.
    {"<INSTRUCTIONS>", "</INSTRUCTIONS>", "AGENTS.md", true},
    {"<skill>", "</skill>", "SKILL.md", true},
    {"Deferred tool namespaces:", "</tools>", "MCP server instructions", false},
    {"<user_shell_command>", "</user_shell_command>", "a shell command", false},
    // Gemini CLI.
    {"--- Context from: ", "--- End of Context from: ", "", true, true},
    {"The following are instructions provided by the tool server ",
     "---[end of server instructions]---", "MCP server instructions", false, true},
    // OpenCode.
    {"Instructions from: ", "", "", true, true},
    {"<mcp_instructions>", "</mcp_instructions>", "MCP server instructions", false, true},
    {"<available_skills>", "</available_skills>", "SKILL.md", true, true},
    // Grok.
    {"## From: /", "", "", true, true},
    {"MCP servers connected:", "", "MCP server instructions", false},
});

struct Found {
  LoadedText loaded;
  bool follows_rules = false;
};

std::size_t find_line(std::string_view text, std::string_view start, std::size_t from = 0) {
  std::size_t at = text.find(start, from);
  while (at != kNone && at > 0 && text[at - 1] != '\n') at = text.find(start, at + 1);
  return at;
}

// The last closing counts, since the text inside may hold one.
void find_sections(std::string_view text, const Section& section, std::vector<Found>& found) {
  std::size_t at = find_line(text, section.opening);
  if (at == kNone) return;
  const std::size_t closing = section.closing.empty() ? kNone : text.rfind(section.closing);
  const std::size_t note_end = rest_of_note(text, at).end;
  for (; at != kNone; at = find_line(text, section.opening, at + 1)) {
    const std::size_t begin = at + section.opening.size();
    std::string origin(section.origin.empty()
                           ? heading_at(text, at + section.opening.rfind(' ') + 1)
                           : section.origin);
    if (origin.ends_with(" ---")) origin.resize(origin.size() - 4);
    if (section.opening.ends_with("skill: ")) origin += "/SKILL.md";
    const std::size_t end = closing != kNone && closing >= begin ? closing
                            : note_end >= begin                  ? note_end
                                                                 : text.size();
    found.push_back(
        {{std::move(origin), {section.opening.ends_with('>') ? begin : at, end}, section.is_rules},
         section.follows_rules});
    if (!section.follows_rules) return;
  }
}

bool opens_with(const Request& request, std::string_view escaped) {
  for (const Passage& passage : request.passages) {
    if (passage.opens_reply) break;
    if (passage.channel != Channel::kSystem && passage.channel != Channel::kPrompt) continue;
    for (const Field& field : request.fields_of(passage)) {
      if (contains(field.string.contents(), escaped)) return true;
    }
  }
  return false;
}

}  // namespace

std::vector<InlinedFile> find_inlined_files(std::string_view previous, std::string_view text) {
  std::vector<InlinedFile> files;
  find_mention(previous, text, files);
  find_attachment(previous, text, files);
  find_imports(text, files);
  find_changes(text, files);
  return files;
}

std::vector<LoadedText> find_loaded_texts(std::string_view previous, std::string_view text) {
  std::vector<Found> found;
  for (InlinedFile& file : find_inlined_files(previous, text)) {
    found.push_back({{std::move(file.path), {file.heading, file.content.end}, file.is_rules}});
  }
  for (const Section& section : kSections) find_sections(text, section, found);
  std::ranges::stable_sort(found, {}, [](const Found& each) { return each.loaded.span.begin; });
  std::vector<LoadedText> loaded;
  const auto add = [&](LoadedText each) {
    if (!loaded.empty()) each.span.begin = std::max(each.span.begin, loaded.back().span.end);
    if (each.span.begin < each.span.end) loaded.push_back(std::move(each));
  };
  for (auto& [each, follows_rules] : found) {
    // Only rules are cut short, so a forged heading never gains a text the right to give orders.
    LoadedText rest;
    if (follows_rules && !loaded.empty() && loaded.back().is_rules &&
        each.span.begin > loaded.back().span.begin) {
      rest = loaded.back();
      loaded.back().span.end = std::min(rest.span.end, each.span.begin);
    }
    add(std::move(each));
    add(std::move(rest));
  }
  return loaded;
}

Agent recognise_agent(const Request& request) {
  if (opens_with(request, R"(<env>\n  Working directory: )")) return Agent::kOpenCode;
  return opens_with(request, "This is the Gemini CLI.") ? Agent::kGeminiCli : Agent::kOther;
}

Span find_outside_description(Agent agent, std::string_view tool, std::string_view text) {
  // OpenCode names such a tool SERVER_TOOL, and Grok SERVER__TOOL.
  if (tool.starts_with("mcp_") || contains(tool, "__") ||
      (agent == Agent::kOpenCode && contains(tool, "_") && tool != "apply_patch")) {
    return {0, text.size()};
  }
  // Codex describes the tools that a script may call as a part of its script tool.
  const std::size_t first = std::min(find_line(text, "## mcp__"), find_line(text, "### `mcp__"));
  return first != kNone ? Span{first, text.size()} : Span{};
}

bool puts_notes_in_results(const Request& request) {
  bool has_notes = false;
  for (const Passage& passage : request.passages) {
    if (passage.opens_reply) break;
    if (!passage.in_history) continue;
    if (passage.channel == Channel::kSystem) return false;
    has_notes |= std::ranges::any_of(request.fields_of(passage), [](const Field& field) {
      return field.string.contents().starts_with(kNoteStart.substr(0, kNoteStart.size() - 1));
    });
  }
  return has_notes;
}

std::vector<Span> find_trailing_notes(std::string_view result) {
  std::vector<Span> notes;
  for (std::size_t at = size_without_notes(result);
       (at = result.find_first_not_of('\n', at)) != kNone;) {
    const auto [opening, closing] = result.substr(at).starts_with(kContextStart)
                                        ? std::pair(kContextStart, kContextEnd)
                                        : std::pair(kNoteStart, kNoteEnd);
    const std::size_t begin = at + opening.size();
    const std::size_t end = result.find(closing, begin);
    if (!result.substr(at).starts_with(opening) || end == kNone) return {};
    notes.push_back({begin, end});
    at = end + closing.size();
  }
  return notes;
}

std::optional<std::string_view> find_working_folder(std::string_view text) {
  // Claude Code's, Codex's and OpenCode's.
  for (const std::string_view label :
       {"\n - Primary working directory: ", "<environment_context>\n  <cwd>",
        "<env>\n  Working directory: "}) {
    if (!contains(text, label)) continue;
    std::string_view folder = heading_at(text, text.rfind(label) + label.size());
    if (folder.ends_with(')')) folder = folder.substr(0, folder.rfind(" (was /"));
    if (folder.ends_with("</cwd>")) folder = folder.substr(0, folder.rfind('<'));
    if (folder.starts_with('/')) return folder;
  }
  return std::nullopt;
}

std::size_t size_without_notes(std::string_view result) {
  return std::min({result.find("\n\n<system-reminder>"),
                   result.find("\n\n" + std::string(kContextStart)), result.size()});
}

}  // namespace ecluse::dialects
