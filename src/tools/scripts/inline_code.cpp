#include "tools/scripts/inline_code.h"

#include <algorithm>
#include <climits>

#include "tools/names.h"

namespace ecluse::tools {
namespace {

using shell::TracedText;

// Calls that only build a path, so that the call around them decides.
constexpr std::string_view kPathCalls =
    "path purepath join joinpath resolve expanduser abspath realpath str url expand_path";
constexpr std::string_view kHarmlessCalls =
    "print println log error puts write writelines append add push exists existssync isfile "
    "is_file isdir exist file_exists stat statsync getsize access accesssync chmod chmodsync "
    "load_dotenv find_dotenv config loadenvfile load_cert_chain startswith endswith includes "
    "replace sub split index find count match test has get agent";
constexpr std::string_view kCommandCalls =
    "system popen run call check_output check_call getoutput exec execsync spawn spawnsync "
    "shell_exec passthru exec_command write_stdin";
constexpr std::string_view kChangingCalls =
    "remove unlink unlinksync rmsync rename renamesync writefile writefilesync appendfilesync "
    "write_text write_bytes file_put_contents";
constexpr std::string_view kOpeners[] = {"open", "read",  "copy",    "load",    "getline",
                                         "file", "slurp", "require", "import(", "dotenv_values"};

bool is_word_character(char c) { return is_alnum(c) || c == '_'; }

class Scanner {
 public:
  Scanner(shell::Shell& shell, std::string_view code) : shell_(&shell), code_(code) {
    const std::string lower = lowercase(code);
    opens_files_ = std::ranges::any_of(kOpeners, [&](auto word) { return contains(lower, word); });
    knows_home_ = contains(lower, "home") || contains(lower, "~");
  }

  void scan() {
    std::string word;  // The name just before.
    while (at_ < code_.size() && shell_->probe().spend(8)) {
      const char c = code_[at_];
      if (is_word_character(c)) {
        word = lowercase(word_at(at_));
        at_ += word.size();
        continue;
      }
      if (c == '\'' || c == '"' || c == '`') {
        literal();
      } else if (starts_comment()) {
        at_ = std::min(code_.find('\n', at_), code_.size());
      } else {
        if (c == '(') open_call(word);
        if (c == ')' && !calls_.empty()) calls_.pop_back();
        ++at_;
      }
      word.clear();
    }
  }

 private:
  [[nodiscard]] std::string_view word_at(std::size_t begin) const {
    std::size_t end = begin;
    while (end < code_.size() && is_word_character(code_[end])) ++end;
    return Span{begin, end}.of(code_);
  }

  [[nodiscard]] bool starts_comment() const {
    return (code_[at_] == '#' || code_.substr(at_).starts_with("//")) &&
           (at_ == 0 || is_space(code_[at_ - 1]));
  }

  void open_call(const std::string& name) {
    const bool passes_on = (name.empty() || is_in(name, kPathCalls)) && !calls_.empty();
    calls_.push_back(passes_on ? calls_.back() : name.substr(0, 32));
  }

  Span read_string() {
    const std::string triple(3, code_[at_]);
    const std::size_t width = code_.substr(at_).starts_with(triple) ? 3 : 1;
    const bool spans_lines = width == 3 || triple[0] == '`';
    const std::size_t begin = at_ += width;
    while (at_ < code_.size() && code_.compare(at_, width, triple, 0, width) != 0 &&
           (spans_lines || code_[at_] != '\n')) {
      at_ += code_[at_] == '\\' ? 2 : 1;
    }
    const Span inside{begin, std::min(at_, code_.size())};
    at_ = std::min(at_ + width, code_.size());
    return inside;
  }

  void literal() {
    const std::size_t start = at_;
    const TracedText text = decode_escapes(TracedText(read_string().of(code_)));
    const std::string_view gap = trim(Span{last_end_, start}.of(code_));
    last_end_ = at_;
    std::string call = calls_.empty() ? "" : calls_.back();
    const std::string_view after = code_.substr(at_, 8);
    if (after.starts_with(").") && !is_in(call, "open")) {
      // In Path('.env').exists(), the method decides.
      const std::string method = lowercase(word_at(at_ + 2));
      if (method.starts_with("read") || method == "open" || is_in(method, kChangingCalls) ||
          is_in(method, "exists is_file stat")) {
        call = method;
      }
    }
    const bool is_compared = gap.ends_with("==") || gap.ends_with("!=") ||
                             after.starts_with(" in ") || after.starts_with(" not in");
    if (call == "apply_patch") shell_->probe().check_patch(text.view());
    if (is_in(call, kCommandCalls)) {
      // The strings of a list are one command's words.
      if (gap != "," || command_.size() > PATH_MAX) command_.clear();
      command_.append(text.view()).append(" ");
      if (!after.starts_with(",") || command_.size() == text.size() + 1 || !next_is_string())
        run_command();
    } else if (!is_compared && !is_in(call, kHarmlessCalls) && text.size() < PATH_MAX &&
               (opens_files_ || is_in(call, kChangingCalls))) {
      const bool writes =
          is_in(call, kChangingCalls) ||
          (call == "open" && is_write_mode(trim(after.substr(after.empty() ? 0 : 1))));
      check_path(text.view(), gap, writes ? Access::kChange : Access::kMention);
    }
  }

  [[nodiscard]] bool next_is_string() const {
    const std::size_t next = code_.find_first_not_of(", \n", at_);
    return next != std::string_view::npos && contains("'\"", code_.substr(next, 1));
  }

  static bool is_write_mode(std::string_view text) {
    return text.size() > 1 && contains("'\"", text.substr(0, 1)) &&
           contains("wa", text.substr(1, 1));
  }

  void run_command() {
    shell::Stream input;
    TracedText output;
    shell_->run_child_script(TracedText(command_), {}, {input, output});
  }

  void check_path(std::string_view name, std::string_view gap, Access access) {
    Probe& probe = shell_->probe();
    if (name.starts_with('<')) name = trim(name.substr(1));  // Perl's open.
    // Pieces of one path, as in join(home, '.aws', 'credentials') or '.e' + 'nv'.
    if (!is_in(gap, ", / +") || path_.size() > PATH_MAX) path_.clear();
    path_.append(path_.empty() || gap == "+" ? "" : "/").append(name);
    for (const std::string_view each : {name, std::string_view(path_)}) {
      const std::string path = probe.expand_home(each);
      if (access == Access::kChange && probe.is_folder(path)) continue;
      probe.check(path, access);
      // What is put before it may be the home folder, or this one.
      const std::string_view tail =
          each.substr(each.find("}/") < each.size() ? each.find("}/") + 1 : 0);
      if (tail.starts_with('/') || (knows_home_ && tail.starts_with('.'))) {
        probe.check(std::string(kUnknown) + (tail[0] == '/' ? "" : "/") + std::string(tail),
                    Access::kMention);
      }
    }
  }

  shell::Shell* shell_;
  std::string_view code_;
  bool opens_files_ = false;
  bool knows_home_ = false;
  std::size_t at_ = 0;
  std::size_t last_end_ = 0;        // Of the last string.
  std::vector<std::string> calls_;  // Those that are open.
  std::string path_;
  std::string command_;
};

}  // namespace

void check_inline_code(shell::Shell& shell, std::string_view code) { Scanner(shell, code).scan(); }

}  // namespace ecluse::tools
