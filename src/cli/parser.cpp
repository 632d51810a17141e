#include "cli/parser.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <cstdio>
#include <map>

#include "base/announce.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/usage.h"
#include "config/spelling.h"

namespace ecluse::cli {
namespace {

std::string help_for_screen(const Command& command) {
  constexpr std::size_t kWidest = 100;
  winsize size{};
  ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
  return help_text(command,
                   size.ws_col == 0 ? kWidest : std::min<std::size_t>(size.ws_col, kWidest));
}

Result<int> print(std::string_view text) {
  return write_all(STDOUT_FILENO, text, "standard output").map([] { return 0; });
}

tl::unexpected<Error> misused(const Command& command, std::string_view what) {
  return fail("{}. See `{} --help`", what, command.title);
}

tl::unexpected<Error> not_expected(const Command& command, std::string_view word) {
  const bool is_option = word.starts_with('-');
  if (!is_option && command.commands.empty()) return misused(command, "too many arguments");
  word = word.substr(0, word.find('='));  // What follows could be a secret.
  std::vector<std::string_view> known;
  if (is_option) {
    for (const Argument& option : command.options) known.emplace_back(option.flags.back());
  } else {
    for (const Command& inner : command.commands) known.emplace_back(inner.name);
  }
  const std::string what = fmt::format("unknown {} '{}'", is_option ? "option" : "command", word);
  if (const auto meant = config::likely_meant(word, known))
    return fail("{}. Did you mean '{}'?", what, *meant);
  return misused(command, what);
}

}  // namespace

struct Parser::Shared {
  Action chosen;
  std::map<const CLI::App*, std::vector<std::string>*> programs;
  std::map<const CLI::App*, Command*> usages;
  std::list<Command> unlisted;  // The root, and the hidden commands.

  // Notes an argument for the help, and returns the names by which CLI11 is to know it.
  std::string note(const CLI::App* app, const std::string& names, Argument argument) {
    Command& command = *usages.at(app);
    if (!names.starts_with('-')) {
      argument.value = names;
      command.positionals.push_back(std::move(argument));
      const auto first = std::ranges::find_if(names, is_alpha);
      return {first, std::find_if_not(first, names.end(), is_alpha)};
    }
    const std::vector<std::string_view> parts = split(names, ' ');
    for (const std::string_view flag : split(parts[0], ',')) argument.flags.emplace_back(flag);
    if (parts.size() > 1) argument.value = parts[1];
    command.options.push_back(std::move(argument));
    return std::string(parts[0]);
  }

  [[nodiscard]] const Command& innermost(const CLI::App& app) const {
    const std::vector<CLI::App*> given = app.get_subcommands();
    return given.empty() ? *usages.at(&app) : innermost(*given[0]);
  }

  Result<int> run(CLI::App& app, int argc, char** argv) {
    try {
      app.parse(take_program(app, argc, argv), argv);
    } catch (const CLI::CallForHelp&) {
      return print(help_for_screen(innermost(app)));
    } catch (const CLI::CallForVersion&) {
      return print("ecluse " ECLUSE_VERSION "\n");
    } catch (const CLI::ExtrasError&) {
      const std::vector<std::string> extras = app.remaining(true);
      const auto first =
          std::ranges::find_if(extras, [](const auto& word) { return word != "--"; });
      return not_expected(innermost(app), first == extras.end() ? "" : *first);
    } catch (const CLI::ParseError& error) {
      return misused(innermost(app), error.what());
    }
    if (chosen) return chosen();
    fmt::print(stderr, "{}", help_for_screen(innermost(app)));
    return kErrorStatus;
  }

