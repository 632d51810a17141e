#include "tools/patch.h"

#include <algorithm>
#include <array>

#include "base/utf16.h"

namespace ecluse::tools {
namespace {

constexpr std::string_view kBegin = "*** Begin Patch";
constexpr std::string_view kEnd = "*** End Patch";
constexpr std::string_view kEndOfFile = "*** End of File";
constexpr std::string_view kMove = "*** Move to:";
// In the order of FilePatch::Kind.
constexpr std::array<std::string_view, 4> kHeaders = {
    "*** Add File:", "*** Update File:", "*** Delete File:", kMove};
// What a shell acts on in a here-document whose delimiter has no quotes.
constexpr std::string_view kExpanded = "$`\\";

// Agents trim as Rust and JavaScript do.
std::string_view trim_spaces(std::string_view text) {
  const auto is_wide_space = [](std::string_view character) {
    if (character.size() < 2 || utf8_length(character) != character.size()) return false;
    const char32_t c = code_point_of(character);
    return (c >= 0x2000 && c <= 0x200A) ||
           std::u32string_view(U"\x85\xA0\x1680\x2028\x2029\x202F\x205F\x3000\xFEFF").find(c) !=
               std::u32string_view::npos;
  };
  for (std::size_t before = std::string_view::npos; text.size() < before;) {
    before = text.size();
    text = trim(text);
    for (const std::size_t size : {2, 3}) {
      if (text.size() >= size && is_wide_space(text.substr(0, size))) text.remove_prefix(size);
      if (text.size() >= size && is_wide_space(text.substr(text.size() - size)))
        text.remove_suffix(size);
    }
  }
  return text;
}

const std::string_view* header_of(std::string_view line) {
  const auto* found =
      std::ranges::find_if(kHeaders, [&](std::string_view each) { return line.starts_with(each); });
  return found != kHeaders.end() ? found : nullptr;
}

// Some agents look for the frame only once they have trimmed a line.
bool resembles_frame(std::string_view line) {
  line = trim_spaces(line);
  return header_of(line) != nullptr || line == kEnd || line == kEndOfFile;
}

class Parser {
 public:
  explicit Parser(Patch& patch) : patch_(patch) {}

  bool parse(std::string_view body) {
    const std::vector<std::string_view> lines = split(trim(body), '\n');
    if (lines.size() < 3 || trim(lines.front()) != kBegin || trim(lines.back()) != kEnd)
      return false;
    return std::all_of(lines.begin() + 1, lines.end() - 1,
                       [&](std::string_view line) { return add(line); });
  }

 private:
  [[nodiscard]] Span span_of(std::string_view part) const {
    if (part.empty()) return {};
    const auto begin = static_cast<std::size_t>(part.data() - patch_.text.data());
    return {begin, begin + part.size()};
  }

  bool add(std::string_view line) {
    const auto begin = static_cast<std::size_t>(line.data() - patch_.text.data());
    const Span whole{begin, begin + line.size() + 1};
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (const std::string_view* header = header_of(line)) return add_header(header, line);
    if (patch_.files.empty()) return false;
    FilePatch& file = patch_.files.back();
    if (file.kind != FilePatch::Kind::kUpdate && !line.starts_with('+')) return line.empty();
    if (file.kind == FilePatch::Kind::kDelete) return false;
    if (file.hunks.empty() || line.starts_with("@@")) file.hunks.emplace_back();
    Hunk& hunk = file.hunks.back();
    if (line == kEndOfFile) {
      hunk.at_end = true;
    } else if (line.empty()) {
      if (!hunk.at_end) hunk.lines.push_back({' ', whole, {begin, begin}});
    } else if (line.starts_with("@@")) {
      const Span heading = span_of(trim(line.substr(2)));
      if (heading.size() > 0) hunk.lines.push_back({'@', whole, heading});
    } else if (contains(" -+", line.substr(0, 1)) && !resembles_frame(line)) {
      hunk.lines.push_back({line[0], whole, {begin + 1, begin + line.size()}});
    } else {
      return false;
    }
    return true;
  }

  bool add_header(const std::string_view* header, std::string_view line) {
    const Span name = span_of(trim_spaces(line.substr(header->size())));
    if (*header != kMove) {
      patch_.files.push_back({static_cast<FilePatch::Kind>(header - kHeaders.data()), name});
      return name.size() > 0;
    }
    if (patch_.files.empty()) return false;
    FilePatch& file = patch_.files.back();
    return std::exchange(file.new_name, name).size() == 0 && name.size() > 0 &&
           file.kind == FilePatch::Kind::kUpdate && file.hunks.empty();
  }

  Patch& patch_;
};

// Reads a command's first line from the left.
class Words {
 public:
  explicit Words(std::string_view line) : rest_(trim(line)) {}

  bool take(std::string_view word) {
    if (!rest_.starts_with(word)) return false;
    rest_ = trim(rest_.substr(word.size()));
    return true;
  }

  // One that a shell takes as it is, less its quotes. Empty for any other.
  std::string_view take_plain() {
    was_quoted_ = rest_.starts_with('\'') || rest_.starts_with('"');
    const std::size_t quotes = was_quoted_ ? 1 : 0;
    const std::size_t end =
        was_quoted_ ? rest_.find(rest_[0], 1) : std::min(rest_.find_first_of(" \t&"), rest_.size());
    if (end == std::string_view::npos) return {};
    const std::string_view word = Span{quotes, end}.of(rest_);
    rest_ = trim(rest_.substr(end + quotes));
    const std::string_view active = was_quoted_ ? kExpanded : "$`\\'\"*?[{~;|<>()#\r";
    return word.find_first_of(active) == std::string_view::npos ? word : "";
  }

