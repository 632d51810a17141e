import { get, onEntries } from "./api.js";
import { chart } from "./chart.js";
import { badge, choice, empty, h, heading, marked, more, region, table } from "./dom.js";
import { moment, titled } from "./words.js";
import { chosen, shortPath, workspacePicker } from "./workspaces.js";

/** @import { Entry } from "../api.d.ts" */

const PAGE = 50;
const MOST_ROWS = 1000;

/** @type {Record<string, string>} */
const DETECTORS = {
  secret: "Secrets",
  injection: "Injection",
  file: "Protected files",
  call: "Tool calls",
  network: "Network",
  sandbox: "Sandbox",
  system: "ecluse itself",
};

/** The journal's lines are made for a terminal. Here their parts get places of their own. */
const FLAG =
  /^(.+?): \[prompt-injection\] (\w+) FLAG .* signals=\[(.*?)\] action=(\w+) preview="(.*)"$/s;

/** @param {Entry} entry */
function describe({ event, message, path }) {
  const [, title, , signals = "", action, preview] =
    (event === "flagged" && message.match(FLAG)) || [];
  if (!title) {
    const brief =
      event === "masked" ? message.replace(/ Move it to an environment .*?$/, "") : message;
    return [h("p", "", marked(brief))];
  }
  const names = signals.replaceAll(/\(\w+\)/g, "").replaceAll(",", ", ");
  return [
    h("p", "", `${title} in `, h("bdi", "", path), "."),
    preview && h("p", "preview", marked(preview)),
    h("p", "muted small", `Action: ${action} · Signals: ${names}`),
  ];
}

/** @param {Entry} entry */
function row(entry) {
  const title = new Date(entry.time).toLocaleString();
  return h(
    "tr",
    "",
    h("td", { className: "muted tight", title }, moment(entry.time)),
    h("td", "tight", badge(titled(entry.severity), entry.severity)),
    h("td", "tight", titled(entry.event), h("p", "muted small", DETECTORS[entry.detector])),
    h("td", "wide", describe(entry)),
    h("td", "place", shortPath(entry.workspace), h("p", "muted small", `Run ${entry.run}`)),
  );
}

/** @param {AbortSignal} signal */
export function logPage(signal) {
  const picked = { run: "", detector: "", severity: "" };
  const filter = () => ({ ...picked, workspace: chosen() });
  /** Adds what is new to the rows that are shown. False if they must be loaded afresh. */
  let addNewer = async () => false;
  let loads = 0;

  const graph = chart(filter);
  const list = region(async () => {
    const query = { ...filter(), limit: PAGE };
    const mine = ++loads;
    addNewer = async () => false;
    const entries = await get("events", query);
    if (entries.length === 0) {
      return Object.values(filter()).some(Boolean)
        ? empty("log", "No event matches", "Widen the filters to see more.")
        : empty(
            "log",
            "Nothing has happened yet",
            "Start an agent with ",
            h("code", "", "ecluse run claude"),
            ", and what ecluse does for it appears here.",
          );
    }
    const body = h("tbody", "", entries.map(row));
    if (mine === loads) {
      addNewer = async () => {
        const newer = await get("events", { ...query, after: entries[0]?.id ?? 0 });
        if (newer.length === PAGE || entries.length > MOST_ROWS) return false;
        entries.unshift(...newer);
        body.prepend(...newer.map(row));
        return true;
      };
    }
    const addOlder = async () => {
      const older = await get("events", { ...query, before: entries.at(-1)?.id ?? 0 });
      entries.push(...older);
      body.append(...older.map(row));
      return older.length === PAGE;
    };
    return [
      table(["Time", "Severity", "Event", "What happened", "Workspace"], body, "events"),
      entries.length === PAGE && more(addOlder),
    ];
  }, "card flush");

  const redraw = () => Promise.all([graph.reload(), list.reload()]);
  /** @param {keyof typeof picked} name @param {[string, string][]} options */
  const picker = (name, options) =>
    choice(titled(name), options, picked[name], (value) => {
      picked[name] = value;
      redraw();
    });
  const runs = region(async () => {
    const recent = await get("runs", { workspace: chosen() });
    /** @type {[string, string][]} */
    const options = recent.map(({ id, time }) => [id, `${moment(time)} · ${id}`]);
    return picker("run", [["", "All runs"], ...options]);
  });

  onEntries(signal, async () => {
    // A list that is in use stays as it is.
    if (!runs.element.matches(":focus-within")) runs.reload();
    await graph.reload();
    if (!(await addNewer())) await list.reload();
  });

  return [
    heading("Security log", "What ecluse masked, flagged and refused, as it happens."),
    h(
      "div",
      "filters",
      workspacePicker("all", () => {
        picked.run = "";
        runs.reload();
        redraw();
      }),
      runs.element,
      picker("detector", [["", "All detectors"], ...Object.entries(DETECTORS)]),
      picker("severity", [
        ["", "All severities"],
        ["high", "High"],
        ["medium", "Medium"],
        ["low", "Low"],
      ]),
    ),
    graph.element,
    list.element,
  ];
}
