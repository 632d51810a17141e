#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "inference/tokenizers/steps.h"

namespace ecluse::inference {

// Pieces of text and their ids. A flat hash table is several times quicker to fill than a trie,
// which counts at each start, and its running hash finds all of a text's prefixes about as fast.
class Vocabulary {
 public:
  static constexpr std::size_t kLongestPiece = 4096;

  Vocabulary() : Vocabulary(0) {}
  explicit Vocabulary(std::size_t capacity)
      : slots_(std::bit_ceil(capacity * 2 + 2)),
        shift_(std::countl_zero(slots_.size() - 1)),
        longest_(slots_.size()) {
    entries_.reserve(capacity);
  }

  // At most `capacity` times, with at most kLongestPiece bytes. A piece's last id counts.
  void add(std::string_view piece, TokenId id) {
    Hash hash = kSeed;
    std::size_t at = 0;
    for (int characters = 0; at < piece.size();) {
      at = hash_character(piece, at, hash);
      if (++characters != 2) continue;
      std::uint16_t& longest = longest_[hash >> shift_];
      longest = std::max(longest, static_cast<std::uint16_t>(piece.size()));
    }
    entries_.push_back(
        {static_cast<std::uint32_t>(bytes_.size()), static_cast<std::uint32_t>(piece.size()), id});
    bytes_ += piece;
    slots_[slot_of(piece, hash)] = {tag_of(hash), static_cast<std::uint32_t>(entries_.size())};
  }

  [[nodiscard]] TokenId find(std::string_view piece) const {
    Hash hash = kSeed;
    for (std::size_t at = 0; at < piece.size();) at = hash_character(piece, at, hash);
    return find(piece, hash);
  }

  // Calls `visit(size, id)` for each piece that `text` starts with, the shortest first.
  template <typename Visit>
  void for_each_prefix(std::string_view text, const Visit& visit) const {
    Hash hash = kSeed;
    std::size_t limit = text.size();
    for (std::size_t size = 0, characters = 0; size < limit;) {
      size = hash_character(text, size, hash);
      if (++characters == 2) limit = std::min<std::size_t>(limit, longest_[hash >> shift_]);
      if (size > limit) return;
      if (const TokenId id = find(text.substr(0, size), hash); id != kNoToken) visit(size, id);
    }
  }

  // The longest piece that `text` starts with, or kNoToken and an empty span.
  [[nodiscard]] Token longest_prefix(std::string_view text) const {
    Token longest{.id = kNoToken};
    for_each_prefix(text, [&](std::size_t size, TokenId id) { longest = {id, {0, size}}; });
    return longest;
  }

 private:
  using Hash = std::uint64_t;
  static constexpr Hash kSeed = 0x243F6A8885A308D3;

  struct Slot {
    std::uint32_t tag = 0;
    std::uint32_t entry = 0;  // Counted from 1, so that 0 is a free slot.
  };
  struct Entry {
    std::uint32_t begin;
    std::uint32_t size;
    TokenId id;
  };

  static std::size_t hash_character(std::string_view text, std::size_t at, Hash& hash) {
    std::uint32_t bytes = 0;
    do {
      bytes = bytes << 8 | static_cast<unsigned char>(text[at++]);
    } while (at < text.size() && continues_character(text[at]));
    hash = (std::rotl(hash, 23) ^ bytes) * 0x9E3779B97F4A7C15;
    return at;
  }
  static std::uint32_t tag_of(Hash hash) { return static_cast<std::uint32_t>(hash >> 12); }

  // Where the piece is, or would go.
  [[nodiscard]] std::size_t slot_of(std::string_view piece, Hash hash) const {
    for (std::size_t at = hash >> shift_;; at = (at + 1) & (slots_.size() - 1)) {
      const Slot slot = slots_[at];
      if (slot.entry == 0) return at;
      if (slot.tag != tag_of(hash)) continue;
      const Entry& entry = entries_[slot.entry - 1];
      if (std::string_view(bytes_.data() + entry.begin, entry.size) == piece) return at;
    }
  }
  [[nodiscard]] TokenId find(std::string_view piece, Hash hash) const {
    const Slot slot = slots_[slot_of(piece, hash)];
    return slot.entry == 0 ? kNoToken : entries_[slot.entry - 1].id;
  }

  std::vector<Slot> slots_;
  int shift_;
  std::vector<std::uint16_t> longest_;  // By the hash of a piece's first two characters.
  std::vector<Entry> entries_;
  std::string bytes_;
};

}  // namespace ecluse::inference
