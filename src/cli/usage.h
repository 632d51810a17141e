#pragma once

#include <list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// What a Parser has been told, from which the help, the man page and the completions are made.
namespace ecluse::cli {

struct Argument {
  std::vector<std::string> flags;  // Such as -f and --follow. A positional argument has none.
  std::string value;               // Such as FILE or [PATH...]. Empty if it takes none.
  std::vector<std::string> choices;
  std::string fallback;
  std::string help;
};

struct Command {
  std::string name;
  std::string title;  // With the commands above it, as in "ecluse git install".
  std::string help;
  std::vector<Argument> positionals;
  std::vector<Argument> options;
  std::list<Command> commands;

  [[nodiscard]] const Command* find_command(std::string_view word) const;
  [[nodiscard]] const Argument* find_option(std::string_view flag) const;
};

std::string help_text(const Command& command, std::size_t columns);

// The man page's section on the commands below `root`, in roff.
std::string manual_section(const Command& root);

// Completes the last of `words`, which follow the program's name. The first line says what the
// shell is to add: "nothing", "files", "folders", or "program N" if the words from the Nth on are
// another program's. Each later line has a word, a tab and what the word means.
std::string complete(const Command& root, std::span<const std::string> words);

}  // namespace ecluse::cli
