#include "launch/profile.h"

#include <algorithm>
#include <array>
#include <set>

namespace ecluse::data {
std::string_view agent_profiles();
}

namespace ecluse::launch {
namespace {

// Takes the members of one table, so that any that is left over can be reported.
class Reader {
 public:
  Reader(json::Value table, std::string& unknown) : table_(table), unknown_(unknown) {}
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader() {
    for (const json::Member member : table_.members()) {
      if (!taken_.contains(member.key.contents())) unknown_ = member.key.text();
    }
  }

  json::Value value(std::string_view name) { return table_[*taken_.insert(name).first]; }
  std::string text(std::string_view name) { return value(name).text(); }
  bool flag(std::string_view name) { return value(name).raw() == "true"; }
  Names names(std::string_view name) { return strings_in(value(name)); }
  Environment pairs(std::string_view name) {
    Environment found;
    for (const auto [key, inner] : value(name).members()) found[key.text()] = inner.text();
    return found;
  }

  template <typename Item>
  std::vector<Item> each(json::Value list, Item (*read)(Reader&)) {
    std::vector<Item> items;
    for (const json::Value table : list.elements()) {
      Reader inner(table, unknown_);
      items.push_back(read(inner));
    }
    return items;
  }

 private:
  json::Value table_;
  std::string& unknown_;
  std::set<std::string_view> taken_;
};

Folder read_folder(Reader& in) {
  return {in.text("path"),    in.names("copies"),   in.names("logins"), in.names("renewed"),
          in.names("unseen"), in.names("readable"), in.names("hidden"), in.names("kept"),
          in.names("cached"), in.flag("frozen")};
}

Sign read_sign(Reader& in) {
  return {in.text("variable"), in.text("option"),  in.text("file"),
          in.text("holds"),    in.text("setting"), in.text("is")};
}

ProfileRoute read_route(Reader& in) {
  return {in.text("name"), in.text("setting"), in.text("variable"), in.text("upstream"),
          in.names("keys")};
}

Case read_case(Reader& in) {
  return {in.names("when"),         in.text("refuse"),
          in.text("note"),          in.each(in.value("routes"), read_route),
          in.pairs("variables"),    in.pairs("defaults"),
          in.value("settings"),     in.pairs("files"),
          in.names("guarded"),      in.names("logins"),
          in.names("renewals"),     in.names("unmentioned"),
          in.text("tried_at_start")};
}

// The build joins the files, each after a form feed and a line with its name.
Result<std::vector<Profile>> parse_all() {
  std::vector<Profile> profiles;
  for (const std::string_view file : split(data::agent_profiles().substr(1), '\f')) {
    const std::size_t end = file.find('\n');
    ECLUSE_ASSIGN(profiles.emplace_back(),
                  Profile::parse(std::string(file.substr(0, end)), file.substr(end)));
  }
  std::ranges::stable_partition(profiles, [](const Profile& one) { return !one.programs.empty(); });
  return profiles;
}

}  // namespace

Result<Profile> Profile::parse(std::string name, std::string_view toml) {
  auto source = Document::parse(toml, Document::Format::kToml);
  if (!source) return fail("the profile of {}: {}", name, source.error().message);
  Profile profile{.name = std::move(name), .source = *std::move(source)};
  std::string unknown;
  {
    Reader in(profile.source.root(), unknown);
    profile.title = in.text("title");
    profile.programs = in.names("programs");
    profile.packages = in.names("packages");
    profile.keys = in.names("keys");
    profile.login_variables = in.names("login_variables");
    profile.sealed = in.names("sealed");
    profile.uses_bubblewrap = in.flag("uses_bubblewrap");
    profile.folders = in.each(in.value("folder"), read_folder);
    for (const auto [fact, signs] : in.value("facts").members()) {
      profile.facts[fact.text()] = in.each(signs, read_sign);
    }
    profile.cases = in.each(in.value("case"), read_case);
    profile.extra = in.value("extra");
  }
  if (!unknown.empty()) return fail("the profile of {}: {} is unknown", profile.name, unknown);
  return profile;
}

const Result<std::vector<Profile>>& Profile::all() {
  static const Result<std::vector<Profile>> kProfiles = parse_all();
  return kProfiles;
}

std::optional<std::size_t> Profile::find_in(const std::vector<std::string>& command) const {
  constexpr std::array<std::string_view, 11> kStarters = {
      "env", "npx", "bunx", "pnpm", "pnpx", "yarn", "node", "nice", "time", "timeout", "nohup"};
  const bool started = std::ranges::count(kStarters, fs::path(command.at(0)).filename()) > 0;
  for (std::size_t at = 0; at < (started ? command.size() : 1); ++at) {
    const std::string& word = command[at];
    if (at > 0 && contains(word, "=")) continue;
    const std::string file = fs::path(word).filename();
    // npx takes a version after an @.
    if (std::ranges::count(programs, file.substr(0, file.find('@'))) > 0 ||
        std::ranges::any_of(packages, [&](const auto& part) { return contains(word, part); })) {
      return at;
    }
  }
  return std::nullopt;
}

void adopt_folder_variables(const std::vector<std::string>& command) {
  if (!Profile::all()) return;
  for (const Profile& profile : *Profile::all()) {
    const std::string text = profile.source.text();
    for (std::size_t at = 1, end = profile.find_in(command).value_or(0); at < end; ++at) {
      const std::string& word = command[at];
      const std::string name = word.substr(0, word.find('='));
      if (!contains(text, fmt::format("${{{}:-", name))) continue;
      if (name != word) ::setenv(name.c_str(), word.substr(name.size() + 1).c_str(), 1);
      if (command[at - 1] == "-u" || command[at - 1] == "--unset") ::unsetenv(name.c_str());
    }
  }
}

fs::path expand_path(std::string_view written, const fs::path& folder, const fs::path& home) {
  std::string path(written);
  if (written.starts_with("${")) {
    const std::size_t colon = written.find(":-");
    const std::size_t end = written.find('}');
    std::error_code ignored;
    const auto moved = environment_variable(path.substr(2, colon - 2).c_str());
    path.replace(0, end + 1,
                 moved ? fs::absolute(*moved, ignored).native()
                       : written.substr(colon + 2, end - colon - 2));
  }
  if (path.starts_with('~')) path.replace(0, 1, home);
  if (path.empty()) return {};
  return path == "." ? folder : folder / path;
}

}  // namespace ecluse::launch
