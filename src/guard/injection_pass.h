#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "dialects/agent_notes.h"
#include "guard/ask.h"
#include "guard/edit.h"
#include "guard/request_item.h"
#include "guard/services.h"

namespace ecluse::guard {

// Finds the outside text that is new in one request, and takes the chosen action on what is
// flagged.
class InjectionPass {
 public:
  InjectionPass(Services& services, const dialects::Request& request, Ask ask);

  struct Edits {
    std::vector<Edit> withheld;
    std::vector<Edit> envelopes;
  };
  // The edits for one string. What `withheld` covers is not read.
  Edits edits_for(const Item& item, const dialects::Field& field, std::string_view text,
                  std::span<const Edit> withheld);

  // For text that is not yet in a conversation: what takes its place, if anything.
  std::optional<std::string> guard_in_transit(const Outside& outside);

  // Set if the request must fail. The edits then withhold the text from later turns.
  [[nodiscard]] const std::optional<Error>& blocked() const { return blocked_; }
  // The scanning that can wait until the request is on its way. Empty if there is none.
  std::function<void()> take_later_work();

 private:
  struct Part {
    Span span;
    injection::Source source;
    std::string origin;
  };
  struct Postponed {
    injection::Source source;
    std::string origin;
    std::string text;
  };

  [[nodiscard]] std::vector<Part> parts_of(const Item& item, const dialects::Field& field,
                                           std::string_view text) const;
  [[nodiscard]] std::vector<Part> outside_sealed_envelopes(std::string_view text,
                                                           std::vector<Part> parts) const;
  Edits edits_for(std::string_view text, std::vector<Part> parts, std::span<const Edit> withheld);
  static void add_note(std::string_view text, Span note, const std::string& origin,
                       std::vector<Part>& parts);
  bool is_released(const Outside& outside, const InjectionWatch::Flag& flag);

  Services& services_;
  std::shared_ptr<const config::Settings> settings_ = services_.settings();  // For the whole pass.
  Ask ask_;
  InjectionWatch::Deadline deadline_;
  dialects::Agent agent_;
  bool notes_in_results_;
  std::optional<Error> blocked_;
  std::vector<Postponed> postponed_;
};

}  // namespace ecluse::guard
