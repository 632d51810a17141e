#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "dialects/dialect.h"

// What an agent writes into a conversation by itself, as plain text.
namespace ecluse::dialects {

// A file's content that reached the request with no tool call: by an @ in a prompt or a rules
// file, or in a note that it changed on disk.
struct InlinedFile {
  std::string path;
  Span content;
  std::size_t heading = 0;  // Where the text that came with it starts.
  bool is_rules = false;
};

// `previous` is the text before this one, which may name the file.
std::vector<InlinedFile> find_inlined_files(std::string_view previous, std::string_view text);

// Text that the agent put into a prompt by itself: inlined files, rules, skills, a server's
// instructions, a background command's output.
struct LoadedText {
  std::string origin;
  Span span;
  bool is_rules = false;
};

// In order, and without overlap.
std::vector<LoadedText> find_loaded_texts(std::string_view previous, std::string_view text);

// The agents that append notes to tool results whatever the model, known by their opening words.
enum class Agent : std::uint8_t { kOther, kOpenCode, kGeminiCli };
Agent recognise_agent(const Request& request);

// The part of a string in the definition of `tool` that comes from an MCP server. The agent's own
// tools are described by its makers.
Span find_outside_description(Agent agent, std::string_view tool, std::string_view text);

// For older models, Claude Code appends its notes to tool results.
bool puts_notes_in_results(const Request& request);
// The insides of the notes that a tool result ends with. None if anything else follows the first.
std::vector<Span> find_trailing_notes(std::string_view result);

// The folder that the text says the agent's shell is in now.
std::optional<std::string_view> find_working_folder(std::string_view text);

// How much of a tool result is the tool's own. The rest is notes, such as a message that the
// person typed meanwhile.
std::size_t size_without_notes(std::string_view result);

}  // namespace ecluse::dialects
