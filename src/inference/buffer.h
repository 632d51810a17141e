#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <memory>

#include "base/error.h"

namespace ecluse::inference {

constexpr std::size_t round_up(std::size_t n, std::size_t unit) {
  return (n + unit - 1) / unit * unit;
}

// Whole pages, zeroed at first, that go back to the system when they are freed.
template <typename T>
class Buffer {
 public:
  // Makes room for `count` values. Growing loses the content.
  Result<> reserve(std::size_t count) {
    const std::size_t bytes = count * sizeof(T);
    if (bytes <= pages_.get_deleter().bytes) return {};
    void* const start = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (start == MAP_FAILED) return fail_errno("get", "memory for the model");
    pages_ = {static_cast<T*>(start), Unmap{bytes}};
    return {};
  }
  [[nodiscard]] T* data() const { return pages_.get(); }

 private:
  struct Unmap {
    std::size_t bytes;
    void operator()(T* start) const { ::munmap(start, bytes); }
  };
  std::unique_ptr<T, Unmap> pages_{nullptr, Unmap{0}};
};

}  // namespace ecluse::inference
