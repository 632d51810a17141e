#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"
#include "base/text.h"

// The format of apply_patch, which starts with "*** Begin Patch".
namespace ecluse::tools {

struct PatchLine {
  char sign = ' ';  // ' ', '-', '+', or '@' for the text after "@@".
  Span whole;       // With its sign and its line end.
  Span text;
};

struct Hunk {
  std::vector<PatchLine> lines;
  bool at_end = false;
};

struct FilePatch {
  enum class Kind : std::uint8_t { kAdd, kUpdate, kDelete };
  Kind kind = Kind::kUpdate;
  Span name;
  Span new_name;            // Empty unless the file moves.
  std::vector<Hunk> hunks;  // kAdd has one.
  fs::path target;          // Absolute. `understand` fills in these two.
  fs::path destination;
};

struct Patch {
  std::string text;  // That the spans are in: the patch, or a command that holds it.
  std::vector<FilePatch> files;
  // If it is a here-document.
  std::string delimiter;
  bool expands = false;
  std::string folder;  // That the command changes to first.

  // Nothing for text that is no patch, or that agents could read in different ways.
  static std::optional<Patch> parse(std::string text);
  // For a command that does nothing but `[cd FOLDER &&] apply_patch <<'EOF' ... EOF`.
  static std::optional<Patch> parse_command(std::string command);

  // `replacement` as the line's text, with the sign before each later line of it. Nothing if it
  // could then be read as a part of the patch's frame, or of the command.
  [[nodiscard]] std::optional<std::string> as_lines(const PatchLine& line,
                                                    std::string_view replacement) const;
  // The file's text after the hunks, with its own line ends.
  [[nodiscard]] Result<std::string> apply(const FilePatch& file, std::string_view before) const;
};

// Every file that the text could be taken to change, whether or not it is a valid patch.
std::vector<std::string_view> files_named_in_patch(std::string_view text);

}  // namespace ecluse::tools
