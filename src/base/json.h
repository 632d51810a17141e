#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/text.h"

// A strict JSON tokenizer that gives byte ranges, so that an edit leaves all other bytes alone.
// It keeps duplicate keys and lone surrogates: a guard must see all that the receiver will.
namespace ecluse::json {

inline constexpr std::size_t kMaxDepth = 256;
inline constexpr std::size_t kMaxValues = 4'000'000;

enum class Type : std::uint8_t { kMissing, kNull, kBoolean, kNumber, kString, kArray, kObject };

struct Token {
  std::uint32_t begin;
  std::uint32_t end;
  std::uint32_t extent;  // This token and all those inside it.
  Type type;
  bool escaped;
};

template <typename Item>
class Children;
struct Member;

// A view into a Document. Looking into what is not there gives a missing value, never an error.
class Value {
 public:
  Value() = default;
  Value(const char* source, const Token* token) : source_(source), token_(token) {}

  explicit operator bool() const { return token_ != nullptr; }
  bool operator==(const Value&) const = default;
  [[nodiscard]] Type type() const { return token_ != nullptr ? token_->type : Type::kMissing; }
  [[nodiscard]] bool is_string() const { return type() == Type::kString; }
  [[nodiscard]] bool is_array() const { return type() == Type::kArray; }
  [[nodiscard]] bool is_object() const { return type() == Type::kObject; }

  // Where the value stands in the source, and its bytes there, quotes included.
  [[nodiscard]] Span span() const {
    return token_ != nullptr ? Span{token_->begin, token_->end} : Span{};
  }
  [[nodiscard]] std::string_view raw() const { return {source_ + span().begin, span().size()}; }
  // A string's bytes between the quotes, still escaped. Empty for other types.
  [[nodiscard]] std::string_view contents() const {
    return is_string() ? raw().substr(1, span().size() - 2) : std::string_view();
  }
  // A string, unescaped. Empty for other types.
  [[nodiscard]] std::string text() const;
  [[nodiscard]] bool is(std::string_view wanted) const {
    if (!is_string() || !token_->escaped) return is_string() && contents() == wanted;
    return contents().size() <= 6 * wanted.size() && text() == wanted;  // As in \u0041.
  }

  // The last member of that name, as JavaScript and Python read it.
  Value operator[](std::string_view key) const;
  // The member of that name, or missing if the name is repeated and readers may disagree.
  [[nodiscard]] Value unique(std::string_view key) const;
  [[nodiscard]] Children<Member> members() const;
  [[nodiscard]] Children<Value> elements() const;

 private:
  const char* source_ = nullptr;
  const Token* token_ = nullptr;
};

struct Member {
  Value key;
  Value value;
};

template <typename Item>
class Children {
 public:
  struct Iterator {
    static constexpr int kKeyTokens = std::is_same_v<Item, Member> ? 1 : 0;
    const char* source;
    const Token* token;

    Item operator*() const {
      if constexpr (kKeyTokens == 1) {
        return {{source, token}, {source, token + 1}};
      } else {
        return {source, token};
      }
    }
    void operator++() { token += kKeyTokens + token[kKeyTokens].extent; }
    bool operator==(const Iterator&) const = default;
  };

  Children() = default;
  Children(const char* source, const Token* parent)
      : begin_{source, parent + 1}, end_{source, parent + parent->extent} {}
  [[nodiscard]] Iterator begin() const { return begin_; }
  [[nodiscard]] Iterator end() const { return end_; }
  [[nodiscard]] bool empty() const { return begin_ == end_; }

 private:
  Iterator begin_{};
  Iterator end_{};
};

inline Children<Member> Value::members() const {
  return is_object() ? Children<Member>(source_, token_) : Children<Member>();
}
inline Children<Value> Value::elements() const {
  return is_array() ? Children<Value>(source_, token_) : Children<Value>();
}

class Document {
 public:
  // `source` must outlive the document. An error gives the cause and offset, never the text.
  static Result<Document> parse(std::string_view source);
  [[nodiscard]] Value root() const { return {source_.data(), tokens_.data()}; }

 private:
  std::string_view source_;
  std::vector<Token> tokens_;
};

// Calls `visit(string, name)` for every string under `value`, keys included, in source order.
// `name` is the key that a string is the value of, if any.
template <typename Visit>
void for_each_string(Value value, const Visit& visit, Value name = {}) {
  if (value.is_string()) visit(value, name);
  for (const Value element : value.elements()) for_each_string(element, visit, name);
  for (const Member member : value.members()) {
    visit(member.key, Value());
    for_each_string(member.value, visit, member.key);
  }
}

// Unescapes the contents of a valid string. A lone surrogate becomes its three-byte form, which
// `escape` turns back.
std::string unescape(std::string_view contents);
// Bytes that are not UTF-8 become U+FFFD.
std::string escape(std::string_view text);
std::string quote(std::string_view text);

// Turns ordered splices of a string's text into splices of its escaped `contents`. A splice that
// cuts a character is widened to hold all of it.
std::vector<Splice> escape_splices(std::string_view contents, std::span<const Splice> splices);

}  // namespace ecluse::json
