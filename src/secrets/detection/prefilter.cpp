#include "secrets/detection/prefilter.h"

#include <hs_runtime.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

namespace ecluse::secrets::detection {
namespace {

constexpr std::size_t kLongestKeyword = 128;

// Never freed: other threads may still scan while the process exits.
const hs_database_t* database() {
  static const hs_database_t* const kLoaded = [] {
    const std::string_view bytes = serialized_prefilter();
    hs_database_t* loaded = nullptr;
    hs_deserialize_database(bytes.data(), bytes.size(), &loaded);
    return loaded;
  }();
  return kLoaded;
}

hs_scratch_t* scratch() {
  thread_local const std::unique_ptr<hs_scratch_t, decltype(&hs_free_scratch)> kScratch = [] {
    hs_scratch_t* made = nullptr;
    hs_alloc_scratch(database(), &made);
    return std::unique_ptr<hs_scratch_t, decltype(&hs_free_scratch)>(made, hs_free_scratch);
  }();
  return kScratch.get();
}

struct Search {
  std::span<const Keyword> keywords;
  std::size_t offset;
  std::size_t window_begin;
  std::vector<Hit>* hits;
};

int on_match(unsigned id, unsigned long long /*from*/, unsigned long long to, unsigned /*flags*/,
             void* context) {
  const auto& search = *static_cast<Search*>(context);
  const std::size_t end = search.offset + to;
  const Keyword keyword = search.keywords[id];
  if (end > search.window_begin) search.hits->push_back({{end - keyword.size, end}, keyword});
  return 0;
}

}  // namespace

Result<> load_prefilter() {
  if (__builtin_cpu_supports("sse4.2") && database() != nullptr) return {};
  return fail("secret detection needs a processor with SSE4.2");
}

void find_keywords(std::string_view text, Span window, std::vector<Hit>& hits) {
  hits.clear();
  const std::size_t offset = window.begin - std::min(window.begin, kLongestKeyword);
  Search search{builtin_keywords(), offset, window.begin, &hits};
  // Only a lack of memory fails here, and text that was not scanned must never pass for clean.
  if (hs_scan(database(), text.data() + offset, window.end - offset, 0, scratch(), on_match,
              &search) != HS_SUCCESS) {
    std::abort();
  }
}

}  // namespace ecluse::secrets::detection
