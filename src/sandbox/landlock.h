#pragma once

#include <string>
#include <vector>

#include "sandbox/sandbox.h"

// Codex runs each command under bubblewrap, and asks the person when that stops it. Bubblewrap
// needs a user namespace, from which a program could uncover a protected file. So inside the
// sandbox, `bwrap` is a stand-in that sets the same limits with Landlock and a system call filter.
//
// It refuses what it cannot do, except to keep a dotfile read-only inside a writable folder.
namespace ecluse::sandbox {

inline constexpr const char* kBubblewrapCommand = "bwrap-stand-in";

// The error says what to do about a kernel without it.
Result<> check_landlock();

// Puts it first on that environment's PATH.
Result<> stand_in_for_bubblewrap(Sandbox& sandbox, Environment& environment);

// Takes a word to pass over, then bubblewrap's arguments. Returns only if it starts no program.
Result<int> act_as_bubblewrap(std::vector<std::string> words);

}  // namespace ecluse::sandbox
