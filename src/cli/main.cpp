#include <csignal>

#include "cli/commands.h"

#ifdef __SANITIZE_ADDRESS__
// Otherwise the leak check misreads the thread-local data of libraries that are loaded on first
// use.
extern "C" const char* __asan_default_options() { return "intercept_tls_get_addr=0"; }
#endif
#ifdef __SANITIZE_THREAD__
// A race must show even where nobody reads the report.
extern "C" const char* __tsan_default_options() { return "halt_on_error=1"; }
// GLib, under libsecret, is not instrumented and locks with bare futexes, which the sanitizer
// cannot see: its own allocations look like races with its own thread.
extern "C" const char* __tsan_default_suppressions() {
  return "race:libglib-2.0.so\nrace:libgio-2.0.so\nrace:libgobject-2.0.so";
}
#endif

int main(int argc, char** argv) {
  using namespace ecluse::cli;
  // A closed pipe or a file size limit is an error to report, not a reason to die.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  return Parser::main(argc, argv, [](Parser ecluse) {
    declare_run(ecluse);
    declare_serve(ecluse);
    declare_mcp(ecluse);
    declare_demo(ecluse);
    declare_scan(ecluse);
    declare_mask(ecluse);
    declare_git(ecluse);
    declare_triage(ecluse);
    declare_hook(ecluse);
    declare_canary(ecluse);
    declare_approve(ecluse);
    declare_git_ssh(ecluse);
    declare_allow(ecluse);
    declare_log(ecluse);
    declare_console(ecluse);
    declare_models(ecluse);
    declare_classify(ecluse);
    declare_keys(ecluse);
    declare_doctor(ecluse);
    declare_config(ecluse);
    declare_trust(ecluse);
  });
}
