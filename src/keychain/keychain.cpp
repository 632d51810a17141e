#include "keychain/keychain.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/text.h"
#include "keychain/backend.h"

namespace ecluse::keychain {

constexpr std::string_view kNamesFolder = "keys";

Result<> check_name(std::string_view name) {
  const auto is_allowed = [](char c) { return is_alnum(c) || c == '_' || c == '-' || c == '.'; };
  if (name.empty() || name.size() > kLongestName || !is_alpha(name[0]) ||
      !std::ranges::all_of(name, is_allowed)) {
    return fail(
        "a key's name is a letter, then letters, digits, _ - or . up to {} in all, as in "
        "ANTHROPIC_API_KEY. The value is never an argument",
        kLongestName);
  }
  return {};
}

void Keys::add(std::string_view name, std::string_view value) {
  values_[std::string(name)] = arena_->store(value);
  std::erase(unread_, name);
}

std::optional<std::string_view> Keys::find(std::string_view name) const {
  const auto found = values_.find(name);
  if (found == values_.end()) return std::nullopt;
  return found->second;
}

Result<std::string_view> Keys::require(std::string_view name) const {
  ECLUSE_TRY(check_name(name));
  if (const auto value = find(name)) return *value;
  if (std::ranges::count(unread_, name) > 0) return fail("cannot read {}: {}", name, why_unread());
  return fail("no key is stored as {0}. Store it with `ecluse keys set {0}`", name);
}

std::optional<std::string> Keys::warning() const {
  if (unread_.empty()) return std::nullopt;
  return fmt::format("{} could not be read, so {} neither used nor masked by value: {}",
                     fmt::join(unread_, ", "), unread_.size() == 1 ? "it is" : "they are",
                     why_unread());
}

std::string Keys::why_unread() const {
  if (!outcome_) return outcome_.error().message;
  return "not found in the keychain, which may be locked or a different one. See `ecluse keys set` "
         "and `ecluse keys remove`";
}

Keychain::Keychain(const fs::path& state_folder, std::string_view helper, Tell tell)
    : names_folder_(state_folder / kNamesFolder) {
  std::string chosen = helper == "auto" ? default_helper() : std::string(trim(helper));
  backend_ = chosen.empty() ? make_secret_service(std::move(tell))
                            : make_credential_helper(std::move(chosen));
}

Keychain::~Keychain() = default;

std::vector<std::string> Keychain::names() const {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(names_folder_, error), end; !error && entry != end;
       entry.increment(error)) {
    std::string name = entry->path().filename();
    if (check_name(name)) names.push_back(std::move(name));
  }
  std::ranges::sort(names);
  return names;
}

fs::file_time_type last_stored(const fs::path& state_folder) {
  auto latest = fs::file_time_type::min();
  std::error_code error;
  for (fs::directory_iterator entry(state_folder / kNamesFolder, error), end;
       !error && entry != end; entry.increment(error)) {
    std::error_code vanished;
    latest = std::max(latest, entry->last_write_time(vanished));
  }
  return latest;
}

Keys Keychain::read(const std::vector<std::string>& names) const {
  Keys keys;
  keys.unread_ = names;
  keys.outcome_ = backend_->read(names, keys);
  return keys;
}

Keys Keychain::load() const {
  const std::vector<std::string> stored = names();
  return stored.empty() ? Keys() : read(stored);
}

Keys Keychain::list() const {
  Keys keys = read(names());
  for (const auto& [name, value] : keys.values()) std::ignore = remember(name);
  return keys;
}

Result<std::string> Keychain::check() const { return backend_->check(); }

Result<> Keychain::remember(std::string_view name) const {
  ECLUSE_TRY(make_private_folder(names_folder_.parent_path()));
  ECLUSE_TRY(make_private_folder(names_folder_));
  const fs::path file = names_folder_ / name;
  if (!Fd(::open(file.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600))) {
    return fail_errno("create", file.native());
  }
  return {};
}

