#include "tools/scripts/powershell.h"

#include <algorithm>

#include "tools/names.h"
#include "tools/patterns.h"

namespace ecluse::tools {
namespace {

using shell::Argument;
using shell::TracedText;

struct Cmdlet {
  std::string_view names;
  std::string_view program;
  std::size_t operands = SIZE_MAX;  // How many of the unnamed arguments the program takes.
};

constexpr Cmdlet kCmdlets[] = {
    {"get-content gc type cat more import-csv format-hex readalltext readalllines readallbytes "
     "opentext openread streamreader",
     "cat"},
    {"select-string sls findstr", "grep"},
    {"set-content add-content ac out-file clear-content clc tee-object writealltext appendalltext",
     "tee", 1},
    {"remove-item ri del erase rm", "rm"},
    {"copy-item cpi copy", "cp"},
    {"move-item mi move rename-item ren rni", "mv"},
    {"set-location sl cd chdir push-location", "cd"},
    {"get-childitem gci ls dir get-item gi resolve-path write-output echo", "echo"},
    {"test-path write-host get-acl get-filehash new-item ni exists where-object ? if elseif "
     "foreach-object % select-object",
     "true"},
};
// Parameters whose value is not a file to use.
constexpr std::string_view kOtherValues =
    "-value -encoding -totalcount -tail -head -first -last -delimiter -context -erroraction -ea "
    "-exclude -itemtype -inputobject -depth";

class Interpreter {
 public:
  Interpreter(shell::Shell& shell, const TracedText& script)
      : shell_(&shell), script_(&script), raw_(script.view()) {}

  [[nodiscard]] bool done() const { return at_ >= raw_.size() || shell_->probe().exhausted(); }

  // Runs statements up to a closing bracket, and gives what the last one puts out.
  TracedText block(int depth) {
    std::vector<Argument> words;
    shell::Stream piped;
    TracedText output;
    while (at_ < raw_.size() && shell_->probe().spend(Probe::kStep / 4)) {
      const char c = raw_[at_];
      if (c == ')' || c == '}') {
        ++at_;
        break;
      }
      if (c == '#') {
        at_ = std::min(raw_.find('\n', at_), raw_.size());
      } else if (contains(";\n|&", {&c, 1})) {
        ++at_;
        if (words.empty()) continue;
        output = run(std::exchange(words, {}), piped, depth);
        piped = {c == '|' ? output : TracedText()};
        shell_->set("_", piped.text);
      } else if ((c == '(' || c == '{') && depth < kMaxDepth) {
        ++at_;
        words.push_back({block(depth + 1)});
      } else if (continues_line()) {
        at_ = raw_.find('\n', at_) + 1;
      } else if (is_space(c) || contains(",({", {&c, 1})) {
        ++at_;
      } else {
        words.push_back(word(depth));
      }
    }
    if (!words.empty()) output = run(std::move(words), piped, depth);
    return output.slice({0, output.view().find_last_not_of('\n') + 1});
  }

 private:
  static constexpr int kMaxDepth = 16;

  [[nodiscard]] bool continues_line() const {
    return raw_.substr(at_).starts_with("`\n") || raw_.substr(at_).starts_with("`\r\n");
  }

  Argument word(int depth) {
    const std::size_t start = at_;
    TracedText text;
    if (raw_.substr(at_).starts_with("@'") || raw_.substr(at_).starts_with("@\"")) {
      const std::string closer = {'\n', raw_[at_ + 1], '@'};
      const std::size_t end = std::min(raw_.find(closer, at_), raw_.size());
      text.append(*script_, {std::min(at_ + 3, end), end});
      at_ = std::min(end + 3, raw_.size());
      return {std::move(text), script_, {start, at_}};
    }
    if (raw_[at_] == '>' || raw_[at_] == '=') {
      at_ += raw_.substr(at_).starts_with(">>") ? 2 : 1;
      return {TracedText(raw_.substr(start, 1))};
    }
    for (char quote = 0; at_ < raw_.size();) {
      const char c = raw_[at_];
      const bool assigns = c == '=' && raw_[start] == '$';
      if (quote == 0 &&
          (is_space(c) || assigns || continues_line() || contains(";|&(){},>", {&c, 1})))
        break;
      if (c == quote || (quote == 0 && (c == '\'' || c == '"'))) {
        quote = quote == 0 ? c : '\0';
        ++at_;
      } else if (c == '`' && quote != '\'' && at_ + 1 < raw_.size()) {
        text.append_meaning(raw_[at_ + 1] == 'n' ? "\n" : raw_.substr(at_ + 1, 1), *script_,
                            {at_, at_ + 2});
        at_ += 2;
      } else if (quote != '\'' && raw_.substr(at_).starts_with("$(") && depth < kMaxDepth) {
        at_ += 2;
        text.append(block(depth + 1));
      } else if (c == '$' && quote != '\'') {
        variable(at_ == start, text);
      } else {
        const std::size_t from = at_++;
        while (at_ < raw_.size() && is_alnum(raw_[at_])) ++at_;
        text.append_meaning(c == '\\' ? "/" : raw_.substr(from, 1), *script_, {from, from + 1});
        text.append(*script_, {from + 1, at_});
      }
    }
    return {std::move(text), script_, {start, at_}};
  }

