import { get, post } from "./api.js";
import { ask, badge, button, fill, h, heading, problem, region, toggle, warning } from "./dom.js";
import { modelSwitches } from "./models.js";
import { shortPath, single, workspacePicker } from "./workspaces.js";

/** @import { Listed, Settings } from "../api.d.ts" */
/** @import { Child } from "./dom.js" */

const ACTIONS = {
  log: "Log it, and send it as it is",
  wrap: "Mark it as untrusted data",
  ask: "Ask me first",
  block: "Stop the turn, then leave it out",
};

/** @param {string} title @param {string} lead @param {Child[]} rows */
function group(title, lead, ...rows) {
  return h(
    "section",
    "group",
    h("div", "", h("h2", "", title), h("p", "muted", lead)),
    h("div", "card flush", ...rows),
  );
}

/** One workspace's form. Each change is saved at once, and then all shows what the file says. */
class Form {
  /** @type {((settings: Settings) => void)[]} */
  #views = [];

  /** @param {string} workspace @param {Settings} settings @param {HTMLElement} saved */
  constructor(workspace, settings, saved) {
    this.workspace = workspace;
    this.settings = settings;
    this.saved = saved;
  }

  /** @param {(settings: Settings) => void} view */
  bind(view) {
    this.#views.push(view);
    view(this.settings);
  }

