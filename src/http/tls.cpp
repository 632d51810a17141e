#include "http/tls.h"

#include <dlfcn.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cstring>
#include <future>

#include "base/crypto.h"
#include "http/connection.h"
#include "http/socket.h"

// clang-format off
#define ECLUSE_OPENSSL_FUNCTIONS(X)                                                              \
  X(ASN1_INTEGER_set_uint64) X(BIO_ctrl) X(BIO_free_all) X(BIO_new) X(BIO_s_mem) X(BIO_write)    \
  X(ERR_clear_error) X(ERR_get_error) X(ERR_reason_error_string)                                 \
  X(EVP_PKEY_Q_keygen) X(EVP_PKEY_free) X(EVP_sha256) X(PEM_write_bio_X509)                      \
  X(SSL_CTX_ctrl) X(SSL_CTX_free) X(SSL_CTX_new) X(SSL_CTX_set_alpn_select_cb)                   \
  X(SSL_CTX_set_num_tickets) X(SSL_CTX_set_options) X(SSL_free) X(SSL_get_error)                 \
  X(SSL_is_init_finished) X(SSL_new) X(SSL_read) X(SSL_select_next_proto)                        \
  X(SSL_set_accept_state) X(SSL_set_bio) X(SSL_shutdown) X(SSL_use_PrivateKey)                   \
  X(SSL_use_certificate) X(SSL_write) X(TLS_server_method)                                       \
  X(X509V3_EXT_nconf) X(X509V3_set_ctx) X(X509_EXTENSION_free) X(X509_NAME_add_entry_by_txt)     \
  X(X509_add_ext) X(X509_free) X(X509_get_serialNumber) X(X509_get_subject_name)                 \
  X(X509_getm_notAfter) X(X509_getm_notBefore) X(X509_gmtime_adj) X(X509_new)                    \
  X(X509_set_issuer_name) X(X509_set_pubkey) X(X509_set_version) X(X509_sign)
// clang-format on

namespace ecluse::http {
namespace {

using namespace std::chrono_literals;

// A run may be left open for weeks. A host's certificate is made for each connection.
constexpr std::chrono::seconds kAuthorityLife = 365 * 24h;
constexpr std::chrono::seconds kHostLife = 24h;
constexpr std::chrono::seconds kClockSlack = 1h;
constexpr std::size_t kPieceSize = std::size_t{128} * 1024;
constexpr ServerLimits kLimits;

// Like libcurl, it is loaded on first use, so that no other command pays for it.
struct OpenSsl {
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a name.
#define ECLUSE_DECLARE(name) decltype(&::name) name = nullptr;
  // NOLINTNEXTLINE(readability-identifier-naming): the names are OpenSSL's.
  ECLUSE_OPENSSL_FUNCTIONS(ECLUSE_DECLARE)
#undef ECLUSE_DECLARE

  static Result<OpenSsl> load() {
    void* const library = ::dlopen("libssl.so.3", RTLD_LAZY | RTLD_LOCAL);
    if (library == nullptr) return fail("cannot load OpenSSL ({}); install libssl3", ::dlerror());
    OpenSsl ssl;
    bool complete = true;
    const auto find = [&]<typename Function>(Function& function, const char* name) {
      function = reinterpret_cast<Function>(::dlsym(library, name));
      complete = complete && function != nullptr;
    };
#define ECLUSE_FIND(name) find(ssl.name, #name);
    ECLUSE_OPENSSL_FUNCTIONS(ECLUSE_FIND)
#undef ECLUSE_FIND
    if (!complete) return fail("libssl.so.3 lacks a function that OpenSSL 3.0 has");
    return ssl;
  }

  // Of this thread's first failure.
  [[nodiscard]] const char* reason() const {
    const char* text = ERR_reason_error_string(ERR_get_error());
    ERR_clear_error();
    return text != nullptr ? text : "no reason is given";
  }