Result<> Keychain::set(std::string_view name, std::string_view value) const {
  ECLUSE_TRY(check_name(name));
  if (trim(value).empty()) return fail("the value is empty, so nothing was stored");
  if (value.size() > kLongestValue) {
    return fail("the value is longer than the limit of {} bytes", kLongestValue);
  }
  for (std::string_view rest = value; !rest.empty(); rest.remove_prefix(utf8_length(rest))) {
    if (rest[0] == '\0' || utf8_length(rest) == 0) return fail("the value is not UTF-8 text");
  }
  const std::vector<std::string> stored = names();
  // Windows takes such names for the same.
  for (const std::string& other : stored) {
    if (other != name && equals_ignoring_case(other, name)) {
      return fail("{} differs only in case from {}, which is stored", name, other);
    }
  }
  // The name comes first: a value with no name here would go unmasked with no warning.
  ECLUSE_TRY(remember(name));
  Result<> written = backend_->write(name, value);
  if (!written && std::ranges::count(stored, name) == 0) ::unlink((names_folder_ / name).c_str());
  std::error_code ignored;
  if (written) fs::last_write_time(names_folder_ / name, fs::file_time_type::clock::now(), ignored);
  return written;
}

Result<bool> Keychain::remove(std::string_view name) const {
  ECLUSE_TRY(check_name(name));
  ECLUSE_ASSIGN(const bool was_there, backend_->erase(name));
  const fs::path file = names_folder_ / name;
  if (::unlink(file.c_str()) == 0) return was_there;
  if (errno != ENOENT) return fail_errno("remove", file.native());
  if (!was_there) return fail("no key is stored as {}", name);
  return true;
}

bool Scratch::append(std::string_view more) {
  if (more.size() > text_.capacity() - text_.size()) return false;
  text_ += more;
  return true;
}

Result<bool> Scratch::read_from(int fd, std::string_view name) {
  const std::size_t used = text_.size();
  const std::size_t room = std::min<std::size_t>(text_.capacity() - used, 4096);
  if (room == 0) return fail("{} is longer than the limit", name);
  text_.resize(used + room);
  const Result<std::size_t> got = read_some(fd, text_.data() + used, room, name);
  text_.resize(used + got.value_or(0));
  return got.map([](std::size_t size) { return size > 0; });
}

void Scratch::truncate(std::size_t size) {
  ::explicit_bzero(text_.data() + size, text_.size() - size);
  text_.resize(size);
}

Result<Answer> consult(Command command, std::string_view who, std::chrono::seconds limit,
                       std::string_view input, Scratch& output) {
  using Clock = std::chrono::steady_clock;
  const auto deadline = Clock::now() + limit;
  command.input = command.output = command.errors = Stream::kPipe;
  command.folder = "/";  // Away from any repository's git settings.
  ECLUSE_ASSIGN(Child child, Child::start(command));
  // The pipe holds any value whole. A program that does not read it says why by its status.
  std::ignore = write_all(child.input().get(), input, "a pipe");
  child.input().close();

  // A helper may leave a daemon that holds its pipes, so the end is the process's, not theirs.
  const Fd ended(static_cast<int>(::syscall(SYS_pidfd_open, child.pid(), 0)));
  Scratch errors(kLongestValue);
  for (std::optional<int> status;;) {
    std::array<pollfd, 3> ready{{{child.output().get(), POLLIN, 0},
                                 {child.errors().get(), POLLIN, 0},
                                 {ended.get(), POLLIN, 0}}};
    ::poll(ready.data(), ready.size(), status ? 0 : 50);
    if (ready[0].revents != 0) {
      ECLUSE_ASSIGN(const bool has_more,
                    output.read_from(ready[0].fd, fmt::format("the answer of {}", who)));
      if (!has_more) child.output().close();
    }
    if (ready[1].revents != 0 && !errors.read_from(ready[1].fd, who).value_or(false)) {
      child.errors().close();
    }
    if (status && ready[0].revents == 0 && ready[1].revents == 0) {
      const std::string_view said = trim(errors.text());
      return Answer{shell_status(*status), std::string(trim(said.substr(0, said.find('\n'))))};
    }
    if (Clock::now() > deadline) {
      return fail("{} did not answer within {} seconds", who, limit.count());
    }
    if (!status) status = child.poll();
  }
}

}  // namespace ecluse::keychain
