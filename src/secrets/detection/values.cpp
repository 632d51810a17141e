#include "secrets/detection/values.h"

#include "secrets/detection/base64.h"
#include "secrets/detection/literals.h"
#include "secrets/detection/lookalikes.h"
#include "secrets/detection/randomness.h"
#include "secrets/detection/text.h"
#include "secrets/detection/vocabulary.h"

namespace ecluse::secrets::detection {
namespace {

constexpr CharSet kPhrase = kName + " ";
constexpr CharSet kInIssued = kBase64 + "-_=.:~|%!*$#@^,";
constexpr CharSet kTypedSymbols("!@#$%^&*+");
constexpr CharSet kLowerWord("abcdefghijklmnopqrstuvwxyz_*(");
constexpr CharSet kSyntax("=(){}[]<>/:");
constexpr CharSet kCode("([{<'\"|=");
constexpr WordSet kSchemes(
    "bearer basic token apikey api-key key bot ssws oauth jwt negotiate ntlm splunk sso-key dpop "
    "zoho-oauthtoken geniekey deepl-auth-key klaviyo-api-key");
// Passwords that software ships with.
constexpr WordSet kStockPasswords(
    "postgres root admin guest mysql redis oracle letmein qwerty welcome minioadmin rabbitmq "
    "mongo elastic grafana keycloak raspberry toor tiger");
constexpr WordSet kAdvice("my not see ask some the a get set use put from");

bool is_doubtful(Place place) { return place == Place::kLoose || place == Place::kNear; }

// Words with a number or a symbol, the way people make passwords.
bool looks_chosen(std::string_view value) {
  return any_in(value, kLetters) &&
         (any_in(value, kDigits) || any_in(value.substr(0, value.size() - 1), kSymbols) ||
          kTypedSymbols(value.back()) || (value.ends_with('_') && is_upper(value[0])));
}

bool is_year(std::string_view word) {
  return word.size() == 4 && (word.starts_with("19") || word.starts_with("20")) &&
         !kBitCounts(word);
}

// MapleOtterRiver7: a name that long nearly always has one of programming's words in it.
bool is_string_of_nouns(std::string_view value) {
  return is_upper(value[0]) && is_digit(value.back()) &&
         std::ranges::count_if(value, is_upper) >= 3 && !any_word(value, [](std::string_view word) {
           return is_alpha(word[0]) && (word.size() < 4 || kGenericWords(word));
         });
}

// Unquoted, `key2` or `digestSha256` is a variable and `maple42` is not.
bool looks_like_variable(std::string_view value, Place place) {
  if (!all_in(value, kWord) || is_digit(value[0])) return false;
  if (has_both_cases(value) && contains(value, "_") &&
      (is_upper(value[0]) || (is_digit(value.back()) && !any_word(value, kSecretNouns))))
    return false;
  const std::string_view number = value.substr(skip_back(value, value.size(), kDigits));
  if (number.size() == 3 && kBitCounts(number) && is_upper(value[0])) return true;
  if (number.size() >= 3 && !kBitCounts(number)) return false;
  if (any_word(value, kSecretNouns) || kGenericWords(first_word(value))) return true;
  return place == Place::kLoose && number.size() < 2 && reads_as_words(value) &&
         !any_word(value, is_year) && !is_string_of_nouns(value);
}

std::size_t digits_after_letters(std::string_view value) {
  std::size_t count = 0;
  for (std::size_t i = 1; i < value.size(); ++i)
    count += is_alpha(value[i - 1]) && is_digit(value[i]) ? 1 : 0;
  return count;
}

bool has_symbol_in_word(std::string_view value) {
  for (std::size_t i = 1; i + 1 < value.size(); ++i) {
    if (kTypedSymbols(value[i]) && value[i - 1] != ' ' && is_alnum(value[i + 1])) return true;
  }
  return false;
}

bool is_passphrase(std::string_view value, Role role, Place place) {
  if (role < Role::kMaybePassword || place == Place::kLoose || is_space(value[0])) return false;
  const auto count = static_cast<std::size_t>(std::ranges::count(value, ' ')) + 1;
  const bool lowercase_words = !any_in(value, ~(kLetters + " ")) && !has_both_cases(value);
  if (count >= 12 && count % 3 == 0 && count <= 24 && lowercase_words) {
    return !any_word(value, kSecretNouns) && !contains(value, " the ");  // A wallet's seed.
  }
  if (place == Place::kProtected) return !any_word(value, kAskingWords);
  // A space may be just one more odd character.
  if (count <= 3 && value.size() <= 128 && place >= Place::kQuoted && any_in(value, kDigits) &&
      (has_symbol_in_word(value) || (digits_after_letters(value) > 0 && is_surely_random(value)))) {
    return true;
  }
  if (count > 8 || any_word(value, kSecretNouns) || any_word(value, kAskingWords)) return false;
  if (place >= Place::kClear)
    return looks_chosen(value) || (role == Role::kPassword && !any_word(value, kSentenceWords));
  if (place == Place::kNear && !is_digit(value.back())) return false;
  if (any_word(value, kSentenceWords) || any_word(value, kTranslations)) return false;
  if (digits_after_letters(value) > 0) return place != Place::kBare || !any_in(value, kCode);
  return role == Role::kPassword && place == Place::kQuoted && count >= 3 &&
         (lowercase_words || (is_digit(value.back()) && all_in(value, kPhrase))) &&
         !kGenericWords(last_word(value));
}

bool is_plain_password(std::string_view value, Place place) {
  if (place >= Place::kClear) {
    const std::string_view first = first_word(value);
    return value.size() >= 4 && !(kAdvice(first) && first.size() < value.size());
  }
  if (is_doubtful(place) || !all_in(value, kName) || value.size() < 4) return false;
  if (kStockPasswords(value)) return !has_both_cases(value);
  // With a capital it is a label or a type, and with a word such as "password" a field's name.
  if (any_word(value, kSecretNouns) || holds_like(value, "pass")) return false;
  // Random letters may spell a short word here and there.
  if (value.size() >= 12 && has_both_cases(value) && !reads_as_words(value)) return true;
  const bool several_words = first_word(value).size() < value.size();
  if (place == Place::kBare)
    return value.size() >= 6 && std::ranges::none_of(value, is_upper) && !contains(value, "_");
  return value.size() >= 6 &&
         (several_words ? !any_word(value, kGenericWords) : is_lower(value[0]));
}

bool is_random_enough(std::string_view value, Role role, Place place) {
  const bool digits = any_in(value, kDigits);
  if (role >= Role::kMaybePassword) {
    if (!any_in(value, kLetters)) return role == Role::kPassword && !is_doubtful(place);
    return digits || any_in(value, kSymbols) ||
           (value.size() >= (role == Role::kPassword && place != Place::kLoose ? 10U : 12U) &&
            has_both_cases(value)) ||
           value.size() >= 20;
  }
  if (!all_in(value, kInIssued) || !any_in(value, kLetters) || starts_public_key(value))
    return false;
  if (value.starts_with("0x") && value.size() <= 42 && all_in(value.substr(2), kHex))
    return false;  // A number, or an address.
  if (!digits &&
      (has_both_cases(value) ? value.size() < 16 : value.size() < 20 || !all_in(value, kLetters)))
    return false;
  if (role == Role::kBareKey) {
    return value.size() >= 24 && has_both_cases(value.substr(value.size() - 20)) &&
           !contains(value, ":") && !contains(value, ".");
  }
  return value.size() >= (role == Role::kSomeKey ? 20U : is_doubtful(place) ? 14U : 10U);
}

bool is_typed_secret(std::string_view value, Role role, Place place) {
  if (role < Role::kIssued || (is_shouted(value) && contains(value, "_"))) return false;
  if (place == Place::kProtected) return true;
  if (is_placeholder(value) || (value.size() >= 16 && is_patterned(value))) return false;
  if (!any_in(value, kLetters)) {
    return role == Role::kPassword && !is_doubtful(place) && value.size() >= 4 &&
           all_in(value, kDigits);
  }
  if (!looks_chosen(value)) {
    if (std::ranges::any_of(value, is_non_ascii)) return false;
    if (role == Role::kPassword) return is_plain_password(value, place);
    return role == Role::kSecret && place == Place::kClear && value.size() >= 8 &&
           !any_word(value, kSecretNouns) && !kGenericWords(last_word(value)) &&
           is_plain_password(value, place);
  }
  if (kAdvice(first_word(value)) && contains(value, "-") && any_word(value, kSecretNouns))
    return false;
  // V1SecretVolume is a type's name even in quotes.
  const bool may_be_name =
      place <= Place::kNear ||
      (place == Place::kQuoted && is_alpha(value.back()) && any_word(value, kSecretNouns));
  if (may_be_name && looks_like_variable(value, place)) return false;
  if (role == Role::kPassword && !is_doubtful(place)) return value.size() >= 4;
  if (role == Role::kPassword || role == Role::kMaybePassword) {
    return value.size() >= 7 && !contains(value, ":") &&
           !(is_digit(value[0]) && contains(value, "-"));
  }
  // Names of things look like this too: billing-tls-v2.
  const bool slug = all_in(value, kName) && !all_in(value, kAlnum) &&
                    (!has_both_cases(value) || any_word(value, kSecretNouns));
  if (value.size() < 8 || !any_in(value, kDigits)) return false;
  if (place == Place::kClear) return !slug || role == Role::kSecret;
  return role == Role::kSecret && !slug && !contains(value, ":");
}

// Most candidates are short identifiers, and this is the cheapest way out.
std::size_t shortest_secret(Role role, Place place) {
  if (role <= Role::kSomeKey) return 20;
  if (role == Role::kIssued && place < Place::kClear) return 10;
  return is_doubtful(place) ? 7 : 3;
}

// What else follows the word "password" in comments and messages: a=b, (again), CRAM-MD5.
bool is_of_a_sentence(std::string_view value, Place place) {
  if (!any_in(value, kDigits) && std::ranges::any_of(value, is_non_ascii)) return true;
  if (is_shouted(value) && contains(value, "-") && value.size() < 14) return true;
  if (place == Place::kNear && is_digit(value.back())) return false;
  if (value[0] == '*' && all_in(value.substr(1), kLowerWord)) return true;  // A pointer.
  if (is_lower(value[0]) && value.ends_with('!') &&
      all_in(value.substr(0, value.size() - 1), kLetters) && reads_as_words(value))
    return true;
  return value[0] == '(' || (any_in(value, kSyntax) && reads_as_words(value));
}

// t("login.password2")
bool is_message_key(std::string_view value) {
  return all_in(value, kName) && contains(value, ".") && any_word(value, kSecretNouns) &&
         reads_as_words(value);
}

// Narrows "Bearer abc" and ${NAME:-abc} to abc.
Span unwrapped(std::string_view text, Span span, Place& place) {
  const std::string_view value = span.of(text);
  const std::size_t word = skip(value, 0, kToken, 20);
  if (at(value, word) == ' ' && kSchemes(value.substr(0, word))) {
    const std::size_t begin = skip(value, word, kBlank);
    place = Place::kLoose;
    return unwrapped(text, {span.begin + begin, span.begin + skip(value, begin, kNotSpace, kNone)},
                     place);
  }
  if (at(value, word) == '=' && kSecretNouns(value.substr(0, word)))
    return {span.begin + word + 1, span.end};
  if (const auto inner = read_quoted(value, 0);
      inner && inner->end == value.size() && value[0] == '\\') {
    return {span.begin + inner->value.begin, span.begin + inner->value.end};
  }
  const std::size_t name_end = skip(value, 2, kWord);
  if (value.starts_with("${") && value.ends_with('}') && ahead(value, name_end).starts_with(":-")) {
    return {span.begin + name_end + 2, span.end - 1};
  }
  return span;
}

// Narrows "bob:abc" and "bob / abc" to abc.
Span after_user(std::string_view text, Span span) {
  if (span.of(text).starts_with("neo4j/")) return {span.begin + 6, span.end};
  if (ahead(text, span.end).starts_with(" / ")) return read_argument(text, span.end + 3).value;
  const std::size_t colon = skip(span.of(text), 0, kName, 24);
  const bool is_pair = at(span.of(text), colon) == ':' &&
                       !kVaults(span.of(text).substr(0, colon)) &&
                       at(span.of(text), colon + 1) != '/' && !is_version(span.of(text)) &&
                       at(span.of(text), colon + 2) != '=';  // Minified code: a?b:c=d
  return is_pair ? Span{span.begin + colon + 1, span.end} : span;
}

}  // namespace

bool is_secret_value(std::string_view value, Role role, Place place) {
  if (role == Role::kOther || value.size() < shortest_secret(role, place)) return false;
  value = value.substr(0, 1024);
  if ((place <= Place::kBare && is_expression(value)) ||
      (is_doubtful(place) && is_of_a_sentence(value, place)) || is_reference(value) ||
      is_blanked(value) || is_ciphertext(value) || is_pattern_or_label(value) ||
      is_version(value)) {
    return false;
  }
  if (place == Place::kNear && is_message_key(value)) return false;
  if (any_in(value, kSpace)) return is_passphrase(value, role, place);
  if (is_setting(value)) return false;
  const bool is_random = looks_random(value) && !is_compound_name(value);
  const auto asks = [](std::string_view word) { return word.size() > 3 && kAskingWords(word); };
  const bool surely_real =
      is_random ? value.size() >= 32 : place == Place::kProtected && any_in(value, kSymbols);
  if (!surely_real && any_word(value, asks)) return false;
  return (is_random && is_random_enough(value, role, place)) || is_typed_secret(value, role, place);
}

bool offer(Report& report, Span span, Meaning meaning, Place place) {
  const char before = at(report.text(), span.begin - 1);
  if (place == Place::kLoose && (before == '"' || before == '\'')) place = Place::kNear;
  span = unwrapped(report.text(), span, place);
  if (meaning.kind == "credentials") {
    if (const Span password = after_user(report.text(), span); password != span) {
      return offer(report, password, {Role::kMaybePassword, "password"}, place);
    }
  }
  if (!is_secret_value(span.of(report.text()), meaning.role, place)) return false;
  report.add(span, meaning.kind, Evidence::kName);
  return true;
}

}  // namespace ecluse::secrets::detection