  std::string_view content_of(BIO* memory) const {
    char* bytes = nullptr;
    const auto size =
        static_cast<std::size_t>(BIO_ctrl(memory, BIO_CTRL_INFO, 0, static_cast<void*>(&bytes)));
    return {bytes, size};
  }
};

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

// Carries one connection's bytes between the client, in TLS, and the HTTP server, in the clear.
// To that server it is a socket like any other, whose peer hangs up when the client does.
class Translator {
 public:
  Translator(const OpenSsl& ssl, SSL* session, int client)
      : ssl_(ssl),
        session_(session),
        client_(client),
        incoming_(ssl.BIO_new(ssl.BIO_s_mem())),
        outgoing_(ssl.BIO_new(ssl.BIO_s_mem())) {
    ssl.SSL_set_bio(session, incoming_, outgoing_);
    ssl.SSL_set_accept_state(session);
  }

  Result<> shake_hands(std::string_view received) {
    const auto deadline = Clock::now() + kLimits.read_time;
    bool open = decrypt(received);
    while (open && !is_established()) open = receive_from_client(deadline);
    if (is_established()) return {};
    return fail("{}", broken_ ? ssl_.reason() : "the program gave up on the handshake");
  }

  void run(int server) {
    while (true) {
      // While the server takes no more of a request, its response must still get out.
      const bool pending = request_.size() > 0;
      if (ended_ && !pending) ::shutdown(server, SHUT_WR);
      std::array<pollfd, 2> watched{
          {{client_, static_cast<short>(pending || ended_ ? 0 : POLLIN), 0},
           {server, static_cast<short>(pending ? POLLIN | POLLOUT : POLLIN), 0}}};
      ::poll(watched.data(), watched.size(), -1);
      if ((watched[0].revents & (POLLERR | POLLHUP)) != 0) return;
      if (watched[0].revents != 0) receive_from_client({});
      if (broken_ || !send_to_server(server)) return;
      if ((watched[1].revents & ~POLLOUT) != 0 && !receive_from_server(server)) return;
    }
  }

 private:
  [[nodiscard]] bool is_established() const { return ssl_.SSL_is_init_finished(session_) == 1; }

  bool receive_from_client(Clock::time_point deadline) {
    piece_.clear();
    const Received received = receive(client_, piece_, kPieceSize, deadline);
    ended_ = received == Received::kClosed;
    return received == Received::kBytes && decrypt(piece_.view());
  }

  bool decrypt(std::string_view bytes) {
    ssl_.BIO_write(incoming_, bytes.data(), static_cast<int>(bytes.size()));
    int count = 0;
    while ((count = ssl_.SSL_read(session_, request_.room(SSL3_RT_MAX_PLAIN_LENGTH).data(),
                                  SSL3_RT_MAX_PLAIN_LENGTH)) > 0) {
      request_.commit(static_cast<std::size_t>(count));
    }
    const int state = ssl_.SSL_get_error(session_, count);
    ended_ = state != SSL_ERROR_WANT_READ;
    broken_ = ended_ && state != SSL_ERROR_ZERO_RETURN;
    return flush() && !ended_;
  }

  bool send_to_server(int server) {
    if (request_.size() == 0) return true;
    const ssize_t sent =
        ::send(server, request_.view().data(), request_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent > 0) request_.drop_front(static_cast<std::size_t>(sent));
    if (sent < 0 && errno == EPIPE) request_.clear();
    return sent >= 0 || errno == EAGAIN || errno == EPIPE;
  }

  bool receive_from_server(int server) {
    piece_.clear();
    if (receive(server, piece_, kPieceSize, {}) == Received::kClosed) {
      ssl_.SSL_shutdown(session_);
      flush();
      ::shutdown(server, SHUT_RDWR);
      linger_before_close(client_);
      return false;
    }
    ssl_.SSL_write(session_, piece_.view().data(), static_cast<int>(piece_.size()));
    return flush();
  }

