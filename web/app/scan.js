import { follow, post } from "./api.js";
import { button, fill, h, marked, meter, problem, table, warning } from "./dom.js";
import { shortPath, single } from "./workspaces.js";

/** @import { Scan } from "../api.d.ts" */

/** @param {Scan} scan */
function outcome({ state, about, result, error }) {
  if (state === "failed") return [problem(error)];
  if (state === "cancelled") return [h("p", "muted", "The scan was cancelled.")];
  if (!about || !result) return [];
  const rows = result.findings.map((finding) =>
    h(
      "tr",
      "",
      h("td", "wide mono", marked(finding.path), `:${finding.line}`),
      h("td", "tight", finding.kind),
      about.history
        ? h("td", "tight mono", finding.commit.slice(0, 12))
        : h("td", "tight muted", finding.in_protected_file ? "Protected" : "Not protected"),
    ),
  );
  const subject = `${about.history ? "Git history" : "Files"} of ${shortPath(about.workspace)}: `;
  return [
    h("p", { role: "status" }, h("strong", "", subject), result.summary),
    ...result.errors.map((line) => problem(line)),
    ...result.warnings.map(warning),
    rows.length > 0 &&
      table(["Place", "Kind", about.history ? "Commit" : "File"], h("tbody", "", rows), "findings"),
    rows.length < result.total &&
      h(
        "p",
        "muted",
        `These are the first ${rows.length}. `,
        h("code", "", "ecluse scan"),
        " lists them all.",
      ),
  ];
}

/** @param {AbortSignal} signal */
export function scanCard(signal) {
  const output = h("div", "stack");
  const subject = h("span");
  const starters = [
    button("Scan the files", () => watch(post("scan", { workspace: single() }))),
    button("Scan git history", () =>
      watch(post("scan", { workspace: single() }, { history: true })),
    ),
  ];

  /** @param {Promise<unknown>} [starting] */
  async function watch(starting) {
    const progress = meter("Scan", () => post("scan/cancel"));
    const pressed = starters.find((starter) => starter === document.activeElement);
    for (const starter of starters) starter.disabled = true;
    try {
      await starting;
      const last = await follow("scan", signal, (scan) => {
        progress.show(scan.stage ? `Reading ${scan.stage}` : "Listing", scan);
        if (!progress.element.isConnected) fill(output, progress.element);
      });
      fill(output, outcome(last));
    } catch (error) {
      fill(output, problem(error));
    }
    for (const starter of starters) starter.disabled = false;
    if (document.activeElement === document.body) pressed?.focus({ preventScroll: true });
  }

  const showSubject = () => fill(subject, shortPath(single()));
  showSubject();
  watch();
  const words = h(
    "div",
    "",
    h("h2", "", "Look for secrets"),
    h("p", "muted", "Find what lies in ", subject, " before an agent does."),
  );
  return {
    element: h(
      "section",
      "card stack",
      h("div", "split", words, h("div", "actions", starters)),
      output,
    ),
    showSubject,
  };
}
