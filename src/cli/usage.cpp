#include "cli/usage.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace ecluse::cli {
namespace {

struct Row {
  std::string term;
  std::string meaning;
};

std::string synopsis(const Command& command) {
  std::string text = command.title;
  if (!command.options.empty()) text += " [OPTION...]";
  for (const Argument& positional : command.positionals) text += ' ' + positional.value;
  return command.commands.empty() ? text : text + " COMMAND";
}

Row describe(const Argument& argument) {
  Row row{fmt::format("{} {}", fmt::join(argument.flags, ", "), argument.value), argument.help};
  row.term = std::string(trim(row.term));
  if (argument.flags.empty() && !argument.choices.empty())
    row.meaning += fmt::format(": {}", fmt::join(argument.choices, ", "));
  if (!argument.fallback.empty()) row.meaning += fmt::format(" (default: {})", argument.fallback);
  return row;
}

std::vector<Row> argument_rows(const Command& command) {
  std::vector<Row> rows;
  std::ranges::transform(command.positionals, std::back_inserter(rows), describe);
  std::ranges::transform(command.options, std::back_inserter(rows), describe);
  return rows;
}

// Goes on from column `indent`, and returns to it on each new line.
std::string wrapped(std::string_view text, std::size_t indent, std::size_t columns) {
  std::string lines;
  std::size_t column = indent;
  for (const std::string_view word : split(text, ' ')) {
    if (!lines.empty()) {
      const bool fits = column + 1 + word.size() <= columns;
      lines += fits ? " " : '\n' + std::string(indent, ' ');
      column = fits ? column + 1 : indent;
    }
    lines += word;
    column += word.size();
  }
  return lines + '\n';
}

std::string table(const std::vector<Row>& rows, std::size_t columns) {
  constexpr std::size_t kWidestTerm = 26;
  std::size_t width = 0;
  for (const Row& row : rows) {
    if (row.term.size() <= kWidestTerm) width = std::max(width, row.term.size());
  }
  const std::size_t indent = width + 4;
  std::string text = rows.empty() ? "" : "\n";
  for (const Row& row : rows) {
    text += row.term.size() > width ? fmt::format("  {}\n{:{}}", row.term, "", indent)
                                    : fmt::format("  {:{}}  ", row.term, width);
    text += wrapped(row.meaning, indent, columns);
  }
  return text;
}

// Backquotes become bold type.
std::string roff(std::string_view text) {
  std::string escaped = "\\&";
  bool bold = false;
  for (const char c : text) {
    if (c == '`') {
      bold = !bold;
      escaped += bold ? "\\fB" : "\\fR";
    } else if (c == '\\') {
      escaped += "\\e";
    } else {
      if (c == '-') escaped += '\\';
      escaped += c;
    }
  }
  return escaped;
}

}  // namespace

const Command* Command::find_command(std::string_view word) const {
  const auto found = std::ranges::find(commands, word, &Command::name);
  return found == commands.end() ? nullptr : &*found;
}

const Argument* Command::find_option(std::string_view flag) const {
  const auto found = std::ranges::find_if(
      options, [&](const Argument& option) { return std::ranges::count(option.flags, flag) > 0; });
  return found == options.end() ? nullptr : &*found;
}

std::string help_text(const Command& command, std::size_t columns) {
  std::string text =
      fmt::format("{}\nUsage: {}\n", wrapped(command.help, 0, columns), synopsis(command));
  std::vector<Row> commands;
  for (const Command& inner : command.commands) commands.push_back({inner.name, inner.help});
  text += table(commands, columns) + table(argument_rows(command), columns);
  if (commands.empty()) return text;
  return fmt::format("{}\n`{} COMMAND --help` and `man ecluse` say more.\n", text, command.title);
}

std::string manual_section(const Command& root) {
  std::string text;
  for (const Command& command : root.commands) {
    text += fmt::format(".SS {}\n{}.\n", roff(synopsis(command)), roff(command.help));
    for (const Row& row : argument_rows(command))
      text += fmt::format(".TP\n.B {}\n{}.\n", roff(row.term), roff(row.meaning));
    text += manual_section(command);
  }
  return text;
}

}  // namespace ecluse::cli