  // Takes another program's words off the end, since CLI11 would read them. Returns the new count.
  int take_program(const CLI::App& app, int argc, char** argv) {
    for (const auto& [command, words] : programs) {
      if (argc < 2 || command->get_parent() != &app || command->get_name() != argv[1]) continue;
      int ours = 2;
      const auto at_separator = [&] { return ours < argc && std::string_view(argv[ours]) == "--"; };
      while (ours < argc && argv[ours][0] == '-' && !at_separator()) {
        const CLI::Option* option = command->get_option_no_throw(argv[ours]);
        ours = std::min(argc, ours + (option != nullptr && option->get_expected_min() > 0 ? 2 : 1));
      }
      words->assign(argv + ours + (at_separator() ? 1 : 0), argv + argc);
      return ours;
    }
    return argc;
  }
};

int Parser::main(int argc, char** argv, const std::function<void(Parser)>& declare) {
  CLI::App app;
  Shared shared;
  Command& root = shared.unlisted.emplace_back(
      Command{.title = "ecluse",
              .help = "Keeps secrets from AI coding agents, and lets the work get done"});
  shared.usages[&app] = &root;
  const std::string version = shared.note(&app, "-V,--version", {.help = "Print the version"});
  app.set_version_flag(version, ECLUSE_VERSION);
  Parser ecluse(app, shared);
  declare(ecluse);

  std::vector<std::string> words;
  const auto about_itself = [&](const std::string& name, Action run) {
    Parser hidden = ecluse.command(name, "");
    hidden.program("[WORD...]", words, "");
    hidden.action(std::move(run));
  };
  about_itself("complete", [&] { return print(complete(root, words)); });
  about_itself("manual", [&] { return print(manual_section(root)); });
  about_itself("help", [&]() -> Result<int> {
    const Command* command = &root;
    for (const std::string& word : words) {
      const Command* inner = command->find_command(word);
      if (inner == nullptr) return not_expected(*command, word);
      command = inner;
    }
    return print(help_for_screen(*command));
  });

  const Result<int> status = shared.run(app, argc, argv);
  if (status) return *status;
  announce(status.error().message);
  return kErrorStatus;
}

Parser Parser::command(const std::string& name, const std::string& help) {
  app_->require_subcommand(0, 1);
  CLI::App* added = app_->add_subcommand(name);
  Command& outer = *shared_->usages.at(app_);
  std::list<Command>& list = help.empty() ? shared_->unlisted : outer.commands;
  shared_->usages[added] = &list.emplace_back(Command{name, outer.title + ' ' + name, help});
  return {*added, *shared_};
}

void Parser::flag(const std::string& names, bool& value, const std::string& help) {
  app_->add_flag(shared_->note(app_, names, {.help = help}), value);
}

void Parser::option(const std::string& names, std::string& value, const std::string& help) {
  app_->add_option(shared_->note(app_, names, {.value = "TEXT", .help = help}), value);
}

void Parser::option(const std::string& names, int& value, int least, int most,
                    const std::string& help) {
  app_->add_option(shared_->note(app_, names, {.value = "N", .help = help}), value)
      ->check(CLI::Range(least, most));
}

void Parser::option(const std::string& names, std::vector<std::string>& values,
                    const std::string& help) {
  // Binding the vector itself would make CLI11 read a word such as "[id]" as a list.
  const auto keep = [&values](const CLI::results_t& words) {
    values = words;
    return true;
  };
  const std::string own_names = shared_->note(app_, names, {.value = "TEXT", .help = help});
  CLI::Option* list = app_->add_option(own_names, keep, help)->take_all();
  // A positional argument takes words only until it has the least that it expects.
  constexpr int kAll = CLI::detail::expected_max_vector_size;
  if (list->get_positional()) list->expected(kAll, kAll);
  list->allow_extra_args(false);
}

void Parser::choice(const std::string& names, std::string& value,
                    const std::vector<std::string>& choices, const std::string& help) {
  const Argument argument{.value = fmt::format("{}", fmt::join(choices, "|")),
                          .choices = choices,
                          .fallback = value,
                          .help = help};
  app_->add_option(shared_->note(app_, names, argument), value)
      ->transform(CLI::IsMember(choices, CLI::ignore_case));
}

void Parser::program(const std::string& name, std::vector<std::string>& words,
                     const std::string& help) {
  option(name, words, help);
  app_->positionals_at_end();  // For a command within a command, which CLI11 still reads.
  shared_->programs[app_] = &words;
}

void Parser::action(Action run) {
  app_->callback([shared = shared_, run = std::move(run)] { shared->chosen = run; });
}

}  // namespace ecluse::cli
