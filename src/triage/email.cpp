#include "triage/email.h"

#include <dlfcn.h>
#include <gmime/gmime.h>

#include <algorithm>
#include <memory>

#include "base/text.h"

// clang-format off
#define ECLUSE_GMIME_FUNCTIONS(X)                                                              \
  X(free) X(object_unref) X(type_check_instance_is_a) X(mime_init)                             \
  X(mime_stream_mem_new) X(mime_stream_mem_new_with_buffer) X(mime_stream_mem_get_byte_array)  \
  X(mime_parser_new_with_stream) X(mime_parser_construct_message)                              \
  X(mime_message_get_subject) X(mime_message_get_mime_part) X(mime_object_get_content_type)    \
  X(mime_content_type_get_mime_type) X(mime_multipart_get_type) X(mime_multipart_get_count)    \
  X(mime_multipart_get_part) X(mime_multipart_get_prologue) X(mime_message_part_get_type)      \
  X(mime_message_part_get_message) X(mime_text_part_get_type) X(mime_text_part_get_text)       \
  X(mime_part_get_filename) X(mime_part_get_content) X(mime_data_wrapper_write_to_stream)
// clang-format on

namespace ecluse::triage {
namespace {

constexpr int kMostNesting = 20;
// GMime makes an object of each header and each part, so these are counted before it starts.
constexpr int kMostLines = 600'000;
constexpr int kMostBoundaries = 10'000;

// The functions of GMime and GLib, without their "g_". Linking them would slow every command.
struct Library {
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a name.
#define ECLUSE_DECLARE(name) decltype(&::g_##name) name = nullptr;
  ECLUSE_GMIME_FUNCTIONS(ECLUSE_DECLARE)
#undef ECLUSE_DECLARE
};

Result<Library> open_library() {
  void* const handle = ::dlopen("libgmime-3.0.so.0", RTLD_LAZY | RTLD_LOCAL);
  if (handle == nullptr) return fail("cannot load GMime ({}); install libgmime-3.0-0", ::dlerror());
  Library library;
  bool complete = true;
  const auto find = [&]<typename Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(::dlsym(handle, name));
    complete = complete && function != nullptr;
  };
#define ECLUSE_FIND(name) find(library.name, "g_" #name);
  ECLUSE_GMIME_FUNCTIONS(ECLUSE_FIND)
#undef ECLUSE_FIND
  if (!complete) return fail("GMime is too old; install version 3.2 or later");
  library.mime_init();
  return library;
}

std::string text_of(const char* text) { return text != nullptr ? text : ""; }

struct Part {
  std::string type;
  std::string file_name;
  std::string content;
};

class Reader {
 public:
  explicit Reader(const Library& library) : g_(library) {}

  Result<Report> read(std::string_view bytes) {
    const auto stream = own(g_.mime_stream_mem_new_with_buffer(bytes.data(), bytes.size()));
    const auto parser = own(g_.mime_parser_new_with_stream(stream.get()));
    const auto message = own(g_.mime_parser_construct_message(parser.get(), nullptr));
    if (!message) return fail("it does not start with the headers of an e-mail");
    ECLUSE_TRY(collect(g_.mime_message_get_mime_part(message.get()), 0));

    Report report{.format = "email", .title = text_of(g_.mime_message_get_subject(message.get()))};
    for (const std::string_view type : {"text/plain", "text/markdown", "text/html"}) {
      const auto body = std::ranges::find_if(parts_, [&](const Part& part) {
        return part.type == type && part.file_name.empty() && !trim(part.content).empty();
      });
      if (body == parts_.end()) continue;
      report.description = std::move(body->content);
      parts_.erase(body);
      break;
    }
    for (Part& part : parts_) {
      if (part.file_name.empty() && trim(part.content).empty()) continue;
      report.attachments.push_back(
          {.name = part.file_name.empty() ? "a part of type " + part.type : part.file_name,
           .text = std::move(part.content)});
    }
    return report;
  }

