#include "http/client.h"

#include <sys/epoll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <system_error>

#include "base/files.h"
#include "base/text.h"
#include "http/curl.h"
#include "http/route.h"
#include "http/socket.h"

namespace ecluse::http {
namespace {

constexpr long kConnectSeconds = 10;
constexpr long kReceiveSize = 64L * 1024;
constexpr long kSendSize = 256L * 1024;
constexpr std::size_t kMostIdleLines = 32;
// Nothing is read until the caller has taken what came before, so only decompression gets here.
constexpr std::size_t kMostBuffered = 64 * kMiB;

// What one transfer at a time needs. Its open connections stay with it between transfers.
struct Line {
  explicit Line(const Curl& curl)
      : multi(curl.multi_init(), curl.multi_cleanup), easy(curl.easy_init(), curl.easy_cleanup) {}

  std::unique_ptr<CURLM, decltype(Curl::multi_cleanup)> multi;
  std::unique_ptr<CURL, decltype(Curl::easy_cleanup)> easy;
  // libcurl can watch a descriptor for input but not for a hang-up; this turns one into the other.
  Fd hang_ups{::epoll_create1(EPOLL_CLOEXEC)};
};

class LinePool {
 public:
  std::unique_ptr<Line> take(const Curl& curl) {
    const std::scoped_lock lock(mutex_);
    if (idle_.empty()) return std::make_unique<Line>(curl);
    auto line = std::move(idle_.back());
    idle_.pop_back();
    return line;
  }

