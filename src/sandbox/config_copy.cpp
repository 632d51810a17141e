#include "sandbox/config_copy.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace ecluse::sandbox {
namespace {

using Settings = std::vector<GitSetting>;
using Keys = std::set<std::string>;

Keys differing_keys(const Settings& before, const Settings& after) {
  std::map<std::string, std::pair<Settings, Settings>> by_key;
  for (const GitSetting& setting : before) by_key[setting.key].first.push_back(setting);
  for (const GitSetting& setting : after) by_key[setting.key].second.push_back(setting);
  Keys keys;
  for (const auto& [key, sides] : by_key) {
    if (sides.first != sides.second) keys.insert(key);
  }
  return keys;
}

Settings only(Settings settings, const Keys& keys) {
  std::erase_if(settings, [&](const GitSetting& setting) { return !keys.contains(setting.key); });
  return settings;
}

// Gives the keys the values that they have in `source`, under git's own lock. False if that is
// held.
bool assign(const Tree& tree, const fs::path& file, Settings& known, const Keys& keys,
            const Settings& source) {
  if (keys.empty()) return true;
  const fs::path lock = file.native() + ".lock";
  if (!tree.open(lock, O_WRONLY | O_CREAT | O_EXCL, 0600)) return false;
  const Settings values = only(source, keys);
  const auto text = tree.read(file);
  const auto present = text ? parse_git_config(*text) : std::nullopt;
  const bool written =
      present && tree.write(file, edit_git_config(*text, only(*present, keys), values));
  tree.remove(lock);
  if (!written) return false;
  std::erase_if(known, [&](const GitSetting& setting) { return keys.contains(setting.key); });
  known.insert(known.end(), values.begin(), values.end());
  return true;
}

bool is_on_the_network(std::string_view address) {
  return address.find(':') < address.find('/') && !address.starts_with("file:");
}

}  // namespace

Result<> ConfigCopy::update() {
  const Tree& inside = sandbox_->files();
  if (!inside.stamp(copy_.file) && real_text_.empty()) ECLUSE_TRY(inside.write(copy_.file, ""));
  // When git saves the real file, the mount goes with the old one.
  if (const Stamp seen = inside.stamp(real_.file); seen && !seen.is_mount) {
    ECLUSE_TRY(sandbox_->pin_parents(real_.file));
    ECLUSE_TRY(sandbox_->redirect(real_.file, copy_.file));
  }
  carry_in();
  carry_out();
  return {};
}

void ConfigCopy::carry_in() {
  auto text = outside_.read(real_.file);
  if (!text || *text == real_text_) return;
  auto parsed = parse_git_config(*text);
  if (!parsed) return;
  Settings now = without_credentials(*std::move(parsed), *is_secret_);
  const Keys keys = differing_keys(real_.known, now);
  if (!assign(sandbox_->files(), copy_.file, copy_.known, keys, now)) return;
  for (const GitSetting& setting : only(now, keys)) {
    if (!real_text_.empty() && !setting.is_harmless()) set_outside_.insert(setting.pattern());
  }
  real_.known = std::move(now);
  real_text_ = *std::move(text);
}

void ConfigCopy::carry_out() {
  auto text = sandbox_->files().read(copy_.file);
  if (!text || *text == copy_text_) return;
  auto now = parse_git_config(*text);
  if (!now) return;
  Keys keys = differing_keys(copy_.known, *now);
  // To remove a setting, such as the path of the hooks, can do as much as to add one.
  for (const Settings* side : {&copy_.known, &*now}) {
    for (const GitSetting& setting : only(*side, keys)) {
      if (side == &copy_.known ? setting.is_harmless() : may_leave(setting, *now)) continue;
      keys.erase(setting.key);
      kept_inside_.insert(setting.pattern());
    }
  }
  // The real address may hold a login, which would be lost.
  for (const GitSetting& setting : only(real_.known, keys)) {
    if (setting.pattern() != "remote.*.url" && !setting.key.starts_with("core.bare")) continue;
    keys.erase(setting.key);
    kept_inside_.insert(setting.pattern());
  }
  // A remote that keeps its address outside keeps the rest too.
  std::erase_if(keys, [&](const std::string& key) {
    if (!key.starts_with("remote.")) return false;
    const Keys address = {key.substr(0, key.rfind('.')) + ".url"};
    const Settings real = only(real_.known, address);
    return !real.empty() && real != only(*now, address);
  });
  if (!assign(outside_, real_.file, real_.known, keys, *now)) return;
  for (const GitSetting& setting : only(*now, keys)) {
    if (setting.pattern() == "remote.*.url") new_remotes_.insert(setting.key);
  }
  copy_.known = *std::move(now);
  copy_text_ = *std::move(text);
}

// A push to a folder runs that folder's hooks, and git takes an unknown remote's name for a folder.
bool ConfigCopy::may_leave(const GitSetting& setting, const Settings& all) const {
  if (!setting.is_harmless()) return false;
  const std::string value = setting.value.value_or("");
  if (setting.pattern() == "remote.*.url") return is_on_the_network(value);
  if (!setting.key.ends_with("remote") && setting.key != "remote.pushdefault") return true;
  const Keys address = {fmt::format("remote.{}.url", value)};
  const Settings added = only(all, address);
  return value == "." || setting.key.ends_with(".autosetupremote") ||
         !only(real_.known, address).empty() ||
         (!added.empty() &&
          std::ranges::all_of(added, [&](auto& url) { return may_leave(url, all); }));
}

std::vector<std::string> ConfigCopy::remarks() const {
  std::vector<std::string> lines;
  const auto tell = [&](const Keys& keys, std::string_view what) {
    if (keys.empty()) return;
    lines.push_back(fmt::format("{} {}: {}.", real_.file.native(), what, fmt::join(keys, ", ")));
  };
  tell(kept_inside_, "did not take these changes, which held only inside the sandbox");
  tell(new_remotes_, "has a new remote from the agent");
  tell(set_outside_, "was changed during the run; check that it was you who set");
  if (sandbox_->files().read(copy_.file).value_or(copy_text_) != copy_text_) {
    lines.push_back(fmt::format(
        "{} did not take the agent's last change: it is locked, or the change is not valid.",
        real_.file.native()));
  }
  return lines;
}

}  // namespace ecluse::sandbox
