#pragma once

#include <optional>

#include "base/error.h"
#include "base/files.h"

namespace ecluse::config {

// Where this run works and keeps its files. All are absolute; none is created here.
struct Locations {
  fs::path current;    // The current folder.
  fs::path workspace;  // Its git root, else itself.
  fs::path home;
  fs::path settings;  // $XDG_CONFIG_HOME/ecluse
  fs::path state;     // $XDG_STATE_HOME/ecluse
  fs::path models;    // $ECLUSE_MODELS, else $XDG_DATA_HOME/ecluse/models

  static Result<Locations> discover();
};

// The nearest folder, from the absolute path `start` upwards, that holds a .git.
std::optional<fs::path> git_root(const fs::path& start);

}  // namespace ecluse::config
