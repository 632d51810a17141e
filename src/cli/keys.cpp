#include <unistd.h>

#include <algorithm>
#include <memory>

#include "base/announce.h"
#include "base/text.h"
#include "cli/commands.h"
#include "config/settings.h"
#include "keychain/keychain.h"
#include "secrets/detector.h"
#include "secrets/value_traits.h"

namespace ecluse::cli {
namespace {

using Words = std::vector<std::string>;
using Job = Result<int> (*)(const keychain::Keychain&, const Words&);

// No error quotes the words: one of them may be a value.
Result<std::string> only_name(const Words& words) {
  if (words.empty()) return fail("name the key, as in ANTHROPIC_API_KEY");
  if (words.size() > 1) {
    return fail(
        "give one name and nothing more. A value is typed at the prompt or piped in, never an "
        "argument. If you gave one, it is now in your shell's history");
  }
  ECLUSE_TRY(keychain::check_name(words[0]));
  // A name is shown, and kept in a plain file.
  ECLUSE_ASSIGN(const secrets::Detector detector, secrets::Detector::create());
  if (!detector.find(words[0]).empty()) {
    return fail("that name looks like a secret. Give the key's name, and the value at the prompt");
  }
  return words[0];
}

Result<int> set(const keychain::Keychain& keychain, const Words& words) {
  ECLUSE_ASSIGN(const std::string name, only_name(words));
  // Before the person goes to fetch the value.
  ECLUSE_ASSIGN(const std::string keeper, keychain.check());
  const bool replaces = std::ranges::count(keychain.names(), name) > 0;
  keychain::Keys given;
  ECLUSE_TRY(keychain::read_value(name, given));
  ECLUSE_ASSIGN(const std::string_view value, given.require(name));
  ECLUSE_TRY(keychain.set(name, value));
  fmt::print("{} {} in {}.\n", replaces ? "Replaced" : "Stored", name, printable(keeper));
  if (!secrets::is_distinctive(trim(value))) {
    announce(
        "this value cannot be told from ordinary text, so it is not masked where it stands alone");
  }
  return 0;
}

Result<int> list(const keychain::Keychain& keychain, const Words& /*words*/) {
  const keychain::Keys keys = keychain.list();
  const Words names = keychain.names();
  if (names.empty()) {
    // A locked keychain may hold keys whose names are not known here.
    if (!keys.outcome()) return tl::unexpected(keys.outcome().error());
    announce("no key is stored. Add one with `ecluse keys set NAME`");
    return 0;
  }
  const std::size_t width = std::ranges::max(names, {}, &std::string::size).size();
  std::string lines;
  for (const std::string& name : names) {
    lines += fmt::format("{:<{}}  {}\n", name, width,
                         keys.find(name) ? keychain::kMasked : "(cannot be read)");
  }
  ECLUSE_TRY(write_all(STDOUT_FILENO, lines, "standard output"));
  if (const auto warning = keys.warning()) return fail("{}", *warning);
  return 0;
}

Result<int> remove(const keychain::Keychain& keychain, const Words& words) {
  ECLUSE_ASSIGN(const std::string name, only_name(words));
  ECLUSE_ASSIGN(const bool was_shown, keychain.remove(name));
  if (was_shown) {
    fmt::print("Removed {}.\n", name);
  } else {
    fmt::print("Forgot {}. The keychain did not show it, and may still hold it if it is locked.\n",
               name);
  }
  return 0;
}

Result<int> with_keychain(Job job, const Words& words) {
  harden_process();
  ECLUSE_ASSIGN(const config::Locations locations, config::Locations::discover());
  ECLUSE_ASSIGN(const config::Settings settings, config::Settings::load(locations));
  for (const std::string& warning : settings.warnings) announce(warning);
  return job({locations.state, settings.key_helper, announce}, words);
}

}  // namespace

void declare_keys(Parser ecluse) {
  auto words = std::make_shared<Words>();
  Parser keys = ecluse.command("keys", "Keep API keys, tokens and passwords in the keychain");
  Parser setting = keys.command("set", "Store a value, typed without echo or piped in");
  setting.program("KEY", *words, "The key's name, as in ANTHROPIC_API_KEY");
  setting.action([words] { return with_keychain(set, *words); });
  keys.command("list", "Show the stored names").action([] { return with_keychain(list, {}); });
  Parser removing = keys.command("remove", "Take a key out of the keychain");
  removing.program("KEY", *words, "The key's name");
  removing.action([words] { return with_keychain(remove, *words); });

  Parser service = ecluse.command(keychain::kServiceCommand, "");
  service.program("words", *words, "");
  service.action([words]() -> Result<int> { return keychain::serve_request(*words); });
}

}  // namespace ecluse::cli
