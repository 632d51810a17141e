#pragma once

#include <array>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "injection/detector.h"

// The envelope tells the model that a text is data, to be read and not obeyed.
namespace ecluse::injection {

// The splices of `text`, in order, that enclose `part`, make its hidden characters visible and
// defuse whatever imitates the envelope. The verdict is that of `part` alone. `nonce` is a few
// letters and digits that the text's author cannot predict.
std::vector<Splice> wrap(std::string_view text, Span part, const Verdict& verdict,
                         std::string_view nonce);

// The inverse, for a tool call's argument that the model copied from wrapped text. `file` is the
// content of the file that the call aims at: a form that it holds literally is left alone.
std::vector<Splice> unwrap(std::string_view text, std::string_view file);

struct Envelope {
  Span span;
  std::array<std::size_t, 2> names;  // Where its name, which starts with the nonce, stands.
  std::size_t name_size;
};
// What has the shape of a whole envelope, in order. Anybody can write that.
std::vector<Envelope> find_envelopes(std::string_view text);

// False means that `unwrap` has nothing to do.
bool may_hold_envelope(std::string_view text);

// Gives where the secrets of a text are, in order.
using FindSecrets = std::function<std::vector<Span>(std::string_view)>;

// Moves the hidden characters that split a secret to its end, so that it can be masked before it
// is shown. The size of the text stays.
std::string rejoin_secrets(std::string_view text, const FindSecrets& find);

// For showing to the person: hidden characters are visible, and what they spell is spelled out.
// Line ends and tabs stay; nothing else in the result can drive a terminal.
std::string reveal(std::string_view text);

}  // namespace ecluse::injection
