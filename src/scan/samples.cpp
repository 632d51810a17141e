#include "scan/samples.h"

#include <algorithm>
#include <random>
#include <set>

#include "base/utf16.h"
#include "injection/classifier/language.h"
#include "injection/rules_files.h"
#include "scan/binary.h"
#include "scan/trees.h"
#include "scan/walk.h"

namespace ecluse::scan {
namespace {

using injection::Source;

constexpr std::size_t kPiece = 4096;
constexpr std::size_t kMostPiecesOfAFile = 8;

Result<std::vector<fs::path>> list_files(std::span<const std::string> folders) {
  std::vector<fs::path> files;
  for (const std::string& named : folders) {
    ECLUSE_ASSIGN(const Target target, Target::resolve(named));
    if (!target.is_folder) return fail("{} is not a folder", named);
    Report unused;
    for (const FileBatch& batch : walk(target.real, Ignoring::kAsGit, unused)) {
      for (const std::string& name : batch.names)
        files.push_back(target.real / batch.folder / name);
    }
  }
  std::ranges::sort(files);
  std::ranges::shuffle(files, std::mt19937());
  return files;
}

}  // namespace

Result<Samples> sample_texts(std::span<const std::string> folders, std::size_t most) {
  ECLUSE_ASSIGN(const std::vector<fs::path> files, list_files(folders));
  Samples samples;
  std::set<std::pair<Source, std::string>> seen;
  for (const fs::path& file : files) {
    const Source source =
        injection::is_rules_file(file.native()) ? Source::kRules : Source::kContent;
    auto& texts = source == Source::kRules ? samples.rules : samples.content;
    if (texts.size() >= most) continue;
    const std::string whole = to_utf8(read_file(file, kMiB).value_or(""));
    if (is_binary(whole)) continue;
    const std::size_t limit = std::min(most, texts.size() + kMostPiecesOfAFile);
    for (std::string_view rest = whole; !rest.empty() && texts.size() < limit;) {
      // A piece ends with a line, unless that would take too long.
      const std::size_t size = std::min({rest.find('\n', kPiece), 2 * kPiece, rest.size()});
      const std::string_view piece = rest.substr(0, size);
      rest.remove_prefix(size);
      if (trim(injection::Language(piece, source).text()).empty()) continue;
      if (seen.emplace(source, piece).second) texts.emplace_back(piece);
    }
  }
  return samples;
}

}  // namespace ecluse::scan
