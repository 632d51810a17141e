#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "config/locations.h"
#include "http/client.h"
#include "models/job.h"

namespace ecluse::models {

struct OfferedFile {
  std::string name;
  std::uint64_t size = 0;
  // In hex: the SHA-256, or for a small file the SHA-1 that git gives it.
  std::string checksum;
};

struct Offer {
  std::string revision;
  std::vector<OfferedFile> files;
};

// The Hugging Face hub, or the mirror in HF_ENDPOINT. The person's token goes to that host alone.
class Hub {
 public:
  static Result<Hub> open(const config::Locations& locations);

  // The files of the model's latest revision.
  Result<Offer> describe(std::string_view id, const Job& job);

  // Gives `take` the bytes from `offset` on, or from the start if the server cannot skip.
  using Take = std::function<Result<>(std::uint64_t offset, std::string_view bytes)>;
  Result<> download(std::string_view id, std::string_view revision, std::string_view file,
                    std::uint64_t offset, const Job& job, const Take& take);

 private:
  struct Reply {
    std::unique_ptr<http::Transfer> transfer;
    http::Headers headers;  // Those of each answer on the way, the first one's first.
  };

  Hub() = default;
  Result<Reply> request(std::string_view id, std::string_view revision, std::string_view file,
                        http::RequestHead head, const Job& job);
  [[nodiscard]] Error explain(std::string_view id, std::string_view file,
                              const http::ResponseHead& refusal) const;

  std::string endpoint_;
  std::string token_;
  std::unique_ptr<http::Client> client_;
};

}  // namespace ecluse::models
