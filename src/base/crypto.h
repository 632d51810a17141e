#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace ecluse {

struct Digest {
  std::array<std::uint64_t, 2> words{};

  [[nodiscard]] std::string_view bytes() const {
    return {reinterpret_cast<const char*>(words.data()), sizeof words};
  }
  bool operator==(const Digest&) const = default;
};

struct DigestHash {
  std::size_t operator()(const Digest& digest) const noexcept { return digest.words[0]; }
};

// SipHash-128: without the key, nobody can test a guess against a digest or make two collide.
class KeyedHash {
 public:
  // Each `purpose` gives an unrelated hash from the same `master_key`.
  KeyedHash(std::string_view master_key, std::string_view purpose);

  Digest operator()(std::string_view bytes) const;
  // Hashes `bytes` under `previous` as the key, so that the result stands for the whole sequence.
  static Digest chain(const Digest& previous, std::string_view bytes);

 private:
  Digest key_;
};

// BLAKE2b-256 in hex, for content that is no secret.
std::string content_digest(std::string_view bytes);

std::string random_bytes(std::size_t count);
std::string to_hex(std::string_view bytes);
std::string to_base64(std::string_view bytes);
std::optional<std::string> from_base64(std::string_view text);
bool equal_in_constant_time(std::string_view a, std::string_view b);

// Authenticated encryption. `unseal` gives nothing for another key or altered bytes.
std::string seal(const Digest& key, std::string_view plain);
std::optional<std::string> unseal(const Digest& key, std::string_view sealed);

}  // namespace ecluse
