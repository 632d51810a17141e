#include "inference/model.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "inference/pass.h"

namespace ecluse::inference {
namespace {

// For Result::map_error.
auto in_file(const ModelFiles& files, std::string_view name) {
  return [&files, name](const Error& error) {
    return Error{fmt::format("{}: {}", (fs::path(files.folder) / name).string(), error.message)};
  };
}

class Encoder final : public Model {
 public:
  Encoder(ModelFiles files, std::unique_ptr<Tokenizer> tokenizer, Network network)
      : files_(std::move(files)), tokenizer_(std::move(tokenizer)), network_(std::move(network)) {}

  [[nodiscard]] const Tokenizer& tokenizer() const override { return *tokenizer_; }
  [[nodiscard]] std::span<const std::string> labels() const override {
    return network_.model.labels;
  }
  [[nodiscard]] bool labels_each_token() const override {
    return network_.model.pooling == Pooling::kNone;
  }
  [[nodiscard]] std::size_t longest_input() const override { return network_.model.longest_input; }

  Result<std::vector<float>> logits(std::span<const TokenId> ids) const override {
    if (ids.empty() || ids.size() > longest_input()) {
      return fail("{}: the model takes 1 to {} tokens, not {}", files_.folder, longest_input(),
                  ids.size());
    }
    if (std::ranges::any_of(ids, [&](std::size_t id) { return id >= network_.model.vocabulary; })) {
      return fail("{}: a token is outside the model's vocabulary", files_.folder);
    }
    std::unique_ptr<Pass> pass = borrow_pass();
    auto result = pass->run(ids).map_error(in_file(files_, "model.safetensors"));
    const std::lock_guard lock(mutex_);
    idle_passes_.push_back(std::move(pass));
    pass_returned_.notify_one();
    return result;
  }

 private:
  // Each holds megabytes, and more of them than processors would gain nothing.
  std::unique_ptr<Pass> borrow_pass() const {
    std::unique_lock lock(mutex_);
    if (idle_passes_.empty() && passes_left_ > 0) {
      --passes_left_;
      return std::make_unique<Pass>(network_);
    }
    pass_returned_.wait(lock, [&] { return !idle_passes_.empty(); });
    std::unique_ptr<Pass> pass = std::move(idle_passes_.back());
    idle_passes_.pop_back();
    return pass;
  }

  ModelFiles files_;
  std::unique_ptr<Tokenizer> tokenizer_;
  Network network_;
  mutable std::mutex mutex_;
  mutable std::condition_variable pass_returned_;
  mutable unsigned passes_left_ = std::max(8U, std::thread::hardware_concurrency());
  mutable std::vector<std::unique_ptr<Pass>> idle_passes_;
};

Result<> check_fit(const Tokenizer& tokenizer, const Architecture& model) {
  if (static_cast<std::size_t>(tokenizer.largest_id()) >= model.vocabulary) {
    return fail("its ids go up to {}, but the model's vocabulary has only {} tokens",
                tokenizer.largest_id(), model.vocabulary);
  }
  if (tokenizer.opening().size() + tokenizer.closing().size() >= model.longest_input) {
    return fail("its special tokens fill the model's longest input, of {}", model.longest_input);
  }
  return {};
}

}  // namespace

Result<std::unique_ptr<Model>> Model::load(ModelFiles files, const Options& options) {
  ECLUSE_ASSIGN(auto architecture,
                Architecture::parse(files.config).map_error(in_file(files, "config.json")));
  ECLUSE_ASSIGN(auto tokenizer,
                Tokenizer::parse(files.tokenizer).map_error(in_file(files, "tokenizer.json")));
  files.release(files.tokenizer);
  ECLUSE_TRY(check_fit(*tokenizer, architecture).map_error(in_file(files, "tokenizer.json")));
  ECLUSE_ASSIGN(const Processor processor, Processor::find());
  ECLUSE_ASSIGN(auto network, Network::load(std::move(architecture), processor, files, options)
                                  .map_error(in_file(files, "model.safetensors")));
  return std::make_unique<Encoder>(std::move(files), std::move(tokenizer), std::move(network));
}

}  // namespace ecluse::inference
