#include <fnmatch.h>

#include <algorithm>
#include <charconv>

#include "paths/listing.h"
#include "tools/names.h"
#include "tools/patterns.h"
#include "tools/programs/programs.h"

namespace ecluse::tools::programs {
namespace {

// In this order, "and" is the minimum and "or" the maximum.
enum class Truth : std::uint8_t { kNo, kMaybe, kYes };

Truth truth(bool value) { return value ? Truth::kYes : Truth::kNo; }

constexpr std::string_view kRunners = "-exec -execdir -ok -okdir";
constexpr std::string_view kPrinters = "-print -print0 -printf -ls";
constexpr std::string_view kWithValue =
    "-name -iname -path -ipath -wholename -regex -iregex -regextype -type -xtype -maxdepth "
    "-mindepth -mtime -mmin -ctime -cmin -atime -amin -newer -newermt -size -perm -user -group "
    "-links -inum -lname -samefile -printf -fprint";

// Evaluates find's expression for one file, and follows the actions that it may reach.
class Evaluation {
 public:
  // The actions are followed only if `as_given` is set: it is the name that they get.
  Evaluation(const Invocation& call, Arguments expression, std::string_view path, bool is_folder,
             std::string_view as_given = {})
      : call_(&call), rest_(expression), path_(path), as_given_(as_given), is_folder_(is_folder) {
    if (call.probe.spend(expression.size() * Probe::kStep)) result_ = either(Truth::kYes);
  }

  [[nodiscard]] bool pruned() const { return pruned_; }
  [[nodiscard]] bool printed() const { return has_action_ ? printed_ : result_ != Truth::kNo; }
  [[nodiscard]] bool taken() const { return acted_on_ || printed(); }

 private:
  [[nodiscard]] bool sees(std::string_view words) const {
    return !rest_.empty() && is_in(rest_[0].view(), words);
  }
  std::string_view next() {
    return rest_.empty() ? "" : std::exchange(rest_, rest_.subspan(1))[0].view();
  }
  static Truth negate(Truth value) {
    return value == Truth::kMaybe ? value : truth(value == Truth::kNo);
  }

  // `reached` is whether find gets as far as this part.
  Truth either(Truth reached) {
    Truth value = both(reached);
    while (sees("-o -or ,")) {
      const Truth goes_on = next() == "," ? Truth::kYes : negate(value);
      value = std::max(value, both(std::min(reached, goes_on)));
    }
    return value;
  }

  Truth both(Truth reached) {
    Truth value = Truth::kYes;
    while (!rest_.empty() && !sees("-o -or , )")) {
      bool negated = false;
      while (sees("! -not -a -and")) negated ^= is_in(next(), "! -not");
      const Truth term = primary(std::min(reached, value));
      value = std::min(value, negated ? negate(term) : term);
    }
    return value;
  }

  Truth primary(Truth reached) {
    constexpr int kMaxDepth = 32;
    const std::string_view name = next();
    if (name == "(" && depth_ < kMaxDepth) {
      ++depth_;
      const Truth value = either(reached);
      --depth_;
      next();
      return value;
    }
    const std::string_view value = is_in(name, kWithValue) ? next() : "";
    const bool acts = reached != Truth::kNo && !as_given_.empty();
    if (is_in(name, kRunners)) {
      const Arguments start = rest_;
      while (!rest_.empty() && !sees("; +")) next();
      const Arguments command = start.first(start.size() - rest_.size());
      next();
      if (acts) run_with_name(call_->shell, command, "{}", as_given_, call_->streams);
      acted_on_ |= reached != Truth::kNo;
      has_action_ = true;
      return Truth::kMaybe;
    }
    if (name == "-prune") {
      pruned_ |= reached == Truth::kYes;
    } else if (name == "-delete") {
      if (acts) call_->probe.check(path_, Access::kChange);
      has_action_ = true;
    } else if (is_in(name, kPrinters)) {
      printed_ |= reached != Truth::kNo;
      has_action_ = true;
    } else {
      return test(name, value);
    }
    return Truth::kYes;
  }

