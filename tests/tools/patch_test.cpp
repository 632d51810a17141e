#include "tools/patch.h"

#include <gtest/gtest.h>

namespace ecluse::tools {
namespace {

std::string framed(std::string_view body) {
  return fmt::format("*** Begin Patch\n{}\n*** End Patch", body);
}

TEST(Patches, ThatAgentsCouldReadInDifferentWaysAreNone) {
  for (const std::string_view body : {
           "+a",
           "*** Add File:\n+a",
           "*** Add File: a\nb",
           "*** Delete File: a\n+b",
           "*** Add File: a\n*** Move to: b",
           "*** Update File: a\n@@\n-a\n*** Move to: b",
           "*** Update File: a\n*** Move to: b\n*** Move to: c",
           "*** Update File: a\n@@\n *** Add File: b\n+c",
           "*** Update File: a\n@@\n \u00a0*** Add File: b\n+c",
           "*** Add File: a\n+a\n*** End Patch\n*** Begin Patch\n*** Add File: b\n+b",
       }) {
    EXPECT_FALSE(Patch::parse(framed(body))) << body;
  }
}

TEST(Patches, InACommandAreAllThatItDoes) {
  const struct {
    std::string_view head, line, tail;
    bool is_patch;
  } rows[] = {
      {"apply_patch <<'EOF'", "$HOME `a` \\", "EOF\n", true},
      {"cd 'a b' && applypatch << \"P_1\"", "a", "P_1", true},
      {"apply_patch <<EOF", "a", "EOF", true},
      {"apply_patch <<EOF", "$(a)", "EOF", false},
      {"apply_patch <<-'EOF'", "a", "EOF", false},
      {"apply_patch <<'EOF' | tee b", "a", "EOF", false},
      {"apply_patch <<'EOF'", "a", "EOF\nls", false},
      {"apply_patch <<'+a'", "a", "+a", false},
      {"cd $A && apply_patch <<'EOF'", "a", "EOF", false},
      {"cd a;b && apply_patch <<'EOF'", "a", "EOF", false},
      {"cat <<'EOF'", "a", "EOF", false},
  };
  for (const auto& [head, line, tail, is_patch] : rows) {
    const std::string command =
        fmt::format("{}\n{}\n{}", head, framed(fmt::format("*** Add File: a\n+{}", line)), tail);
    EXPECT_EQ(Patch::parse_command(command).has_value(), is_patch) << command;
  }
}

TEST(Patches, KeepTheirFrameWhateverGoesIntoALine) {
  const Patch patch{.delimiter = "EOF", .expands = true};
  EXPECT_EQ(patch.as_lines({'+'}, "a\r\n*** End Patch\nEOF"), "a\r\n+*** End Patch\n+EOF");
  EXPECT_EQ(patch.as_lines({' '}, "@@password = a\nb"), "@@password = a\n b");
  for (const std::string_view text : {"a\n*** Add File: b", "a\n@@", "a\nEOF", "a$b"}) {
    EXPECT_EQ(patch.as_lines({' '}, text), std::nullopt) << text;
  }
  EXPECT_EQ(patch.as_lines({'@'}, "a\nb"), std::nullopt);
}

TEST(Patches, AreAppliedWithTheFilesOwnLineEnds) {
  const struct {
    std::string_view before, hunks, after;
  } rows[] = {
      {"a\nb\n", "@@\n a\n-b\n+c", "a\nc\n"},
      {"a\r\nb\r\n", "@@\r\n-a\r\n+c\r\n+d", "c\r\nd\r\nb\r\n"},
      {"\uFEFFa\nb", "-a\n+c", "\uFEFFc\nb\n"},
      {"a", "@@\n+b", "a\nb\n"},
      {"", "@@\n+b", "b\n"},
      {"x\n[b]\nx\n", "@@ [b]\n-x\n+y", "x\n[b]\ny\n"},
      {"x\nx\n", "@@\n-x\n+y\n*** End of File", "x\ny\n"},
      {"  a \n\nb\n", "@@\n a\n\n+c\n@@\n-b", "  a \n\nc\n"},
      {"ab\n", "@@\n-a\n+c", "no fit"},
  };
  for (const auto& [before, hunks, after] : rows) {
    const Patch patch =
        Patch::parse(framed(fmt::format("*** Update File: a\n{}", hunks))).value_or(Patch());
    ASSERT_EQ(patch.files.size(), 1U) << hunks;
    EXPECT_EQ(patch.apply(patch.files[0], before).value_or("no fit"), after) << hunks;
  }
}

}  // namespace
}  // namespace ecluse::tools