  bool flush() {
    const bool sent = send_all(client_, {ssl_.content_of(outgoing_)}, kLimits.idle_time);
    ssl_.BIO_ctrl(outgoing_, BIO_CTRL_RESET, 0, nullptr);
    return sent;
  }

  const OpenSsl& ssl_;
  SSL* session_;
  int client_;
  BIO* incoming_;  // The session owns both.
  BIO* outgoing_;
  Buffer piece_;
  Buffer request_;
  bool ended_ = false;  // The client sends no more.
  bool broken_ = false;
};

class OpenSslServer final : public TlsServer {
 public:
  explicit OpenSslServer(const OpenSsl& ssl) : ssl_(ssl) {}

  Result<> start(std::span<const std::string> domains) {
    if (!context_ || !authority_key_ || !host_key_) {
      return fail("cannot start OpenSSL: {}", ssl_.reason());
    }
    std::string limits = "critical,excluded;IP:0.0.0.0/0.0.0.0,excluded;IP:::/::";
    for (const std::string& domain : domains) limits += ",permitted;DNS:" + domain;
    ECLUSE_ASSIGN(authority_, issue("ecluse run " + to_hex(random_bytes(4)), authority_key_.get(),
                                    kAuthorityLife,
                                    {{"basicConstraints", "critical,CA:TRUE,pathlen:0"},
                                     {"keyUsage", "critical,keyCertSign"},
                                     {"nameConstraints", limits}}));
    const Owned<BIO> text(ssl_.BIO_new(ssl_.BIO_s_mem()), ssl_.BIO_free_all);
    ssl_.PEM_write_bio_X509(text.get(), authority_.get());
    authority_text_ = ssl_.content_of(text.get());

    SSL_CTX* const context = context_.get();
    ssl_.SSL_CTX_ctrl(context, SSL_CTRL_SET_MIN_PROTO_VERSION, TLS1_2_VERSION, nullptr);
    // A resumed session would skip the certificate, which is all that binds it to one host.
    ssl_.SSL_CTX_ctrl(context, SSL_CTRL_SET_SESS_CACHE_MODE, SSL_SESS_CACHE_OFF, nullptr);
    ssl_.SSL_CTX_set_num_tickets(context, 0);
    ssl_.SSL_CTX_set_options(context,
                             SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION | SSL_OP_CLEANSE_PLAINTEXT);
    ssl_.SSL_CTX_set_alpn_select_cb(context, choose_http_1, &ssl_);
    return {};
  }

  [[nodiscard]] const std::string& authority() const override { return authority_text_; }

  Result<> serve(int socket, std::string_view received, const std::string& host,
                 const Server::Handler& handler) const override {
    ECLUSE_ASSIGN(const Owned<X509> certificate, issue("ecluse", host_key_.get(), kHostLife,
                                                       {{"basicConstraints", "critical,CA:FALSE"},
                                                        {"keyUsage", "critical,digitalSignature"},
                                                        {"extendedKeyUsage", "serverAuth"},
                                                        {"authorityKeyIdentifier", "keyid"},
                                                        {"subjectAltName", "DNS:" + host}}));
    const Owned<SSL> session(ssl_.SSL_new(context_.get()), ssl_.SSL_free);
    if (!session || ssl_.SSL_use_certificate(session.get(), certificate.get()) != 1 ||
        ssl_.SSL_use_PrivateKey(session.get(), host_key_.get()) != 1) {
      return fail("{}", ssl_.reason());
    }
    Translator translator(ssl_, session.get(), socket);
    ECLUSE_TRY(translator.shake_hands(received));

    std::array<int, 2> ends{};
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
      return fail_errno("open", "a pair of sockets");
    }
    std::future<void> serving;  // It is waited for last, once our end is closed.
    const Fd ours(ends[0]);
    serving = std::async(std::launch::async, [&handler, theirs = Fd(ends[1])]() mutable {
      const Fd closed_at_the_end = std::move(theirs);
      serve_connection(closed_at_the_end.get(), handler, kLimits);
    });
    translator.run(ours.get());
    return {};
  }

