#include "dialects/attachment.h"

#include <algorithm>

#include "base/crypto.h"
#include "base/utf16.h"

namespace ecluse::dialects {
namespace {

constexpr std::string_view kScheme = "data:";
constexpr std::size_t kHeadLength = 512;

// What a data: URL has in front of its base64. Empty for bare base64.
std::string_view front_of(json::Value data) {
  constexpr std::string_view kMark = ";base64,";
  constexpr std::size_t kLongest = 200;
  const std::string_view start = data.contents().substr(0, kLongest);
  const std::size_t mark = start.starts_with(kScheme) ? start.find(kMark) : std::string_view::npos;
  return start.substr(0, mark == std::string_view::npos ? 0 : mark + kMark.size());
}

std::optional<std::string> decode(std::string_view escaped, bool is_whole) {
  std::string symbols = json::unescape(escaped);
  std::erase_if(symbols, [](char c) { return c == '\n' || c == '\r'; });
  std::ranges::replace(symbols, '-', '+');
  std::ranges::replace(symbols, '_', '/');
  symbols.resize((symbols.size() + (is_whole ? 3 : 0)) / 4 * 4, '=');
  return from_base64(symbols);
}

std::string first_bytes(json::Value data) {
  constexpr std::size_t kLongestEscape = 6;
  const std::string_view all = data.contents().substr(front_of(data).size());
  if (all.size() <= kHeadLength) return decode(all, true).value_or("");
  std::string_view head = all.substr(0, kHeadLength);
  while (const std::size_t escape = head.rfind('\\') + 1) {
    if (escape + kLongestEscape <= head.size()) break;
    head = head.substr(0, escape - 1);
  }
  return decode(head, false).value_or("");
}

bool is_pdf(std::string_view bytes) { return bytes.starts_with("%PDF-"); }

bool is_control(unsigned char c) {
  return c < ' ' && !is_space(static_cast<char>(c)) && c != '\x1B';
}

bool looks_like_text(std::string_view bytes) {
  return utf16_byte_order(bytes) || std::ranges::none_of(bytes, is_control);
}

// A log may have a bell or some backspaces. Compressed data has twice this share.
bool has_few_controls(std::string_view bytes) {
  return std::ranges::count_if(bytes, is_control) * 20 <= std::ssize(bytes);
}

// A bare token is often valid base64 too, of bytes that mean nothing. Text in an older encoding
// than UTF-8 is told from those by its ASCII.
bool means_something(std::string_view text) {
  constexpr int kLongerThanByChance = 16;
  const auto is_ascii = [](unsigned char c) { return c < 0x80; };
  const auto is_visible = [](char c) { return c >= ' ' && c <= '~'; };
  return !std::ranges::search_n(text, kLongerThanByChance, true, {}, is_visible).empty() ||
         std::ranges::count_if(text, is_ascii) * 10 >= std::ssize(text) * 9 ||
         json::unescape(json::escape(text)) == text;
}

}  // namespace

bool is_binary_media(json::Value data, std::string_view media_type) {
  // A token is base64 of bytes that are no text either, and so short a file costs nothing to read.
  if (data.contents().size() <= kHeadLength) return false;
  const std::string head = first_bytes(data);
  if (const std::string_view front = front_of(data); !front.empty()) {
    media_type = front.substr(kScheme.size());
  }
  const bool claims_to_be = media_type.starts_with("image") || media_type.starts_with("audio") ||
                            media_type.starts_with("video");
  return is_pdf(head) || (claims_to_be && !looks_like_text(head) && !attached_text(data));
}

std::optional<std::string> attached_text(json::Value data) {
  const std::string head = first_bytes(data);
  if (head.empty() || is_pdf(head) || !(utf16_byte_order(head) || has_few_controls(head)))
    return {};
  auto bytes = decode(data.contents().substr(front_of(data).size()), true);
  if (!bytes) return {};
  std::string text = to_utf8(std::move(*bytes));
  if (!has_few_controls(text) || !means_something(text)) return {};
  return text;
}

Splice edit_attachment(const Passage& attachment, std::span<const Splice> splices) {
  const std::string quoted = splice(attachment.input.raw(), splices);
  const std::string text = json::unescape(std::string_view(quoted).substr(1, quoted.size() - 2));
  const Span string = attachment.carrier.span();
  return {{string.begin + 1 + front_of(attachment.carrier).size(), string.end - 1},
          to_base64(text)};
}

}  // namespace ecluse::dialects
