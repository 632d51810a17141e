#include "sandbox/layout.h"

#include <unistd.h>

#include <algorithm>

#include "sandbox/tree.h"

namespace ecluse::sandbox {
namespace {

struct Route {
  std::vector<std::pair<fs::path, fs::path>> links;  // Each symlink passed, and its text.
  fs::path end = "/";
};

void follow(const fs::path& path, Route& route) {
  constexpr std::size_t kMostLinks = 40;  // As in the kernel.
  for (const fs::path& name : path) {
    if (name.empty() || name == ".") continue;
    route.end = name == ".." ? route.end.parent_path() : route.end / name;
    std::error_code not_a_link;
    const fs::path target = fs::read_symlink(route.end, not_a_link);
    if (not_a_link || route.links.size() >= kMostLinks) continue;
    route.links.emplace_back(route.end, target);
    route.end = route.end.parent_path();
    follow(target, route);
  }
}

Route route_to(const fs::path& path) {
  Route route;
  follow(path, route);
  return route;
}

}  // namespace

void Layout::add(const fs::path& path, Kind kind) {
  if (!path.is_absolute() || (kind != Kind::kScratch && ::access(path.c_str(), F_OK) != 0)) return;
  const Route route = route_to(path);
  const auto planted = [&](const auto& link) { return can_change(link.first); };
  if (route.end == "/" || std::ranges::any_of(route.links, planted)) return;
  for (const auto& [place, target] : route.links) entries_.try_emplace(place, Kind::kLink, target);
  if (can_change(route.end)) return;
  if (kind == Kind::kWrite) entries_.erase(route.end);
  if (kind != Kind::kLink) entries_.try_emplace(route.end, kind, route.end);
}

void Layout::add_moved(const fs::path& source, const fs::path& place) {
  entries_[place] = {Kind::kMoved, source};
}

void Layout::add_device(const fs::path& source, const fs::path& place) {
  entries_[place] = {Kind::kDevice, source};
}

void Layout::add_link(const fs::path& place, const fs::path& target) {
  const auto next = entries_.lower_bound(place);
  if (next == entries_.end() || !is_within(next->first, place)) {
    entries_[place] = {Kind::kLink, target};
  }
}

void Layout::freeze() {
  for (auto& [place, entry] : entries_) {
    if (entry.kind == Kind::kWrite) entry.kind = Kind::kRead;
  }
}

const Layout::Entry* Layout::holder_of(const fs::path& path) const {
  for (fs::path folder = path; folder.has_relative_path(); folder = folder.parent_path()) {
    const auto found = entries_.find(folder);
    if (found != entries_.end() && found->second.kind != Kind::kLink) return &found->second;
  }
  return nullptr;
}

bool Layout::shows(const fs::path& path) const {
  const Entry* holder = holder_of(path);
  return holder != nullptr && (holder->kind == Kind::kRead || holder->kind == Kind::kWrite);
}

bool Layout::can_change(const fs::path& path) const {
  const Entry* holder = holder_of(path);
  return holder != nullptr && holder->kind == Kind::kWrite;
}

bool Layout::can_influence(const fs::path& path) const {
  if (!path.is_absolute()) return true;
  const Route route = route_to(path);
  return can_change(route.end) ||
         std::ranges::any_of(route.links, [&](const auto& link) { return can_change(link.first); });
}

std::vector<fs::path> Layout::readable() const {
  std::vector<fs::path> paths;
  for (const auto& [place, entry] : entries_) {
    if (entry.kind == Kind::kRead) paths.push_back(place);
  }
  return paths;
}

std::vector<std::string> Layout::bubblewrap_arguments() const {
  std::vector<std::string> arguments = {"--proc", "/proc", "--dev", "/dev"};
  for (const auto& [place, entry] : entries_) {
    const fs::path parent = place.parent_path();
    // bubblewrap would follow the agent's symlinks on its way to a place in a writable folder.
    if (can_change(parent)) continue;
    const auto mount = [&](const char* option) {
      arguments.insert(arguments.end(), {option, entry.source, place});
    };
    if (entry.kind == Kind::kScratch) {
      if (!shows(parent) || ::access(place.c_str(), F_OK) == 0) {
        arguments.insert(arguments.end(), {"--tmpfs", place});
      }
    } else if (entry.kind == Kind::kDevice) {
      mount("--dev-bind");
    } else if (entry.kind == Kind::kWrite || entry.kind == Kind::kMoved) {
      mount("--bind");
    } else if (!shows(parent)) {
      mount(entry.kind == Kind::kLink ? "--symlink" : "--ro-bind");
    }
  }
  // A write to a folder that is only scaffolding should fail, not vanish.
  arguments.insert(arguments.end(), {"--remount-ro", "/"});
  return arguments;
}

}  // namespace ecluse::sandbox