  Truth test(std::string_view name, std::string_view value) {
    // The stand-in for all the ordinary files passes any test.
    if (path_ == kUnknown || contains(value, kUnknown)) return Truth::kMaybe;
    const bool any_case = name.starts_with("-i");
    const int flags = any_case ? FNM_CASEFOLD : 0;
    if (is_in(name, "-name -iname")) return truth(matches(value, paths::file_name(path_), flags));
    if (is_in(name, "-path -ipath -wholename")) return truth(matches(value, path_, flags));
    if (name == "-type") return truth(contains(value, is_folder_ ? "d" : "f"));
    if (name == "-empty" && !is_folder_) {
      std::error_code unreadable;
      return truth(fs::is_empty(call_->probe.absolute(path_), unreadable));
    }
    if (name == "-regextype") extended_ = contains(value, "extended") || contains(value, "egrep");
    if (is_in(name, "-regex -iregex") && call_->probe.spend(64 * Probe::kStep)) {
      const std::string whole = "^" + std::string(value) + "$";
      const auto found = regex_finds({whole, extended_, any_case}, {path_});
      if (found) return truth(found->front());
    }
    return is_in(name, "-maxdepth -mindepth -regextype -depth -xdev") ? Truth::kYes : Truth::kMaybe;
  }

  const Invocation* call_;
  Arguments rest_;
  std::string_view path_;
  std::string_view as_given_;
  bool is_folder_;
  int depth_ = 0;
  Truth result_ = Truth::kMaybe;
  bool extended_ = false;
  bool has_action_ = false;
  bool printed_ = false;
  bool acted_on_ = false;
  bool pruned_ = false;
};

std::size_t depth_option(Arguments expression, std::string_view name, std::size_t depth) {
  for (std::size_t i = 0; i + 1 < expression.size(); ++i) {
    const std::string_view value = expression[i + 1].view();
    if (expression[i].view() == name) std::from_chars(value.begin(), value.end(), depth);
  }
  return depth;
}

}  // namespace

// Only the protected files matter, so only they and the folders above them are tried.
void find(const Invocation& call) {
  Arguments expression = call.arguments;
  std::vector<std::string_view> roots;
  for (; !expression.empty(); expression = expression.subspan(1)) {
    const std::string_view word = expression[0].view();
    if (is_in(word, "-L -H -P")) continue;
    if (word.starts_with('-') || is_in(word, "( !")) break;
    roots.push_back(word);
  }
  if (roots.empty()) roots.emplace_back(".");
  const std::size_t least = depth_option(expression, "-mindepth", 0);
  const std::size_t most = depth_option(expression, "-maxdepth", SIZE_MAX);

  const auto takes = [&](std::string_view file) {
    return Evaluation(call, expression, file, false).taken();
  };
  const auto visit = [&](std::string_view file, bool is_swept) {
    std::string name(file);
    if (is_swept) name += kSwept;
    call.probe.review().searches_folder |= is_swept;
    if (!Evaluation(call, expression, file, false, name).printed()) return;
    call.streams.output.append(name);
    call.streams.output.append("\n");
  };
  for (const std::string_view root : roots) {
    const std::vector<std::string> files = call.probe.protected_files_at(root);
    const bool may_sweep = !files.empty() && call.probe.may_be_swept(root);
    for (const std::string& file : files) {
      std::size_t depth = file.size() > root.size() ? 1 : 0;
      bool pruned = false;
      for (std::size_t end = root.size(); (end = file.find('/', end + 1)) != std::string::npos;) {
        pruned |=
            Evaluation(call, expression, std::string_view(file).substr(0, end), true).pruned();
        ++depth;
      }
      if (pruned || depth < least || depth > most) continue;
      visit(file, may_sweep && !singles_out(file, takes));
    }
  }
  visit(kUnknown, false);
}

}  // namespace ecluse::tools::programs
