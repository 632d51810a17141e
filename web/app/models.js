import { follow, get, post } from "./api.js";
import { ask, badge, fill, h, meter, problem, toggle } from "./dom.js";
import { shortPath } from "./workspaces.js";

/** @import { Model, Offer } from "../api.d.ts" */

/** The name that leaves a detector without a model. */
const NONE = "none";

/** @param {Model} model */
const titleOf = ({ name }) => (name === NONE ? "Patterns only" : name);

/** @param {Model} model @param {Offer} offer */
function askToDownload({ name, licence }, { bytes, size, bytes_here, revision, folder }) {
  const facts = {
    Size: `${size} (${bytes.toLocaleString()} bytes)`,
    "Already here": bytes_here > 0 && `${bytes_here.toLocaleString()} bytes, from an earlier try`,
    Revision: revision.slice(0, 12),
    Licence: licence,
    "Saved in": shortPath(folder),
  };
  const rows = Object.entries(facts).flatMap(([term, fact]) =>
    fact ? [h("dt", "", term), h("dd", "", fact)] : [],
  );
  return ask("Download this model?", "Download", h("p", "mono", name), h("dl", "facts", rows));
}

/**
 * One switch for each model. Outside a download, each shows what the settings say.
 * @param {Model[]} models @param {string} workspace @param {AbortSignal} signal
 */
export function modelSwitches(models, workspace, signal) {
  const rows = models.map((model) => {
    const input = toggle(titleOf(model), false);
    const row = { model, input, state: h("span"), activity: h("div") };
    input.onchange = () =>
      work(row, () =>
        input.checked
          ? switchOn(row)
          : post("model", { workspace }, { name: model.name, on: false }),
      );
    return row;
  });
  /** @typedef {typeof rows[number]} Row */

  function showSettings() {
    for (const { model, input, state } of rows) {
      input.checked = model.detectors.length > 0;
      input.disabled = false;
      const isMissing = !model.installed && model.name !== NONE;
      fill(
        state,
        model.installed && badge("Installed", "good"),
        isMissing && input.checked && badge("Not installed yet", "medium"),
        model.detectors.length === 1 && badge(`For ${model.detectors[0]} only`),
      );
    }
  }

  /** @param {Row} row @param {() => Promise<unknown>} change */
  async function work(row, change) {
    for (const { input } of rows) input.disabled = true;
    fill(row.activity);
    try {
      await change();
    } catch (error) {
      fill(row.activity, problem(error));
    }
    const now = await get("settings", { workspace }).catch(() => null);
    for (const each of now ? rows : []) {
      // A model that only the settings named is no longer listed once it is switched off.
      const listed = now?.models.find(({ name }) => name === each.model.name);
      each.model = listed ?? { ...each.model, detectors: [] };
    }
    showSettings();
    if (document.activeElement === document.body) row.input.focus({ preventScroll: true });
  }

  /** @param {Row} row */
  async function switchOn(row) {
    const request = { name: row.model.name, on: true };
    if (!row.model.installed && row.model.name !== NONE)
      fill(row.activity, h("p", "muted", "Asking for its size…"));
    let offer = await post("model", { workspace }, request);
    // There is a second offer if the model changed in the meantime.
    while (offer) {
      fill(row.activity);
      if (!(await askToDownload(row.model, offer))) return;
      const starting = post("model", { workspace }, { ...request, agreed: offer });
      showMeter(row, starting);
      offer = await starting;
    }
    await watch(row);
  }

  /** @param {Row} row @param {Promise<unknown>} [starting] What a cancel must wait for. */
  function showMeter({ activity }, starting = Promise.resolve()) {
    const progress = meter("Download", () => starting.then(() => post("model/cancel")));
    progress.show("Starting", { done: 0, total: 0 });
    fill(activity, progress.element);
    return progress;
  }

  /** @param {Row} row */
  async function watch(row) {
    const { input, activity } = row;
    const progress = showMeter(row);
    input.checked = true;
    const last = await follow("model", signal, (task) => {
      if (task.stage)
        progress.show(task.stage === "fetching" ? "Downloading" : "Measuring thresholds", task);
    });
    if (last.state === "failed") throw new Error(last.error);
    fill(
      activity,
      last.state === "cancelled" &&
        h(
          "p",
          { className: "muted", role: "status" },
          "Cancelled. The next try goes on from here.",
        ),
    );
  }

  showSettings();
  get("model").then(({ state, about }) => {
    const row = rows.find(({ model }) => model.name === about?.name);
    if (row && state === "running" && about?.workspace === workspace) work(row, () => watch(row));
  });

  return rows.map(({ model, input, state, activity }) => {
    const facts = [
      model.name === NONE ? "No model, not even the built-in one. Catches less." : model.about,
      model.licence,
      model.gated && "needs a Hugging Face login",
      model.untested && "untested",
    ];
    const words = h(
      "span",
      "",
      h("strong", "titled", titleOf(model), state),
      h("span", "muted", facts.filter(Boolean).join(" · ")),
    );
    return h("div", "setting", h("label", "split", words, input), activity);
  });
}
