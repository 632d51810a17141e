#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "inference/model.h"

namespace ecluse::inference {
namespace {

class Mappings {
 public:
  Mappings() = default;
  Mappings(const Mappings&) = delete;
  ~Mappings() {
    for (const std::string_view bytes : all_)
      ::munmap(const_cast<char*>(bytes.data()), bytes.size());
  }

  Result<std::string_view> add(const fs::path& path, std::size_t limit) {
    const Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    struct stat status{};
    if (!file || ::fstat(file.get(), &status) != 0) return fail_errno("read", path.string());
    const auto size = static_cast<std::size_t>(status.st_size);
    if (!S_ISREG(status.st_mode)) return fail("{}: not a regular file", path.string());
    if (size == 0) return fail("{}: the file is empty", path.string());
    if (size > limit)
      return fail("{}: larger than the limit of {} MiB", path.string(), limit / kMiB);
    void* const start = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
    if (start == MAP_FAILED) return fail_errno("map", path.string());
    const std::string_view bytes = all_.emplace_back(static_cast<const char*>(start), size);
    if (bytes.starts_with("version https://git-lfs")) {
      return fail("{}: a Git LFS pointer, not the file itself; run `git lfs pull`", path.string());
    }
    return bytes;
  }

 private:
  std::vector<std::string_view> all_;
};

// Explains a folder that holds the model in another form.
Result<> check_form(const fs::path& folder) {
  constexpr struct {
    std::string_view wanted, found, fix;
  } kOtherForms[] = {
      {"model.safetensors", "model.safetensors.index.json", "save the model as one file"},
      {"model.safetensors", "pytorch_model.bin", "save the model again with transformers"},
      {"model.safetensors", "model.onnx", "download the safetensors weights"},
      {"tokenizer.json", "tokenizer_config.json", "save the tokenizer again with transformers"},
  };
  std::error_code ignored;
  for (const auto& [wanted, found, fix] : kOtherForms) {
    if (!fs::exists(folder / wanted, ignored) && fs::exists(folder / found, ignored)) {
      return fail("{} is missing, and {} is no substitute; {}", (folder / wanted).string(), found,
                  fix);
    }
  }
  return {};
}

}  // namespace

Result<ModelFiles> ModelFiles::map(const fs::path& folder) {
  ECLUSE_TRY(check_form(folder));
  const auto mappings = std::make_shared<Mappings>();
  ECLUSE_ASSIGN(const auto config, mappings->add(folder / "config.json", 4 * kMiB));
  ECLUSE_ASSIGN(const auto weights, mappings->add(folder / "model.safetensors", 16'384 * kMiB));
  ECLUSE_ASSIGN(const auto tokenizer, mappings->add(folder / "tokenizer.json", 64 * kMiB));
  return ModelFiles{.folder = folder.string(),
                    .config = config,
                    .weights = weights,
                    .tokenizer = tokenizer,
                    .owner = mappings,
                    .mapped = true};
}

void ModelFiles::release(std::string_view bytes) const {
  if (!mapped) return;
  const auto page = static_cast<std::uintptr_t>(::sysconf(_SC_PAGESIZE));
  const std::size_t before = reinterpret_cast<std::uintptr_t>(bytes.data()) % page;
  ::madvise(const_cast<char*>(bytes.data() - before), before + bytes.size(), MADV_DONTNEED);
}

}  // namespace ecluse::inference
