#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "dialects/dialect.h"

// Files that travel in base64, in either alphabet, bare or as a data: URL.
namespace ecluse::dialects {

// Whether it is an image, a sound, a video or a PDF, in which no secret can be found. Agents take
// the type from a file's name, so the first bytes must agree. With no `media_type`, they decide.
bool is_binary_media(json::Value data, std::string_view media_type);

// Nothing unless it is a text file.
std::optional<std::string> attached_text(json::Value data);

// For a passage in InputForm::kBase64: turns splices of its `input` into one of the body.
Splice edit_attachment(const Passage& attachment, std::span<const Splice> splices);

}  // namespace ecluse::dialects
