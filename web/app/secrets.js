import { get, onEntries } from "./api.js";
import { badge, empty, h, heading, marked, more, region } from "./dom.js";
import { scanCard } from "./scan.js";
import { count, moment } from "./words.js";
import { chosen, shortPath, workspacePicker } from "./workspaces.js";

/** @import { Step, Trail } from "../api.d.ts" */

const PAGE = 20;

/** @param {string} title @param {import("./dom.js").Child[]} content */
const stage = (title, ...content) => h("li", "", h("h4", "", title), ...content);

/** @param {Step} step */
function sighting({ event, channel, path }) {
  const where = [`In the ${channel}`, path && " for ", path && h("code", "", marked(path))];
  return h("p", "", where, event === "exposed" && h("span", "alarm", ", sent in clear"));
}

/** @param {Step} step */
function restoration(step) {
  return h(
    "p",
    "",
    h("code", "", marked(step.path)),
    step.count > 1 && h("span", "muted", ` ${count(step.count, "time")}`),
  );
}

/** @param {Trail} trail */
function card({ kind, marker, workspace, steps, has_more_steps }) {
  const [, number, type, length] = marker.match(/#(\d+) type=(\w+) len=(\d+)/) ?? [];
  const wasExposed = steps.some(({ event }) => event === "exposed");
  const restored = steps.filter(({ event }) => event === "restored");
  const seen = steps.filter(({ event }) => event !== "restored");
  const last = steps.length > 0 ? ` · ${moment(Math.max(...steps.map(({ time }) => time)))}` : "";
  return h(
    "article",
    "card stack",
    h(
      "div",
      "split",
      h(
        "h3",
        "titled",
        kind,
        wasExposed ? badge("Reached the provider", "high") : badge("Masked", "good"),
      ),
      h("span", "muted small", shortPath(workspace) + last),
    ),
    h(
      "ol",
      "trail",
      stage("Detected", seen.length > 0 ? seen.map(sighting) : h("p", "muted", "Not on record")),
      stage(
        "Replaced",
        h("p", "", `By a marker for a ${type} of length ${length}`),
        h("p", "", h("mark", "", `secret#${number}`)),
      ),
      stage(
        "Restored",
        restored.length > 0 ? restored.map(restoration) : h("p", "muted", "In no file"),
      ),
    ),
    has_more_steps &&
      h("p", "muted small", "There are more places. The security log has them all."),
    wasExposed
      ? h(
          "p",
          "notice high",
          "Rotate it now: it was sent before it was known to be a secret. Keep the new one in an environment variable or a vault.",
        )
      : h(
          "p",
          "advice",
          "Move it to an environment variable or a vault, and rotate it if it was exposed.",
        ),
  );
}

/** @param {AbortSignal} signal */
export function secretsPage(signal) {
  let isPaged = false;
  const list = region(async () => {
    const query = { workspace: chosen(), limit: PAGE };
    isPaged = false;
    let page = await get("secrets", query);
    if (page.length === 0) {
      return h(
        "div",
        "card",
        empty(
          "secrets",
          "No secret has come up",
          "When ecluse masks one for an agent, its path appears here.",
        ),
      );
    }
    const cards = h("div", "stack", page.map(card));
    const addOlder = async () => {
      isPaged = true;
      page = await get("secrets", { ...query, before: page.at(-1)?.id ?? 0 });
      cards.append(...page.map(card));
      return page.length === PAGE;
    };
    return [cards, page.length === PAGE && more(addOlder)];
  });
  onEntries(signal, async () => isPaged || list.reload());

  const scan = scanCard(signal);
  const picker = workspacePicker("all", () => {
    scan.showSubject();
    list.reload();
  });
  return [
    heading(
      "Sensitive data",
      "Where each secret turned up, and where it went. Values are never shown.",
      picker,
    ),
    scan.element,
    h("h2", "section", "Secrets that agents came across"),
    list.element,
  ];
}
