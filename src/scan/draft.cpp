#include "scan/draft.h"

#include "base/text.h"

namespace ecluse::scan {
namespace {

// `git commit -v` puts the diff under a comment with this text, and drops both.
constexpr std::string_view kScissors = " ------------------------ >8 ------------------------";

struct Cleanup {
  std::string comment = "#";
  bool drops_comments = false;
  bool cuts = false;
};

Result<Cleanup> cleanup_of(const Git& git) {
  // This is how git tells a hook that the message comes from -m or -F, and has been in no editor.
  const bool is_edited = environment_variable("GIT_EDITOR") != ":";
  Cleanup cleanup{.drops_comments = is_edited, .cuts = is_edited};
  ECLUSE_ASSIGN(const std::string settings,
                git.ask({"config", "-z", "--get-regexp",
                         R"(^(core\.comment(char|string)|commit\.(cleanup|verbose))$)"}));
  for (const std::string_view setting : records(settings, '\0')) {
    const std::string_view name = setting.substr(0, setting.find('\n'));
    const std::string value(setting.substr(std::min(name.size() + 1, setting.size())));
    if (name == "commit.cleanup") {
      cleanup.drops_comments = value == "strip" || (is_edited && value == "default");
    } else if (name == "commit.verbose") {
      cleanup.cuts = is_edited || !contains(" false no off 0 ", ' ' + lowercase(value) + ' ');
    } else if (!value.empty()) {
      cleanup.comment = value;
    }
  }
  return cleanup;
}

}  // namespace

Result<std::string> kept_of_draft(const Git& git, std::string_view draft) {
  ECLUSE_ASSIGN(const Cleanup cleanup, cleanup_of(git));
  // Git then picks a character that starts no line of the message, and does not say which.
  const bool is_unknown = equals_ignoring_case(cleanup.comment, "auto");
  const std::size_t comment_size = is_unknown ? 1 : cleanup.comment.size();
  std::string kept;
  while (!draft.empty()) {
    const std::string_view line = draft.substr(0, draft.find('\n'));
    const bool is_comment = !is_unknown && line.starts_with(cleanup.comment);
    if (cleanup.cuts && (is_comment || is_unknown) &&
        line.substr(std::min(comment_size, line.size())).starts_with(kScissors)) {
      break;
    }
    kept += is_comment && cleanup.drops_comments ? std::string(line.size(), ' ') : line;
    if (line.size() < draft.size()) kept += '\n';
    draft.remove_prefix(std::min(line.size() + 1, draft.size()));
  }
  return kept;
}

}  // namespace ecluse::scan
