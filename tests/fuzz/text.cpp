// What a model or a program writes: commands, patches, secrets and markers, planted orders and
// escape sequences.
#include <algorithm>
#include <set>

#include "fuzz/fuzz.h"
#include "injection/detector.h"
#include "injection/envelope.h"
#include "secrets/decodings.h"
#include "secrets/stream_masker.h"
#include "support/random.h"
#include "terminal/keyboard.h"
#include "terminal/screen.h"
#include "tools/commands.h"
#include "tools/project.h"

namespace ecluse::fuzz {
namespace {

using namespace secrets;

const tools::Project& project() {
  static const tools::Project made;
  return made;
}

// Takes each byte as it is, as JSON would not.
std::string as_text(std::string_view bytes) { return json::unescape(json::escape(bytes)); }

bool fuzz_shell(std::string_view input) {
  const std::string command = as_text(input);
  // Only a here-document can make text of a whole later line.
  const std::string read = fmt::format("{}\n:\ncat {}/.env", command, project().work.native());
  const bool may_swallow = contains(command, "<<");
  const tools::Review review = project().run(may_swallow ? command : read);
  require(may_swallow || review.protected_use, "no command hides a read that follows it");
  checked_splice(may_swallow ? command : read, review.attribution);
  return true;
}

std::vector<std::string> bash_commands() {
  using namespace tools;
  return rows(fmt::format("{}{}{}{}", kReads, kChanges, kOrdinary, kSweeps));
}

bool fuzz_powershell(std::string_view input) {
  const tools::Review review = project().run(input, "PowerShell");
  checked_splice(as_text(input), review.attribution);
  require(!review.protected_use || contains(input, "\r") ||
              project().run(replace_all(input, "\n", "\r\n"), "PowerShell").protected_use,
          "CRLF hides no use");
  return true;
}

// The first line names the tool, and the rest is its arguments or its script.
bool fuzz_call(std::string_view input) {
  const std::string_view tool = input.substr(0, input.find('\n'));
  const std::string_view rest = trim(input.substr(tool.size()));
  const std::string arguments =
      rest.starts_with('{') ? std::string(rest) : "{\"input\":" + json::quote(rest) + '}';
  const auto document = json::Document::parse(arguments);
  if (!document) return false;
  const tools::Call call = tools::understand(tool, document->root(), project().context);
  const tools::Review review = tools::review(tool, document->root(), project().context);
  if (call.command) checked_splice(call.command.text(), review.attribution);
  for (const fs::path& target : call.targets()) {
    require(target.is_absolute(), "a target is absolute", target.native());
    require(review.protected_use || target != project().work / ".env",
            "a change to a protected file is found");
  }
  return true;
}

std::string outline(const tools::Patch& patch) {
  std::string text;
  for (const tools::FilePatch& file : patch.files) {
    text += fmt::format("{} {} {} {}\n", static_cast<int>(file.kind), file.name.of(patch.text),
                        file.new_name.of(patch.text), file.hunks.size());
  }
  return text;
}

// A patch, and the file that it is applied to.
bool fuzz_patch(std::string_view input) {
  using tools::Patch;
  const auto [text, file] = in_two(input);
  const auto parse = text.starts_with('*') ? Patch::parse : Patch::parse_command;
  const auto patch = parse(std::string(text));
  if (!patch) return false;
  const std::vector<std::string_view> names = tools::files_named_in_patch(text);
  const std::set named(names.begin(), names.end());
  std::vector<Splice> edits;
  for (const tools::FilePatch& each : patch->files) {
    require(named.contains(each.name.of(text)), "each file is named");
    for (const tools::Hunk& hunk : each.hunks) {
      for (const tools::PatchLine& line : hunk.lines) {
        require(line.whole.contains(line.text) && line.whole.end <= text.size(),
                "lines are inside");
        const auto lines = patch->as_lines(line, "a\n" + std::string(file.substr(0, 60)));
        if (lines && line.whole != Span{line.text.begin, line.whole.end})
          edits.push_back({line.text, *lines});
      }
    }
  }
  if (const auto restored = parse(checked_splice(text, edits))) {
    require_same(outline(*restored), outline(*patch), "a restored value changes no frame");
  }

  const auto after = patch->files.empty() ? "" : patch->apply(patch->files[0], file);
  if (patch->files.empty() || contains(input, "\r") || !contains(file, "\n")) return true;
  const auto saved = [](std::string_view clean) { return replace_all(clean, "\n", "\r\n"); };
  const auto windows = parse(saved(text));
  require(windows.has_value(), "a patch may have CRLF");
  require_same(windows->apply(windows->files[0], saved(file)).value_or("refused"),
               saved(after.value_or("refused")), "CRLF changes nothing else");
  return true;
}

bool fuzz_markers(std::string_view input) {
  std::vector<Span> spans;
  for (const MarkerShape& shape : find_marker_shapes(input)) spans.push_back(shape.span);
  require_in_order(spans, input);
  const Marker marker{4093118276, 32, "aws-key"};
  const std::string text = std::string(input) + marker.text() + std::string(input);
  require(std::ranges::any_of(find_marker_shapes(text),
                              [&](const MarkerShape& shape) {
                                return shape.span.begin == input.size() &&
                                       shape.number == marker.number &&
                                       shape.form == MarkerShape::Form::kExact;
                              }),
          "nothing around a marker hides it");
  return !spans.empty();
}

// A masker that knows one value. In an input, <K> stands for that value, <H> and <P> for it in hex
// and in percent escapes, <T> for a token, <R> for random letters, and <B> for a key's first line.
class Masking {
 public:
  // It learns from what it masks, so it is replaced now and then.
  static Masking& get() {
    static std::unique_ptr<Masking> current;
    if (!current || current->masker->vault().size() > 300) current = std::make_unique<Masking>();
    return *current;
  }
  Masking() { masker->learn_key("KEY", known); }

