#include "models/install.h"

#include <fcntl.h>
#include <sha1.h>
#include <sodium.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>

#include "base/crypto.h"
#include "base/utf16.h"
#include "config/editing.h"
#include "inference/architecture.h"
#include "models/loading.h"
#include "models/store.h"

namespace ecluse::models {
namespace {

using injection::Source;

// An install leaves this much, since the ledger refuses turns on a full disk.
constexpr std::uint64_t kSpare = 64 * kMiB;

std::uint64_t size_of(const fs::path& file) {
  std::error_code error;
  const std::uint64_t size = fs::file_size(file, error);
  return error ? 0 : size;
}

// Another revision is staged elsewhere, so that a resumed file is never a mix of two.
fs::path draft_folder(const config::Locations& locations, const Plan& plan) {
  std::string checksums;
  for (const OfferedFile& file : plan.offer.files) checksums += file.checksum;
  return staging_for(locations, plan.name) / content_digest(checksums).substr(0, 16);
}

// Adds up the sizes, and checks that there is room.
Result<Plan> sized(const config::Locations& locations, Plan plan) {
  for (const OfferedFile& file : plan.offer.files) {
    plan.bytes += file.size;
    plan.bytes_here += std::min(file.size, size_of(draft_folder(locations, plan) / file.name));
  }
  std::error_code error;
  fs::path existing = locations.models;
  while (!fs::exists(existing, error) && existing.has_relative_path()) {
    existing = existing.parent_path();
  }
  const std::uint64_t free = fs::space(existing, error).available;
  const std::uint64_t needed = plan.bytes - plan.bytes_here;
  if (error || needed == 0 || free >= needed + kSpare) return plan;
  return fail("{} needs {} and {} to spare, but {} has {} free. Make room, or set ECLUSE_MODELS",
              plan.name, show_size(needed), show_size(kSpare), existing.native(), show_size(free));
}

Result<> read_from(const fs::path& path, std::uint64_t offset, const Job& job,
                   const Hub::Take& take) {
  const Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file || ::lseek(file.get(), static_cast<off_t>(offset), SEEK_SET) < 0) {
    return fail_errno("read", path.native());
  }
  for (std::string buffer(kMiB, '\0');;) {
    ECLUSE_TRY(job.go_on());
    ECLUSE_ASSIGN(const auto got, read_some(file.get(), buffer.data(), kMiB, path.native()));
    if (got == 0) return {};
    ECLUSE_TRY(take(offset, std::string_view(buffer).substr(0, got)));
    offset += got;
  }
}

enum class Hash : std::uint8_t { kSha256, kGitSha1 };

Result<std::string> checksum_of(const fs::path& path, Hash kind, const Job& job) {
  crypto_hash_sha256_state sha256{};
  SHA1_CTX sha1{};
  crypto_hash_sha256_init(&sha256);
  SHA1Init(&sha1);
  const auto add = [&](std::uint64_t /*offset*/, std::string_view bytes) {
    const auto* data = reinterpret_cast<const unsigned char*>(bytes.data());
    if (kind == Hash::kSha256) {
      crypto_hash_sha256_update(&sha256, data, bytes.size());
    } else {
      SHA1Update(&sha1, data, bytes.size());
    }
    return Result<>();
  };
  if (kind == Hash::kGitSha1) add(0, fmt::format("blob {}", size_of(path)) + '\0');
  ECLUSE_TRY(read_from(path, 0, job, add));
  std::string sum(kind == Hash::kSha256 ? crypto_hash_sha256_BYTES : SHA1_DIGEST_LENGTH, '\0');
  auto* out = reinterpret_cast<unsigned char*>(sum.data());
  if (kind == Hash::kSha256) {
    crypto_hash_sha256_final(&sha256, out);
  } else {
    SHA1Final(out, &sha1);
  }
  return to_hex(sum);
}

Result<Offer> describe_folder(const fs::path& folder, const Job& job) {
  ECLUSE_TRY(inference::ModelFiles::map(folder));
  Offer offer;
  for (const std::string_view name : kModelFiles) {
    ECLUSE_ASSIGN(std::string checksum, checksum_of(folder / name, Hash::kSha256, job));
    offer.files.push_back({std::string(name), size_of(folder / name), std::move(checksum)});
  }
  return offer;
}

using Get = std::function<Result<>(const OfferedFile&, std::uint64_t offset, const Hub::Take&)>;

// A connection that breaks is taken up again, for as long as each try gets further.
Result<> fetch(const OfferedFile& offered, const fs::path& path, const Get& get, const Job& job,
               const std::function<void(std::uint64_t)>& advance) {
  const Fd file(::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644));
  if (!file) return fail_errno("write", path.native());
  std::uint64_t size = size_of(path);
  const auto take = [&](std::uint64_t offset, std::string_view bytes) -> Result<> {
    if (offset + bytes.size() > offered.size) {
      return fail("{} is larger than the {} bytes that were announced", offered.name, offered.size);
    }
    if (offset != size && ::ftruncate(file.get(), static_cast<off_t>(offset)) != 0) {
      return fail_errno("write", path.native());
    }
    // Something else may be filling the disk too.
    if (struct statvfs disk{};
        ::fstatvfs(file.get(), &disk) == 0 && disk.f_bavail * disk.f_frsize < kSpare / 2) {
      return fail("the disk is nearly full. Make room, and the same command goes on from here");
    }
    ECLUSE_TRY(write_all(file.get(), bytes, path.native()));
    size = offset + bytes.size();
    advance(size);
    return {};
  };
  advance(size);
  while (size < offered.size) {
    const std::uint64_t before = size = size_of(path);
    Result<> got = get(offered, size, take);
    if (size > before && !job.is_cancelled()) continue;
    if (!got) return got;
    if (size < offered.size) return fail("{} ended after {} bytes", offered.name, size);
  }
  if (::fsync(file.get()) != 0) return fail_errno("write", path.native());

