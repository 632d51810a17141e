#include "inference/tensors.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <optional>

#include "base/files.h"
#include "base/json.h"

namespace ecluse::inference {
namespace {

constexpr std::size_t kLongestHeader = 16 * kMiB;

struct Type {
  std::string_view name;
  Storage storage;
  std::size_t size;
  bool needs_scales;
};
constexpr Type kTypes[] = {{"F32", Storage::kF32, 4, false},
                           {"F16", Storage::kF16, 2, false},
                           {"BF16", Storage::kBf16, 2, false},
                           {"I8", Storage::kInt8, 1, true},
                           {"U8", Storage::kInt4, 1, true}};

const Type* type_named(std::string_view name) {
  const Type* const found = std::ranges::find(kTypes, name, &Type::name);
  return found != std::end(kTypes) ? found : nullptr;
}

std::optional<std::vector<std::size_t>> sizes_of(json::Value array) {
  if (!array.is_array()) return std::nullopt;
  std::vector<std::size_t> sizes;
  for (const json::Value element : array.elements()) {
    const std::string_view digits = element.raw();
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), sizes.emplace_back());
    if (error != std::errc() || end != digits.end()) return std::nullopt;
  }
  return sizes;
}

bool fills(std::size_t bytes, const Type& type, const std::vector<std::size_t>& shape) {
  std::size_t needed = type.size;
  for (const std::size_t size : shape) {
    if (__builtin_mul_overflow(needed, size, &needed)) return false;
  }
  return needed == bytes;
}

void decode(const Kernels& kernels, Storage storage, const char* in, std::size_t n, float* out) {
  switch (storage) {
    case Storage::kF32:
      std::memcpy(out, in, n * sizeof(float));
      return;
    case Storage::kF16:
      return kernels.from_f16(in, n, out);
    case Storage::kBf16:
      return kernels.from_bf16(in, n, out);
    case Storage::kInt8:
      return kernels.from_int8(in, n, out);
    case Storage::kInt4:
      return kernels.from_int4(in, n, out);
  }
}

}  // namespace

Result<> Tensor::read_row(const Kernels& kernels, std::size_t row, float* out) const {
  decode(kernels, storage, bytes.data() + bytes.size() / rows * row, columns, out);
  if (groups > 0) {
    std::vector<float> row_scales(groups);
    decode(kernels, scale_storage, scales.data() + scales.size() / rows * row, groups,
           row_scales.data());
    kernels.scale_groups(out, columns, row_scales.data(), groups);
  }
  if (!kernels.is_finite(out, columns)) return fail("{} holds NaN or infinity", name);
  return {};
}

Result<Tensors> Tensors::parse(std::string_view file) {
  std::uint64_t length = 0;
  if (file.size() <= sizeof length) return fail("truncated: it ends before its header");
  std::memcpy(&length, file.data(), sizeof length);
  file.remove_prefix(sizeof length);
  if (!file.starts_with('{')) return fail("not a safetensors file");
  if (length > kLongestHeader) {
    return fail("its header claims {} bytes, over the limit of {} MiB", length,
                kLongestHeader / kMiB);
  }
  if (length > file.size()) return fail("truncated: it ends inside its header");
  const auto header = json::Document::parse(file.substr(0, length));
  if (!header) return fail("its header is damaged: {}", header.error().message);
  const std::string_view data = file.substr(length);

  Tensors tensors;
  std::vector<std::pair<Span, std::string>> places;
  for (const auto [key, value] : header->root().members()) {
    if (key.is("__metadata__")) continue;
    const std::string name = printable(key.text().substr(0, 200));
    const auto shape = sizes_of(value["shape"]);
    const auto offsets = sizes_of(value["data_offsets"]);
    if (!value["dtype"].is_string() || !shape || !offsets || offsets->size() != 2 ||
        offsets->front() > offsets->back()) {
      return fail("the header's entry for {} is damaged", name);
    }
    const Span place{offsets->front(), offsets->back()};
    if (place.end > data.size()) return fail("truncated: {} lies past the end of the file", name);
    const Entry entry{value["dtype"].text(), *shape, place.of(data)};
    if (const Type* type = type_named(entry.type);
        type != nullptr && !fills(place.size(), *type, *shape)) {
      return fail("the {} bytes of {} do not match its shape and type", place.size(), name);
    }
    if (!tensors.entries_.emplace(key.text(), entry).second)
      return fail("{} is listed twice", name);
    if (place.size() > 0) places.emplace_back(place, name);
  }

  std::ranges::sort(places, {}, [](const auto& place) { return place.first.begin; });
  std::size_t used = 0;
  for (std::size_t i = 0; i < places.size(); used += places[i++].first.size()) {
    if (i > 0 && places[i].first.overlaps(places[i - 1].first)) {
      return fail("{} overlaps {}", places[i].second, places[i - 1].second);
    }
  }
  if (used < data.size()) return fail("{} of its bytes belong to no tensor", data.size() - used);
  return tensors;
}

Result<Tensor> Tensors::find(const std::string& name, const std::vector<std::size_t>& shape) const {
  const auto found = entries_.find(name);
  if (found == entries_.end()) return fail("it has no tensor {}", name);
  const Entry& entry = found->second;
  const auto scales = entries_.find(name + "_scale");
  const bool has_scales = scales != entries_.end() && shape.size() == 2;
  const Type* const type = type_named(entry.type);
  if (type == nullptr || type->needs_scales != has_scales) {
    return fail("{} is of type {}; supported are F32, F16 and BF16, or I8 and U8 with {}_scale",
                name, printable(entry.type.substr(0, 20)), name);
  }
  std::vector<std::size_t> held = entry.shape;
  if (type->storage == Storage::kInt4 && !held.empty()) held.back() *= 2;
  if (held != shape || entry.bytes.empty()) {
    return fail("{} has shape [{}], but config.json implies [{}]", name, fmt::join(held, ", "),
                fmt::join(shape, ", "));
  }
  Tensor tensor{.name = name,
                .rows = shape.size() > 1 ? shape.front() : 1,
                .columns = shape.size() > 2 ? shape[1] * shape[2] : shape.back(),
                .storage = type->storage,
                .bytes = entry.bytes};
  if (!has_scales) return tensor;

  const auto& [scale_type_name, scale_shape, scale_bytes] = scales->second;
  const Type* const scale_type = type_named(scale_type_name);
  if (scale_type == nullptr || scale_type->needs_scales || scale_shape.size() != 2 ||
      scale_shape[0] != tensor.rows || scale_shape[1] == 0 ||
      tensor.columns % scale_shape[1] != 0) {
    return fail("{}_scale must hold floats, in {} rows whose length divides {}", name, tensor.rows,
                tensor.columns);
  }
  tensor.groups = scale_shape[1];
  tensor.scale_storage = scale_type->storage;
  tensor.scales = scale_bytes;
  return tensor;
}

}  // namespace ecluse::inference
