#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "scan/content.h"
#include "scan/git.h"

namespace ecluse::scan {

// Streams objects out of one `git cat-file --batch`.
class ObjectReader {
 public:
  // So many ids fit in the smallest pipe, so asking for them never waits for git, which may be
  // waiting for us.
  static constexpr std::size_t kMostAsked = 60;

  static Result<ObjectReader> start(const Git& git);

  // `ids` has one on each line.
  Result<> ask(std::string_view ids);
  // Moves to the next object asked for, and gives its type.
  Result<std::string> next();
  // These two read that object's content, and give nothing at its end.
  Result<std::size_t> read(char* buffer, std::size_t size);
  Result<std::string> read_line();
  [[nodiscard]] std::size_t left() const { return content_left_; }

 private:
  ObjectReader(Child child, fs::path folder);
  Result<> ensure_buffered();
  Result<std::string> take_line(std::size_t& budget);
  tl::unexpected<Error> failure();

  Child child_;
  fs::path folder_;
  std::vector<char> buffer_;
  std::string_view buffered_;
  std::size_t content_left_ = 0;
  bool in_object_ = false;
};

// A blob, or the message of a commit or tag.
struct ObjectScan {
  std::string id;
  Input input;
  std::vector<Finding> findings;
};

// Fills in each object's findings. The report has the counts.
Result<Report> scan_objects(const Search& search, const Git& git, std::span<ObjectScan> objects);

}  // namespace ecluse::scan
