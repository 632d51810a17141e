#pragma once

#include <string_view>

#include "tools/programs/options.h"
#include "tools/shell/shell.h"

// What programs do with their arguments.
namespace ecluse::tools::programs {

using shell::Shell;
using shell::Streams;

// Follows a command that is neither a function nor one of the shell's own.
void run(Shell& shell, Arguments command, Streams streams);

bool is_known(std::string_view program);

// What reading the file gives, as far as that is known: what the command itself wrote there, or
// else a mention of the file, which is traced if it becomes a commit message.
TracedText content_of(Shell& shell, std::string_view path);

struct Invocation {
  Shell& shell;
  Probe& probe;
  std::string_view name;
  Arguments arguments;
  Streams streams;
  std::string_view with_values;  // From the program's row: its options that take a value.
};

// files.cpp
void any_program(const Invocation& call);
void name_files(const Invocation& call);
void list_files(const Invocation& call);
void show_files(const Invocation& call);
void change_files(const Invocation& call);
void copy_files(const Invocation& call);
void archive_files(const Invocation& call);
void filter_files(const Invocation& call);
void search_files(const Invocation& call);
// find.cpp
void find(const Invocation& call);
// runners.cpp
void wrapper(const Invocation& call);
void xargs(const Invocation& call);
void child_shell(const Invocation& call);
void interpreter(const Invocation& call);
void run_with_name(Shell& shell, Arguments command, std::string_view placeholder,
                   std::string_view name, Streams streams);
// git.cpp
void git(const Invocation& call);
void forge(const Invocation& call);

}  // namespace ecluse::tools::programs