  [[nodiscard]] bool was_quoted() const { return was_quoted_; }
  [[nodiscard]] bool done() const { return rest_.empty(); }

 private:
  std::string_view rest_;
  bool was_quoted_ = false;
};

using Lines = std::vector<std::string_view>;

// As agents do: a line matches exactly if it can, else whatever its blanks.
std::optional<std::size_t> find_lines(const Lines& file, const Lines& wanted, std::size_t from,
                                      bool at_end, std::size_t& steps_left) {
  if (from + wanted.size() > file.size()) return std::nullopt;
  const std::size_t last = file.size() - wanted.size();
  for (const bool exact : {true, false}) {
    const auto same = [&](std::string_view a, std::string_view b) {
      steps_left -= std::min(steps_left, 1 + a.size() / 16);
      return exact ? a == b : trim(a) == trim(b);
    };
    for (std::size_t at = at_end ? last : from; at <= last && steps_left > 0; ++at) {
      if (std::ranges::equal(wanted, std::span(file).subspan(at, wanted.size()), same)) return at;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Patch> Patch::parse(std::string text) {
  Patch patch{std::move(text)};
  if (!Parser(patch).parse(patch.text)) return std::nullopt;
  return patch;
}

std::optional<Patch> Patch::parse_command(std::string command) {
  Patch patch{std::move(command)};
  const std::string_view text = trim(patch.text);
  const std::size_t first_end = text.find('\n');
  if (first_end == text.rfind('\n')) return std::nullopt;
  Words words(text.substr(0, first_end));
  if (words.take("cd ")) {
    patch.folder = words.take_plain();
    if (patch.folder.empty() || patch.folder[0] == '-' || !words.take("&&")) return std::nullopt;
  }
  if (!(words.take("apply_patch") || words.take("applypatch")) || !words.take("<<"))
    return std::nullopt;
  patch.delimiter = words.take_plain();
  patch.expands = !words.was_quoted();
  const std::string_view body = Span{first_end, text.rfind('\n')}.of(text);
  // No line of a patch is a word, so none ends the document early.
  const bool is_word =
      std::ranges::all_of(patch.delimiter, [](char c) { return is_alnum(c) || c == '_'; });
  if (!is_word || !words.done() || text.substr(text.rfind('\n') + 1) != patch.delimiter ||
      (patch.expands && body.find_first_of(kExpanded) != std::string_view::npos) ||
      !Parser(patch).parse(body)) {
    return std::nullopt;
  }
  return patch;
}

std::optional<std::string> Patch::as_lines(const PatchLine& line,
                                           std::string_view replacement) const {
  if (expands && replacement.find_first_of(kExpanded) != std::string_view::npos)
    return std::nullopt;
  std::string lines;
  std::string_view separator;
  const std::string next_line{'\n', line.sign};
  for (const std::string_view each : split(replacement, '\n')) {
    const std::string_view bare = trim_spaces(each);
    const bool is_frame = resembles_frame(bare) || bare == "@@" || bare.starts_with("@@ ") ||
                          (!delimiter.empty() && bare.starts_with(delimiter));
    if ((line.sign == ' ' && is_frame) || (line.sign == '@' && !separator.empty()))
      return std::nullopt;
    lines.append(separator).append(each);
    separator = next_line;
  }
  return lines;
}

Result<std::string> Patch::apply(const FilePatch& file, std::string_view before) const {
  const std::string_view line_end = contains(before, "\r\n") ? "\r\n" : "\n";
  const std::string_view body = without_byte_order_mark(before);
  std::string after(before.substr(0, before.size() - body.size()));
  Lines old = file.kind == FilePatch::Kind::kAdd ? Lines() : split(body, '\n');
  if (!old.empty() && old.back().empty()) old.pop_back();
  Lines bare = old;
  for (std::string_view& line : bare) line.remove_suffix(line.ends_with('\r') ? 1 : 0);

  std::size_t next = 0;
  const auto keep_until = [&](std::size_t end) {
    for (; next < end; ++next) {
      after.append(bare[next])
          .append(old[next].ends_with('\r') ? "\r\n"
                  : next + 1 == old.size()  ? line_end
                                            : "\n");
    }
  };
  std::string appended;
  std::size_t steps_left = 16 * kMiB;
  for (const Hunk& hunk : file.hunks) {
    std::optional<std::size_t> at = next;
    Lines wanted;
    for (const PatchLine& line : hunk.lines) {
      if (line.sign == '@') {
        at = find_lines(bare, {line.text.of(text)}, next, false, steps_left);
      } else if (line.sign != '+') {
        wanted.push_back(line.text.of(text));
      }
    }
    if (at && !wanted.empty()) at = find_lines(bare, wanted, *at, hunk.at_end, steps_left);
    if (!at) return fail("the lines to change are not in the file");
    keep_until(*at);
    for (const PatchLine& line : hunk.lines) {
      if (line.sign == ' ') keep_until(next + 1);
      if (line.sign == '-') ++next;
      if (line.sign != '+') continue;
      (wanted.empty() ? appended : after).append(line.text.of(text)).append(line_end);
    }
  }
  keep_until(old.size());
  return after + appended;
}

std::vector<std::string_view> files_named_in_patch(std::string_view text) {
  std::vector<std::string_view> names;
  for (const std::string_view whole_line : split(text, '\n')) {
    const std::string_view line = trim_spaces(whole_line);
    if (const std::string_view* header = header_of(line))
      names.push_back(trim_spaces(line.substr(header->size())));
  }
  return names;
}

}  // namespace ecluse::tools
