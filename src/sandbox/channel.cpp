#include "sandbox/channel.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstring>

namespace ecluse::sandbox {
namespace {

constexpr std::size_t kMostFiles = 4;
constexpr std::string_view kPeer = "the sandbox";

// The length of a message, with its descriptors.
struct Heading {
  std::size_t length = 0;
  iovec part{&length, sizeof length};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(kMostFiles * sizeof(int))> control{};
  msghdr header{.msg_iov = &part,
                .msg_iovlen = 1,
                .msg_control = control.data(),
                .msg_controllen = control.size()};
};

}  // namespace

Result<std::pair<Channel, Channel>> Channel::pair() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return fail_errno("create", "a socket pair");
  }
  return std::pair(Channel(Fd(ends[0])), Channel(Fd(ends[1])));
}

Result<> Channel::send(const std::vector<std::string>& words, std::span<const int> files) const {
  std::string body;
  for (const std::string& word : words) body.append(word).push_back('\0');
  Heading heading;
  heading.length = body.size();
  cmsghdr* rights = CMSG_FIRSTHDR(&heading.header);
  *rights = {CMSG_LEN(files.size_bytes()), SOL_SOCKET, SCM_RIGHTS};
  if (!files.empty()) std::memcpy(CMSG_DATA(rights), files.data(), files.size_bytes());
  heading.header.msg_controllen = files.empty() ? 0 : CMSG_SPACE(files.size_bytes());
  if (TEMP_FAILURE_RETRY(::sendmsg(fd(), &heading.header, MSG_NOSIGNAL)) < 0) {
    return fail_errno("reach", kPeer);
  }
  return write_all(fd(), body, kPeer);
}

Result<Message> Channel::receive() const {
  Heading heading;
  if (TEMP_FAILURE_RETRY(::recvmsg(fd(), &heading.header, MSG_CMSG_CLOEXEC)) <= 0) {
    return fail("{} has ended", kPeer);
  }
  Message message;
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&heading.header)) {
    std::vector<int> files((rights->cmsg_len - CMSG_LEN(0)) / sizeof(int));
    std::memcpy(files.data(), CMSG_DATA(rights), files.size() * sizeof(int));
    for (const int file : files) message.files.emplace_back(file);
  }
  std::string body(heading.length, '\0');
  for (std::size_t have = 0; have < body.size();) {
    ECLUSE_ASSIGN(const auto got, read_some(fd(), &body[have], body.size() - have, kPeer));
    if (got == 0) return fail("{} has ended", kPeer);
    have += got;
  }
  for (std::size_t at = 0; at < body.size(); at += message.words.back().size() + 1) {
    message.words.emplace_back(&body[at]);
  }
  return message;
}

Result<std::vector<Fd>> Channel::ask(const std::vector<std::string>& words,
                                     std::span<const int> files) const {
  ECLUSE_TRY(send(words, files));
  return await_reply();
}

Result<std::vector<Fd>> Channel::await_reply() const {
  ECLUSE_ASSIGN(Message answer, receive());
  if (!answer.words.empty()) return fail("{}", answer.words[0]);
  return std::move(answer.files);
}

void Channel::reply(const Result<std::vector<Fd>>& outcome) const {
  if (!outcome) {
    std::ignore = send({outcome.error().message});
    return;
  }
  std::vector<int> files;
  for (const Fd& file : *outcome) files.push_back(file.get());
  std::ignore = send({}, files);
}

Result<Companion> Companion::start(const std::function<void(const Channel&)>& work) {
  ECLUSE_ASSIGN(auto ends, Channel::pair());
  Companion companion;
  companion.pid_ = ::fork();
  if (companion.pid_ < 0) return fail_errno("start", "a process");
  if (companion.pid_ == 0) {
    ::setsid();
    ::dup2(ends.second.fd(), STDIN_FILENO);
    ::dup2(STDERR_FILENO, STDOUT_FILENO);
    ::closefrom(STDERR_FILENO + 1);
    work(Channel(Fd(STDIN_FILENO)));
    ::_exit(0);
  }
  companion.channel_ = std::move(ends.first);
  return companion;
}

Companion& Companion::operator=(Companion&& other) noexcept {
  std::swap(channel_, other.channel_);
  std::swap(pid_, other.pid_);
  std::swap(outlives_us_, other.outlives_us_);
  return *this;
}

Companion::~Companion() {
  if (outlives_us_) {
    std::ignore = ::fcntl(channel_.fd(), F_DUPFD_CLOEXEC, 0);
    return;
  }
  channel_.close();
  if (pid_ > 0) TEMP_FAILURE_RETRY(::waitpid(pid_, nullptr, 0));
}

}  // namespace ecluse::sandbox