  const Hash kind = offered.checksum.size() == 40 ? Hash::kGitSha1 : Hash::kSha256;
  ECLUSE_ASSIGN(const std::string checksum, checksum_of(path, kind, job));
  if (checksum == offered.checksum) return {};
  ::unlink(path.c_str());
  return fail("{} does not have the {} that was announced, so it was deleted", offered.name,
              kind == Hash::kSha256 ? "SHA-256" : "SHA-1");
}

// config.json and tokenizer.json come first, so most unusable models are refused before their
// weights are fetched.
Result<> check_early(const Plan& plan, const fs::path& file) {
  if (file.extension() != ".json") return {};
  ECLUSE_ASSIGN(const std::string bytes, read_file(file, 64 * kMiB));
  const auto in_file = [&](const Error& error) {
    return Error{fmt::format("{}: {}", file.filename().native(), error.message)};
  };
  const std::string_view text = without_byte_order_mark(bytes);
  if (file.filename() == "tokenizer.json") {
    ECLUSE_TRY(inference::Tokenizer::parse(text).map_error(in_file));
    return {};
  }
  ECLUSE_ASSIGN(const auto model, inference::Architecture::parse(text).map_error(in_file));
  ECLUSE_TRY(injection::benign_label(model.labels, plan.name));
  return {};
}

Result<> fetch_all(const config::Locations& locations, const Plan& plan, const fs::path& draft,
                   const Job& job) {
  std::optional<Hub> hub;
  if (plan.from.empty()) {
    ECLUSE_ASSIGN(hub, Hub::open(locations));
  }
  const Get get = [&](const OfferedFile& file, std::uint64_t offset, const Hub::Take& take) {
    return hub ? hub->download(plan.name, plan.offer.revision, file.name, offset, job, take)
               : read_from(plan.from / file.name, offset, job, take);
  };
  std::uint64_t done = 0;
  for (const OfferedFile& file : plan.offer.files) {
    ECLUSE_TRY(fetch(file, draft / file.name, get, job, [&](std::uint64_t size) {
      job.progress(Stage::kFetching, done + size, plan.bytes);
    }));
    if (const Result<> usable = check_early(plan, draft / file.name); !usable) {
      return fail("it cannot be used: {}", usable.error().message);
    }
    done += file.size;
  }
  return {};
}

Result<Fd> lock(const config::Locations& locations, std::string_view name) {
  ECLUSE_ASSIGN(std::optional<Fd> held, try_lock(locations, name));
  if (!held) return fail("another ecluse is installing {}. Wait for it, or stop it", name);
  return *std::move(held);
}

// Moving a folder aside takes it out of use in one step. `staging` is deleted afterwards.
Result<> move_aside(const fs::path& folder, const fs::path& staging) {
  ECLUSE_TRY(make_private_folder(staging));
  std::error_code ignored;
  fs::remove_all(staging / "old", ignored);
  if (::rename(folder.c_str(), (staging / "old").c_str()) == 0 || errno == ENOENT) return {};
  return fail_errno("remove", folder.native());
}