  void variable(bool starts_word, TracedText& text) {
    const std::size_t start = ++at_;
    while (at_ < raw_.size() && (is_alnum(raw_[at_]) || contains("_:", raw_.substr(at_, 1)))) ++at_;
    std::string name(Span{start, at_}.of(raw_));
    for (char& c : name) c = is_lower(c) ? static_cast<char>(c - 'a' + 'A') : c;
    if (name.starts_with("ENV:")) name.erase(0, 4);
    if (name.empty()) return;
    if (starts_word && trim(raw_.substr(at_, 2)).starts_with('=')) {
      text.append(name);
      return;
    }
    if (equals_ignoring_case(raw_.substr(at_, 9), ".fullname")) at_ += 9;
    const auto values = shell_->values_of(name == "USERPROFILE" ? "HOME" : name);
    text.append(values.empty() ? TracedText(kUnknown) : values[0]);
  }

  TracedText run(std::vector<Argument> words, shell::Stream& input, int depth) {
    std::string assigned;
    if (words.size() > 2 && words[1].view() == "=") {
      assigned = words[0].view();
      words.erase(words.begin(), words.begin() + 2);
    }
    std::vector<Argument> command;
    for (std::size_t i = 0; i < words.size(); ++i) {
      if (words[i].view() != ">") {
        command.push_back(std::move(words[i]));
      } else if (++i < words.size()) {
        shell_->probe().check(words[i].view(), Access::kChange);
      }
    }
    TracedText output;
    if (command.empty()) return output;
    const std::string whole = lowercase(command[0].view());
    const std::string name = whole.substr(whole.find_last_of(":.") + 1);  // [IO.File]::ReadAllText
    const auto* cmdlet =
        std::ranges::find_if(kCmdlets, [&](const Cmdlet& each) { return is_in(name, each.names); });
    const bool is_known = cmdlet != std::end(kCmdlets);
    if (is_known) {
      shell_->run_command(translate(*cmdlet, command, input), {input, output});
    } else if (is_in(name, "iex invoke-expression") && depth < kMaxDepth) {
      const TracedText& script = command.size() > 1 ? command.back().text : input.text;
      if (shell_->probe().spend(script.size()))
        output = Interpreter(*shell_, script).block(depth + 1);
    } else if (name == "join-path" && command.size() == 3) {
      output = TracedText((fs::path(command[1].view()) / command[2].view()).native());
    } else if (command.size() == 1) {
      output = command[0].text;  // A value.
    } else {
      shell_->run_command(command, {input, output});
    }
    if (!assigned.empty()) shell_->set(assigned, output.slice({0, trim(output.view()).size()}));
    return output;
  }

  std::vector<Argument> translate(const Cmdlet& cmdlet, shell::Arguments words,
                                  shell::Stream& input) {
    std::vector<Argument> command = {{TracedText(cmdlet.program)}};
    std::vector<Argument> last;
    bool needs_pattern = cmdlet.program == "grep" && std::ranges::none_of(words, [](auto& each) {
                           return equals_ignoring_case(each.view(), "-pattern");
                         });
    if (cmdlet.program == "grep") command.push_back({TracedText("pattern")});
    const std::size_t fixed = command.size();
    for (std::size_t i = 1; i < words.size(); ++i) {
      std::string_view value = words[i].view();
      const std::string parameter =
          lowercase(value.starts_with('-') ? value.substr(0, value.find(':')) : "");
      if (is_in(parameter, kOtherValues) || parameter == "-pattern") {
        ++i;
      } else if (is_in(parameter, "-destination -newname") && i + 1 < words.size()) {
        last.push_back(words[++i]);
      } else if (!parameter.empty()) {
        if (parameter.size() < value.size()) add_paths(value.substr(parameter.size() + 1), command);
      } else if (!std::exchange(needs_pattern, false) && command.size() - fixed < cmdlet.operands) {
        add_paths(value, command);
      }
    }
    // Files come down the pipe, as in `Get-ChildItem .env | Get-Content`.
    if (command.size() == fixed && is_in(cmdlet.program, "cat rm")) {
      const TracedText names = input.take_all();
      for (const std::string_view path : split(trim(names.view()), ' ')) add_paths(path, command);
    }
    command.insert(command.end(), last.begin(), last.end());
    return command;
  }

  // PowerShell's wildcards take dot files too.
  void add_paths(std::string_view word, std::vector<Argument>& command) {
    Probe& probe = shell_->probe();
    if (!probe.spend(Probe::kStep)) return;
    const std::string path = probe.expand_home(word);
    std::vector<std::string> names;
    if (has_wildcard(path)) names = probe.glob(path, true);
    if (names.empty()) names.push_back(path);
    for (const std::string& name : names) command.push_back({TracedText(name)});
  }

  shell::Shell* shell_;
  const TracedText* script_;
  std::string_view raw_;
  std::size_t at_ = 0;
};

}  // namespace

void run_powershell(shell::Shell& shell, const TracedText& script) {
  for (Interpreter interpreter(shell, script); !interpreter.done();) interpreter.block(0);
}

}  // namespace ecluse::tools
