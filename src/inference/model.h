#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/files.h"
#include "inference/tokenizer.h"

namespace ecluse::inference {

// The three files of a Hugging Face folder.
struct ModelFiles {
  static Result<ModelFiles> map(const fs::path& folder);

  // Gives back the memory of bytes that have been read. They stay readable.
  void release(std::string_view bytes) const;

  std::string folder;  // For errors.
  std::string_view config;
  std::string_view weights;
  std::string_view tokenizer;
  std::shared_ptr<const void> owner;  // Keeps the bytes, unless they are the program's own.
  bool mapped = false;  // Whether they are pages of files, which can be dropped and read again.
};

// What the processor lacks is replaced by f32.
enum class Precision : std::uint8_t { kF32, kBf16, kInt8 };

struct Options {
  Precision precision = Precision::kBf16;
  std::size_t memory_bytes = 2048 * kMiB;  // A model that needs more is refused.
};

// A classifier of sequences or of tokens. Many threads may use one at once, each for its own input.
class Model {
 public:
  static Result<std::unique_ptr<Model>> load(ModelFiles files, const Options& options);
  virtual ~Model() = default;

  [[nodiscard]] virtual const Tokenizer& tokenizer() const = 0;
  [[nodiscard]] virtual std::span<const std::string> labels() const = 0;
  [[nodiscard]] virtual bool labels_each_token() const = 0;
  // In tokens, the opening and closing ones included.
  [[nodiscard]] virtual std::size_t longest_input() const = 0;

  // One forward pass on the calling thread. `ids` includes the opening and closing tokens. Gives a
  // logit for each label, or a row of them for each token.
  virtual Result<std::vector<float>> logits(std::span<const TokenId> ids) const = 0;
};

}  // namespace ecluse::inference
