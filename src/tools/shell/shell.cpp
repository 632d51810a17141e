#include "tools/shell/shell.h"

#include <algorithm>
#include <climits>

#include "tools/names.h"
#include "tools/programs/programs.h"

namespace ecluse::tools::shell {
namespace {

using Kind = Statement::Kind;
using Link = Statement::Link;

constexpr int kMaxDepth = 64;
constexpr std::size_t kMaxFolders = 8;

Status negate(Status status) {
  if (status == Status::kUnknown) return status;
  return status == Status::kSuccess ? Status::kFailure : Status::kSuccess;
}

void add_folders(std::vector<fs::path>& folders, const std::vector<fs::path>& more) {
  for (const fs::path& folder : more) {
    if (folders.size() < kMaxFolders && std::ranges::count(folders, folder) == 0) {
      folders.push_back(folder);
    }
  }
}

}  // namespace

// On success the caller leaves with `--depth_`.
bool Shell::enter() {
  if (depth_ >= kMaxDepth || !probe_->spend(Probe::kStep)) {
    gave_up_ = true;
    return false;
  }
  ++depth_;
  return true;
}

void Shell::run_script(TracedText script, Streams streams) {
  if (!probe_->spend(8 * script.size())) return;
  Unit& unit = units_.emplace_back(Unit{std::move(script), {}});
  Parsed parsed = parse(unit.text.view());
  unit.script = std::move(parsed.script);
  if (!parsed.whole) probe_->check_every_word(unit.text.view());
  const TracedText* outer = std::exchange(source_, &unit.text);
  run(unit.script, streams);
  source_ = outer;
}

void Shell::run_child_script(TracedText script, Arguments parameters, Streams streams) {
  in_subshell([&] {
    if (!parameters.empty()) set("0", parameters[0].text);
    set_parameters(parameters.empty() ? parameters : parameters.subspan(1));
    run_script(std::move(script), streams);
  });
}

void Shell::finish(std::string_view command) {
  if (gave_up_ || probe_->exhausted()) {
    probe_->folders() = first_folders_;
    probe_->check_every_word(command);
  }
  std::ranges::sort(removals_, {}, &Span::begin);
  std::vector<Splice>& splices = probe_->review().attribution;
  for (const Span span : removals_) {
    if (!splices.empty() && span.begin <= splices.back().span.end) {
      splices.back().span.end = std::max(splices.back().span.end, span.end);
    } else {
      splices.push_back({span, ""});
    }
  }
}

void Shell::remove(const std::vector<Span>& spans) {
  removals_.insert(removals_.end(), spans.begin(), spans.end());
}

Status Shell::run(const Script& script, Streams streams) {
  Status status = Status::kUnknown;
  Link before = Link::kThen;
  for (auto first = script.begin(); first != script.end();) {
    auto last = first;
    while (last->link == Link::kPipe && last + 1 != script.end()) ++last;
    const bool is_skipped = (before == Link::kAnd && status == Status::kFailure) ||
                            (before == Link::kOr && status == Status::kSuccess);
    const bool is_sure = before == Link::kThen || status != Status::kUnknown;
    if (!is_skipped) {
      const std::vector<fs::path> folders = probe_->folders();
      Stream piped;
      for (auto each = first; each <= last; ++each) {
        TracedText output;
        must_succeed_ = last->link != Link::kThen;
        status = run(
            *each, {each == first ? streams.input : piped, each == last ? streams.output : output});
        piped = {std::move(output)};
      }
      if (first != last) probe_->folders() = folders;
      if (before == Link::kOr) add_folders(probe_->folders(), folders);
      if (first != last || !is_sure) status = Status::kUnknown;
    }
    before = last->link;
    first = last + 1;
  }
  return status;
}

Status Shell::run(const Statement& statement, Streams streams) {
  if (!enter()) return Status::kUnknown;
  std::optional<Stream> input;
  std::optional<std::string> target;
  bool appends = false;
  for (const Redirection& redirection : statement.redirections) {
    if (redirection.kind == Redirection::Kind::kText) {
      input = {expand_whole(redirection.word->parts, streams.input)};
      continue;
    }
    for (const Argument& file : expand({redirection.word.get(), 1}, streams.input)) {
      if (redirection.kind == Redirection::Kind::kRead) {
        probe_->check(file.view(), Access::kShow);
        input = {programs::content_of(*this, file.view())};
        continue;
      }
      probe_->check(file.view(), Access::kChange);
      if (redirection.standard) target = file.view();
      appends = redirection.kind == Redirection::Kind::kAppend;
    }
  }
  TracedText output;
  const Status status =
      run_body(statement, {input ? *input : streams.input, target ? output : streams.output});
  if (target) note_written(*target, output, appends);
  --depth_;
  // A redirection can fail, and then nothing runs.
  if (std::ranges::any_of(statement.redirections, &Redirection::standard)) return Status::kUnknown;
  return statement.negated ? negate(status) : status;
}

Status Shell::run_body(const Statement& statement, Streams streams) {
  switch (statement.kind) {
    case Kind::kSimple:
      return run_simple(statement, streams);
    case Kind::kTest:
      return test(expand(statement.words, streams.input));
    case Kind::kSubshell:
      in_subshell([&] { run(statement.bodies[0], streams); });
      break;
    case Kind::kGroup:
      return run(statement.bodies[0], streams);
    case Kind::kIf:
      run_if(statement, streams);
      break;
    case Kind::kWhile:
      // Once, and again for as long as it reads its way through known input.
      for (bool again = true; again;) {
        const std::size_t read = streams.input.read;
        for (const Script& body : statement.bodies) run(body, streams);
        again = streams.input.read > read && streams.input.read < streams.input.text.size();
      }
      break;
    case Kind::kFor:
      run_for(statement, streams);
      break;
    case Kind::kCase:
      for (const Word& word : statement.words) expand_whole(word.parts, streams.input);
      for (const Script& body : statement.bodies) run_branch(body, streams);
      break;
    case Kind::kFunction:
      probe_->spend(statement.name.size());
      functions_[std::string(statement.name.of(source_->view()))] = {source_,
                                                                     statement.bodies.data()};
      break;
  }
  return Status::kUnknown;
}

void Shell::run_branch(const Script& script, Streams streams) {
  const std::vector<fs::path> folders = probe_->folders();
  run(script, streams);
  add_folders(probe_->folders(), folders);
}

void Shell::run_if(const Statement& statement, Streams streams) {
  const std::vector<Script>& bodies = statement.bodies;
  for (std::size_t i = 0; i + 1 < bodies.size(); i += 2) {
    const Status condition = run(bodies[i], streams);
    if (condition != Status::kFailure) run_branch(bodies[i + 1], streams);
    if (condition == Status::kSuccess) return;
  }
  if (bodies.size() % 2 == 1) run_branch(bodies.back(), streams);
}

void Shell::run_for(const Statement& statement, Streams streams) {
  Values items;
  for (Argument& item : expand(statement.words, streams.input)) {
    items.push_back(std::move(item.text));
  }
  if (statement.words.empty()) items = values_of("@");
  if (items.empty()) items.emplace_back(kUnknown);
  for (TracedText& item : items) {
    if (probe_->exhausted()) return;
    set(statement.name.of(source_->view()), std::move(item));
    run(statement.bodies[0], streams);
  }
}

Status Shell::run_simple(const Statement& statement, Streams streams) {
  const std::vector<Argument> command = expand(statement.words, streams.input);
  Status status = Status::kUnknown;
  const auto assign_and_run = [&] {
    for (const Assignment& assignment : statement.assignments) assign(assignment, streams.input);
    status = run_command(command, streams);
  };
  const bool assignments_last =
      command.empty() || is_in(command[0].view(), "export local declare readonly typeset");
  if (statement.assignments.empty() || assignments_last) {
    assign_and_run();
  } else {
    in_subshell(assign_and_run);
  }
  return status;
}

void Shell::assign(const Assignment& assignment, Stream& input) {
  const std::string_view name = assignment.name.of(source_->view());
  Values values = assignment.appends ? values_of(name) : Values();
  if (assignment.is_array) {
    for (Argument& item : expand(assignment.values, input)) values.push_back(std::move(item.text));
  } else {
    values.resize(1);
    values[0].append(expand_whole(assignment.values[0].parts, input));
  }
  set(source_->slice(assignment.name), std::move(values));
}

Status Shell::run_command(Arguments command, Streams streams) {
  if (command.empty() || !enter()) return Status::kUnknown;
  probe_->spend(command.size() * sizeof(Argument));
  const std::size_t held = streams.output.bytes_held();
  std::optional<Status> status;
  if (const auto function = functions_.find(command[0].view()); function != functions_.end()) {
    // While it runs, its name means the program that it may wrap.
    auto running = functions_.extract(function);
    const TracedText* outer = std::exchange(source_, running.mapped().source);
    Values parameters = values_of("@");
    set_parameters(command.subspan(1));
    run(*running.mapped().body, streams);
    set("@", std::move(parameters));
    source_ = outer;
    functions_.insert(std::move(running));
    // The definition may have been in a branch that was not taken.
    if (programs::is_known(command[0].view())) programs::run(*this, command, streams);
  } else {
    status = run_builtin(command, streams);
    if (!status) programs::run(*this, command, streams);
  }
  probe_->spend(streams.output.bytes_held() - held);
  --depth_;
  return status.value_or(Status::kUnknown);
}

void Shell::set(std::string_view name, Values values) {
  probe_->spend(name.size());
  longest_name_ = std::max(longest_name_, name.size());
  for (const TracedText& value : values) probe_->spend(sizeof value + value.bytes_held());
  variables_[std::string(name)] = std::make_shared<const Values>(std::move(values));
}

void Shell::set(const TracedText& name, Values values) {
  spellings_[std::string(name.view())] = name;
  set(name.view(), std::move(values));
}

TracedText Shell::spelling_of(std::string_view name) const {
  const auto found = spellings_.find(name);
  return found == spellings_.end() ? TracedText() : found->second;
}

void Shell::set_parameters(Arguments parameters) {
  Values values;
  for (const Argument& parameter : parameters) values.push_back(parameter.text);
  set("@", std::move(values));
}

// Empty if it is not known.
Shell::Values Shell::values_of(std::string_view name) const {
  if (!probe_->spend(name.size())) return {};
  const bool is_position = name.size() == 1 && name[0] >= '1' && name[0] <= '9';
  if (const auto found = variables_.find(is_position || name == "*" ? "@" : name);
      found != variables_.end()) {
    const Values& all = *found->second;
    const std::size_t position = is_position ? name[0] - '0' : 0;
    if (position > all.size()) return {};
    Values values = is_position ? Values{all[position - 1]} : all;
    for (const TracedText& value : values) probe_->spend(sizeof value + value.bytes_held());
    return values;
  }
  const paths::ProtectedFiles& files = probe_->files();
  if (name == "HOME") return {TracedText(files.home().native())};
  if (name == "PWD") return {TracedText(probe_->folders().front().native())};
  if (name == "CLAUDE_PROJECT_DIR") return {TracedText(files.workspace().native())};
  if (name == "IFS") return {TracedText(" ")};
  return {};
}

std::string Shell::value_of(std::string_view name) const {
  const Values values = values_of(name);
  return values.empty() ? "" : std::string(values[0].view());
}

void Shell::change_folder(std::string_view path) {
  if (contains(path, kUnknown) || path.size() >= PATH_MAX) return;
  std::vector<fs::path>& folders = probe_->folders();
  set("OLDPWD", TracedText(folders.front().native()));
  std::vector<fs::path> named;
  std::vector<fs::path> existing;
  for (const fs::path& folder : folders) {
    fs::path next = (folder / path).lexically_normal();
    if (!next.has_filename()) next = next.parent_path();
    if (next.native().size() >= PATH_MAX || !probe_->spend(Probe::cost_of(next))) return;
    add_folders(named, {next});
    if (probe_->is_folder(next.native()) || written_.contains(next)) add_folders(existing, {next});
  }
  // An earlier program may have made the folder. If none did, the shell stays where it is.
  if (existing.empty() && !must_succeed_) add_folders(named, folders);
  folders = existing.empty() ? named : existing;
}

void Shell::note_written(std::string_view path, const TracedText& content, bool appends) {
  if (path.size() >= PATH_MAX || path == "/dev/null") return;
  TracedText& file = written_[probe_->absolute(path).lexically_normal()];
  if (!appends) file = {};
  file.append(content);
}

const TracedText* Shell::written(std::string_view path) const {
  if (written_.empty() || path.size() >= PATH_MAX) return nullptr;
  const auto file = written_.find(probe_->absolute(path).lexically_normal());
  if (file == written_.end() || !probe_->spend(file->second.bytes_held())) return nullptr;
  return &file->second;
}

}  // namespace ecluse::tools::shell
