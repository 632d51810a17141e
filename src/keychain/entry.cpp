#include <fcntl.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/text.h"
#include "base/utf16.h"
#include "keychain/backend.h"

namespace ecluse::keychain {
namespace {

// The lines of a paste follow each other faster than this.
constexpr int kPasteMilliseconds = 50;

// While it lives, the terminal has no echo and no limit on a line. A signal waits until the
// terminal is as it was.
class Silence {
 public:
  explicit Silence(int terminal) : terminal_(terminal) {
    ::tcgetattr(terminal_, &before_);
    termios silent = before_;
    silent.c_lflag &= ~static_cast<tcflag_t>(ECHO | ECHONL | ICANON);
    silent.c_iflag |= ICRNL;
    silent.c_cc[VMIN] = 1;
    silent.c_cc[VTIME] = 0;
    silent.c_cc[VSUSP] = _POSIX_VDISABLE;
    sigset_t fatal;
    sigemptyset(&fatal);
    for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) sigaddset(&fatal, signal);
    pthread_sigmask(SIG_BLOCK, &fatal, &mask_);
    signals_ = Fd(::signalfd(-1, &fatal, SFD_CLOEXEC));
    ::tcsetattr(terminal_, TCSAFLUSH, &silent);
  }
  Silence(const Silence&) = delete;
  Silence& operator=(const Silence&) = delete;
  ~Silence() {
    // The flush keeps the rest of a value from the shell.
    ::tcsetattr(terminal_, TCSAFLUSH, &before_);
    std::ignore = write_all(terminal_, "\n", "");
    pthread_sigmask(SIG_SETMASK, &mask_, nullptr);
  }

  Result<> read_line(Scratch& line) const {
    bool is_too_long = false;
    for (;;) {
      const bool has_ended = line.text().ends_with('\n') || is_too_long;
      std::array<pollfd, 2> ready{{{terminal_, POLLIN, 0}, {signals_.get(), POLLIN, 0}}};
      if (::poll(ready.data(), ready.size(), has_ended ? kPasteMilliseconds : -1) == 0) break;
      char typed = 0;
      if (ready[1].revents != 0 || ::read(terminal_, &typed, 1) != 1 || is(VEOF, typed)) {
        return fail("no value was given");
      }
      if (is(VKILL, typed)) {
        line.truncate(0);
      } else if (is(VERASE, typed) || typed == '\b') {
        std::size_t size = line.text().empty() ? 0 : line.text().size() - 1;
        while (size > 0 && (line.text()[size] & 0xC0) == 0x80) --size;
        line.truncate(size);
      } else if (!line.append({&typed, 1})) {
        is_too_long = true;
      }
    }
    if (is_too_long) return fail("the value is longer than the limit of {} bytes", kLongestValue);
    return {};
  }

 private:
  [[nodiscard]] bool is(int key, char typed) const {
    return before_.c_cc[key] == static_cast<cc_t>(typed);
  }

  int terminal_;
  termios before_{};
  sigset_t mask_{};
  Fd signals_;
};

Result<> keep(std::string_view name, std::string_view value, Keys& keys) {
  if (trim(value).empty()) return fail("the value is empty");
  keys.add(name, value);
  return {};
}

Result<> ask_on(int terminal, std::string_view name, Keys& keys) {
  Scratch line(kLongestValue + 1);
  const Silence silence(terminal);
  ECLUSE_TRY(write_all(terminal, fmt::format("Value for {} (not shown): ", name), "the terminal"));
  ECLUSE_TRY(silence.read_line(line));
  // A paste often brings its own line ending.
  return keep(name, line.text().substr(0, line.text().find_last_not_of('\n') + 1), keys);
}

}  // namespace

Result<> ask_for_value(std::string_view name, Keys& keys) {
  ECLUSE_TRY(check_name(name));
  const Fd terminal(::open("/dev/tty", O_RDWR | O_CLOEXEC));
  if (!terminal) return fail("there is no terminal on which to ask for {}", name);
  return ask_on(terminal.get(), name, keys);
}

Result<> read_value(std::string_view name, Keys& keys) {
  ECLUSE_TRY(check_name(name));
  if (::isatty(STDIN_FILENO) != 0) {
    const Fd terminal(::open("/dev/tty", O_RDWR | O_CLOEXEC));
    return ask_on(terminal ? terminal.get() : STDIN_FILENO, name, keys);
  }
  Scratch input(kUtf16UnitSize * (kLongestValue + 8));
  for (bool has_more = true; has_more;) {
    ECLUSE_ASSIGN(has_more, input.read_from(STDIN_FILENO, "the value"));
  }
  const std::string text = to_utf8(std::string(input.text()));
  std::string_view value = without_byte_order_mark(text);
  if (value.ends_with('\n')) value.remove_suffix(value.ends_with("\r\n") ? 2 : 1);
  // Blank lines around a value of one line are no part of it.
  if (!contains(trim(value), "\n")) {
    value.remove_prefix(std::min(value.find_first_not_of("\r\n"), value.size()));
    value = value.substr(0, value.find_last_not_of("\r\n") + 1);
  }
  return keep(name, value, keys);
}

}  // namespace ecluse::keychain
