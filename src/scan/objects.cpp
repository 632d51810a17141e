#include "scan/objects.h"

#include <fcntl.h>

#include <algorithm>
#include <charconv>
#include <limits>
#include <unordered_map>

#include "scan/lfs.h"
#include "scan/workers.h"
#include "terminal/progress.h"

namespace ecluse::scan {
namespace {

constexpr std::size_t kPipeSize = std::size_t{256} << 10;
// Fewer are not worth another git process, nor a list of all that the repository holds.
constexpr std::size_t kObjectsPerWorker = 1000;

// In the order of the packs, git finds each delta's base in its cache.
Result<> sort_as_packed(const Git& git, std::vector<ObjectScan*>& objects) {
  ECLUSE_ASSIGN(const std::string stored, git.run({"cat-file", "--batch-all-objects", "--unordered",
                                                   "--buffer", "--batch-check=%(objectname)"}));
  std::unordered_multimap<std::string_view, ObjectScan*> waiting(objects.size());
  for (ObjectScan* object : objects) waiting.emplace(object->id, object);
  objects.clear();
  for (const std::string_view id : records(stored, '\n')) {
    while (const auto found = waiting.extract(id)) objects.push_back(found.mapped());
  }
  for (const auto& [id, missing] : waiting) objects.push_back(missing);
  return {};
}

Result<> skip_header(ObjectReader& reader) {
  while (true) {
    ECLUSE_ASSIGN(const std::string line, reader.read_line());
    if (line.empty()) return {};
  }
}

Result<> scan_object(ObjectReader& reader, LfsStore& lfs, ContentScanner& scanner,
                     const Input& input, Report& report) {
  ECLUSE_TRY(reader.next());
  const bool is_message = input.form == Input::Form::kMessage;
  if (is_message) ECLUSE_TRY(skip_header(reader));
  if (is_message || reader.left() > LfsStore::kLongestPointer) {
    return scanner.scan(input, std::bind_front(&ObjectReader::read, &reader), report);
  }
  std::string blob(reader.left(), '\0');
  while (reader.left() > 0) {
    ECLUSE_TRY(reader.read(&blob[blob.size() - reader.left()], reader.left()));
  }
  const std::string_view id = LfsStore::id_in(blob);
  if (id.empty()) return scanner.scan_text(input, blob, report);

  ECLUSE_ASSIGN(const Fd content, lfs.open(id));
  if (!content) {
    report.skip(Skipped::kLfsAbsent);
    return scanner.scan_text(input, blob, report);
  }
  const Read read = [&](char* buffer, std::size_t size) {
    return read_some(content.get(), buffer, size, input.path);
  };
  return scanner.scan(input, read, report);
}

Result<> scan_share(const Search& search, const Git& git, std::span<ObjectScan* const> share,
                    terminal::Progress& progress, Report& report) {
  ECLUSE_ASSIGN(ObjectReader reader, ObjectReader::start(git));
  ContentScanner scanner(search);
  LfsStore lfs(git);
  // Asking half a batch ahead keeps git busy while we scan.
  for (std::size_t done = 0, asked = 0; done < share.size(); ++done) {
    if (asked - done <= ObjectReader::kMostAsked / 2) {
      std::string ids;
      for (; asked < std::min(share.size(), done + ObjectReader::kMostAsked); ++asked) {
        ids.append(share[asked]->id).push_back('\n');
      }
      ECLUSE_TRY(reader.ask(ids));
    }
    if (search.is_cancelled()) return fail("cancelled");
    ObjectScan& object = *share[done];
    const std::size_t bytes_before = report.bytes;
    ECLUSE_TRY(scan_object(reader, lfs, scanner, object.input, report));
    object.findings = std::exchange(report.findings, {});
    progress.advance(1, report.bytes - bytes_before);
  }
  return {};
}

}  // namespace

ObjectReader::ObjectReader(Child child, fs::path folder)
    : child_(std::move(child)), folder_(std::move(folder)), buffer_(kPipeSize) {}

Result<ObjectReader> ObjectReader::start(const Git& git) {
  Command command = git.command({"cat-file", "--batch"});
  command.input = command.output = command.errors = Stream::kPipe;
  ECLUSE_ASSIGN(Child child, Child::start(command));
  ::fcntl(child.output().get(), F_SETPIPE_SZ, kPipeSize);  // If refused, it is only slower.
  return ObjectReader(std::move(child), git.top());
}

Result<> ObjectReader::ask(std::string_view ids) {
  if (!write_all(child_.input().get(), ids, "git")) return failure();
  return {};
}

Result<std::string> ObjectReader::next() {
  for (std::size_t left = in_object_ ? content_left_ + 1 : 0; left > 0;) {  // With a line feed.
    ECLUSE_TRY(ensure_buffered());
    const std::size_t dropped = std::min(left, buffered_.size());
    buffered_.remove_prefix(dropped);
    left -= dropped;
  }
  std::size_t unlimited = std::numeric_limits<std::size_t>::max();
  ECLUSE_ASSIGN(const std::string header, take_line(unlimited));
  const std::vector<std::string_view> fields = split(header, ' ');
  in_object_ = fields.size() == 3 &&
               std::from_chars(fields[2].begin(), fields[2].end(), content_left_).ec == std::errc();
  if (!in_object_) {
    return fail("the object {} is missing from {}: the clone is partial or damaged", fields[0],
                folder_.native());
  }
  return std::string(fields[1]);
}

Result<std::size_t> ObjectReader::read(char* buffer, std::size_t size) {
  if (content_left_ == 0) return 0;
  ECLUSE_TRY(ensure_buffered());
  const std::size_t copied = buffered_.copy(buffer, std::min(size, content_left_));
  buffered_.remove_prefix(copied);
  content_left_ -= copied;
  return copied;
}

Result<std::string> ObjectReader::read_line() { return take_line(content_left_); }

Result<std::string> ObjectReader::take_line(std::size_t& budget) {
  std::string line;
  while (budget > 0) {
    ECLUSE_TRY(ensure_buffered());
    const std::string_view part = buffered_.substr(0, budget);
    const std::size_t end = part.find('\n');
    const bool is_whole = end != std::string_view::npos;
    const std::size_t taken = is_whole ? end + 1 : part.size();
    line += part.substr(0, end);
    buffered_.remove_prefix(taken);
    budget -= taken;
    if (is_whole) break;
  }
  return line;
}

Result<> ObjectReader::ensure_buffered() {
  if (!buffered_.empty()) return {};
  ECLUSE_ASSIGN(const std::size_t got,
                read_some(child_.output().get(), buffer_.data(), buffer_.size(), "from git"));
  if (got == 0) return failure();
  buffered_ = {buffer_.data(), got};
  return {};
}

// Git has closed a pipe, so it has ended, and its last words are there to read.
tl::unexpected<Error> ObjectReader::failure() {
  const auto got = read_some(child_.errors().get(), buffer_.data(), buffer_.size(), "from git");
  return git_failure(folder_, {buffer_.data(), got.value_or(0)});
}

Result<Report> scan_objects(const Search& search, const Git& git, std::span<ObjectScan> objects) {
  if (objects.empty()) return Report();
  std::vector<ObjectScan*> order;
  order.reserve(objects.size());
  for (ObjectScan& object : objects) order.push_back(&object);
  if (order.size() > kObjectsPerWorker) ECLUSE_TRY(sort_as_packed(git, order));

  terminal::Progress progress("objects", order.size(), search.on_progress);
  const std::size_t workers = workers_for(order.size() / kObjectsPerWorker);
  Report report = run_workers(workers, [&](std::size_t index, Report& part) {
    const std::size_t begin = order.size() * index / workers;
    const std::size_t end = order.size() * (index + 1) / workers;
    const Result<> scanned =
        scan_share(search, git, std::span(order).subspan(begin, end - begin), progress, part);
    if (!scanned) part.errors.push_back(scanned.error().message);
  });
  if (!report.errors.empty()) return tl::unexpected(Error{report.errors.front()});
  return report;
}

}  // namespace ecluse::scan
