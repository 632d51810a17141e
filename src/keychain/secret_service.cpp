#include <dlfcn.h>
#include <libsecret/secret.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "base/text.h"
#include "keychain/backend.h"

// libsecret starts threads and leaves copies of values, so it runs in a process of its own, for one
// request: `ACTION DIALOG [NAME]`. Its objects are freed by that process's end.
namespace ecluse::keychain {
namespace {

using enum ServiceStatus;

constexpr std::chrono::seconds kAnswerTime(10);
constexpr std::string_view kOwnProgram = "/proc/self/exe";
constexpr std::string_view kZero("\0", 1);
constexpr std::string_view kWithDialog = "dialog";
constexpr std::string_view kWithoutOne =
    "`ecluse run --key NAME` asks for a value and keeps it for that run only";

#define ECLUSE_SECRET_FUNCTIONS(F)    \
  F(g_hash_table_insert)              \
  F(g_hash_table_lookup)              \
  F(g_hash_table_new)                 \
  F(g_str_equal)                      \
  F(g_str_hash)                       \
  F(secret_collection_for_alias_sync) \
  F(secret_collection_get_locked)     \
  F(secret_item_delete_sync)          \
  F(secret_item_get_attributes)       \
  F(secret_item_get_locked)           \
  F(secret_item_get_secret)           \
  F(secret_service_get_sync)          \
  F(secret_service_search_sync)       \
  F(secret_service_store_sync)        \
  F(secret_service_unlock_sync)       \
  F(secret_value_get)                 \
  F(secret_value_new)

class Request {
 public:
  Request(std::string action, bool may_prompt, std::string name)
      : action_(std::move(action)), may_prompt_(may_prompt), name_(std::move(name)) {}

  Result<ServiceStatus> serve() {
    if (const Result<> connected = connect(); !connected) {
      return fail("there is no keychain here ({}). Install gnome-keyring, or set keys.helper. {}",
                  connected.error().message, kWithoutOne);
    }
    ECLUSE_TRY(search());
    GList* locked = what_is_locked();
    if (locked != nullptr && may_prompt_) {
      if (secret_service_unlock_sync_(service_, locked, nullptr, nullptr, nullptr) <= 0) {
        return kNeedsDialog;
      }
      ECLUSE_TRY(search());
    } else if (locked != nullptr) {
      return kNeedsDialog;
    }
    if (action_ == "read") return print();
    if (action_ == "erase") return erase();
    if (collection_ == nullptr && !may_prompt_) return kNeedsDialog;
    return action_ == "write" ? store() : kDone;
  }

 private:
  Result<> connect() {
    void* const library = ::dlopen("libsecret-1.so.0", RTLD_LAZY | RTLD_LOCAL);
    if (library == nullptr) return fail("libsecret is not installed");
#define ECLUSE_FIND(name)                                                 \
  name##_ = reinterpret_cast<decltype(name##_)>(::dlsym(library, #name)); \
  if (name##_ == nullptr) return fail("libsecret is too old");
    ECLUSE_SECRET_FUNCTIONS(ECLUSE_FIND)
#undef ECLUSE_FIND
    service_ = secret_service_get_sync_(SECRET_SERVICE_OPEN_SESSION, nullptr, &error_);
    if (service_ == nullptr) return fail("{}", reason());
    collection_ = secret_collection_for_alias_sync_(service_, SECRET_COLLECTION_DEFAULT,
                                                    SECRET_COLLECTION_NONE, nullptr, nullptr);
    attributes_ = g_hash_table_new_(g_str_hash_, g_str_equal_);
    g_hash_table_insert_(attributes_, const_cast<char*>("application"),
                         const_cast<char*>("ecluse"));
    if (!name_.empty()) g_hash_table_insert_(attributes_, const_cast<char*>("name"), name_.data());
    return {};
  }

  Result<> search() {
    const int flags = SECRET_SEARCH_ALL | (action_ == "read" ? SECRET_SEARCH_LOAD_SECRETS : 0);
    items_ = secret_service_search_sync_(service_, nullptr, attributes_,
                                         static_cast<SecretSearchFlags>(flags), nullptr, &error_);
    if (error_ != nullptr) return fail("cannot search the keychain ({})", reason());
    return {};
  }

  // Some services show no item of a locked collection.
  GList* what_is_locked() {
    for (const GList* item = items_; item != nullptr; item = item->next) {
      if (secret_item_get_locked_(static_cast<SecretItem*>(item->data)) != 0) return items_;
    }
    const bool needs_collection = items_ == nullptr || action_ == "write" || action_ == "check";
    if (!needs_collection || collection_ == nullptr) return nullptr;
    only_collection_.data = collection_;
    return secret_collection_get_locked_(collection_) != 0 ? &only_collection_ : nullptr;
  }

  // Each name and each value, with a zero byte after it.
  Result<ServiceStatus> print() {
    for (const GList* link = items_; link != nullptr; link = link->next) {
      auto* item = static_cast<SecretItem*>(link->data);
      const auto* name =
          static_cast<const char*>(g_hash_table_lookup_(secret_item_get_attributes_(item), "name"));
      SecretValue* value = secret_item_get_secret_(item);
      if (name == nullptr || value == nullptr) continue;
      gsize size = 0;
      const char* bytes = secret_value_get_(value, &size);
      if (size == 0 || contains({bytes, size}, kZero)) continue;
      for (const std::string_view part : {std::string_view(name), kZero, {bytes, size}, kZero}) {
        ECLUSE_TRY(write_all(STDOUT_FILENO, part, "a pipe"));
      }
    }
    return kDone;
  }

  Result<ServiceStatus> erase() {
    for (const GList* item = items_; item != nullptr; item = item->next) {
      if (secret_item_delete_sync_(static_cast<SecretItem*>(item->data), nullptr, &error_) == 0) {
        return fail("the keychain did not remove it ({})", reason());
      }
    }
    return items_ == nullptr ? kNoSuchKey : kDone;
  }

  Result<ServiceStatus> store() {
    Scratch text(kLongestValue + 1);
    for (bool has_more = true; has_more;) {
      ECLUSE_ASSIGN(has_more, text.read_from(STDIN_FILENO, "the value"));
    }
    SecretValue* value = secret_value_new_(text.text().data(),
                                           static_cast<gssize>(text.text().size()), "text/plain");
    if (secret_service_store_sync_(service_, nullptr, attributes_, SECRET_COLLECTION_DEFAULT,
                                   ("ecluse: " + name_).c_str(), value, nullptr, &error_) == 0) {
      return fail("the keychain did not take it ({})", reason());
    }
    return kDone;
  }

  [[nodiscard]] const char* reason() const {
    return error_ != nullptr ? error_->message : "it gave no reason";
  }

  std::string action_;
  bool may_prompt_;
  std::string name_;
#define ECLUSE_DECLARE(name) decltype(&(name)) name##_ = nullptr;
  ECLUSE_SECRET_FUNCTIONS(ECLUSE_DECLARE)
#undef ECLUSE_DECLARE
  GError* error_ = nullptr;
  SecretService* service_ = nullptr;
  SecretCollection* collection_ = nullptr;
  GHashTable* attributes_ = nullptr;
  GList* items_ = nullptr;
  GList only_collection_{};
};

// GNOME Keyring writes a keyring that has an empty password as plain text.
Result<> refuse_plain_keyring() {
  const fs::path folder =
      fs::path(environment_variable("XDG_DATA_HOME")
                   .value_or(environment_variable("HOME").value_or("") + "/.local/share")) /
      "keyrings";
  const std::string name = read_file(folder / "default").value_or("login");
  const fs::path file = folder / fmt::format("{}.keyring", trim(name));
  if (!trim(read_file(file).value_or("")).starts_with("[keyring]")) return {};
  return fail("{} has no password, so it is a plain file. Give it one, in Passwords and Keys. {}",
              file.native(), kWithoutOne);
}

class SecretServiceBackend : public Backend {
 public:
  explicit SecretServiceBackend(Keychain::Tell tell) : tell_(std::move(tell)) {}

