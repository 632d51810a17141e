#include "cli/parser.h"

#include <CLI/CLI.hpp>
#include <cstdio>
#include <map>

#include "base/text.h"

namespace ecluse::cli {

struct Parser::Shared {
  Action chosen;
  std::map<const CLI::App*, std::vector<std::string>*> programs;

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
  CLI::App app("Keeps secrets from AI coding agents, and lets the work get done.", "ecluse");
  app.set_version_flag("--version", "ecluse " ECLUSE_VERSION);
  Shared shared;
  declare(Parser(app, shared));
  try {
    app.parse(shared.take_program(app, argc, argv), argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kErrorStatus;
  }
  if (!shared.chosen) {
    fmt::print(stderr, "{}", app.help());
    return kErrorStatus;
  }
  const Result<int> status = shared.chosen();
  if (status) return *status;
  fmt::print(stderr, "ecluse: {}\n", printable(status.error().message));
  return kErrorStatus;
}

Parser Parser::command(const std::string& name, const std::string& help) {
  app_->require_subcommand(0, 1);
  CLI::App* added = app_->add_subcommand(name, help);
  if (help.empty()) added->group("");
  return {*added, *shared_};
}

void Parser::flag(const std::string& names, bool& value, const std::string& help) {
  app_->add_flag(names, value, help);
}

void Parser::option(const std::string& names, std::string& value, const std::string& help) {
  app_->add_option(names, value, help);
}

void Parser::option(const std::string& names, int& value, int least, int most,
                    const std::string& help) {
  app_->add_option(names, value, help)->check(CLI::Range(least, most));
}

void Parser::option(const std::string& names, std::vector<std::string>& values,
                    const std::string& help) {
  // Binding the vector itself would make CLI11 read a word such as "[id]" as a list.
  const auto keep = [&values](const CLI::results_t& words) {
    values = words;
    return true;
  };
  CLI::Option* list = app_->add_option(names, keep, help)->take_all();
  // A positional argument takes words only until it has the least that it expects.
  constexpr int kAll = CLI::detail::expected_max_vector_size;
  if (list->get_positional()) list->expected(kAll, kAll);
  list->allow_extra_args(false);
}

void Parser::choice(const std::string& names, std::string& value,
                    const std::vector<std::string>& choices, const std::string& help) {
  app_->add_option(names, value, help)->check(CLI::IsMember(choices))->capture_default_str();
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
