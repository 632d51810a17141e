#include "console/console.h"

#include <unistd.h>

#include <memory>

#include "base/locked_memory.h"
#include "cli/commands.h"
#include "launch/signals.h"

namespace ecluse::cli {
namespace {

struct Options {
  int port = 0;
  bool no_open = false;
};

Result<int> serve(const Options& options) {
  harden_process();
  ECLUSE_ASSIGN(const config::Locations locations, config::Locations::discover());
  const launch::Signals signals;
  ECLUSE_ASSIGN(const auto console,
                console::Console::start(locations, static_cast<std::uint16_t>(options.port)));
  ECLUSE_TRY(write_all(STDOUT_FILENO, console->link() + '\n', "standard output"));
  std::string remark = "ecluse: the console is at that link, for you alone. Ctrl-C ends it\n";
  if (const Result<> opened = options.no_open ? Result<>() : console->open_browser(); !opened) {
    remark += fmt::format("ecluse: no browser was opened: {}\n", printable(opened.error().message));
  }
  std::ignore = write_all(STDERR_FILENO, remark, "standard error");
  signals.wait_for_stop_request();
  return 0;
}

}  // namespace

void declare_console(Parser ecluse) {
  auto options = std::make_shared<Options>();
  Parser parser = ecluse.command(
      "console", "See what was protected, answer questions and change settings, in a browser");
  parser.option("--port PORT", options->port, 0, 65535,
                "The port on 127.0.0.1 (default: any free one)");
  parser.flag("--no-open", options->no_open, "Only print the link");
  parser.action([options] { return serve(*options); });
}

}  // namespace ecluse::cli
