#include "config/saving.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "base/utf16.h"

namespace ecluse::config {
namespace {

std::string to_utf16(std::string_view utf8, std::endian order) {
  std::string bytes;
  const auto add = [&](char32_t unit) {
    const auto high = static_cast<char>(unit >> 8);
    const auto low = static_cast<char>(unit);
    bytes += order == std::endian::big ? std::string{high, low} : std::string{low, high};
  };
  add(U'\uFEFF');
  while (!utf8.empty()) {
    const std::size_t length = utf8_length(utf8);
    const char32_t point = length == 0 ? U'\uFFFD' : code_point_of(utf8.substr(0, length));
    utf8.remove_prefix(std::max<std::size_t>(length, 1));
    if (point > 0xFFFF) add(0xD7C0 + (point >> 10));
    add(point > 0xFFFF ? 0xDC00 + (point & 0x3FF) : point);
  }
  return bytes;
}

}  // namespace

Result<> save_over(const fs::path& name, std::string_view utf8, mode_t mode, std::size_t limit) {
  const auto write = [&](const fs::path& file, std::string_view bytes, mode_t bits) -> Result<> {
    if (bytes.size() <= limit) return write_file(file, bytes, bits);
    return fail("cannot write {}: it would be larger than the limit of {} bytes", name.native(),
                limit);
  };
  // For writing too, since a rename would replace even a file that was made read-only.
  const Fd old(::open(name.c_str(), O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  if (!old && errno == ENOENT) return write(name, utf8, mode);
  struct stat status{};
  std::string mark(kUtf16UnitSize, '\0');
  if (!old || ::fstat(old.get(), &status) != 0 ||
      ::pread(old.get(), mark.data(), mark.size(), 0) < 0) {
    return fail_errno("write", name.native());
  }
  std::error_code error;
  const fs::path file = fs::canonical(name, error);
  if (error) return fail("cannot write {}: {}", name.native(), error.message());
  const auto order = utf16_byte_order(mark);
  return write(file, order ? to_utf16(utf8, *order) : utf8, status.st_mode & 0777);
}

}  // namespace ecluse::config
