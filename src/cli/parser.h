#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"

namespace CLI {  // NOLINT(readability-identifier-naming): the library's name.
class App;
}

namespace ecluse::cli {

inline constexpr int kErrorStatus = 2;

// Declares one command's arguments. It keeps CLI11, which is slow to compile, in one source file.
// The variables must live as long as the action, which usually owns them.
class Parser {
 public:
  // Returns the exit status. An error is printed, and gives kErrorStatus.
  using Action = std::function<Result<int>()>;

  // Parses the command line as `declare` describes it, and runs the chosen command.
  static int main(int argc, char** argv, const std::function<void(Parser)>& declare);

  // One with no help is hidden.
  Parser command(const std::string& name, const std::string& help);
  void flag(const std::string& names, bool& value, const std::string& help);
  // As the help shows it: "--out DIR", or "[PATH...]" if positional. See completion.cpp for kinds.
  void option(const std::string& names, std::string& value, const std::string& help);
  void option(const std::string& names, int& value, int least, int most, const std::string& help);
  void option(const std::string& names, std::vector<std::string>& values, const std::string& help);
  void choice(const std::string& names, std::string& value, const std::vector<std::string>& choices,
              const std::string& help);
  // Takes all from the first positional argument on, options included, as another program's.
  void program(const std::string& name, std::vector<std::string>& words, const std::string& help);
  void action(Action run);

 private:
  struct Shared;
  Parser(CLI::App& app, Shared& shared) : app_(&app), shared_(&shared) {}
  CLI::App* app_;
  Shared* shared_;
};

}  // namespace ecluse::cli
