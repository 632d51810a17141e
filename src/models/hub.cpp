#include "models/hub.h"

#include <algorithm>
#include <charconv>
#include <chrono>
#include <thread>

#include "base/process.h"
#include "base/text.h"
#include "base/utf16.h"
#include "http/retry_after.h"
#include "models/store.h"

namespace ecluse::models {
namespace {

using http::find_header;
using Event = http::Transfer::Event;

constexpr int kMostRedirects = 8;
constexpr std::chrono::milliseconds kTick{100};
constexpr std::chrono::seconds kLongestSilence{60};
constexpr std::uint64_t kLargestFile = 16'384 * kMiB;
constexpr int kMostTries = 5;
constexpr std::chrono::seconds kLongestPause{60};

// These read the variables as the hub's own tools do.
bool is_switched_on(const char* variable) {
  const std::string value = lowercase(environment_variable(variable).value_or(""));
  return value == "1" || value == "on" || value == "yes" || value == "true";
}

std::string find_token(const config::Locations& locations) {
  if (is_switched_on("HF_HUB_DISABLE_IMPLICIT_TOKEN")) return {};
  for (const char* variable : {"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"}) {
    if (const auto token = environment_variable(variable)) return std::string(trim(*token));
  }
  const auto path_in = [&](const char* variable, const fs::path& otherwise) {
    const std::string path = environment_variable(variable).value_or(otherwise);
    return path.starts_with("~/") ? locations.home / path.substr(2) : fs::path(path);
  };
  const fs::path cache = path_in("XDG_CACHE_HOME", locations.home / ".cache");
  const fs::path file =
      path_in("HF_TOKEN_PATH", path_in("HF_HOME", cache / "huggingface") / "token");
  return std::string(trim(without_byte_order_mark(read_file(file, kMiB).value_or(""))));
}

// A mirror may be silent while it fetches a file for the first time.
std::chrono::seconds longest_silence() {
  const std::string given = environment_variable("HF_HUB_DOWNLOAD_TIMEOUT").value_or("");
  int seconds = 0;
  std::from_chars(given.data(), given.data() + given.size(), seconds);
  return std::max(std::chrono::seconds(seconds), kLongestSilence);
}

bool is_busy(int status) {
  return status == 408 || status == 429 || status == 500 || (status >= 502 && status <= 504);
}

Result<> rest(std::chrono::seconds length, const Job& job) {
  for (auto left = length / kTick; left > 0 && !job.is_cancelled(); --left) {
    std::this_thread::sleep_for(kTick);
  }
  return job.go_on();
}

// Scheme, host and port.
std::string_view origin_of(std::string_view url) {
  return url.substr(0, url.find_first_of("/?#", url.find("//") + 2));
}

std::string follow(std::string_view url, std::string_view location) {
  if (location.starts_with("http://") || location.starts_with("https://")) {
    return std::string(location);
  }
  const std::size_t kept = location.starts_with("//")  ? url.find("//")
                           : location.starts_with('/') ? origin_of(url).size()
                                                       : url.rfind('/', url.find('?')) + 1;
  return std::string(url.substr(0, kept)).append(location);
}

Result<Event> next_event(http::Transfer& transfer, const Job& job) {
  static const std::chrono::seconds kPatience = longest_silence();
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (std::chrono::steady_clock::now() < deadline) {
    ECLUSE_TRY(job.go_on());
    ECLUSE_ASSIGN(const Event event, transfer.next(kTick));
    if (event != Event::kIdle) return event;
  }
  return fail("the hub sent nothing for {} seconds", kPatience.count());
}

bool is_hex(std::string_view text, std::size_t size) {
  return text.size() == size && std::ranges::all_of(text, [](char c) { return hex_value(c) >= 0; });
}

// A large file lies on another host, and the hub's redirect to it tells its size and checksum.
Result<OfferedFile> read_offer(std::string_view name, const http::Headers& all,
                               const http::Headers& last) {
  const auto header = [&](std::string_view linked, std::string_view own) {
    return find_header(all, linked).value_or(find_header(last, own).value_or(""));
  };
  const std::string_view size = header("x-linked-size", "content-length");
  const auto quoted = split(header("x-linked-etag", "etag"), '"');
  OfferedFile file{.name = std::string(name), .checksum = lowercase(quoted[quoted.size() / 2])};
  std::from_chars(size.begin(), size.end(), file.size);
  if (file.size == 0 || !(is_hex(file.checksum, 64) || is_hex(file.checksum, 40))) {
    return fail("the hub gave no size and checksum for {}, so it could not be verified", name);
  }
  if (file.size > kLargestFile) {
    return fail("{} is larger than the limit of {} MiB", name, kLargestFile / kMiB);
  }
  return file;
}

}  // namespace

Result<Hub> Hub::open(const config::Locations& locations) {
  if (is_switched_on("HF_HUB_OFFLINE"))
    return fail("HF_HUB_OFFLINE is set, so nothing is downloaded");
  Hub hub;
  hub.endpoint_ = environment_variable("HF_ENDPOINT").value_or("https://huggingface.co");
  if (!hub.endpoint_.starts_with("https://") && !hub.endpoint_.starts_with("http://")) {
    return fail("HF_ENDPOINT must start with https:// or http://");
  }
  if (hub.endpoint_.ends_with('/')) hub.endpoint_.pop_back();
  hub.token_ = find_token(locations);
  ECLUSE_ASSIGN(hub.client_, http::Client::create());
  return hub;
}

Error Hub::explain(std::string_view id, std::string_view file,
                   const http::ResponseHead& refusal) const {
  const std::string_view code = find_header(refusal.headers, "x-error-code").value_or("");
  const CatalogueEntry* entry = in_catalogue(id);
  const bool is_gated = code == "GatedRepo" || (entry != nullptr && entry->gated);
  const bool is_denied = refusal.status == 401 || refusal.status == 403;
  const std::string_view about_token =
      token_.empty() ? "put a token of yours in HF_TOKEN, or run `hf auth login`"
                     : "check that your token is valid, is that account's, and may read it";
  std::string why = "try again later";
  if (const auto pause = http::retry_after(refusal.headers); refusal.status == 429) {
    why = fmt::format("it limits how often it is asked. Try again {}{}",
                      pause.count() > 0 ? fmt::format("in {} seconds", pause.count()) : "later",
                      token_.empty() ? ", or put a token in HF_TOKEN, which raises the limit" : "");
  } else if (is_denied && is_gated) {
    why = fmt::format(
        "it is gated. Accept its licence on its page at the hub, wait for the "
        "approval, and {}",
        about_token);
  } else if (is_denied) {
    why = fmt::format("check the name, and that a mirror serves it. If it is private, {}",
                      about_token);
  } else if (code == "EntryNotFound" || (refusal.status == 404 && file != kModelFiles[0])) {
    why = fmt::format("it has no {}, which ecluse needs", file);
  } else if (refusal.status == 404) {
    why = "there is no model of that name";
  }
  return {fmt::format("the hub answered {} for {}: {}", refusal.status, id, why)};
}

Result<Hub::Reply> Hub::request(std::string_view id, std::string_view revision,
                                std::string_view file, http::RequestHead head, const Job& job) {
  head.target = fmt::format("{}/{}/resolve/{}/{}", endpoint_, id, revision, file);
  head.headers.push_back({"Accept-Encoding", "identity"});
  head.headers.push_back({"User-Agent", "ecluse"});
  if (!token_.empty()) head.headers.push_back({"Authorization", "Bearer " + token_});
  Reply reply;
  for (int redirects = 0, tries = 1; redirects <= kMostRedirects;) {
    ECLUSE_ASSIGN(reply.transfer, client_->send(head, {}, -1));
    ECLUSE_TRY(next_event(*reply.transfer, job));
    const http::ResponseHead& answer = reply.transfer->head();
    const auto pause =
        std::max(http::retry_after(answer.headers), std::chrono::seconds(1 << (tries - 1)));
    if (is_busy(answer.status) && tries++ < kMostTries && pause <= kLongestPause) {
      ECLUSE_TRY(rest(pause, job));
      continue;
    }
    std::ranges::copy(answer.headers, std::back_inserter(reply.headers));
    const auto location = find_header(answer.headers, "location");
    if (answer.status == 200 || answer.status == 206) return reply;
    if (answer.status / 100 != 3 || !location) {
      // A mirror may hand over to the hub itself, whose refusals have a code.
      if (origin_of(head.target) == origin_of(endpoint_) ||
          find_header(answer.headers, "x-error-code")) {
        return tl::unexpected(explain(id, file, answer));
      }
      return fail(
          "{}, where the hub keeps {}, answered {}. If a proxy stands in between, allow that host",
          printable(origin_of(head.target)), file, answer.status);
    }
    ++redirects;
    if (head.method == "HEAD" && find_header(answer.headers, "x-linked-size")) return reply;
    head.target = follow(head.target, *location);
    if (origin_of(head.target) != origin_of(endpoint_)) {
      std::erase_if(head.headers, [](const auto& each) { return each.name == "Authorization"; });
    }
  }
  return fail("the hub redirected more than {} times for {}", kMostRedirects, id);
}

Result<Offer> Hub::describe(std::string_view id, const Job& job) {
  Offer offer{.revision = "main"};
  for (const std::string_view name : kModelFiles) {
    ECLUSE_ASSIGN(const Reply reply, request(id, offer.revision, name, {.method = "HEAD"}, job));
    ECLUSE_ASSIGN(OfferedFile file,
                  read_offer(name, reply.headers, reply.transfer->head().headers));
    offer.files.push_back(std::move(file));
    const std::string_view commit = find_header(reply.headers, "x-repo-commit").value_or("");
    if (is_hex(commit, 40)) offer.revision = commit;
  }
  return offer;
}

Result<> Hub::download(std::string_view id, std::string_view revision, std::string_view file,
                       std::uint64_t offset, const Job& job, const Take& take) {
  http::RequestHead head{.method = "GET"};
  if (offset > 0) head.headers.push_back({"Range", fmt::format("bytes={}-", offset)});
  ECLUSE_ASSIGN(const Reply reply, request(id, revision, file, std::move(head), job));
  // A cache may start earlier than it was asked to.
  const std::string_view range =
      find_header(reply.transfer->head().headers, "content-range").value_or("");
  const std::uint64_t asked = offset;
  if (reply.transfer->head().status != 206) {
    offset = 0;
  } else if (range.starts_with("bytes ")) {
    std::from_chars(range.begin() + range.find(' ') + 1, range.end(), offset);
  }
  if (offset > asked) return fail("the hub skipped a part of {}", file);
  while (true) {
    ECLUSE_ASSIGN(const Event event, next_event(*reply.transfer, job));
    if (event != Event::kData) return {};
    ECLUSE_TRY(take(offset, reply.transfer->data()));
    offset += reply.transfer->data().size();
  }
}

}  // namespace ecluse::models
