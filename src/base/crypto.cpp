#include "base/crypto.h"

#include <sodium.h>

#include <cstdlib>

namespace ecluse {
namespace {

const unsigned char* input(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}
unsigned char* output(void* bytes) { return static_cast<unsigned char*>(bytes); }

void start_sodium() {
  static const bool started = sodium_init() >= 0;
  if (!started) std::abort();
}

std::array<unsigned char, crypto_secretbox_KEYBYTES> box_key(const Digest& key) {
  start_sodium();
  std::array<unsigned char, crypto_secretbox_KEYBYTES> wide{};
  crypto_generichash(wide.data(), wide.size(), input(key.bytes()), key.bytes().size(), nullptr, 0);
  return wide;
}

constexpr std::size_t kNonceSize = crypto_secretbox_NONCEBYTES;
constexpr std::size_t kSealOverhead = kNonceSize + crypto_secretbox_MACBYTES;

}  // namespace

KeyedHash::KeyedHash(std::string_view master_key, std::string_view purpose) {
  start_sodium();
  crypto_generichash(output(key_.words.data()), sizeof key_.words, input(purpose), purpose.size(),
                     input(master_key), master_key.size());
}

Digest KeyedHash::operator()(std::string_view bytes) const { return chain(key_, bytes); }

Digest KeyedHash::chain(const Digest& previous, std::string_view bytes) {
  Digest digest;
  crypto_shorthash_siphashx24(output(digest.words.data()), input(bytes), bytes.size(),
                              input(previous.bytes()));
  return digest;
}

std::string content_digest(std::string_view bytes) {
  start_sodium();
  std::string digest(crypto_generichash_BYTES, '\0');
  crypto_generichash(output(digest.data()), digest.size(), input(bytes), bytes.size(), nullptr, 0);
  return to_hex(digest);
}

std::string random_bytes(std::size_t count) {
  start_sodium();
  std::string bytes(count, '\0');
  randombytes_buf(bytes.data(), count);
  return bytes;
}

std::string to_hex(std::string_view bytes) {
  std::string hex(bytes.size() * 2, '\0');
  sodium_bin2hex(hex.data(), hex.size() + 1, input(bytes), bytes.size());
  return hex;
}

std::string to_base64(std::string_view bytes) {
  constexpr int kVariant = sodium_base64_VARIANT_ORIGINAL;
  std::string text(sodium_base64_encoded_len(bytes.size(), kVariant), '\0');
  sodium_bin2base64(text.data(), text.size(), input(bytes), bytes.size(), kVariant);
  text.pop_back();
  return text;
}

std::optional<std::string> from_base64(std::string_view text) {
  std::string bytes(text.size(), '\0');
  std::size_t size = 0;
  if (sodium_base642bin(reinterpret_cast<unsigned char*>(bytes.data()), bytes.size(), text.data(),
                        text.size(), " \r\n", &size, nullptr,
                        sodium_base64_VARIANT_ORIGINAL) != 0) {
    return std::nullopt;
  }
  bytes.resize(size);
  return bytes;
}

bool equal_in_constant_time(std::string_view a, std::string_view b) {
  return a.size() == b.size() && sodium_memcmp(a.data(), b.data(), a.size()) == 0;
}

std::string seal(const Digest& key, std::string_view plain) {
  std::string sealed = random_bytes(kNonceSize);
  sealed.resize(kSealOverhead + plain.size());
  crypto_secretbox_easy(output(&sealed[kNonceSize]), input(plain), plain.size(), input(sealed),
                        box_key(key).data());
  return sealed;
}

std::optional<std::string> unseal(const Digest& key, std::string_view sealed) {
  if (sealed.size() < kSealOverhead) return std::nullopt;
  std::string plain(sealed.size() - kSealOverhead, '\0');
  const std::string_view box = sealed.substr(kNonceSize);
  if (crypto_secretbox_open_easy(output(plain.data()), input(box), box.size(), input(sealed),
                                 box_key(key).data()) != 0) {
    return std::nullopt;
  }
  return plain;
}

}  // namespace ecluse