  void give_back(std::unique_ptr<Line> line) {
    const std::scoped_lock lock(mutex_);
    if (idle_.size() < kMostIdleLines) idle_.push_back(std::move(line));
  }

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<Line>> idle_;
};

curl_socket_t open_socket(void* /*unused*/, curlsocktype /*purpose*/, curl_sockaddr* address) {
  return ::socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

class CurlTransfer final : public Transfer {
 public:
  CurlTransfer(const Curl& curl, LinePool& pool, const Trust& trust, Route route,
               int watched_socket)
      : curl_(curl),
        pool_(pool),
        trust_(trust),
        route_(std::move(route)),
        watched_socket_(watched_socket),
        line_(pool.take(curl)) {}

  ~CurlTransfer() override {
    if (is_usable()) {
      curl_.multi_remove_handle(line_->multi.get(), line_->easy.get());
      curl_.easy_reset(line_->easy.get());
      ::epoll_ctl(line_->hang_ups.get(), EPOLL_CTL_DEL, watched_socket_, nullptr);
      pool_.give_back(std::move(line_));
    }
    curl_.slist_free_all(header_lines_);
  }

  Result<> begin(const RequestHead& head, std::string_view body) {
    epoll_event hang_up{.events = EPOLLRDHUP};
    if (!is_usable() || (watched_socket_ >= 0 && ::epoll_ctl(line_->hang_ups.get(), EPOLL_CTL_ADD,
                                                             watched_socket_, &hang_up) != 0)) {
      return fail_errno("start a request to", route_.name);
    }
    ECLUSE_TRY(set_headers(head.headers));
    ECLUSE_TRY(set_request(head, body));
    set_connection();
    if (route_.secure) set_trust();
    set(CURLOPT_ERRORBUFFER, detail_.data());
    set(CURLOPT_HEADERFUNCTION, &deliver<&CurlTransfer::on_header_line>);
    set(CURLOPT_HEADERDATA, this);
    set(CURLOPT_WRITEFUNCTION, &deliver<&CurlTransfer::on_data>);
    set(CURLOPT_WRITEDATA, this);
    if (refused_option_ != CURLE_OK) return failure(curl_.easy_strerror(refused_option_));
    return check(curl_.multi_add_handle(line_->multi.get(), line_->easy.get()));
  }

  Result<Event> next(std::chrono::milliseconds patience) override {
    const auto deadline =
        Clock::now() + std::min<std::chrono::milliseconds>(patience, std::chrono::hours(24));
    if (std::exchange(data_given_, false)) data_.clear();
    for (bool first = true;; first = false) {
      if (head_done_ && !std::exchange(head_given_, true)) return Event::kHead;
      if (!data_.empty()) {
        data_given_ = true;
        return Event::kData;
      }
      if (outcome_ == CURLE_OK && head_done_) return Event::kEnd;
      if (outcome_) return failure(cause(*outcome_));
      if (!first && Clock::now() >= deadline) return Event::kIdle;

      curl_waitfd hang_up{line_->hang_ups.get(), CURL_WAIT_POLLIN, 0};
      ECLUSE_TRY(check(curl_.multi_poll(line_->multi.get(), &hang_up, 1,
                                        milliseconds_until(deadline), nullptr)));
      if (hang_up.revents != 0) return Event::kAbandoned;
      ECLUSE_TRY(perform());
    }
  }

  [[nodiscard]] const ResponseHead& head() const override { return head_; }
  [[nodiscard]] std::string_view data() const override { return data_; }
  [[nodiscard]] bool may_work_again() const override {
    constexpr std::array kPassing{CURLE_COULDNT_RESOLVE_PROXY,
                                  CURLE_COULDNT_RESOLVE_HOST,
                                  CURLE_COULDNT_CONNECT,
                                  CURLE_OPERATION_TIMEDOUT,
                                  CURLE_SSL_CONNECT_ERROR,
                                  CURLE_SEND_ERROR,
                                  CURLE_RECV_ERROR,
                                  CURLE_GOT_NOTHING,
                                  CURLE_PARTIAL_FILE};
    // Nothing listens there, which the person had better hear at once.
    return std::ranges::find(kPassing, outcome_) != kPassing.end() &&
           system_error() != ECONNREFUSED;
  }

 private:
  [[nodiscard]] bool is_usable() const { return line_->multi && line_->easy && line_->hang_ups; }

  template <typename Value>
  void set(CURLoption option, Value value) {
    const CURLcode code = curl_.easy_setopt(line_->easy.get(), option, value);
    if (code != CURLE_OK) refused_option_ = code;
  }

  Result<> set_headers(const Headers& headers) {
    std::vector<std::string> lines;
    for (const auto& [name, value] : headers) {
      if (!is_token(name) || !is_header_value(value)) return failure("a header is malformed");
      // To libcurl, "Name;" is an empty header, and "Name:" turns off one of its own.
      if (!is_framing_header(name))
        lines.push_back(name + (trim(value).empty() ? ";" : ": " + value));
    }
    for (const std::string name : {"Accept", "Content-Type", "Expect"}) {
      if (!find_header(headers, name)) lines.push_back(name + ":");
    }
    for (const std::string& line : lines) {
      curl_slist* const longer = curl_.slist_append(header_lines_, line.c_str());
      if (longer == nullptr) return failure("out of memory");
      header_lines_ = longer;
    }
    set(CURLOPT_HTTPHEADER, header_lines_);
    return {};
  }

  Result<> set_request(const RequestHead& head, std::string_view body) {
    if (!is_token(head.method)) return failure("the method is malformed");
    set(CURLOPT_URL, head.target.c_str());
    set(CURLOPT_PATH_AS_IS, 1L);
    set(CURLOPT_CUSTOMREQUEST, head.method.c_str());
    set(CURLOPT_ACCEPT_ENCODING, "");  // All that this libcurl can decode.
    if (head.method == "HEAD") {
      set(CURLOPT_NOBODY, 1L);
    } else if (!body.empty() || head.method == "POST" || head.method == "PUT" ||
               head.method == "PATCH") {
      set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
      set(CURLOPT_POSTFIELDS, body.empty() ? "" : body.data());
    }
    return {};
  }

  void set_connection() {
    // A narrow HTTP/2 window makes a large upload many times slower.
    set(CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_QUICK_EXIT, 1L);  // Cancelling does not wait for a stalled name lookup.
    set(CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
    set(CURLOPT_TCP_KEEPALIVE, 1L);
    set(CURLOPT_BUFFERSIZE, kReceiveSize);
    set(CURLOPT_UPLOAD_BUFFERSIZE, kSendSize);
    set(CURLOPT_OPENSOCKETFUNCTION, &open_socket);
    set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    if (route_.proxy) set(CURLOPT_PROXY, route_.proxy->c_str());
  }

  void set_trust() {
    if (trust_.folder) {
      for (const auto option : {CURLOPT_CAPATH, CURLOPT_PROXY_CAPATH})
        set(option, trust_.folder->c_str());
    }
    if (trust_.certificates) {
      curl_blob blob{const_cast<char*>(trust_.certificates->data()), trust_.certificates->size(),
                     CURL_BLOB_NOCOPY};
      for (const auto option : {CURLOPT_CAINFO_BLOB, CURLOPT_PROXY_CAINFO_BLOB}) set(option, &blob);
    } else if (trust_.file) {
      for (const auto option : {CURLOPT_CAINFO, CURLOPT_PROXY_CAINFO})
        set(option, trust_.file->c_str());
    }
  }

  template <bool (CurlTransfer::*kTake)(std::string_view)>
  static std::size_t deliver(char* bytes, std::size_t /*one*/, std::size_t size, void* self) {
    return (static_cast<CurlTransfer*>(self)->*kTake)({bytes, size}) ? size : CURL_WRITEFUNC_ERROR;
  }

  bool on_header_line(std::string_view line) {
    if (head_done_) return true;  // A trailer.
    if (trim(line).empty()) {
      long status = 0;
      curl_.easy_getinfo(line_->easy.get(), CURLINFO_RESPONSE_CODE, &status);
      head_.status = static_cast<int>(status);
      head_done_ = status >= 200;
    } else if (line.starts_with("HTTP/")) {
      head_.headers.clear();
    } else if (is_space(line[0]) && !head_.headers.empty()) {
      head_.headers.back().value.append(" ").append(trim(line));
    } else if (const auto colon = line.find(':'); colon != std::string_view::npos) {
      head_.headers.push_back(
          {std::string(line.substr(0, colon)), std::string(trim(line.substr(colon + 1)))});
    }
    return true;
  }

  bool on_data(std::string_view bytes) {
    if (!head_done_ || data_.size() + bytes.size() > kMostBuffered) return false;
    data_ += bytes;
    return true;
  }

  Result<> perform() {
    int count = 0;
    ECLUSE_TRY(check(curl_.multi_perform(line_->multi.get(), &count)));
    if (const CURLMsg* done = curl_.multi_info_read(line_->multi.get(), &count))
      outcome_ = done->data.result;
    return {};
  }

  [[nodiscard]] int system_error() const {
    long number = 0;
    curl_.easy_getinfo(line_->easy.get(), CURLINFO_OS_ERRNO, &number);
    return static_cast<int>(number);
  }

  [[nodiscard]] std::string cause(CURLcode code) const {
    if (code == CURLE_OK || code == CURLE_WRITE_ERROR) {
      return head_done_ ? fmt::format("a piece of the reply decompresses to more than {} MiB",
                                      kMostBuffered / kMiB)
                        : "the reply has no complete HTTP head";
    }
    // libcurl's own account is the better one, but it may quote a proxy's URL, password and all.
    const std::string_view detail = detail_.data();
    const bool quotable = !detail.empty() && detail.find_first_of("@?") == std::string_view::npos;
    std::string text = printable(quotable ? detail : curl_.easy_strerror(code));
    if (code == CURLE_COULDNT_CONNECT && system_error() != 0) {
      text += fmt::format(" ({})", std::generic_category().message(system_error()));
    }
    if (code == CURLE_PARTIAL_FILE) text = "the reply is truncated: " + text;
    if (code == CURLE_PEER_FAILED_VERIFICATION) {
      text += "; " + trust_.ignored
                         .value_or(Error{
                             "to trust a private authority, name its certificate in SSL_CERT_FILE"})
                         .message;
    }
    return text;
  }

  [[nodiscard]] tl::unexpected<Error> failure(std::string_view cause) const {
    return fail("the request to {} failed: {}", route_.name, cause);
  }

  [[nodiscard]] Result<> check(CURLMcode code) const {
    if (code != CURLM_OK) return failure(curl_.multi_strerror(code));
    return {};
  }

  const Curl& curl_;
  LinePool& pool_;
  const Trust& trust_;
  Route route_;
  int watched_socket_;
  std::unique_ptr<Line> line_;
  curl_slist* header_lines_ = nullptr;
  CURLcode refused_option_ = CURLE_OK;
  std::array<char, CURL_ERROR_SIZE> detail_{};

  ResponseHead head_;
  bool head_done_ = false;
  bool head_given_ = false;
  std::string data_;
  bool data_given_ = false;
  std::optional<CURLcode> outcome_;
};

class CurlClient final : public Client {
 public:
  Result<std::unique_ptr<Transfer>> send(const RequestHead& head, std::string_view body,
                                         int watched_socket) override {
    // Loading takes a fifth of a run's start, and the agent is slower to its first request.
    ECLUSE_ASSIGN(const Curl* curl, Curl::load());
    std::call_once(trust_read_, [&] { trust_ = trust_from_environment(*curl); });
    ECLUSE_ASSIGN(Route route, route_to(*curl, head.target));
    auto transfer =
        std::make_unique<CurlTransfer>(*curl, pool_, trust_, std::move(route), watched_socket);
    ECLUSE_TRY(transfer->begin(head, body));
    return transfer;
  }

 private:
  std::once_flag trust_read_;
  Trust trust_;
  LinePool pool_;
};

}  // namespace

Result<std::unique_ptr<Client>> Client::create() { return std::make_unique<CurlClient>(); }

}  // namespace ecluse::http
