import { get } from "./api.js";
import { badge, empty, h, heading, marked, more, region, warning } from "./dom.js";
import { moment, titled } from "./words.js";
import { chosen, shortPath, workspacePicker } from "./workspaces.js";

/** @import { Triage } from "../api.d.ts" */

const PAGE = 20;

/** @type {Record<string, string>} */
const TONES = { critical: "high", high: "high", medium: "medium" };

/** The person's schema decides a field's type. @param {unknown} value */
function words(value) {
  if (value === null || value === undefined) return "";
  return typeof value === "string" ? value : JSON.stringify(value);
}

/** @param {Record<string, unknown> | null} location */
function place(location) {
  const line = words(location?.line);
  const name = words(location?.function);
  return h(
    "p",
    "",
    h("code", "", marked(words(location?.path ?? location)), line && `:${line}`),
    name && [" in ", h("code", "", marked(name))],
  );
}

/** @param {Record<string, import("./dom.js").Leaf[] | string | null>} facts */
function factList(facts) {
  const rows = Object.entries(facts).flatMap(([term, fact]) =>
    fact?.length
      ? [h("dt", "", term), h("dd", "", typeof fact === "string" ? marked(fact) : fact)]
      : [],
  );
  return h("dl", "facts", rows);
}

/** @param {Triage} result */
function card({ repository, triage }) {
  const { canned, time, model, report, reproduction, cvss, signals, commands } = triage.ecluse;
  const severity = words(triage.suggested_severity);
  const locations = Array.isArray(triage.affected_locations) ? triage.affected_locations : [];
  const when = Number.isNaN(Date.parse(time)) ? time : moment(Date.parse(time));
  return h(
    "article",
    "card stack",
    h(
      "div",
      "split",
      h(
        "div",
        "titled",
        severity && badge(titled(severity), TONES[severity]),
        reproduction === "reproduced" && badge("Reproduced", "high"),
        canned && badge("Dry run: a canned result", "medium"),
      ),
      h("span", "muted small", `${shortPath(repository)} · ${report.id} · ${when}`),
    ),
    h("h2", "", marked(report.title || report.id)),
    factList({
      CVSS: cvss && [
        h("strong", "", `${cvss.score.toFixed(1)} ${titled(cvss.rating)} `),
        h("code", "", cvss.vector),
      ],
      Locations: locations.length > 0 ? locations.map(place) : "None named",
      Reproduction: titled(reproduction),
      Exploitability: titled(words(triage.exploitability)),
      "Duplicate of": words(triage.duplicate_of_report_id),
      Signals: signals.map((signal) => h("p", "", marked(signal))),
      "Suggested fix": words(triage.suggested_remediation),
    }),
    h(
      "details",
      "",
      h("summary", "", "Reasoning and commands"),
      factList({
        Reasoning: words(triage.reasoning),
        Commands: commands.map(({ command, outcome }) =>
          h("p", "", h("code", "", marked(command)), h("span", "muted", ` ${outcome}`)),
        ),
        Model: model,
      }),
    ),
  );
}

export function triagePage() {
  const list = region(async () => {
    const query = { workspace: chosen(), limit: PAGE };
    const { results, unreadable } = await get("triage", query);
    const cards = h("div", "stack", results.map(card));
    const addOlder = async () => {
      const older = (await get("triage", { ...query, skip: cards.childElementCount })).results;
      cards.append(...older.map(card));
      return older.length === PAGE;
    };
    const advice = [
      "Run ",
      h("code", "", "ecluse triage REPORT"),
      " to have a vulnerability report read against your code.",
    ];
    return [
      ...unreadable.map((file) =>
        warning(`${shortPath(file)} is left out: it is damaged, or from a newer ecluse`),
      ),
      results.length > 0
        ? cards
        : h("div", "card", empty("triage", "No report has been triaged", advice)),
      results.length === PAGE && more(addOlder),
    ];
  }, "stack");
  return [
    heading(
      "Triage",
      "Vulnerability reports, as an isolated agent judged them.",
      workspacePicker("all", list.reload),
    ),
    list.element,
  ];
}
