import { get } from "./api.js";
import { choice } from "./dom.js";

/** @type {import("../api.d.ts").Gets["workspaces"]} */
let known = { home: "", workspaces: [] };

export async function loadWorkspaces() {
  known = await get("workspaces");
}

/** The choice holds on every page. Empty means all. */
export const chosen = () => sessionStorage.getItem("workspace") ?? "";

/** For what needs one workspace: the chosen one, else the one that the console started in. */
export const single = () => chosen() || (known.workspaces[0] ?? "");

/** @param {string} path */
export function shortPath(path) {
  return path.startsWith(`${known.home}/`) ? `~${path.slice(known.home.length)}` : path;
}

/** @param {"all" | "one"} reach @param {() => void} changed */
export function workspacePicker(reach, changed) {
  /** @type {[string, string][]} */
  const options = [...new Set([...known.workspaces, single()])].map((path) => [
    path,
    shortPath(path),
  ]);
  if (reach === "all") options.unshift(["", "All workspaces"]);
  return choice("Workspace", options, reach === "all" ? chosen() : single(), (path) => {
    sessionStorage.setItem("workspace", path);
    changed();
  });
}
