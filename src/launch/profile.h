#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/process.h"
#include "launch/document.h"

// What ecluse knows about each agent. These are the files in data/agents, member for member.
namespace ecluse::launch {

using Names = std::vector<std::string>;

// Where the agent keeps its files. Inside the sandbox it is empty but for what is named here.
// A path may start with ~ or ${VARIABLE:-fallback}, and may be a shell pattern.
struct Folder {
  std::string path;
  Names copies;    // Settings, less their secrets. Changes last for sandboxed runs here alone.
  Names logins;    // They are exchanged with the real ones while the agent runs.
  Names renewed;   // The members of a login that come back after a renewal that ecluse saw.
  Names unseen;    // The parts of a login that are renewed at other hosts, and taken on trust.
  Names readable;  // What the agent would obey or run outside.
  Names hidden;    // Credentials that lie among that.
  Names kept;      // The workspace's own, among ecluse's state. A folder's name ends in a slash.
  Names cached;    // Such folders among the workspace's caches.
  bool frozen = false;  // Nothing can be written there.
};

// Something that may be true of how the person has set the agent up.
struct Sign {
  std::string variable;  // It is set, and not to 0 or false.
  std::string option;    // It is on the command line.
  std::string file;      // It exists. A relative one is in the first folder.
  std::string holds;     // That file has this text.
  std::string setting;   // That file, or else the person's settings, has it, and not as false.
  std::string is;        // That setting has this value.
};

// An upstream. The person's setting or variable comes first, then ours, then the provider's own.
struct ProfileRoute {
  std::string name;  // As in gateway::Route.
  std::string setting;
  std::string variable;
  std::string upstream;
  Names keys;  // More variables that hold a key for it.
};

// What is done when each of some facts holds, or with a ! in front does not. A later case wins.
// In values, {url:ROUTE} is a route's base URL, {key:NAME} the token for that variable's key, and
// {folder} the first folder.
struct Case {
  Names when;
  std::string refuse;  // Why the agent is not started.
  std::string note;    // For the closing summary.
  std::vector<ProfileRoute> routes;
  Environment variables;
  Environment defaults;  // Variables that the person's own replace.
  json::Value settings;  // In the agent's own terms.
  Environment files;     // Their texts in the sandbox, by their names in the first folder.
  Names guarded;         // As in egress::InspectedRoutes.
  Names logins;
  Names renewals;
  Names unmentioned;  // It does without these hosts, so a refusal there is only logged.
  // It does without this one too, but programs may need it. Only its first use asks nothing.
  std::string tried_at_start;
};

struct Profile {
  std::string name;  // Its file's.
  std::string title;
  Names programs;
  Names packages;         // A word that holds one of these starts it too.
  Names keys;             // The variables that would override a login.
  Names login_variables;  // They are a login, which stays with the agent.
  Names sealed;           // What it obeys in a project. They are read-only for every agent.
  bool uses_bubblewrap = false;
  std::vector<Folder> folders;
  // A fact holds if one of its signs does. Three have a meaning: "login" is found, "key" was chosen
  // in the agent's settings, and "own-url" makes a key that is set a choice too. Cases then see
  // "has-login" and "has-key" for what there is, and "login" for what is used. They also know
  // "sandbox" and "user-namespaces".
  std::map<std::string, std::vector<Sign>> facts;
  std::vector<Case> cases;
  json::Value extra;  // For the agent's own code.
  Document source;

  // Refuses a member that it does not know.
  static Result<Profile> parse(std::string name, std::string_view toml);
  // The one for any other command comes last.
  static const Result<std::vector<Profile>>& all();

  // Which word of the command is this agent's program, if any.
  [[nodiscard]] std::optional<std::size_t> find_in(const std::vector<std::string>& command) const;
};

// Gives this process the variables that move an agent's folders, where `env` in front of the agent
// sets them. Call it before any thread starts.
void adopt_folder_variables(const std::vector<std::string>& command);

// The absolute form of a path in a profile, or an empty one if it comes to nothing.
fs::path expand_path(std::string_view written, const fs::path& folder, const fs::path& home);

}  // namespace ecluse::launch
