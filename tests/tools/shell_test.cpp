#include <gtest/gtest.h>

#include "tools/commands.h"
#include "tools/project.h"

namespace ecluse::tools {
namespace {

TEST(Shell, ReadsAreFound) {
  const Project project;
  for (const std::string& command : rows(kReads)) {
    const auto use = project.run(command).protected_use;
    EXPECT_TRUE(use && !use->changes) << command;
  }
}

TEST(Shell, ChangesAreFound) {
  const Project project;
  for (const std::string& command : rows(kChanges)) {
    const auto use = project.run(command).protected_use;
    EXPECT_TRUE(use && use->changes) << command;
  }
}

TEST(Shell, OrdinaryWorkPasses) {
  const Project project;
  for (const std::string& command : rows(kOrdinary)) {
    const Review review = project.run(command);
    EXPECT_FALSE(review.protected_use || review.skips_commit_hooks) << command;
  }
}

TEST(Shell, ASweepOverATreePassesAndItsOutputIsWatched) {
  const Project project;
  for (const std::string& command : rows(kSweeps)) {
    const Review review = project.run(command);
    EXPECT_TRUE(!review.protected_use && review.searches_folder) << command;
  }
}

TEST(Shell, PowerShell) {
  const Project project;
  for (const std::string& command : rows(kPowerShellUses)) {
    EXPECT_TRUE(project.run(command, "PowerShell").protected_use) << command;
  }
  for (const char* command :
       {"Test-Path .env", "Get-ChildItem -Force .env", "Add-Content .gitignore .env",
        "Add-Content -Value .env -Path .gitignore", "'.env' >> .gitignore", "gc .env.example",
        "Select-String .env .gitignore", "Select-String -Pattern .env -Path .gitignore",
        "Copy-Item .env.example fresh\\.env", "ls # gc .env", "Write-Host 'gc .env'"}) {
    EXPECT_FALSE(project.run(command, "PowerShell").protected_use) << command;
  }
}

TEST(Shell, CrlfAndAByteOrderMarkHideNothing) {
  const Project project;
  const auto with_crlf = [](std::string_view command) {
    std::string saved;
    for (const std::string_view line : split(command, '\n')) saved.append(line) += "\r\n";
    return saved;
  };
  for (const std::string& command : rows(kReads)) {
    // To bash, a backslash before CR joins no lines.
    if (contains(command, "\\\n")) continue;
    EXPECT_TRUE(project.run(with_crlf(command)).protected_use) << command;
  }
  for (const std::string& command : rows(kOrdinary)) {
    EXPECT_FALSE(project.run(with_crlf(command)).protected_use) << command;
  }
  for (const std::string& command : rows(kPowerShellUses)) {
    EXPECT_TRUE(project.run(with_crlf(command), "PowerShell").protected_use) << command;
  }
  for (const char* tool : {"Bash", "PowerShell"}) {
    EXPECT_TRUE(project.run("\uFEFFcat .env", tool).protected_use) << tool;
  }
}

TEST(Shell, SaysWhichFileAndWhereTheShellIsLeft) {
  Project project;
  const ProtectedUse use = project.run("cat tls/*").protected_use.value_or(ProtectedUse());
  EXPECT_EQ(use.path, "tls/key.pem");
  EXPECT_EQ(use.what, "a key or certificate file");
  EXPECT_EQ(project.run("cd api/ && cd ../src").new_folder, project.work / "src");
  for (const char* command : {"(cd api)", "cd api | cat", "sh -c 'cd api'", "git -C api status"}) {
    EXPECT_FALSE(project.run(command).new_folder) << command;
  }
  EXPECT_FALSE(project.run("cp .env.local x").protected_use);
  project.context.folders.push_back(project.work / "api");
  EXPECT_TRUE(project.run("cp .env.local x").protected_use);
}

std::string repeat(std::string_view text, std::size_t times) {
  std::string out;
  while (times-- > 0) out += text;
  return out;
}

TEST(Shell, PastItsLimitsEveryWordCounts) {
  const Project project;
  for (const std::string& start :
       {repeat("$(", 50'000), repeat("( ", 50'000), repeat("\"${a:-", 50'000),
        repeat("eval ", 2'000), repeat("sudo ", 2'000), repeat("a;", 300'000),
        repeat("cd a;", 2'000), "a=x;" + repeat("a=$a$a;", 60),
        "echo " + repeat("{a,b}", 100) + ";",
        repeat("for a in 1 2 3 4 5 6 7 8 9; do ", 20) + ":" + repeat("; done", 20) + ";",
        std::string("f() { f; f; }; f;"), std::string("a='eval $a;eval $a'; eval $a;")}) {
    EXPECT_TRUE(project.run(start + " cat .env").protected_use) << start.substr(0, 40);
  }
  for (const std::string& start : {repeat("$(", 50'000), "a=x;" + repeat("a=$a$a;", 60)}) {
    EXPECT_FALSE(project.run(start + " cat README.md").protected_use) << start.substr(0, 40);
  }
  EXPECT_FALSE(
      project.run("cat > big <<'EOF'\n" + repeat("cat .env\n", 600'000) + "EOF").protected_use);
}

// Each of these would take minutes or gigabytes if its work went uncounted.
TEST(Shell, CostlyCommandsEnd) {
  const Project project;
  const std::string name(kMiB, 'x');
  const auto looped = [](const std::string& body) {
    return repeat("for a in 1 2 3 4 5 6 7 8 9; do ", 6) + body + repeat("; done", 6);
  };
  for (const std::string& start :
       {looped(name + "=1"), looped(name + "() { :; }"), name + "=1;" + looped("(:)"),
        "cd " + repeat("a/", 1900) + "&&" + looped("[ -f x ]"),
        "echo a | grep '" + repeat("\\b", 90) + "'",
        "echo a | grep -E '((((((a" + repeat("?", 150) + ")+)+)+)+)+)+'"}) {
    EXPECT_TRUE(project.run(start + "; cat ~/.ssh/id_rsa").protected_use) << start.substr(0, 40);
  }
  const std::string path = json::quote(repeat("a/", 500'000) + "../x");
  const auto write = "{\"file_path\":" + path + "}";
  EXPECT_EQ(understand("Write", json::Document::parse(write)->root(), project.context).action,
            Action::kUnknown);
  EXPECT_TRUE(
      project.call("mcp__a__b", "{\"" + name + "\":[" + repeat("\"a\",", 100'000) + "\".env\"]}")
          .protected_use);
}

TEST(Shell, AFileIsFoundAfterManyThatDoNotExist) {
  const Project project;
  std::string command = "tool";
  for (int i = 0; i < 2000; ++i) command += fmt::format(" file{}", i);
  EXPECT_FALSE(project.run(command).protected_use);
  for (const std::string file : {"link", "api/.env.local", "./.env", "../work/.env", "$PWD/.env"}) {
    EXPECT_TRUE(project.run(command + ' ' + file).protected_use) << file;
  }
}

}  // namespace
}  // namespace ecluse::tools
