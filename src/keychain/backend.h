#pragma once

#include <chrono>
#include <span>

#include "base/process.h"
#include "keychain/keychain.h"

namespace ecluse::keychain {

// Where values are kept. Names and values have been checked.
class Backend {
 public:
  virtual ~Backend() = default;
  [[nodiscard]] virtual Result<std::string> check() const = 0;
  // Adds those of `names` that it has, and any others that it can find.
  virtual Result<> read(std::span<const std::string> names, Keys& keys) const = 0;
  [[nodiscard]] virtual Result<> write(std::string_view name, std::string_view value) const = 0;
  // Whether it had the name.
  [[nodiscard]] virtual Result<bool> erase(std::string_view name) const = 0;
};

std::unique_ptr<Backend> make_secret_service(Keychain::Tell tell);
std::unique_ptr<Backend> make_credential_helper(std::string helper);
// Git for Windows' helper, under WSL. Else empty.
std::string default_helper();

// The exit statuses of kServiceCommand. With any but the first, its errors say why.
enum class ServiceStatus : std::uint8_t { kDone = 0, kFailed = 2, kNeedsDialog, kNoSuchKey };

// Text that holds a value for a moment. It never moves, and is wiped even in a process that is not
// yet hardened, as the launcher is before it forks.
class Scratch {
 public:
  explicit Scratch(std::size_t capacity) { text_.reserve(capacity); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { truncate(0); }

  [[nodiscard]] std::string_view text() const { return text_; }
  // False if it does not fit.
  bool append(std::string_view more);
  // One read. False at the end of the input, and an error once it is full.
  Result<bool> read_from(int fd, std::string_view name);
  void truncate(std::size_t size);

 private:
  std::string text_;
};

// As long as a person may take over a dialog.
inline constexpr std::chrono::seconds kDialogTime(60);

struct Answer {
  int status = 0;
  std::string complaint;  // The first line of its errors.
};

// Runs a program to its end, or for `limit`. `who` names it in errors.
Result<Answer> consult(Command command, std::string_view who, std::chrono::seconds limit,
                       std::string_view input, Scratch& output);

}  // namespace ecluse::keychain