  [[nodiscard]] std::string fill(std::string_view input) const {
    std::string text = replace_all(input, "<K>", known);
    for (const auto& [mark, prefix] : {std::pair("<H>", ""), std::pair("<P>", "%")}) {
      std::string encoded;
      for (const char c : known) encoded += fmt::format("{}{:02x}", prefix, c);
      text = replace_all(text, mark, encoded);
    }
    text = replace_all(text, "<T>", testing::Random(2).token());
    text = replace_all(text, "<R>", testing::Random(3).alnum(32));
    return replace_all(text, "<B>", fmt::format("-----{} PRIVATE KEY-----", "BEGIN"));
  }

  void require_masked(std::string_view out) const {
    require(!contains(out, known), "no known value is left", out);
  }

  std::string known = testing::Random(1).alnum(24);
  testing::TestFolder folder;
  std::unique_ptr<Masker> masker = Masker::open(folder.path(), {}).value();
};

bool fuzz_mask(std::string_view input) {
  const Masking& masking = Masking::get();
  const std::string text = masking.fill(input);
  std::vector<Splice> masks;
  for (const Vault::Hit& hit : masking.masker->peek(text)) {
    require(hit.span.size() > 0, "a secret is not empty");
    masks.push_back({hit.span, Marker{4093118276, hit.span.size(), std::string(hit.kind)}.text()});
  }
  const std::string masked = checked_splice(text, masks);
  masking.require_masked(masked);
  // A marker is longer than most values, so a second pass sees other neighbours and may find more.
  std::vector<Splice> again;
  for (const Vault::Hit& hit : masking.masker->peek(masked)) again.push_back({hit.span, "*"});
  const auto markers_in = [](std::string_view each) {
    return std::ranges::count(find_marker_shapes(each), MarkerShape::Form::kExact,
                              &MarkerShape::form);
  };
  require(markers_in(checked_splice(masked, again)) == markers_in(masked),
          "a marker is never masked", masked);
  return !masks.empty();
}

bool fuzz_decodings(std::string_view input) {
  bool found = false;
  for_each_decoding(input, 6, [&](const Decoding& decoding) {
    found = true;
    const std::size_t size = decoding.bytes().size();
    for (const Span part : {Span{0, size}, Span{size / 3, size / 3 + 1}, Span{size / 2, size}}) {
      if (part.size() > 0 && part.end <= size) require_in_order(decoding.origin(part), input);
    }
  });
  return found;
}

bool fuzz_mask_stream(std::string_view input) {
  const Masking& masking = Masking::get();
  const std::string text = masking.fill(input);
  const auto mask = [&](StreamMasker::Pace pace, const std::vector<std::string_view>& pieces) {
    StreamMasker stream(*masking.masker, pace);
    std::string out;
    for (const std::string_view piece : pieces) require(stream.feed(piece, out));
    require(stream.finish(out));
    masking.require_masked(out);
    return out;
  };
  mask(StreamMasker::Pace::kLines, in_pieces(text));
  // Two runs are alike only once neither learns a value.
  const std::size_t learnt = masking.masker->vault().size();
  const std::string whole = mask(StreamMasker::Pace::kWords, {text});
  const std::string pieced = mask(StreamMasker::Pace::kWords, in_pieces(text));
  if (masking.masker->vault().size() == learnt) require_same(whole, pieced, "cuts change nothing");
  return whole != text;
}

// The first line is the file's name.
bool fuzz_protected_file(std::string_view input) {
  static const Detector detector = Detector::create().value();
  const std::string_view name = input.substr(0, input.find('\n'));
  const std::string text =
      Masking::get().fill(input.substr(std::min(name.size() + 1, input.size())));
  const auto values_in = [&](std::string_view file) {
    std::vector<Span> spans;
    for (const Finding& each : detector.find_in_protected_file(file, name))
      spans.push_back(each.span);
    require_in_order(spans, file);
    std::string values;
    for (const Span span : spans) values.append(span.of(file)) += '\n';
    return values;
  };
  const std::string values = values_in(text);
  if (!contains(text, "\r") && !text.starts_with("\xEF\xBB\xBF")) {
    require_same(values_in("\xEF\xBB\xBF" + replace_all(text, "\n", "\r\n")), values,
                 "a byte-order mark and CRLF change nothing");
  }
  return !values.empty();
}

bool fuzz_injection(std::string_view input) {
  using namespace injection;
  const std::string text = as_text(input);
  const Verdict verdict = injection::Detector().inspect(input, Source::kContent);
  for (const Signal& signal : verdict.signals) require_in_order({&signal.span, 1}, input);
  require(std::ranges::none_of(reveal(input), [](char c) { return c == '\033' || c == '\a'; }),
          "what is revealed drives no terminal");
  checked_splice(text, unwrap(text, ""));
  const std::string wrapped = checked_splice(text, wrap(text, {0, text.size()}, verdict, "n0nce"));
  require_same(checked_splice(wrapped, unwrap(wrapped, text)), text, "unwrapping is the inverse");
  const std::vector<Envelope> envelopes = find_envelopes(wrapped);
  require(envelopes.size() == 1 && envelopes[0].span == Span{0, wrapped.size()},
          "nothing inside closes the envelope", wrapped);
  return !verdict.signals.empty();
}

// "^" stands for ESC.
bool fuzz_terminal(std::string_view input) {
  using namespace terminal;
  const std::string bytes = replace_all(input, "^", "\033");
  const auto follow = [&](const std::vector<std::string_view>& pieces) {
    Screen screen({5, 12});
    Splitter splitter(Splitter::Source::kProgram);
    std::string passed;
    for (const std::string_view piece : pieces) {
      splitter.feed(piece, [&](Token token) {
        passed += token.bytes;
        screen.apply(token);
        if (token.bytes == "\a")
          screen.resize(
              {static_cast<int>(1 + passed.size() % 7), static_cast<int>(1 + passed.size() % 17)});
      });
    }
    require_same(passed + splitter.flush(), bytes, "every byte is passed on");
    return screen.leave() + screen.enter();
  };
  const std::string redrawn = follow({bytes});
  require_same(redrawn, follow(in_pieces(bytes)), "cuts change nothing");
  Keyboard keyboard;
  std::string typed;
  const auto listener = [&](Key key) { typed += key.bytes; };
  for (const std::string_view piece : in_pieces(bytes)) keyboard.feed(piece, {}, listener);
  keyboard.pass_time(Clock::time_point() + std::chrono::hours(1), listener);
  require(bytes.starts_with(typed), "keys are passed on in order");
  return !redrawn.empty();
}

constexpr Target kTargets[] = {
    {"shell", "tools/shell/ tools/programs/ tools/probe tools/patterns tools/attribution",
     fuzz_shell, bash_commands},
    {"powershell", "tools/scripts/powershell", fuzz_powershell,
     [] { return tools::rows(tools::kPowerShellUses); }},
    {"call", "tools/call tools/scripts/inline_code", fuzz_call},
    {"patch", "tools/patch", fuzz_patch},
    {"markers", "secrets/marker.", fuzz_markers},
    {"mask", "secrets/detection/ secrets/vault", fuzz_mask},
    {"mask_stream", "secrets/stream_masker secrets/masker", fuzz_mask_stream},
    {"decodings", "secrets/decodings", fuzz_decodings},
    {"protected_file", "secrets/detection/protected_file secrets/detection/lines",
     fuzz_protected_file},
    {"injection", "injection/signals/ injection/envelope", fuzz_injection},
    {"terminal",
     "terminal/sequences terminal/screen terminal/grid terminal/modes terminal/pen "
     "terminal/keyboard",
     fuzz_terminal},
};

}  // namespace

std::span<const Target> text_targets() { return kTargets; }

}  // namespace ecluse::fuzz
