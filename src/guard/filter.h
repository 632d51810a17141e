#pragma once

#include <bit>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "config/locations.h"
#include "config/settings.h"
#include "guard/known_files.h"
#include "secrets/stream_masker.h"

namespace ecluse::guard {

// Masks a stream of logs or test output as the guard would for the model, known values included.
// UTF-16 with a byte-order mark comes out as UTF-8.
class Filter {
 public:
  using ProblemListener = std::function<void(std::string_view)>;

  static Result<std::unique_ptr<Filter>> open(const config::Locations& locations,
                                              const config::Settings& settings,
                                              const Environment& environment,
                                              ProblemListener listener);

  void learn_key(std::string_view name, std::string_view value) { masker_->learn_key(name, value); }
  Result<> feed(std::string_view bytes, std::string& out);
  Result<> release_unfinished_line(std::string& out) {
    return stream_.release_unfinished_line(out);
  }
  Result<> finish(std::string& out);

 private:
  Filter(const config::Locations& locations, std::unique_ptr<secrets::Masker> masker,
         ProblemListener listener);
  Result<> feed_text(std::string_view text, std::string& out);

  std::unique_ptr<secrets::Masker> masker_;
  paths::ProtectedFiles files_;
  KnownFiles known_files_;
  secrets::StreamMasker stream_;
  ProblemListener listener_;
  bool encoding_known_ = false;
  std::optional<std::endian> utf16_;
  std::string undecoded_;
};

}  // namespace ecluse::guard