 private:
  template <typename Object>
  std::unique_ptr<Object, void (*)(void*)> own(Object* object) const {
    return {object, g_.object_unref};
  }

  template <typename Kind>
  Kind* as(GMimeObject* object, GType type) const {
    const bool fits = g_.type_check_instance_is_a(reinterpret_cast<GTypeInstance*>(object), type);
    return fits ? reinterpret_cast<Kind*>(object) : nullptr;
  }

  std::string take(char* text) const {
    return text_of(std::unique_ptr<char, void (*)(void*)>(text, g_.free).get());
  }

  std::string decoded(GMimePart* part) const {
    GMimeDataWrapper* const content = g_.mime_part_get_content(part);
    if (content == nullptr) return "";
    const auto stream = own(g_.mime_stream_mem_new());
    g_.mime_data_wrapper_write_to_stream(content, stream.get());
    const GByteArray* const bytes =
        g_.mime_stream_mem_get_byte_array(reinterpret_cast<GMimeStreamMem*>(stream.get()));
    return {bytes->data, bytes->data + bytes->len};
  }

  Result<> collect(GMimeObject* object, int depth) {
    if (object == nullptr) return {};
    if (depth > kMostNesting) return fail("its parts nest deeper than {} levels", kMostNesting);
    const std::string type = lowercase(
        take(g_.mime_content_type_get_mime_type(g_.mime_object_get_content_type(object))));
    if (type == "multipart/encrypted" || type.ends_with("pkcs7-mime")) {
      return fail("the e-mail is encrypted; save it decrypted");
    }
    if (auto* multipart = as<GMimeMultipart>(object, g_.mime_multipart_get_type())) {
      const int count = g_.mime_multipart_get_count(multipart);
      // With a wrong boundary, the whole body is the prologue.
      if (count == 0) {
        parts_.push_back({"text/plain", "", text_of(g_.mime_multipart_get_prologue(multipart))});
      }
      for (int i = 0; i < count; ++i) {
        ECLUSE_TRY(collect(g_.mime_multipart_get_part(multipart, i), depth + 1));
      }
    } else if (auto* forwarded = as<GMimeMessagePart>(object, g_.mime_message_part_get_type())) {
      GMimeMessage* const message = g_.mime_message_part_get_message(forwarded);
      if (message == nullptr) return {};
      parts_.push_back(
          {type, "a forwarded e-mail's subject", text_of(g_.mime_message_get_subject(message))});
      return collect(g_.mime_message_get_mime_part(message), depth + 1);
    } else {
      auto* const part = reinterpret_cast<GMimePart*>(object);
      std::string content = decoded(part);
      // GMime converts the character set, but its text would end at a zero byte.
      auto* const text = as<GMimeTextPart>(object, g_.mime_text_part_get_type());
      if (text != nullptr && content.find('\0') == std::string::npos) {
        content = take(g_.mime_text_part_get_text(text));
      }
      parts_.push_back({type, text_of(g_.mime_part_get_filename(part)), std::move(content)});
    }
    return {};
  }

  const Library& g_;
  std::vector<Part> parts_;
};

}  // namespace

Result<Report> parse_email(std::string_view bytes) {
  int lines = 0;
  int boundaries = 0;
  for (auto at = bytes.find('\n'); at != std::string_view::npos; at = bytes.find('\n', at + 1)) {
    if (++lines > kMostLines) return fail("it has more than the limit of {} lines", kMostLines);
    if (bytes.substr(at + 1).starts_with("--") && ++boundaries > kMostBoundaries) {
      return fail("it has more than the limit of {} lines that may start a part", kMostBoundaries);
    }
  }
  static const Result<Library> kLibrary = open_library();
  if (!kLibrary) return tl::unexpected(kLibrary.error());
  return Reader(*kLibrary).read(bytes);
}

}  // namespace ecluse::triage
