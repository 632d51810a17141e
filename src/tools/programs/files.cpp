#include <algorithm>

#include "paths/listing.h"
#include "tools/names.h"
#include "tools/patterns.h"
#include "tools/programs/programs.h"
#include "tools/scripts/inline_code.h"

namespace ecluse::tools::programs {
namespace {

// Whatever the program, these take text, or a file that it loads for its own use.
constexpr std::string_view kHarmlessOptions =
    "--userconfig --globalconfig --exclude --ignore --ignore-pattern --ignore-glob --message "
    "--title --body --description --grep";
constexpr std::string_view kOutputOptions = "-o -out -keyout --out --output";

// Programs spell these in many ways: --env-file, -tls-cert, --tlsCAFile, ENV_FILE.
bool names_what_is_loaded(std::string_view option) {
  constexpr std::size_t kLongestOption = 64;
  // With a dot it holds a file's name, as in -T.env, unless it is a Java property.
  const bool holds_value =
      contains(option, "=") || (contains(option, ".") && !option.starts_with("-D"));
  if (option.size() > kLongestOption || holds_value) return false;
  std::string name = lowercase(option);
  std::erase_if(name, [](char c) { return !is_alpha(c); });
  for (const std::string_view suffix : {"name", "file", "path"}) {
    if (name.ends_with(suffix)) name.resize(name.size() - suffix.size());
  }
  constexpr std::string_view kLoaded[] = {"env",         "cert",     "certificate", "key",
                                          "ca",          "keystore", "truststore",  "identity",
                                          "credentials", "secret"};
  return std::ranges::any_of(kLoaded, [&](std::string_view end) { return name.ends_with(end); });
}

Filters filters_of(const Options& options) {
  Filters filters;
  for (const Option& option : options.all()) {
    const std::string_view value = option.value.view();
    if (is_in(option.name, "--exclude --exclude-dir --ignore --ignore-dir")) {
      filters.add("!" + std::string(value));
    } else if (is_in(option.name, "--include -g --glob --iglob")) {
      filters.add(value);
    }
  }
  return filters;
}

void print_line(const Invocation& call, std::string_view line) {
  call.streams.output.append(line);
  call.streams.output.append("\n");
}

// Keeps a list of names right through `find . | grep '\.py$' | xargs cat`.
void filter_lines(const Invocation& call, const Options& options, std::string_view pattern) {
  const TracedText input = call.streams.input.take_all();
  if (input.size() == 0 || !call.probe.spend(64 * (Probe::kStep + input.size()))) return;
  const std::vector<std::string_view> lines = split(input.view(), '\n');
  std::vector<std::string_view> names(lines.size());
  std::ranges::transform(lines, names.begin(), without_swept_mark);
  const bool extended = options.has("-E -P") || !is_in(call.name, "grep fgrep");
  const Regex regex{pattern, extended, options.has("-i")};
  const auto found = regex_finds(regex, names);
  const bool inverted = options.has("-v --invert-match");
  const auto takes = [&](std::string_view name) {
    if (!call.probe.spend(64 * Probe::kStep)) return false;
    const auto match = regex_finds(regex, {name});
    return match && match->front() != inverted;
  };
  for (std::size_t i = 0; i < lines.size(); ++i) {
    if (found && (*found)[i] == inverted) continue;
    const bool stays_swept = lines[i] != names[i] && !singles_out(names[i], takes);
    print_line(call, stays_swept ? lines[i] : names[i]);
  }
}

// A copy or an archive of an ordinary folder that stays on this machine is ordinary work.
void check_copied_tree(const Invocation& call, const Argument& source, const Filters& filters,
                       bool stays_here) {
  const std::string_view path = source.from_star ? "." : source.view();
  if (stays_here && call.probe.may_be_swept(path)) {
    call.probe.check_search(path, filters);
  } else {
    call.probe.check_tree(source.view(), filters);
  }
}

// The protected files that a copy of the folder `source` to `copy` would overwrite.
void check_overwritten(const Invocation& call, std::string_view source, const fs::path& copy,
                       const Filters& filters) {
  for (const std::string& file : call.probe.protected_files_at(source)) {
    const fs::path twin = copy / fs::path(file).lexically_relative(source);
    if (!call.probe.spend(Probe::cost_of(twin) + Probe::kStep * filters.exclude.size())) return;
    if (call.probe.is_protected_file(twin.native()) && !filters.excludes(file)) {
      call.probe.check(twin.lexically_normal().native(), Access::kChange);
    }
  }
}

// Build output and scratch folders outside the workspace hold only copies.
void check_removed_folder(const Invocation& call, std::string_view path) {
  constexpr std::string_view kBuildFolders =
      "build dist out target bin obj tmp temp coverage .next .nuxt .output .svelte-kit .turbo "
      ".serverless cdk.out";
  if (!call.probe.is_folder(path)) return;
  const fs::path inside = call.probe.absolute(path).lexically_normal().lexically_relative(
      call.probe.files().workspace());
  const auto is_spared = [&](const fs::path& name) {
    return name == ".." || is_in(name.native(), kBuildFolders);
  };
  if (std::any_of(inside.begin(), inside.end(), is_spared)) return;
  for (const std::string& file : call.probe.protected_files_at(path)) {
    call.probe.check(file, Access::kChange);
  }
}

}  // namespace

// Takes any argument that names an existing protected file as a use of it.
void any_program(const Invocation& call) {
  std::string_view previous;
  for (const Argument& argument : call.arguments) {
    const std::string_view word = argument.view();
    const std::string_view prefix = word.substr(0, word.find('='));
    const std::string_view option = word.starts_with('-') ? prefix : previous;
    previous = word;
    // As in `make test ENV_FILE=.env`, but not `curl -F KEY=@.env`.
    const bool is_variable = prefix != word && !prefix.empty() && is_upper(prefix[0]) &&
                             !contains(word, "@") && !contains(word, "<");
    if (is_in(option, kHarmlessOptions) || is_in(option, call.with_values) ||
        prefix == "dotenv_config_path" ||
        (option.starts_with('-') && names_what_is_loaded(option)) ||
        (is_variable && names_what_is_loaded(prefix))) {
      continue;
    }
    const bool writes = is_in(option, kOutputOptions) || (call.name == "dd" && prefix == "of");
    // In `-o secrets`, the word may be a format or a folder to add to.
    call.probe.check_word(
        word, writes && !call.probe.is_folder(word) ? Access::kChange : Access::kMention);
    if (word.size() > 2 && word[0] == '-' && is_alpha(word[1])) {
      call.probe.check(word.substr(2), Access::kMention);  // As in -T.env.
    }
    if (call.name == "diff" && call.probe.is_folder(word)) call.probe.check(word, Access::kRead);
  }
  call.streams.output.append(kUnknown);
}

void name_files(const Invocation& call) {
  const Options options(call.arguments, call.with_values);
  for (const Argument& operand : options.operands()) {
    const std::string_view path = operand.view();
    if (call.name == "mkdir") {
      call.shell.note_written(path.substr(0, path.find_last_not_of('/') + 1), {}, true);
    }
    if (call.name == "touch") call.probe.expect_absent(path);
    if (is_in(call.name, "realpath readlink")) print_line(call, call.probe.absolute(path).native());
    if (call.name == "basename") print_line(call, paths::file_name(path));
    if (call.name == "dirname") print_line(call, (fs::path(".") / path).parent_path().native());
    // Git does not run a hook that is not executable.
    if (call.name == "chmod" && contains(path, ".git/hooks/") &&
        (options.has("-x") || is_in(call.arguments[0].view(), "a-x u-x 644 600 444 000"))) {
      call.probe.review().skips_commit_hooks = true;
    }
  }
  if (call.name == "mktemp") {
    const std::string path = "/tmp/tmp.XXXXXXXXXX";
    call.shell.note_written(path, {}, false);
    print_line(call, path);
  } else if (call.name == "tr") {
    call.streams.output.append(call.streams.input.take_all());
  } else if (!is_in(call.name, "realpath readlink basename dirname true : mkdir touch")) {
    call.streams.output.append(kUnknown);
  }
}

void list_files(const Invocation& call) {
  const Options options(call.arguments, call.with_values);
  const Argument here{TracedText(".")};
  for (const Argument& operand :
       options.operands().empty() ? Arguments(&here, 1) : options.operands()) {
    if (options.has("-d") || !call.probe.is_folder(operand.view())) {
      print_line(call, operand.view());
      continue;
    }
    paths::list_folder(call.probe.absolute(operand.view()), [&](const std::string& path, auto) {
      const std::string_view name = paths::file_name(path);
      if (call.probe.files().classify_as_written(path) &&
          (name[0] != '.' || options.has("-a -A"))) {
        print_line(call, name);
      }
      return call.probe.spend(Probe::kStep);
    });
  }
  print_line(call, kUnknown);
}

void show_files(const Invocation& call) {
  const Options options(call.arguments, call.with_values);
  if (const Option* target = options.find("-o --output")) {
    call.probe.check(target->value.view(), Access::kChange);
  }
  if (options.operands().empty()) call.streams.output.append(call.streams.input.take_all());
  for (const Argument& file : options.operands()) {
    if (call.probe.is_folder(file.view())) continue;
    call.probe.check(file.view(), Access::kShow);
    call.streams.output.append(file.view() == "-" ? call.streams.input.take_all()
                                                  : content_of(call.shell, file.view()));
  }
}

void change_files(const Invocation& call) {
  const Options options(call.arguments, call.with_values);
  const TracedText input = call.name == "tee" ? call.streams.input.take_all() : TracedText();
  const bool recursive = options.has("-r -R --recursive");
  const bool appends = options.has("-a --append");
  for (const Argument& file : options.operands()) {
    call.probe.check(file.view(), Access::kChange);
    if (recursive) check_removed_folder(call, file.view());
    if (call.name == "tee" && call.probe.spend(input.bytes_held())) {
      call.shell.note_written(file.view(), input, appends);
    }
  }
  call.streams.output.append(input);
}

void copy_files(const Invocation& call) {
  const Options options(call.arguments, call.with_values);
  Arguments sources = options.operands();
  std::string_view target = ".";
  if (const Option* folder = options.find("-t --target-directory")) {
    target = folder->value.view();
  } else if (sources.size() > 1) {
    target = sources.back().view();
    sources = sources.first(sources.size() - 1);
  }
  const bool keeps_target = options.has("-n --no-clobber --ignore-existing") ||
                            (call.name == "ln" && !options.has("-f --force"));
  const bool into_folder = call.probe.is_folder(target);
  const bool recursive = options.has("-r -R -a --recursive --archive") && call.name != "ln";
  const bool is_remote =
      is_in(call.name, "rsync scp") && (contains(target, ":") || target.starts_with(kUnknown));
  const Filters filters = filters_of(options);
  for (const Argument& source : sources) {
    const std::string_view path = source.view();
    if (!call.probe.spend(target.size())) return;
    if (recursive) {
      check_copied_tree(call, source, filters, !is_remote);
    } else {
      call.probe.check(path, call.name == "mv" ? Access::kChange : Access::kRead);
    }
    // A relative link is read from the folder that it is put in.
    if (call.name == "ln") {
      const fs::path folder = into_folder ? fs::path(target) : fs::path(target).parent_path();
      call.probe.check((folder / path).native(), Access::kRead);
    }
    const fs::path copy = into_folder ? fs::path(target) / paths::file_name(path) : target;
    if (keeps_target) {
      call.probe.expect_absent(copy.native());
    } else {
      call.probe.check(copy.native(), Access::kChange);
      if (recursive) {
        const bool only_contents = call.name == "rsync" ? path.ends_with('/') : options.has("-T");
        check_overwritten(call, path,
                          only_contents || !into_folder
                              ? fs::path(target)
                              : target / (fs::path(path) / "").parent_path().filename(),
                          filters);
      }
    }
  }
}

void archive_files(const Invocation& call) {
  std::vector<Argument> arguments(call.arguments.begin(), call.arguments.end());
  if (arguments.empty()) return;
  const bool is_tar = call.name.ends_with("tar");
  if (is_tar && !arguments[0].view().starts_with('-')) {
    arguments[0].text = TracedText("-" + std::string(arguments[0].view()));
  }
  // zip takes all that follows -x as patterns.
  const auto patterns =
      is_tar ? arguments.end() : std::ranges::find(arguments, "-x", &Argument::view);
  const Options options({arguments.begin(), patterns}, call.with_values);
  Filters filters = filters_of(options);
  for (auto each = patterns; each != arguments.end(); ++each) {
    filters.add("!" + std::string(each->view()));
  }
  if (is_tar && options.has("-t --list")) return;
  const bool extracts = is_tar && options.has("-x --extract");
  const Access member = options.has("-O --to-stdout") ? Access::kShow : Access::kChange;
  // On standard output, it may go anywhere.
  const Option* archive = options.find("-f --file");
  const bool to_file = is_tar
                           ? archive != nullptr && !is_in(archive->value.view(), "- /dev/stdout")
                           : std::ranges::find(arguments, "-", &Argument::view) == arguments.end();
  call.shell.in_subshell([&] {
    if (const Option* folder = options.find("-C --directory")) {
      call.shell.change_folder(folder->value.view());
    }
    for (const Argument& operand : options.operands()) {
      if (extracts) {
        call.probe.check(operand.view(), member);
      } else {
        check_copied_tree(call, operand, filters, to_file);
      }
    }
  });
}

// sed, awk and jq: a program, then files.
void filter_files(const Invocation& call) {
  const Options options(call.arguments, call.with_values);
  Arguments files = options.operands();
  // jq's --arg takes a name and a value.
  std::size_t not_files = std::ranges::count_if(
      options.all(), [](const Option& option) { return is_in(option.name, "--arg --argjson"); });
  const bool is_sed = call.name.ends_with("sed");
  const bool is_awk = call.name.ends_with("awk");
  if (!options.has(is_sed || is_awk ? "-e -f --expression --file" : "-f --from-file")) ++not_files;
  if (const Option* script = options.find("-f --file --from-file")) {
    call.probe.check(script->value.view(), Access::kMention);
  }
  if (options.has("--rawfile --slurpfile")) not_files = 0;
  if (not_files > 0 && !files.empty()) {
    const std::string_view script = files[0].view();
    if (is_awk && (contains(script, "getline") || contains(script, "system"))) {
      check_inline_code(call.shell, script);
    }
    const std::size_t space = script.rfind(' ');  // sed's `r file` and `w file`.
    if (is_sed && space != std::string_view::npos && space > 0 && !contains(script, "s/") &&
        contains("rRwW", script.substr(space - 1, 1))) {
      call.probe.check(script.substr(space + 1), Access::kMention);
    }
  }
  files = files.subspan(std::min(not_files, files.size()));
  const Access access = options.has("-i --in-place --inplace") ? Access::kChange : Access::kMention;
  for (const Argument& file : files) call.probe.check(file.view(), access);
  call.streams.output.append(kUnknown);
}

void search_files(const Invocation& call) {
  const Options options(call.arguments, call.with_values);
  Arguments places = options.operands();
  const bool only_lists = options.has("--files");
  std::string pattern;
  for (const Option& option : options.all()) {
    if (is_in(option.name, "-f --file")) call.probe.check(option.value.view(), Access::kMention);
    if (!is_in(option.name, "-e --regexp")) continue;
    if (!pattern.empty()) pattern += options.has("-E") ? "|" : "\\|";
    pattern += option.value.view();
  }
  if (!only_lists && !options.has("-e -f --regexp --file") && !places.empty()) {
    pattern = places[0].view();
    places = places.subspan(1);
  }
  const Option* folders = options.find("-d --directories");
  const bool recursive = !call.name.ends_with("grep") ||
                         options.has("-r -R --recursive --dereference-recursive") ||
                         (folders != nullptr && folders->value.view() == "recurse");
  if (places.empty() && (!recursive || call.streams.input.text.size() > 0)) {
    filter_lines(call, options, pattern);
    return;
  }
  const Filters filters = filters_of(options);
  const Argument here{TracedText(".")};
  for (const Argument& place : places.empty() ? Arguments(&here, 1) : places) {
    if (only_lists) {
      for (const std::string& file : call.probe.protected_files_at(place.view())) {
        const auto takes = [&](const std::string& filter) { return filter_matches(filter, file); };
        if (std::ranges::any_of(filters.include, takes)) print_line(call, file);
      }
    } else if (recursive) {
      // `grep -r word *` is a search of the whole folder.
      call.probe.check_search(place.from_star ? "." : place.view(), filters);
    } else if (!call.probe.is_folder(place.view())) {
      call.probe.check(place.view(), Access::kShow);
    }
  }
  print_line(call, kUnknown);
}

}  // namespace ecluse::tools::programs