  [[nodiscard]] Result<std::string> check() const override {
    ECLUSE_TRY(refuse_plain_keyring());
    Scratch ignored(0);
    ECLUSE_TRY(ask("check", "", "", ignored));
    return "Secret Service";
  }

  Result<> read(std::span<const std::string> /*names*/, Keys& keys) const override {
    Scratch output(2 * kMiB);
    ECLUSE_TRY(ask("read", "", "", output));
    const auto parts = split(output.text(), '\0');
    for (std::size_t at = 0; at + 1 < parts.size(); at += 2) {
      if (check_name(parts[at])) keys.add(parts[at], parts[at + 1]);
    }
    return {};
  }

  [[nodiscard]] Result<> write(std::string_view name, std::string_view value) const override {
    ECLUSE_TRY(refuse_plain_keyring());
    Scratch ignored(0);
    return ask("write", name, value, ignored).map([](auto) {});
  }

  [[nodiscard]] Result<bool> erase(std::string_view name) const override {
    Scratch ignored(0);
    return ask("erase", name, "", ignored).map([](auto status) { return status == kDone; });
  }

 private:
  Result<ServiceStatus> ask(const std::string& action, std::string_view name,
                            std::string_view input, Scratch& output) const {
    const auto attempt = [&](std::string_view dialog, std::chrono::seconds limit) {
      return consult({.arguments = {std::string(kOwnProgram), kServiceCommand, action,
                                    std::string(dialog), std::string(name)}},
                     "the keychain", limit, input, output);
    };
    const auto status_of = [](const Answer& given) { return ServiceStatus(given.status); };
    ECLUSE_ASSIGN(Answer answer, attempt("quiet", kAnswerTime));
    const bool has_desktop =
        environment_variable("DISPLAY") || environment_variable("WAYLAND_DISPLAY");
    if (status_of(answer) == kNeedsDialog && tell_ && has_desktop) {
      tell_(fmt::format("the keychain is locked. Waiting up to {} seconds for its dialog",
                        kDialogTime.count()));
      answer = attempt(kWithDialog, kDialogTime).value_or(answer);
    }
    switch (status_of(answer)) {
      case kDone:
      case kNoSuchKey:
        return status_of(answer);
      case kNeedsDialog:
        return fail(
            "the keychain is locked, or has no keyring yet. Unlock it on the desktop, or pipe its "
            "password to `gnome-keyring-daemon --replace --unlock`");
      case kFailed:
        return fail("{}", answer.complaint);
    }
    return fail("the request to the keychain ended with status {}", answer.status);
  }

  Keychain::Tell tell_;
};

}  // namespace

std::unique_ptr<Backend> make_secret_service(Keychain::Tell tell) {
  return std::make_unique<SecretServiceBackend>(std::move(tell));
}

int serve_request(const std::vector<std::string>& words) {
  // Typed at a shell, `read` would show the values.
  if (words.size() != 3 || program_invocation_name != kOwnProgram) return static_cast<int>(kFailed);
  harden_process();
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  Request request(words[0], words[1] == kWithDialog, words[2]);
  const Result<ServiceStatus> status = request.serve();
  if (!status) std::ignore = write_all(STDERR_FILENO, status.error().message, "");
  // GLib's threads still run, so nothing is torn down.
  ::_exit(static_cast<int>(status.value_or(kFailed)));
}

}  // namespace ecluse::keychain
