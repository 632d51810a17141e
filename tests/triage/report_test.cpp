#include "triage/report.h"

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include "base/crypto.h"
#include "base/text.h"
#include "support/test_folder.h"

namespace ecluse::triage {
namespace {

using namespace std::string_literals;

std::string outline(const Result<Report>& report) {
  if (!report) return report.error().message;
  std::string text = fmt::format("{}|{}|{}|{}|{}", report->id, report->format, report->title,
                                 report->description, report->steps);
  for (const Attachment& file : report->attachments) {
    text += fmt::format("|{}={}{}", file.name, file.text, file.omitted);
  }
  return text;
}

std::string as_windows_saves(std::string_view text) {
  std::string saved = "\xEF\xBB\xBF\r\n";
  for (const char c : text) saved += c == '\n' ? "\r\n" : std::string(1, c);
  return saved + "\r\n\r\n";
}

TEST(Report, ReadsEachFormatHoweverItIsSaved) {
  const struct {
    std::string name, content, want;
  } cases[] = {
      {"a.md", "# Title\nText\n## PoC\n```\n# run\n```\n### More\nx\n## Impact\nBad",
       "a|text|Title|Text\n## Impact\nBad|## PoC\n```\n# run\n```\n### More\nx"},
      {"a.txt", "First line\nsecond", "a|text|First line|First line\nsecond|"},
      {"a.json",
       R"({"action":"reported","repository_advisory":{"ghsa_id":"GHSA-2222-3333-4444","summary":"S",)"
       R"("description":"D\r\nE","severity":null,"cwe_ids":["CWE-22"],"vulnerabilities":null}})",
       "GHSA-2222-3333-4444|github|S|D\nE||fields of the report=CWE: CWE-22"},
      {"saved",
       R"({"data":{"id":"77","attributes":{"title":"T","vulnerability_information":"V"},"relationships":{)"
       R"("attachments":{"data":[{"attributes":{"file_name":"p.png"}}]},"activities":{"data":[)"
       R"({"attributes":{"message":"ours","internal":true}},{"attributes":{"message":"theirs"}}]}}}})",
       "77|hackerone|T|V||fields of the report=comment: theirs|p.png=links are not fetched"},
      {"m.eml",
       "From: a@example.com\nSubject: =?utf-8?q?Caf=C3=A9?=\nContent-Type: multipart/mixed; "
       "boundary=b\n\n"
       "--b\nContent-Type: text/html\n\n<p>Other</p>\n"
       "--b\nContent-Type: text/plain; charset=iso-8859-1\nContent-Transfer-Encoding: "
       "quoted-printable\n\nd=E9j=\n=E0\n"
       "--b\nContent-Type: application/octet-stream; name=\"../p.sh\"\nContent-Transfer-Encoding: "
       "base64\n\n" +
           to_base64("echo") +
           "\n--b\nContent-Type: image/png; name=i\nContent-Transfer-Encoding: base64\n\n" +
           to_base64("P\0G"s) +
           "\n--b\nContent-Type: message/rfc822\n\nSubject: Inner\n\nForwarded\n--b--\n",
       "m|email|Café|déjà||a part of type text/html=<p>Other</p>|../p.sh=echo|i=not text, 3 bytes|"
       "a forwarded e-mail's subject=Inner|a part of type text/plain=Forwarded"},
      {"mbox",
       "From a@example.com Sat Jan  2 10:00:00 2027\nFrom: a@example.com\nDate: today\nSubject: "
       "S\n\nB",
       "mbox|email|S|B|"},
      {"m.eml",
       "From: a@example.com\nSubject: S\nContent-Transfer-Encoding: 8bit\n"
       "Content-Type: text/plain; charset=iso-8859-1\n\nd\xE9j\xE0",
       "m|email|S|déjà|"},
  };
  for (const auto& [name, content, want] : cases) {
    EXPECT_EQ(outline(parse_report(content, name)), want);
    EXPECT_EQ(outline(parse_report(as_windows_saves(content), name)), want);
  }
}

TEST(Report, NamesTheCauseOfARefusal) {
  std::string nested;
  for (int i = 0; i < 5000; ++i) nested += "Content-Type: message/rfc822\n\n";
  const struct {
    std::string name, content, cause;
  } cases[] = {
      {"a.md", " \r\n", "it is empty"},
      {"a.json", R"({"summary":"","description":null})", "it is empty"},
      {"a.md", std::string(kMostTextBytes + 1, 'a'), "larger than the limit"},
      {"a.docx", "PK\0\3"s, "not text"},
      {"a.json", "{", "not valid JSON"},
      {"a.json", "{}", "neither a GitHub advisory"},
      {"a.json", "[{},{}]", "a list of 2 reports"},
      {"a.eml", "Just words.", "headers of an e-mail"},
      {"a.eml", "Content-Type: multipart/encrypted; boundary=b\n\n--b--\n", "encrypted"},
      {"a.eml", nested, "nest deeper"},
      {"a.eml", "From: a\n" + std::string(600'001, '\n') + "a", "limit of 600000 lines"},
  };
  for (const auto& [name, content, cause] : cases) {
    const std::string message = outline(parse_report(content, name));
    EXPECT_TRUE(message.starts_with("cannot use the report " + name) && contains(message, cause))
        << message;
  }
}

TEST(Report, AnIdIsSafeAsAFolderName) {
  for (const std::string& name : {".."s, "../../x"s, "-rf"s, "a\nb"s, ""s, std::string(500, 'a')}) {
    const std::string id = safe_id(name);
    EXPECT_TRUE(is_alnum(id.at(0)) && id.size() <= 80 &&
                id.find_first_of("/\n") == std::string::npos)
        << id;
    EXPECT_EQ(safe_id(id), id);
  }
  EXPECT_NE(safe_id("a b"), safe_id("a/b"));
}

TEST(Report, AFolderFollowsNoLink) {
  testing::TestFolder folder;
  const fs::path report = folder.write("case/report.md", "Text").parent_path();
  folder.write("case/more/log.txt", "line\r\n");
  folder.write("case/.DS_Store", "x");
  folder.write("case/video.mp4", std::string(kMostTextBytes + 1, 'v'));
  fs::create_symlink(folder.write("private/file.md", "private"), report / "a.txt");
  fs::create_symlink(folder.path() / "private", report / "b");
  ASSERT_EQ(::mkfifo((report / "c").c_str(), 0600), 0);
  EXPECT_EQ(outline(read_report(report / "")),
            fmt::format("case|folder|Text|Text||a.txt={0}|b={0}|c={0}|more/"
                        "log.txt=line|video.mp4=too large, 262145 bytes",
                        "a link or special file, which is not followed"));
  EXPECT_TRUE(contains(outline(read_report(report / "a.txt")), "links are not followed"));
}

TEST(Report, TellsABatchFromAReportWithAttachments) {
  const std::pair<std::string_view, std::size_t> cases[] = {{"report.md log.txt", 0},
                                                            {"report.eml", 0},
                                                            {"writeup.md poc.py", 0},
                                                            {"writeup.md attachments/log.txt", 0},
                                                            {"a.md", 1},
                                                            {"a.md b.eml", 2},
                                                            {"report.md report-2.md", 2},
                                                            {"a.md b/report.md", 2},
                                                            {"a/report.md b/report.md", 2}};
  for (const auto& [names, reports] : cases) {
    testing::TestFolder folder;
    for (const std::string_view name : split(names, ' ')) folder.write(name, "Text");
    EXPECT_EQ(list_batch(folder.path(), false).value().size(), reports) << names;
  }
}

}  // namespace
}  // namespace ecluse::triage
