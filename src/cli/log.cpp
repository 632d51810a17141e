#include <poll.h>
#include <unistd.h>

#include <csignal>
#include <limits>
#include <memory>

#include "audit/exporter.h"
#include "base/announce.h"
#include "base/locked_memory.h"
#include "cli/commands.h"
#include "config/locations.h"
#include "journal/journal.h"

namespace ecluse::cli {
namespace {

constexpr int kLinesOfText = 10'000;

struct Options {
  bool follow = false;
  std::string format = "text";
  bool all = false;
  bool send = false;
  int last = -1;
};

Result<> print_new(journal::Reader& reader, bool as_json) {
  std::string lines;
  Result<> written;
  const auto flush = [&] {
    if (written) written = write_all(STDOUT_FILENO, lines, "standard output");
    lines.clear();
  };
  ECLUSE_TRY(reader.read_new([&](const journal::Entry& entry) {
    (lines += as_json ? to_json(entry) : to_text(entry)) += '\n';
    if (lines.size() > kMiB) flush();
  }));
  flush();
  return written;
}

// Programs read jsonl, and would not notice that some events are missing.
Result<bool> skip_earlier(journal::Reader& reader, const Options& options) {
  if (options.last >= 0) return reader.skip_to_last(options.last).map([](bool) { return false; });
  if (options.all || options.format == "jsonl") return false;
  return reader.skip_to_last(kLinesOfText);
}

Result<int> send_events() {
  harden_process();
  ECLUSE_ASSIGN(const config::Locations locations, config::Locations::discover());
  ECLUSE_TRY(config::Settings::load(locations));
  bool has_failed = false;
  const auto tell = [&](const std::string& problem) {
    has_failed = true;
    announce(problem);
  };
  ECLUSE_ASSIGN(const auto left, audit::send_now(locations, tell));
  fmt::print("Audit events left to send: {}\n", left.waiting + left.refused);
  return has_failed || left.waiting + left.refused > 0 ? 1 : 0;
}

Result<int> show_log(const Options& options) {
  constexpr int kPollMilliseconds = 200;
  std::signal(SIGPIPE, SIG_DFL);  // As other filters do, so that `| head` ends it quietly.
  ECLUSE_ASSIGN(const config::Locations locations, config::Locations::discover());
  std::optional<journal::Reader> reader;
  for (bool is_first = true;; is_first = false) {
    if (!reader) {
      ECLUSE_ASSIGN(reader, journal::Reader::open(locations.state));
    }
    ECLUSE_ASSIGN(const bool is_cut, reader&& is_first ? skip_earlier(*reader, options) : false);
    if (reader) ECLUSE_TRY(print_new(*reader, options.format == "jsonl"));
    if (is_cut) {
      fmt::print(stderr, "ecluse: these are the last {} events; --all shows the rest\n",
                 kLinesOfText);
    }
    if (!options.follow) break;
    pollfd output{STDOUT_FILENO, 0, 0};
    if (::poll(&output, 1, kPollMilliseconds) > 0) break;  // Nobody reads any more.
  }
  if (!reader && options.format == "text") fmt::print(stderr, "ecluse: the journal is empty\n");
  return 0;
}

}  // namespace

void declare_log(Parser ecluse) {
  auto options = std::make_shared<Options>();
  Parser parser = ecluse.command("log", "Show what was masked, restored and refused");
  parser.flag("-f,--follow", options->follow, "Keep showing new events");
  parser.option("-n,--last", options->last, 0, std::numeric_limits<int>::max(),
                "Only the last N events");
  parser.flag("--all", options->all, "All events, where text would stop at the last 10000");
  parser.choice("--format", options->format, {"text", "jsonl"}, "How to print them");
  parser.flag("--send", options->send, "Show nothing, but send the audit events that wait");
  parser.action([options] { return options->send ? send_events() : show_log(*options); });
}

}  // namespace ecluse::cli