  /** @param {`settings/${"value" | "list" | "key"}`} route @param {object} change @param {Element} failure */
  async save(route, change, failure) {
    const query = { workspace: this.workspace };
    fill(failure);
    fill(this.saved);
    /** @param {unknown} error */
    const report = (error) => fill(failure, problem(error));
    await post(route, query, change).catch(report);
    this.settings = (await get("settings", query).catch(report)) ?? this.settings;
    for (const view of this.#views) view(this.settings);
    const worked = !failure.hasChildNodes();
    if (worked) fill(this.saved, h("span", "toast", "Saved"));
    return worked;
  }

  /** @param {string} name @param {string} title @param {string} lead @param {HTMLInputElement | HTMLSelectElement} control */
  row(name, title, lead, control) {
    const failure = h("div");
    control.onchange = () => {
      const value = control instanceof HTMLInputElement ? control.checked : control.value;
      this.save("settings/value", { name, value }, failure);
    };
    const words = h("span", "", h("strong", "", title), h("span", "muted", lead));
    return h("div", "setting", h("label", "split", words, control), failure);
  }

  /** @param {string} name @param {"content" | "rules" | "private"} member @param {string} title @param {string} lead */
  switchRow(name, member, title, lead) {
    const input = toggle(title, false);
    this.bind((settings) => {
      input.checked = settings[member];
    });
    return this.row(name, title, lead, input);
  }

  actionRow() {
    const title = "Action on flagged text";
    const options = Object.entries(ACTIONS).map(([value, words]) => new Option(words, value));
    const select = h("select", { ariaLabel: title }, options);
    this.bind(({ action, content, rules }) => {
      select.value = action;
      select.disabled = !content && !rules;
    });
    return this.row(
      "injection.action",
      title,
      "What happens when either detector finds something.",
      select,
    );
  }

  /**
   * A list with a form to add to it.
   * @param {object} list
   * @param {"settings/list" | "settings/key"} list.route
   * @param {(settings: Settings) => { name: string, notes: Child, removal: (() => Promise<object | false>) | false }[]} list.items
   * @param {string} list.none
   * @param {HTMLInputElement[]} list.inputs
   * @param {string} list.verb
   * @param {(...typed: string[]) => object} list.addition
   */
  listRows({ route, items, none, inputs, verb, addition }) {
    const entries = h("ul");
    const failure = h("div");
    this.bind((settings) => {
      const rows = items(settings).map(({ name, notes, removal }) => {
        const remove = button(
          "Remove",
          async () => {
            const change = removal && (await removal());
            if (change && (await this.save(route, change, failure))) inputs[0]?.focus();
          },
          "quiet",
        );
        remove.ariaLabel = `Remove ${name}`;
        return h(
          "li",
          "setting split",
          h("span", "titled", h("span", "mono", name), notes),
          removal && remove,
        );
      });
      fill(entries, rows.length > 0 ? rows : h("li", "setting muted", none));
    });
    const form = h("form", "actions", inputs, h("button", "", verb));
    form.onsubmit = async (event) => {
      event.preventDefault();
      if (await this.save(route, addition(...inputs.map(({ value }) => value)), failure))
        form.reset();
    };
    return [entries, h("div", "setting", form, failure)];
  }
}

/** @param {string} ariaLabel @param {string} placeholder */
function field(ariaLabel, placeholder, type = "text") {
  return h("input", {
    type,
    ariaLabel,
    placeholder,
    required: true,
    autocomplete: "off",
    spellcheck: false,
  });
}

/** @param {Listed} entry */
function listed({ name, value, scope }) {
  const notes = [
    name === "egress.allow_private" && badge("May be private"),
    scope === "everywhere" && badge("Every workspace"),
    scope === "elsewhere" && badge("From an outer folder or the repository"),
  ];
  return {
    name: value,
    notes,
    removal: scope !== "elsewhere" && (async () => ({ name, scope, remove: value })),
  };
}

/** @param {string} name */
function storedKey(name) {
  const removal = async () =>
    (await ask(
      `Remove ${name}?`,
      "Remove",
      h("p", "", "Its value is deleted from the keychain, for all workspaces."),
    )) && { remove: name };
  return {
    name,
    notes: h("span", { className: "muted", title: "The value is never shown" }, "••••••••"),
    removal,
  };
}

/** @param {Form} form @param {AbortSignal} signal */
function groups(form, signal) {
  return [
    ...form.settings.warnings.map(warning),
    group(
      "Prompt injection",
      "Orders that somebody planted for your agent.",
      form.switchRow(
        "injection.content",
        "content",
        "Content detector",
        "Reads web pages, files and tool output.",
      ),
      form.switchRow(
        "injection.rules",
        "rules",
        "Rules detector",
        "Reads files such as CLAUDE.md and AGENTS.md.",
      ),
      form.actionRow(),
    ),
    group(
      "Models",
      "With nothing switched on, the built-in one is used. All run on this machine.",
      modelSwitches(form.settings.models, form.workspace, signal),
    ),
    group(
      "Allowed hosts",
      "What programs in the sandbox may connect to.",
      form.listRows({
        route: "settings/list",
        items: ({ hosts, private_hosts }) => [...hosts, ...private_hosts].map(listed),
        none: "No host is allowed. You are asked about each.",
        inputs: [field("Host to allow", "example.com, *.example.com or localhost:5432")],
        verb: "Allow",
        addition: (add) => ({ name: "egress.allow", add }),
      }),
    ),
    group(
      "Exposed files",
      "Protected files that programs get as they are, from the next run on. The model still sees markers.",
      form.listRows({
        route: "settings/list",
        items: ({ exposed }) => exposed.map(listed),
        none: "No file is exposed. Programs get stand-ins.",
        inputs: [field("File to expose", ".env.test")],
        verb: "Expose",
        addition: (add) => ({ name: "sandbox.expose", add }),
      }),
    ),
    group(
      "Stored keys",
      "Kept in your system’s keychain, for all workspaces.",
      form.listRows({
        route: "settings/key",
        items: ({ keys }) => keys.map(storedKey),
        none: "No key is stored.",
        inputs: [field("Key name", "ANTHROPIC_API_KEY"), field("Key value", "Value", "password")],
        verb: "Store",
        addition: (name, value) => ({ name, value }),
      }),
    ),
    group(
      "Audit",
      "For teams that collect events.",
      form.switchRow(
        "audit.private",
        "private",
        "Private mode",
        "No event of this workspace is exported.",
      ),
    ),
    h(
      "p",
      "muted small",
      "Changes are written to ",
      h("code", "", shortPath(form.settings.file)),
      ", and your comments there stay.",
    ),
  ];
}

/** @param {AbortSignal} signal */
export function settingsPage(signal) {
  const saved = h("div", { role: "status" });
  const body = region(async () => {
    const workspace = single();
    return groups(new Form(workspace, await get("settings", { workspace }), saved), signal);
  }, "groups");
  return [
    heading(
      "Settings",
      "For one workspace. Each change is saved at once.",
      workspacePicker("one", body.reload),
    ),
    body.element,
    saved,
  ];
}
