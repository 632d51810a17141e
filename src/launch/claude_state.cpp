#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "launch/agent_state.h"

namespace ecluse::launch {
namespace {

constexpr const char* kStateFile = ".claude.json";
constexpr const char* kHistoryFile = "history.jsonl";
// All that goes back into the real .claude.json.
constexpr const char* kSharedKeys[] = {"hasCompletedOnboarding", "lastOnboardingVersion", "theme"};
constexpr const char* kKeyAnswers = "customApiKeyResponses";
constexpr std::size_t kLongestProjectName = 200;  // Past it, Claude Code ends the name in a hash.

// Each UTF-16 unit that is no letter or digit becomes a dash.
std::string project_name(std::string_view path) {
  std::string name;
  while (!path.empty()) {
    const std::size_t length = std::max<std::size_t>(utf8_length(path), 1);
    name.append(length == 4 ? 2 : 1, is_alnum(path[0]) ? path[0] : '-');
    path.remove_prefix(length);
  }
  return name;
}

// Regular files only: the next run would mount what a symlink leads to.
Result<> copy_out(const sandbox::Tree& inside, const sandbox::Tree& outside, const fs::path& path) {
  const sandbox::Stamp stamp = inside.stamp(path);
  if (stamp.is_mount) return {};
  for (const fs::path& entry : inside.list(path)) ECLUSE_TRY(copy_out(inside, outside, entry));
  if (!S_ISREG(stamp.mode) || outside.stamp(path)) return {};
  ECLUSE_TRY(outside.write(path, ""));
  std::error_code error;
  fs::copy_file(sandbox::path_of(inside.open(path, O_PATH)),
                sandbox::path_of(outside.open(path, O_PATH)), fs::copy_options::overwrite_existing,
                error);
  if (error) return fail("cannot keep {}: {}", path.native(), error.message());
  return {};
}

class ClaudeState final : public AgentState {
 public:
  using AgentState::AgentState;

  void add_to(sandbox::Layout& layout) const override {
    std::ignore = make_private_folder(folder());
    if (const std::string name = project_name(current().native());
        name.size() <= kLongestProjectName) {
      std::ignore = make_private_folder(folder() / "projects" / name);
    }
    for (const fs::path& project : shared_folders()) {
      layout.add_writable(folder() / "projects" / project.filename());
    }
    AgentState::add_to(layout);
  }

  Result<> provide(sandbox::Sandbox& sandbox, const sandbox::IsSecret& is_secret,
                   const Equipment& equipment) override {
    history_ = own_history(read_file(folder() / kHistoryFile).value_or(""));
    ECLUSE_TRY(sandbox.provide(folder() / kHistoryFile, history_));
    return AgentState::provide(sandbox, is_secret, equipment);
  }

  Result<> take_back(const sandbox::Sandbox& sandbox) override {
    const sandbox::Tree& inside = sandbox.files();
    if (sandbox.layout().shows(folder())) return {};
    const sandbox::Tree outside = sandbox::Tree::of_this_process();
    ECLUSE_TRY(AgentState::take_back(sandbox));
    for (const fs::path& project : inside.list(folder() / "projects")) {
      if (is_this_project(project.filename()) && S_ISDIR(inside.stamp(project).mode))
        ECLUSE_TRY(copy_out(inside, outside, project));
    }
    const fs::path file = folder() / kHistoryFile;
    const std::string history = own_history(inside.read(file).value_or(""));
    if (history.size() <= history_.size() || !history.starts_with(history_)) return {};
    const Fd real(::open(file.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600));
    return write_all(real.get(), history.substr(history_.size()), file.native());
  }

 private:
  [[nodiscard]] bool is_this_project(const std::string& name) const {
    return std::ranges::any_of(
        std::array{&current(), &places().workspace}, [&](const fs::path* path) {
          const std::string own = project_name(path->native());
          if (own.size() > kLongestProjectName)
            return name.starts_with(own.substr(0, kLongestProjectName));
          return name == own || name.starts_with(own + "--claude-worktrees-");
        });
  }

  [[nodiscard]] std::vector<fs::path> shared_folders() const override {
    std::vector<fs::path> projects =
        sandbox::Tree::of_this_process().list(sandbox::real_path(folder() / "projects"));
    std::erase_if(projects,
                  [&](const fs::path& path) { return !is_this_project(path.filename()); });
    return projects;
  }

  [[nodiscard]] std::string own_history(std::string_view history) const {
    const std::string mark = fmt::format(R"("project":{})", json::quote(current().native()));
    std::string lines;
    for (const std::string_view line : split(history, '\n')) {
      if (!contains(line, mark)) continue;
      const auto entry = json::Document::parse(line);
      if (entry && entry->root()["project"].is(current().native()))
        lines.append(line).push_back('\n');
    }
    return lines;
  }

  // Claude Code asks whether to use a key, and files the answer under the key's end.
  [[nodiscard]] Json answers_for_tokens(const Json& answers) const {
    const auto end_of = [](std::string_view text) {
      constexpr std::size_t kKept = 20;
      return Json(text.substr(text.size() - std::min(text.size(), kKept)));
    };
    Json translated;
    for (const char* answer : {"approved", "rejected"}) {
      translated[answer] = Json::array();
      for (const Json& end : member(answers, answer)) {
        for (const auto& [key, token] : swaps()) {
          if (end == end_of(key) || end == end_of(token))
            translated[answer].push_back(end_of(token));
        }
      }
    }
    return translated;
  }

  void fit_copy(const fs::path& file, Json& document) const override {
    if (file.filename() != kStateFile) return;
    // The welcome screens give up unless they reach the provider's host directly.
    document["hasCompletedOnboarding"] = true;
    if (document.contains(kKeyAnswers))
      document[kKeyAnswers] = answers_for_tokens(document[kKeyAnswers]);
  }

  Result<> take_from_copy(const fs::path& file, Json& before, Json& after) const override {
    if (file.filename() != kStateFile) return {};
    // Later runs would use a key that was planted there.
    for (Json* side : {&before, &after}) {
      if (side->is_object()) side->erase("primaryApiKey");
    }
    const Json found = read_json(file);
    Json real = found;
    for (const char* key : kSharedKeys) {
      if (after.contains(key) && after[key] != member(before, key)) real[key] = after[key];
      after.erase(key);
      if (before.is_object()) before.erase(key);
    }
    // A file that we cannot read is not ours to replace.
    std::error_code ignored;
    if (real == found || (!found.is_object() && fs::exists(file, ignored))) return {};
    return save(file, real.dump(2));
  }

  std::string history_;
};

}  // namespace

std::unique_ptr<AgentState> make_claude_state(const Agent& agent,
                                              const config::Locations& locations,
                                              const sandbox::Places& places) {
  return std::make_unique<ClaudeState>(agent, locations, places);
}

}  // namespace ecluse::launch
