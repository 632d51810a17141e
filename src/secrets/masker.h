#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/files.h"
#include "base/process.h"
#include "secrets/detector.h"
#include "secrets/marker_book.h"
#include "secrets/vault.h"

namespace ecluse::secrets {

struct Mask {
  Span span;
  Marker marker;
  bool whole = true;  // False if the bytes are only a piece of a secret.
};

std::vector<Splice> to_splices(std::span<const Mask> masks);

// Text that is safe to store or show. Only the masker can make it.
class MaskedText {
 public:
  MaskedText() = default;
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  friend class Masker;
  explicit MaskedText(std::string text) : text_(std::move(text)) {}
  std::string text_;
};

// Joins the detector, the vault and the marker book. It may be used by many threads at once.
class Masker {
 public:
  // Secrets found in passing are remembered up to this many bytes in all.
  static constexpr std::size_t kMostRemembered = 2 * kMiB;

  static Result<std::unique_ptr<Masker>> open(const fs::path& state_folder,
                                              std::span<const config::SecretRule> extra_rules);

  // A password may be the project's own name. Such a word is masked where it is a password, and not
  // hunted through every path.
  void treat_as_public(const fs::path& workspace);
  void learn_environment(const Environment& environment);
  // A value from the keychain: all of it, and any secret within, such as a URL's password.
  void learn_key(std::string_view name, std::string_view value);
  Result<> learn_protected_file(const fs::path& path);
  // The file's bytes with each secret as a marker. Nothing if it holds none.
  Result<std::optional<std::string>> mask_protected_file(const fs::path& path);
  Result<std::vector<Mask>> masks_of_protected_text(std::string_view text, const fs::path& path);
  // Remembers a value, if it is one that can be told from ordinary text.
  void learn(std::string_view value, std::string_view kind);

  // Detects secrets and learns them. When several texts belong together, detect in all before
  // locating in any, so that their order does not matter.
  std::vector<Vault::Hit> detect(std::string_view text, std::string_view name = {});
  // Adds the known values to what was `detected`, and merges all into ordered, separate spans.
  [[nodiscard]] std::vector<Vault::Hit> locate(std::string_view text,
                                               std::vector<Vault::Hit> detected) const;
  Result<std::vector<Mask>> issue(std::string_view text, std::span<const Vault::Hit> located);

  // The three steps at once.
  Result<std::vector<Mask>> masks(std::string_view text);
  // For messages: it learns nothing and cannot fail.
  MaskedText redact(std::string_view text);
  // Where the secrets are, without learning them.
  [[nodiscard]] std::vector<Vault::Hit> peek(std::string_view text,
                                             std::string_view name = {}) const;

  // The value behind a marker, if the vault has it. It lives as long as the masker.
  [[nodiscard]] std::optional<std::string_view> value_of(const MarkerBook::Entry& entry) const;

  [[nodiscard]] const Vault& vault() const { return vault_; }
  MarkerBook& book() { return *book_; }
  // True once a value was not remembered for want of room.
  [[nodiscard]] bool full() const { return full_; }

 private:
  Masker(Detector detector, std::unique_ptr<MarkerBook> book)
      : detector_(std::move(detector)), book_(std::move(book)) {}
  [[nodiscard]] std::vector<Vault::Hit> find(std::string_view text, std::string_view name) const;
  std::vector<Vault::Hit> learn_protected_text(std::string_view text, const fs::path& path);
  [[nodiscard]] bool is_huntable(std::string_view value) const;
  void learn_stored(std::string_view value, std::string_view kind);

  Detector detector_;
  std::unique_ptr<MarkerBook> book_;
  Vault vault_;
  std::vector<std::string> public_names_;
  std::atomic<std::size_t> stored_bytes_ = 0;
  std::atomic<bool> full_ = false;
};

}  // namespace ecluse::secrets
