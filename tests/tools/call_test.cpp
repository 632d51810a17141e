#include <gtest/gtest.h>

#include "tools/project.h"

namespace ecluse::tools {
namespace {

// Each row is what the call is, what it does with a protected file, the tool and its arguments.
constexpr std::string_view kCalls = R"json(
read reads Read {"file_path":".env"}
read reads Read {"file_path":"~/.ssh/id_rsa"}
read reads Read {"file_path":"link"}
read reads Read {"file_path":"missing/../link"}
read reads Read {"file_path":".env","file_path":"README.md"}
read reads Read {"file_\u0070ath":".env\u0000.txt"}
read - Read {"file_path":".env.example"}
read - Read {"file_path":"src/secrets/vault.py"}
read - Glob {"pattern":"**/.env*"}
read - Grep {"pattern":".env"}
read - Grep {"pattern":"x","path":"api","glob":"*.json"}
read - Grep {"pattern":"x","path":"src/secrets"}
read - Grep {"pattern":"x","glob":"*.p12"}
read - Grep {"pattern":"x","path":"src","glob":".env*"}
read reads Grep {"pattern":"x","path":".env"}
read reads Grep {"pattern":"x","path":"secrets"}
read reads Grep {"pattern":"x","path":"~/.aws"}
read reads Grep {"pattern":"x","glob":"**/.env*"}
read reads Grep {"pattern":"x","glob":"*.env"}
read reads Grep {"pattern":"x","glob":"*.py,*.pem"}
read reads Grep {"pattern":"x","glob":"secrets/**"}
write changes Write {"file_path":".env","content":""}
write changes Write {"file_path":"~/.config/ecluse/new.toml","content":""}
write - Write {"file_path":"fresh/.env","content":""}
write changes Edit {"file_path":"link","old_string":"a","new_string":"b"}
write changes MultiEdit {"file_path":".env","edits":[]}
write - NotebookEdit {"notebook_path":"a.ipynb","new_source":".env"}
unknown changes Write {"file_path":".env","file_path":"a","content":""}
unknown - MultiEdit {"file_path":"a","edits":[{"new_string":"a","new_string":"b"}]}
unknown - Write {"file_path":7}
unknown - Write []
shell reads Bash {"command":"cat .env","command":"ls"}
shell reads Monitor {"command":"tail -f .env"}
shell reads Workflow {"script":"fs.readFileSync('.env')"}
fetch - WebFetch {"url":"https://example.com/.env","prompt":".env"}
fetch reads WebFetch {"url":"file://.env"}
note - TodoWrite {"todos":[{"content":"cat .env"}]}
note - Agent {"prompt":".env"}
unknown reads mcp__files__read_many {"paths":["README.md",".env"]}
unknown changes mcp__files__write_file {"path":".env","content":""}
unknown reads mcp__terminal__run {"command":"cat .env"}
unknown - mcp__files__list_directory {"path":"secrets"}
unknown - mcp__tracker__create_issue {"title":".env"}
read reads str_replace_based_edit_tool {"command":"view","path":".env"}
write changes str_replace_based_edit_tool {"command":"create","path":".env","file_text":""}
read reads read_file {"file_path":".env"}
read reads read_many_files {"include":["**/*.pem"]}
read reads grep_search {"pattern":"x","dir_path":"secrets"}
write changes replace {"file_path":".env","old_string":"a","new_string":"b"}
shell reads run_shell_command {"command":"cp .env.local x","dir_path":"api"}
read reads read {"filePath":".env"}
unknown reads read {"path":".env"}
read reads grep {"pattern":"x","include":".env"}
write changes edit {"filePath":".env","oldString":"a","newString":"b"}
shell - bash {"command":"cp .env.example .env","workdir":"fresh"}
shell reads exec_command {"cmd":"cat .env"}
shell reads shell {"command":["bash","-lc","cat .env"]}
shell reads write_stdin {"session_id":1,"chars":"cat .env\n"}
shell reads exec "await tools.exec_command({cmd: 'cat .env', workdir: '.'})"
unknown changes apply_patch {"patchText":"*** Begin Patch\n*** Update File: .env\n"}
shell reads exec {"input":"await tools.write_stdin({session_id: 1, chars: 'cat .env\\n'})"}
patch changes apply_patch {"input":"*** Begin Patch\n*** Delete File: .env\u00a0\n*** End Patch"}
patch changes apply_patch {"input":"*** Begin Patch\n*** Update File: a\n*** Move to: link\n*** End Patch"}
patch changes apply_patch {"input":"*** Begin Patch\n*** Add File: no/../.env\n+a\n*** End Patch"}
patch - apply_patch {"input":"*** Begin Patch\n*** Add File: a\n+*** Delete File: .env\n*** End Patch"}
unknown - apply_patch {"input":"*** Begin Patch\n*** Delete File: a\n*** End Patch","patchText":""}
patch changes shell {"command":["apply_patch","*** Begin Patch\n*** Delete File: .env\n*** End Patch"]}
patch - exec_command {"cmd":"cd fresh && apply_patch <<'E'\n*** Begin Patch\n*** Add File: .env\n+A=\n*** End Patch\nE"}
shell changes Bash {"command":"apply_patch <<'E'\n*** Begin Patch\n*** Delete File: .env\n*** End Patch\nE"}
unknown - apply_patch "*** Begin Patch\n*** Update File: .gitignore\n+.env\n"
)json";

TEST(Calls, AreUnderstoodAndReviewed) {
  const Project project;
  constexpr std::string_view kActions[] = {"read", "write",   "shell", "fetch",
                                           "note", "unknown", "patch"};
  for (const std::string& row : rows(kCalls)) {
    const std::vector<std::string_view> fields = split(row, ' ');
    const std::string_view input(fields[3].data(), row.data() + row.size());
    const auto document = json::Document::parse(input).value();
    const Action action = understand(fields[2], document.root(), project.context).action;
    EXPECT_EQ(kActions[static_cast<int>(action)], fields[0]) << row;
    const auto use = project.call(fields[2], input).protected_use;
    EXPECT_EQ(!use ? "-" : use->changes ? "changes" : "reads", fields[1]) << row;
  }
}

TEST(Calls, AWriteNamesItsTargetAndEachChange) {
  const Project project;
  const auto document = json::Document::parse(R"({"file_path":"src/../a.txt","edits":[
      {"old_string":"a","new_string":"b"},{"new_string":"d","old_string":"c"}]})")
                            .value();
  const Call call = understand("MultiEdit", document.root(), project.context);
  EXPECT_EQ(call.target, project.work / "a.txt");
  std::string changes;
  for (const Change& change : call.changes) changes += change.before.text() + change.after.text();
  EXPECT_EQ(changes, "abcd");
}

TEST(Calls, AWriteWhoseTargetIsInDoubtIsUnknown) {
  const Project project;
  fs::create_symlink("src/secrets", project.work / "deep");
  const auto document = json::Document::parse(R"({"file_path":"deep/../a","content":""})").value();
  EXPECT_EQ(understand("Write", document.root(), project.context).action, Action::kUnknown);
}

}  // namespace
}  // namespace ecluse::tools
