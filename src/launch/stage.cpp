#include "launch/stage.h"

#include "egress/egress.h"
#include "guard/known_files.h"

namespace ecluse::launch {
namespace {

// On the sandbox's own loopback, where nothing else is yet.
constexpr std::uint16_t kGatewayPort = egress::kProxyPort - 1;

}  // namespace

// Triage plans a sandbox for each report.
Stage::~Stage() {
  if (persons_path_) ::setenv("PATH", persons_path_->c_str(), 1);
}

Result<> Stage::start_outside() {
  ECLUSE_ASSIGN(outside_, sandbox::Leader::start_outside());
  return {};
}

Result<> Stage::start_sandbox(sandbox::Layout layout, const sandbox::Places& places,
                              bool may_write) {
  places_ = places;
  sandbox::secure_own_path(layout, locations_.state);
  if (!may_write) layout.freeze();
  ECLUSE_ASSIGN(sandbox_,
                sandbox::Sandbox::start(std::move(layout), may_write && settings_.user_namespaces));
  ready_ = std::async(std::launch::async, [this] { return sandbox_->wait_until_ready(); });
  credentials_ = std::async(std::launch::async, [this] {
    return sandbox::find_credentials(places_, sandbox_->layout());
  });
  return {};
}

Result<> Stage::start_session(gateway::Options options, journal::Journal::Listener listener,
                              const paths::Watcher* watcher) {
  options.port = sandbox_ ? kGatewayPort : std::uint16_t{0};
  options.adopts_listener = sandbox_ != nullptr;
  const guard::KnownFiles::Sharing sharing(watcher);
  ECLUSE_ASSIGN(session_, Session::start(locations_, settings_, options, std::move(listener)));
  return {};
}

Result<> Stage::close_up(const sandbox::IsSecret& is_secret) {
  ECLUSE_TRY(sandbox::provide_tool_settings(places_, is_secret, *sandbox_));
  ECLUSE_TRY(sandbox::provide_account(*sandbox_));
  for (const fs::path& path : credentials()) ECLUSE_TRY(sandbox_->hide_if_bare(path));
  ECLUSE_ASSIGN(Fd listener, sandbox_->listen(kGatewayPort));
  return gateway().serve(std::move(listener));
}

Environment Stage::inherited_variables() const {
  Environment variables = current_environment();
  if (persons_path_) variables["PATH"] = *persons_path_;
  return variables;
}

Result<fs::path> Stage::give_file(const std::string& name, std::string_view text) {
  if (sandbox_) return sandbox_->store(name, text);
  ECLUSE_ASSIGN(const fs::path folder, scratch_folder());
  ECLUSE_TRY(write_file(folder / name, text, 0600));
  return folder / name;
}

Result<fs::path> Stage::scratch_folder() {
  if (sandbox_) return sandbox::kCopiesFolder;
  if (!folder_) {
    ECLUSE_ASSIGN(TemporaryFolder folder, TemporaryFolder::create());
    folder_.emplace(std::move(folder));
  }
  return folder_->path();
}

}  // namespace ecluse::launch
