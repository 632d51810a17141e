#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/files.h"
#include "config/locations.h"

// The catalogue and the model folder. A model's name is its hub id, or the name of its folder
// there.
namespace ecluse::models {

inline constexpr std::string_view kBuiltIn = "built-in";
// As a model's name, it leaves a detector with its patterns alone.
inline constexpr std::string_view kNone = "none";
inline constexpr std::array<std::string_view, 3> kModelFiles = {"config.json", "tokenizer.json",
                                                                "model.safetensors"};

struct CatalogueEntry {
  std::string id;
  std::string about;
  std::string licence;
  bool gated = false;
  bool tested = false;
};

// The recommended one comes first.
std::span<const CatalogueEntry> catalogue();
const CatalogueEntry* in_catalogue(std::string_view name);
// The hub id for a catalogue model's name in any case, or without its owner. Else `name` itself.
std::string full_name(std::string_view name);
bool is_hub_id(std::string_view name);

struct Stored {
  std::string name;
  fs::path folder;

  [[nodiscard]] std::uint64_t bytes() const;
};

// In the catalogue's order, then by name. Nothing is loaded, so one may be broken.
std::vector<Stored> installed(const config::Locations& locations);
// Also finds a folder that is named by a path from / or ~/.
std::optional<Stored> find_installed(const config::Locations& locations, std::string_view name);
// The installs that were begun, and have not landed.
std::vector<Stored> unfinished(const config::Locations& locations);

std::string name_for(const fs::path& folder);
// Where an install lands, and where it keeps its files until then.
fs::path folder_for(const config::Locations& locations, std::string_view name);
fs::path staging_for(const config::Locations& locations, std::string_view name);

// The right to change one model, until the descriptor is closed. Nothing if another has it.
Result<std::optional<Fd>> try_lock(const config::Locations& locations, std::string_view name);
bool is_being_installed(const config::Locations& locations, std::string_view name);

// Such as "90.9 MB".
std::string show_size(std::uint64_t bytes);

}  // namespace ecluse::models
