#include "guard/scripts.h"

#include <algorithm>
#include <charconv>
#include <ctime>

#include "base/crypto.h"
#include "base/json.h"
#include "guard/refusal.h"

namespace ecluse::guard {
namespace {

// Nobody can make a file in this folder.
constexpr std::string_view kTicketFolder = "/dev/null/ecluse-ticket-";
constexpr std::string_view kDeletion = "\n*** Delete File: ";
constexpr std::int64_t kLifeInSeconds = 3600;

// On one line, so that the script's errors keep their line numbers.
constexpr std::string_view kPreamble =
    "{{const real=globalThis.tools;globalThis.tools=new Proxy({{async apply_patch(patch){{"
    "try{{return await real.apply_patch(patch.replace(/Begin Patch.*/,line=>line+{ticket}))}}"
    "catch(error){{throw String(error).includes({folder})?{no_hook}:error}}}}}},"
    "{{get:(own,name)=>own[name]||(()=>{{throw {beyond}}})}})}};";

std::string seal_of(const secrets::MarkerBook& book, std::int64_t expiry, std::int64_t marker) {
  return to_hex(book.hash_for("ticket")(fmt::format("{} {}", expiry, marker)).bytes().substr(0, 8));
}

}  // namespace

Splice confine_to_patches(const secrets::MarkerBook& book, std::string_view script,
                          std::span<const std::int64_t> markers) {
  const std::int64_t expiry = std::time(nullptr) + kLifeInSeconds;
  std::string ticket = fmt::format("{}{}{}", kDeletion, kTicketFolder, expiry);
  for (const std::int64_t marker : markers) ticket += '-' + seal_of(book, expiry, marker);
  // Codex reads its options from the first line alone.
  const std::size_t at = trim(script).starts_with("// @exec") ? script.find('\n') + 1 : 0;
  return {
      {at, at},
      fmt::format(kPreamble, fmt::arg("ticket", json::quote(ticket)),
                  fmt::arg("folder", json::quote(kTicketFolder)),
                  fmt::arg("no_hook", json::quote(refusals::hook_not_running().for_model())),
                  fmt::arg("beyond", json::quote(refusals::script_beyond_patches().for_model())))};
}

std::optional<Ticket> Ticket::find(std::string_view patch) {
  const std::string start = fmt::format("{}{}", kDeletion, kTicketFolder);
  const std::size_t begin = patch.find(start);
  if (begin == std::string_view::npos) return std::nullopt;
  Ticket ticket;
  ticket.line_ = {begin, std::min(patch.find('\n', begin + 1), patch.size())};
  const std::string_view text = ticket.line_.of(patch).substr(start.size());
  // Or it would take long to search.
  ticket.seals_ = text.substr(0, std::size_t{32} * 1024);
  std::from_chars(text.begin(), text.end(), ticket.expiry_);
  return ticket;
}

bool Ticket::covers(const secrets::MarkerBook& book, std::int64_t marker) const {
  return std::time(nullptr) <= expiry_ && contains(seals_, seal_of(book, expiry_, marker));
}

}  // namespace ecluse::guard
