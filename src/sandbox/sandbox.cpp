#include "sandbox/sandbox.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/text.h"
#include "sandbox/diagnosis.h"

namespace ecluse::sandbox {
namespace {

constexpr std::string_view kCoverPrefix = "/cover-";

fs::path stored(std::string_view name) { return kStoreFolder + std::string(name); }

[[noreturn]] void become_bubblewrap(std::vector<std::string>& arguments, int channel, int errors) {
  // The terminal's signals are for this process to pass on.
  ::setsid();
  // Installed setuid, it would make namespaces that are root's, in which we could not mount.
  if (struct stat status{};
      ::stat(arguments[0].c_str(), &status) == 0 && (status.st_mode & S_ISUID) != 0) {
    ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  }
  ::dup2(channel, STDIN_FILENO);
  ::dup2(errors, STDOUT_FILENO);
  ::dup2(errors, STDERR_FILENO);
  ::closefrom(STDERR_FILENO + 1);
  std::vector<char*> pointers;
  pointers.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) pointers.push_back(argument.data());
  pointers.push_back(nullptr);
  std::array<char*, 1> no_variables{};
  ::execve(pointers[0], pointers.data(), no_variables.data());
  ::perror(pointers[0]);
  ::_exit(1);
}

sockaddr_in loopback(std::uint16_t port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

bool connects(const Fd& socket, const auto& address) {
  return ::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

// The kernel writes a space as \040.
std::string unescape_mount_point(std::string_view text) {
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const bool escaped = text[at] == '\\';
    plain += escaped ? static_cast<char>(std::stoi(std::string(text.substr(at + 1, 3)), nullptr, 8))
                     : text[at];
    if (escaped) at += 3;
  }
  return plain;
}

}  // namespace

fs::path own_program() {
  std::error_code ignored;
  return fs::read_symlink("/proc/self/exe", ignored);
}

Result<std::unique_ptr<Sandbox>> Sandbox::start(Layout layout, bool allow_user_namespaces) {
  ECLUSE_ASSIGN(const fs::path bubblewrap, find_bubblewrap());

  layout.add_readable(own_program());
  layout.add_scratch(kStoreFolder);
  layout.add_scratch(kCopiesFolder);
  std::vector<std::string> arguments = layout.bubblewrap_arguments();
  arguments.insert(arguments.begin(), {bubblewrap, "--unshare-all", "--unshare-user", "--cap-drop",
                                       "ALL", "--new-session", "--die-with-parent", "--as-pid-1"});
  arguments.insert(arguments.end(), {"--chdir", "/", "--", own_program(), kInitCommand});
  if (allow_user_namespaces) arguments.emplace_back("--user-namespaces");

  ECLUSE_ASSIGN(Mounter mounter, Mounter::start());
  std::unique_ptr<Sandbox> sandbox(new Sandbox(std::move(layout), std::move(mounter)));
  ECLUSE_ASSIGN(auto requests, Channel::pair());
  std::array<int, 2> errors{};
  if (::pipe2(errors.data(), O_CLOEXEC) != 0) return fail_errno("create", "a pipe");
  sandbox->errors_ = Fd(errors[0]);
  const Fd their_errors(errors[1]);
  sandbox->bubblewrap_ = ::fork();
  if (sandbox->bubblewrap_ < 0) return fail_errno("start", bubblewrap.native());
  if (sandbox->bubblewrap_ == 0) become_bubblewrap(arguments, requests.second.fd(), errors[1]);
  sandbox->requests_ = std::move(requests.first);
  return sandbox;
}

Result<> Sandbox::wait_until_ready() {
  auto greeting = requests_.await_reply();
  if (!greeting) {
    std::array<char, 1024> words{};
    const auto size = read_some(errors_.get(), words.data(), words.size(), "").value_or(0);
    return explain_failure(trim({words.data(), size}));
  }
  files_ = Tree(std::move(greeting->at(kRootFolder)));
  mount_namespace_ = std::move(greeting->at(kMountNamespace));
  process_ = std::move(greeting->at(kOwnProcess));
  leader_ =
      std::make_unique<Leader>(std::move(requests_), Channel(std::move(greeting->at(kStatuses))));
  store_ = Tree(files_.open(kStoreFolder, O_PATH));
  for (const char* name : {"/empty", "/pins"}) ECLUSE_TRY(store_.make_folder(name));
  ECLUSE_TRY(store_.write("/closed", "", 0));
  ECLUSE_TRY(
      mounter_.join(mount_namespace_, stored("/pins"), stored("/empty"))
          .and_then([&] { return seal(kStoreFolder); })
          .or_else([](const Error& error) -> Result<> { return explain_failure(error.message); }));
  return ::geteuid() == 0 ? seal_what_root_owns() : Result<>();
}

// Device files and the kernel's settings are the whole machine's, and their owner needs no
// capability to change them.
Result<> Sandbox::seal_what_root_owns() {
  std::vector<fs::path> owned;
  for (const char* folder : {"/dev", "/proc"}) {
    const std::vector<fs::path> entries = files_.list(folder);
    if (entries.empty()) return fail("cannot list {} in the sandbox", folder);
    for (const fs::path& entry : entries) {
      const mode_t mode = files_.stamp(entry).mode;
      const bool is_kernels = is_within(entry, "/proc") && !is_digit(entry.filename().c_str()[0]);
      if (S_ISCHR(mode) || (is_kernels && (S_ISREG(mode) || S_ISDIR(mode)))) owned.push_back(entry);
    }
  }
  return mounter_.seal(owned);
}

Sandbox::~Sandbox() {
  leader_.reset();
  requests_.close();
  if (bubblewrap_ > 0) TEMP_FAILURE_RETRY(::waitpid(bubblewrap_, nullptr, 0));
}

Result<Fd> Sandbox::listen(std::uint16_t port) {
  ECLUSE_ASSIGN(Fd socket, leader_->ask_for_socket(request::kSocket, std::to_string(AF_INET)));
  const int on = 1;
  ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  const sockaddr_in address = loopback(port);
  if (::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      ::listen(socket.get(), SOMAXCONN) != 0) {
    return fail_errno("listen on", fmt::format("port {} in the sandbox", port));
  }
  return socket;
}

Result<Fd> Sandbox::connect(std::uint16_t port) {
  ECLUSE_ASSIGN(Fd socket, leader_->ask_for_socket(request::kSocket, std::to_string(AF_INET)));
  if (connects(socket, loopback(port))) return socket;
  const auto refusal = fail_errno("connect to", fmt::format("port {} in the sandbox", port));
  auto second = leader_->ask_for_socket(request::kSocket, std::to_string(AF_INET6));
  const sockaddr_in6 address{
      .sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_addr = in6addr_loopback};
  if (second && connects(*second, address)) return second;
  return refusal;
}

Result<Fd> Sandbox::listen_at(const fs::path& path) {
  return leader_->ask_for_socket(request::kListenAt, path);
}

Result<> Sandbox::seal(const fs::path& path) { return mounter_.seal({path}); }

Result<> Sandbox::pin_parents(const fs::path& path) {
  const fs::path parent = path.parent_path();
  if (!layout_.can_change(parent) || !layout_.can_change(parent.parent_path())) return {};
  ECLUSE_TRY(pin_parents(parent));
  // The person may have put another folder there since.
  const Stamp stamp = files_.stamp(parent);
  if (stamp.is_mount || (stamp && pinned_[parent] == stamp.inode)) return {};
  ECLUSE_TRY(mounter_.pin(parent));
  pinned_[parent] = stamp.inode;
  return {};
}

Result<> Sandbox::hide(const fs::path& path) {
  const bool is_folder = S_ISDIR(files_.stamp(path).mode);
  return mounter_.bind(stored(is_folder ? "/empty" : "/closed"), path, Access::kRead);
}

Result<> Sandbox::hide_if_bare(const fs::path& path) {
  const Stamp stamp = files_.stamp(path);
  if (!stamp || stamp.is_mount || S_ISLNK(stamp.mode)) return {};
  ECLUSE_TRY(pin_parents(path));
  return hide(path);
}

Result<> Sandbox::show_without(const fs::path& folder, const std::set<fs::path>& absent) {
  const std::string name = fmt::format("/likeness-{}", ++stored_);
  ECLUSE_TRY(mirror(folder, name, absent));
  return mounter_.bind(stored(name), folder, Access::kRead);
}

// Only the folders above an absent path are made anew. Each other entry is one mount.
Result<> Sandbox::mirror(const fs::path& folder, const fs::path& likeness,
                         const std::set<fs::path>& absent) {
  ECLUSE_TRY(store_.make_folder(likeness));
  for (const fs::path& entry : files_.list(folder)) {
    const fs::path place = likeness / entry.filename();
    const mode_t mode = files_.stamp(entry).mode;
    if (const auto next = absent.lower_bound(entry);
        next != absent.end() && is_within(*next, entry)) {
      if (*next != entry) ECLUSE_TRY(mirror(entry, place, absent));
    } else if (S_ISLNK(mode)) {
      std::error_code gone;
      const fs::path target = fs::read_symlink(entry, gone);
      if (!gone) ECLUSE_TRY(store_.make_link(place, target));
    } else if (S_ISDIR(mode) || S_ISREG(mode)) {
      ECLUSE_TRY(S_ISDIR(mode) ? store_.make_folder(place) : store_.write(place, ""));
      ECLUSE_TRY(mounter_.bind(entry, stored(place.native()), Access::kRead));
    }
  }
  return {};
}

Result<fs::path> Sandbox::store(const std::string& name, std::string_view text, mode_t mode) {
  ECLUSE_TRY(store_.write("/" + name, text, mode));
  return stored("/" + name);
}

Result<> Sandbox::cover(const fs::path& path, std::string_view text) {
  return cover(path, text, kCoverPrefix);
}

Result<> Sandbox::cover(const fs::path& path, std::string_view text, std::string_view prefix) {
  const std::string name = fmt::format("{}{}", prefix, ++stored_);
  ECLUSE_TRY(store_.write(name, text));
  return mounter_.bind(stored(name), path, Access::kRead);
}

Result<> Sandbox::redirect(const fs::path& path, const fs::path& target) {
  if (S_ISDIR(files_.stamp(path).mode)) return mounter_.bind(target, path, Access::kWrite);
  const std::string name = fmt::format("/link-{}", ++stored_);
  ECLUSE_TRY(store_.make_link(name, target));
  return mounter_.bind(stored(name), path, Access::kRead);
}

Result<> Sandbox::provide(const fs::path& path, std::string_view text) {
  if (const fs::path real = real_path(path); layout_.shows(real) && files_.stamp(real)) {
    ECLUSE_TRY(cover(real, text, "/provided-"));
    if (layout_.can_change(real)) provided_.insert(real);
  }
  const fs::path place = real_path(path.parent_path()) / path.filename();
  if (layout_.shows(place) || files_.stamp(place)) return {};
  // Scaffolding is read-only, and a program does without a file that is not there.
  std::ignore = files_.write(place, text);
  return {};
}

std::vector<fs::path> Sandbox::covered() const {
  constexpr std::size_t kRootField = 3;
  const std::string table =
      read_file(fmt::format("/proc/{}/mountinfo", mounter_.pid())).value_or("");
  std::vector<fs::path> places;
  for (const std::string_view line : split(table, '\n')) {
    const std::vector<std::string_view> fields = split(line, ' ');
    if (fields.size() > kRootField + 1 && fields[kRootField].starts_with(kCoverPrefix)) {
      fs::path place = unescape_mount_point(fields[kRootField + 1]);
      if (!is_within(place, stored("/pins"))) places.push_back(std::move(place));
    }
  }
  return places;
}

}  // namespace ecluse::sandbox