 private:
  using Extensions = std::vector<std::pair<const char*, std::string>>;

  static int choose_http_1(SSL* /*session*/, const unsigned char** chosen, unsigned char* size,
                           const unsigned char* offered, unsigned offered_size, void* library) {
    constexpr std::string_view kOurs = "\x08http/1.1";
    const int outcome = static_cast<const OpenSsl*>(library)->SSL_select_next_proto(
        const_cast<unsigned char**>(chosen), size,
        reinterpret_cast<const unsigned char*>(kOurs.data()), kOurs.size(), offered, offered_size);
    return outcome == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
  }

  [[nodiscard]] Owned<EVP_PKEY> new_key() const {
    return {ssl_.EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), ssl_.EVP_PKEY_free};
  }

  // The first one that is issued is the authority's own.
  Result<Owned<X509>> issue(const std::string& name, EVP_PKEY* key, std::chrono::seconds life,
                            Extensions extensions) const {
    Owned<X509> certificate(ssl_.X509_new(), ssl_.X509_free);
    X509* const made = certificate.get();
    X509* const issuer = authority_ ? authority_.get() : made;
    std::uint64_t serial = 0;
    std::memcpy(&serial, random_bytes(sizeof serial).data(), sizeof serial);
    bool sound =
        made != nullptr && ssl_.X509_set_version(made, X509_VERSION_3) == 1 &&
        ssl_.ASN1_INTEGER_set_uint64(ssl_.X509_get_serialNumber(made), serial | 1) == 1 &&
        ssl_.X509_NAME_add_entry_by_txt(ssl_.X509_get_subject_name(made), "CN", MBSTRING_ASC,
                                        reinterpret_cast<const unsigned char*>(name.c_str()), -1,
                                        -1, 0) == 1 &&
        ssl_.X509_set_issuer_name(made, ssl_.X509_get_subject_name(issuer)) == 1 &&
        ssl_.X509_gmtime_adj(ssl_.X509_getm_notBefore(made), -kClockSlack.count()) != nullptr &&
        ssl_.X509_gmtime_adj(ssl_.X509_getm_notAfter(made), life.count()) != nullptr &&
        ssl_.X509_set_pubkey(made, key) == 1;
    X509V3_CTX context{};
    ssl_.X509V3_set_ctx(&context, issuer, made, nullptr, nullptr, 0);
    extensions.emplace_back("subjectKeyIdentifier", "hash");
    for (const auto& [kind, value] : extensions) {
      if (!sound) break;
      const Owned<X509_EXTENSION> extension(
          ssl_.X509V3_EXT_nconf(nullptr, &context, kind, value.c_str()), ssl_.X509_EXTENSION_free);
      sound = extension && ssl_.X509_add_ext(made, extension.get(), -1) == 1;
    }
    if (!sound || ssl_.X509_sign(made, authority_key_.get(), ssl_.EVP_sha256()) <= 0) {
      return fail("cannot make a certificate: {}", ssl_.reason());
    }
    return certificate;
  }

  OpenSsl ssl_;
  Owned<SSL_CTX> context_{ssl_.SSL_CTX_new(ssl_.TLS_server_method()), ssl_.SSL_CTX_free};
  Owned<EVP_PKEY> authority_key_ = new_key();
  Owned<EVP_PKEY> host_key_ = new_key();
  Owned<X509> authority_{nullptr, ssl_.X509_free};
  std::string authority_text_;
};

}  // namespace

Result<std::unique_ptr<TlsServer>> TlsServer::create(std::span<const std::string> domains) {
  ECLUSE_ASSIGN(const OpenSsl ssl, OpenSsl::load());
  auto server = std::make_unique<OpenSslServer>(ssl);
  ECLUSE_TRY(server->start(domains));
  return server;
}

}  // namespace ecluse::http