Result<> delete_all(const fs::path& folder) {
  std::error_code error;
  fs::remove_all(folder, error);
  if (error) return fail("cannot remove {}: {}", folder.native(), error.message());
  return {};
}

}  // namespace

Result<Plan> plan_download(const config::Locations& locations, std::string_view id,
                           const Job& job) {
  if (!is_hub_id(id)) {
    return fail(
        "{} is no folder, no hub id of the form OWNER/NAME, and not in `ecluse models list`", id);
  }
  ECLUSE_ASSIGN(Hub hub, Hub::open(locations));
  ECLUSE_ASSIGN(Offer offer, hub.describe(id, job));
  return sized(locations, {.name = std::string(id), .offer = std::move(offer)});
}

Result<Plan> plan_copy(const config::Locations& locations, const fs::path& folder, const Job& job) {
  std::error_code ignored;
  Plan plan{.from = fs::canonical(folder, ignored)};
  plan.name = name_for(plan.from);
  if (plan.name.empty() || plan.name.starts_with('.') || plan.name == kBuiltIn ||
      plan.name == kNone) {
    return fail("a model cannot be named \"{}\": rename its folder", plan.name);
  }
  ECLUSE_ASSIGN(plan.offer, describe_folder(plan.from, job));
  return sized(locations, std::move(plan));
}

Result<> install(const config::Locations& locations, const config::Settings& settings,
                 const Plan& plan, const Job& job) {
  if (std::ranges::count(installed(locations), locations.models, &Stored::folder) > 0) {
    return fail("ECLUSE_MODELS names one model's folder. Name the folder that holds the models");
  }
  ECLUSE_ASSIGN(const Fd held, lock(locations, plan.name));
  const fs::path staging = staging_for(locations, plan.name);
  const fs::path draft = draft_folder(locations, plan);
  std::error_code error;
  if (!fs::exists(draft, error)) ECLUSE_TRY(delete_all(staging));
  fs::create_directories(draft, error);
  if (error) return fail("cannot create {}: {}", draft.native(), error.message());
  ECLUSE_TRY(fetch_all(locations, plan, draft, job));

  const Result<Loaded> tried =
      load(locations, settings, {plan.name, draft}).and_then([&](auto model) {
        return with_thresholds(locations, settings, std::move(model), job);
      });
  ECLUSE_TRY(job.go_on());
  if (!tried) return fail("it cannot be used: {}", tried.error().message);

  const std::optional<Stored> old = find_installed(locations, plan.name);
  const fs::path target = old ? old->folder : folder_for(locations, plan.name);
  if (old) ECLUSE_TRY(move_aside(target, staging));
  if (::rename(draft.c_str(), target.c_str()) != 0) return fail_errno("create", target.native());
  return delete_all(staging);
}

std::string_view setting_for(Source source) {
  return source == Source::kRules ? "injection.rules_model" : "injection.content_model";
}

Result<> switch_on(const config::Locations& locations, std::string_view name,
                   std::span<const Source> sources) {
  for (const Source source : sources) {
    ECLUSE_TRY(config::set_value(locations, config::Scope::kEverywhere, setting_for(source),
                                 std::string(name)));
  }
  return {};
}

Result<> remove(const config::Locations& locations, std::string_view given) {
  if (given == kBuiltIn) return fail("the built-in model is a part of the program");
  const std::optional<Stored> model = find_installed(locations, given);
  const std::string name = model ? model->name : full_name(given);
  const bool is_path = given.starts_with('/') || given.starts_with("~/");
  if (is_path || (model && model->folder == locations.models)) {
    return fail("only a model inside {} can be removed, by its name", locations.models.native());
  }
  bool was_on = false;
  for (const Source source : kSources) {
    ECLUSE_ASSIGN(const bool changed,
                  config::blank_where(locations, setting_for(source), [&](std::string_view value) {
                    return full_name(value) == full_name(name);
                  }));
    was_on = was_on || changed;
  }
  if (!model && std::ranges::count(unfinished(locations), name, &Stored::name) == 0) {
    if (was_on) return {};
    return fail("no model named {} is installed; see `ecluse models list`", given);
  }
  ECLUSE_ASSIGN(const Fd held, lock(locations, name));
  const fs::path staging = staging_for(locations, name);
  if (model) ECLUSE_TRY(move_aside(model->folder, staging));
  return delete_all(staging);
}

}  // namespace ecluse::models
