#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "tools/probe.h"
#include "tools/shell/syntax.h"
#include "tools/shell/traced_text.h"

namespace ecluse::tools::shell {

struct Argument {
  TracedText text;
  // The word that gave this argument and no other, quotes and all, if there is one.
  const TracedText* script = nullptr;
  Span word;
  bool from_star = false;  // It is one of all the names in a folder, from a bare `*`.

  [[nodiscard]] std::string_view view() const { return text.view(); }
};
using Arguments = std::span<const Argument>;

// What is known of a stream. Of a list of file names, only the protected ones may be.
struct Stream {
  TracedText text;
  std::size_t read = 0;

  TracedText take_all() { return text.from(std::exchange(read, text.size())); }
};

struct Streams {
  Stream& input;
  TracedText& output;
};

enum class Status : std::uint8_t { kUnknown, kSuccess, kFailure };

// Follows a command as bash would run it, without running anything, and tells the probe of each
// file that it would touch. Where it cannot know which way a branch goes, it takes both.
class Shell {
 public:
  using Values = std::vector<TracedText>;

  explicit Shell(Probe& probe) : probe_(&probe), first_folders_(probe.folders()) {}

  // In this shell, as `eval` does.
  void run_script(TracedText script, Streams streams);
  // In a new shell, with $0 and those after it.
  void run_child_script(TracedText script, Arguments parameters, Streams streams);
  Status run_command(Arguments command, Streams streams);

  // Runs `body`, then puts variables and folders back.
  template <typename Body>
  void in_subshell(const Body& body) {
    if (!probe_->spend(Probe::kStep + (Probe::kStep / 2 + longest_name_) * variables_.size()))
      return;
    auto saved = std::tuple(variables_, probe_->folders());
    body();
    std::tie(variables_, probe_->folders()) = std::move(saved);
  }

  void set(std::string_view name, Values values);
  void set(std::string_view name, TracedText value) { set(name, Values{std::move(value)}); }
  // For an assignment that the command spells out.
  void set(const TracedText& name, Values values);
  [[nodiscard]] TracedText spelling_of(std::string_view name) const;
  [[nodiscard]] Values values_of(std::string_view name) const;
  [[nodiscard]] std::string value_of(std::string_view name) const;
  void set_parameters(Arguments parameters);
  void change_folder(std::string_view path);

  // Files that the command itself writes, and may then run or take a message from.
  void note_written(std::string_view path, const TracedText& content, bool appends);
  [[nodiscard]] const TracedText* written(std::string_view path) const;

  // The review is of the whole command, whatever was not understood.
  void finish(std::string_view command);
  // Takes these bytes of the command out.
  void remove(const std::vector<Span>& spans);

  Probe& probe() { return *probe_; }

 private:
  struct Unit {
    TracedText text;
    Script script;
  };
  struct Function {
    const TracedText* source;
    const Script* body;
  };
  class Fields;

  // In shell.cpp.
  bool enter();
  Status run(const Script& script, Streams streams);
  Status run(const Statement& statement, Streams streams);
  Status run_body(const Statement& statement, Streams streams);
  Status run_simple(const Statement& statement, Streams streams);
  void run_branch(const Script& script, Streams streams);
  void run_if(const Statement& statement, Streams streams);
  void run_for(const Statement& statement, Streams streams);
  void assign(const Assignment& assignment, Stream& input);

  // In builtins.cpp.
  std::optional<Status> run_builtin(Arguments command, Streams streams);
  Status test(Arguments arguments);
  void read_line(Arguments arguments, Stream& input);
  void move_between_folders(std::string_view name, Arguments arguments);

  // In expansion.cpp.
  std::vector<Argument> expand(std::span<const Word> words, Stream& input);
  // With no splitting and no globs.
  TracedText expand_whole(const std::vector<Part>& parts, Stream& input);
  void expand_parts(const std::vector<Part>& parts, Stream& input, Fields& fields);
  Values variable(const Part& part, Stream& input);
  TracedText substitute(const Part& part, Stream& input);

  Probe* probe_;
  std::vector<fs::path> first_folders_;
  std::deque<Unit> units_;  // Arguments and functions point into these.
  const TracedText* source_ = nullptr;
  std::map<std::string, std::shared_ptr<const Values>, std::less<>> variables_;
  std::map<std::string, TracedText, std::less<>> spellings_;
  std::map<std::string, Function, std::less<>> functions_;
  std::map<fs::path, TracedText> written_;
  std::vector<std::vector<fs::path>> pushed_folders_;
  std::vector<Span> removals_;
  std::size_t longest_name_ = 0;  // Of any variable.
  int depth_ = 0;
  bool gave_up_ = false;
  bool globs_dot_files_ = false;
  bool must_succeed_ = false;  // What follows runs only if this statement succeeds.
};

}  // namespace ecluse::tools::shell
