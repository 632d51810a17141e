#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/files.h"
#include "base/locked_memory.h"

namespace ecluse::keychain {

inline constexpr std::size_t kLongestName = 64;
inline constexpr std::size_t kLongestValue = std::size_t{16} * 1024;
// What is shown for any value. It gives away not even the length.
inline constexpr std::string_view kMasked = "********";

// Its error does not quote the name, which may be a value in the wrong place.
Result<> check_name(std::string_view name);

// Values by name, in locked memory that a forked process does not get.
class Keys {
 public:
  using Values = std::map<std::string, std::string_view, std::less<>>;

  // Keeps a copy, for as long as this object lives.
  void add(std::string_view name, std::string_view value);
  [[nodiscard]] std::optional<std::string_view> find(std::string_view name) const;
  // The same, with an error that says why it is not there and what to do.
  [[nodiscard]] Result<std::string_view> require(std::string_view name) const;
  [[nodiscard]] const Values& values() const { return values_; }

  // The names that were stored and could not be read, as from a locked keychain.
  [[nodiscard]] const std::vector<std::string>& unread() const { return unread_; }
  // If there are any, a sentence that the person must be shown: those values are not masked.
  [[nodiscard]] std::optional<std::string> warning() const;
  // How asking the keychain went.
  [[nodiscard]] const Result<>& outcome() const { return outcome_; }

 private:
  friend class Keychain;
  [[nodiscard]] std::string why_unread() const;

  std::unique_ptr<LockedArena> arena_ = std::make_unique<LockedArena>();
  Values values_;
  std::vector<std::string> unread_;
  Result<> outcome_;
};

class Backend;

// The system's keychain. Every call ends in bounded time, and is served by a short-lived process,
// so this one gets no thread, library or connection from it.
class Keychain {
 public:
  // Gets a sentence for the person while a dialog waits for the keychain's password.
  using Tell = std::function<void(std::string_view)>;

  // Give it `locations.state` and `settings.key_helper`. With no `tell`, it opens no dialog.
  Keychain(const fs::path& state_folder, std::string_view helper, Tell tell = {});
  ~Keychain();

  // Every stored value. With nothing stored, it costs one look at a folder.
  [[nodiscard]] Keys load() const;
  // The same, but it always asks the keychain, and so finds keys whose names were forgotten here.
  [[nodiscard]] Keys list() const;
  // The stored names, without asking the keychain.
  [[nodiscard]] std::vector<std::string> names() const;

  // What keeps the keys, if it can take one now.
  [[nodiscard]] Result<std::string> check() const;
  [[nodiscard]] Result<> set(std::string_view name, std::string_view value) const;
  // False if the name was known here and the keychain did not show it, as a locked helper may not.
  [[nodiscard]] Result<bool> remove(std::string_view name) const;

 private:
  [[nodiscard]] Keys read(const std::vector<std::string>& names) const;
  [[nodiscard]] Result<> remember(std::string_view name) const;

  // An empty file for each name, since a helper cannot list, and a locked keychain does not.
  fs::path names_folder_;
  std::unique_ptr<Backend> backend_;
};

// It changes when a key is stored or replaced. The keychain is not asked.
fs::file_time_type last_stored(const fs::path& state_folder);

// Adds a value from the terminal, without echo. Call it while nothing else reads the terminal.
Result<> ask_for_value(std::string_view name, Keys& keys);
// The same if standard input is a terminal. Else all of it, less one line ending.
Result<> read_value(std::string_view name, Keys& keys);

// The hidden command in which libsecret runs.
inline constexpr const char* kServiceCommand = "keychain-service";
int serve_request(const std::vector<std::string>& words);

}  // namespace ecluse::keychain
