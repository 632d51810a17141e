#include "egress/egress.h"

#include <sys/eventfd.h>

#include <thread>

#include "base/shell_quote.h"
#include "egress/offer.h"
#include "egress/ports.h"
#include "egress/proxy.h"

namespace ecluse::egress {
namespace {

constexpr int kFollowMilliseconds = 50;

class RunningEgress final : public Egress {
 public:
  RunningEgress(const config::Locations& locations, const config::Settings& settings,
                guard::Guard& guard, approval::Asker& asker, sandbox::Inside& inside,
                const Options& options)
      : permissions_(locations, settings, guard, asker),
        gate_(guard, permissions_, inside, Providers(options.upstreams), options.inspector),
        proxy_{locations, gate_, settings.max_body_bytes},
        ports_(proxy_, guard, inside) {}

  ~RunningEgress() override {
    permissions_.close();
    eventfd_write(stop_.get(), 1);
  }

  Result<> open(sandbox::Inside& inside, const Options& options) {
    if (!stop_) return fail_errno("start", "the proxy");
    ECLUSE_ASSIGN(Fd listener, inside.listen(kProxyPort));
    ECLUSE_ASSIGN(acceptor_,
                  http::Acceptor::start(
                      std::move(listener), [this](const Client& client) { proxy_.serve(client); },
                      kMostConnections));
    for (const std::string& port : options.published) ECLUSE_TRY(ports_.publish(port));
    ports_.forward(permissions_.local_ports());
    follower_ = std::jthread([this] {
      while (!is_signalled(stop_.get(), kFollowMilliseconds)) {
        ports_.forward(permissions_.local_ports());
      }
    });
    return {};
  }

  void offer(guard::Guard& guard, approval::Asker& asker, std::chrono::seconds timeout) {
    offerer_ = std::jthread([this, &guard, &asker, timeout] {
      offer_hosts(proxy_.locations, gate_.providers(), permissions_, guard, asker, timeout,
                  stop_.get());
    });
  }

 private:
  Fd stop_{::eventfd(0, EFD_CLOEXEC)};
  Permissions permissions_;
  Gate gate_;
  Proxy proxy_;
  Ports ports_;
  std::unique_ptr<http::Acceptor> acceptor_;
  std::jthread follower_;
  std::jthread offerer_;
};

}  // namespace

Environment variables(const fs::path& ecluse, const Environment& inherited) {
  Environment set = {
      {"NODE_USE_ENV_PROXY", "1"},
      {"CARGO_NET_GIT_FETCH_WITH_CLI", "true"},
      {"GIT_SSH_COMMAND", shell_quoted(ecluse.native()) + " git-ssh --"},
      {"GIT_SSH_VARIANT", "ssh"},
  };
  // The tools' own variables outrank a proxy in their settings files, which is out of reach.
  for (const char* name : {"HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy", "ALL_PROXY",
                           "all_proxy", "npm_config_proxy", "npm_config_https_proxy", "PIP_PROXY",
                           "CARGO_HTTP_PROXY", "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"}) {
    set[name] = fmt::format("http://127.0.0.1:{}", kProxyPort);
  }
  for (const char* name : {"NO_PROXY", "no_proxy", "npm_config_noproxy"}) {
    set[name] = "localhost,127.0.0.1,::1";
  }
  for (const char* name : {"MAVEN_OPTS", "GRADLE_OPTS"}) {
    const auto own = inherited.find(name);
    set[name] = fmt::format(
        "{0}-Dhttp.proxyHost=127.0.0.1 -Dhttp.proxyPort={1} -Dhttps.proxyHost=127.0.0.1 "
        "-Dhttps.proxyPort={1} -Daether.connector.http.useSystemProperties=true",
        own == inherited.end() ? "" : own->second + ' ', kProxyPort);
  }
  return set;
}

Result<std::unique_ptr<Egress>> Egress::start(const config::Locations& locations,
                                              const config::Settings& settings, guard::Guard& guard,
                                              approval::Asker& asker, sandbox::Inside& inside,
                                              const Options& options) {
  const http::SignalsBlocked inherited_by_threads;
  auto egress = std::make_unique<RunningEgress>(locations, settings, guard, asker, inside, options);
  ECLUSE_TRY(egress->open(inside, options));
  if (options.attended && settings.offer_hosts && !was_offered(locations)) {
    egress->offer(guard, asker, settings.question_timeout);
  }
  return egress;
}

}  // namespace ecluse::egress
