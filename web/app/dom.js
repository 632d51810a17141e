// Every string becomes a text node. Nothing here, or anywhere in the app, parses markup.

/** @typedef {Node | string | false | null | undefined} Leaf */
/** @typedef {Leaf | Leaf[]} Child */

/** @param {Child[]} children */
const present = (children) => children.flat().flatMap((child) => (child ? [child] : []));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Partial<HTMLElementTagNameMap[Tag]>} properties Its classes, or any properties.
 * @param {Child[]} children
 */
export function h(tag, properties = "", ...children) {
  const element = document.createElement(tag);
  if (typeof properties !== "string") Object.assign(element, properties);
  else if (properties) element.className = properties;
  element.append(...present(children));
  return element;
}

/** @param {Element} element @param {Child[]} children */
export function fill(element, ...children) {
  element.replaceChildren(...present(children));
}

const ICONS = {
  log: "M4 6h16M4 12h16M4 18h10",
  secrets: "M6 11h12v9H6zM8.5 11V8a3.5 3.5 0 0 1 7 0v3",
  questions: "M4 5h16v11H10l-4 4v-4H4z",
  tester: "M11 4a7 7 0 1 0 0 14 7 7 0 0 0 0-14zM16 16l4 4",
  settings: "M4 8h9M17 8h3M4 16h3M11 16h9M15 5.5v5M9 13.5v5",
  triage: "M6 21V4h12l-3 4.5 3 4.5H6",
};
/** @typedef {keyof typeof ICONS} Icon */

/** @param {Icon} name */
export function icon(name) {
  const namespace = "http://www.w3.org/2000/svg";
  const svg = document.createElementNS(namespace, "svg");
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("class", "icon");
  svg.ariaHidden = "true";
  svg.appendChild(document.createElementNS(namespace, "path")).setAttribute("d", ICONS[name]);
  return svg;
}

/** Makes markers and spelled-out hidden characters stand out. @param {string} text */
export function marked(text) {
  return text.split(/(⟦[^⟦⟧]*⟧)/).map((part, at) => (at % 2 ? h("mark", "", part) : part));
}

/** Text from outside, set apart from the console's own words. @param {string} text */
export function quoted(text) {
  return h("pre", { className: "quoted", tabIndex: 0 }, marked(text));
}

/** @param {string} label @param {() => unknown} onclick */
export function button(label, onclick, className = "") {
  return h("button", { type: "button", className, onclick }, label);
}

/** @param {string} text */
export function badge(text, tone = "") {
  return h("span", `badge ${tone}`, text);
}

/** @param {string} title @param {string} lead @param {Child[]} controls */
export function heading(title, lead, ...controls) {
  const words = h("div", "", h("h1", { tabIndex: -1 }, title), h("p", "muted", lead));
  return h("header", "heading", words, ...controls);
}

/** @param {Icon} symbol @param {string} title @param {Child[]} advice */
export function empty(symbol, title, ...advice) {
  return h("div", "empty", icon(symbol), h("h3", "", title), h("p", "", ...advice));
}

/** The server's messages start in lower case. @param {unknown} error */
export function sentence(error) {
  const text = error instanceof Error ? error.message : String(error);
  return text.replace(/^[a-z](?=[a-z]* )/, (first) => first.toUpperCase()).replace(/\.?$/, ".");
}

/** @param {unknown} error @param {Child[]} more */
export function problem(error, ...more) {
  return h(
    "div",
    { className: "notice high", role: "alert" },
    h("p", "", sentence(error)),
    ...more,
  );
}

/** @param {string} text */
export function warning(text) {
  return h("p", "notice medium", sentence(text));
}

/** @param {string[]} columns @param {HTMLElement} body */
export function table(columns, body, className = "") {
  const cells = columns.map((name) => h("th", { scope: "col" }, name));
  return h("div", "scroll", h("table", className, h("thead", "", h("tr", "", cells)), body));
}

/**
 * @param {string} label
 * @param {[string, string][]} options Values and their words.
 * @param {string} value
 * @param {(value: string) => void} changed
 */
export function choice(label, options, value, changed) {
  const select = h("select", { ariaLabel: label, onchange: () => changed(select.value) });
  for (const [each, words] of options) select.add(new Option(words, each, false, each === value));
  return h("label", "field", h("span", "", label), select);
}

/** @param {string} label @param {boolean} checked */
export function toggle(label, checked) {
  return h("input", { type: "checkbox", role: "switch", ariaLabel: label, checked });
}

/** @param {string} label @param {() => unknown} cancel */
export function meter(label, cancel) {
  const bar = h("progress", { max: 100, ariaLabel: label });
  const words = h("span", "muted");
  return {
    element: h("div", "meter", bar, words, button("Cancel", cancel)),
    /** @param {string} stage @param {{ done: number, total: number }} work */
    show(stage, { done, total }) {
      bar.value = total ? Math.floor((100 * done) / total) : 0;
      words.textContent = `${stage} ${bar.value}%`;
    },
  };
}

/** @param {string} title @param {string} yes @param {Child[]} body @returns {Promise<boolean>} */
export function ask(title, yes, ...body) {
  const no = button("Not now", () => dialog.close());
  const answers = h(
    "div",
    "actions",
    no,
    button(yes, () => dialog.close("yes"), "primary"),
  );
  /** @type {HTMLDialogElement} */
  const dialog = h("dialog", { ariaLabel: title }, h("h2", "", title), ...body, answers);
  document.body.appendChild(dialog).showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
  });
}

/**
 * A part of a page that is fetched, with its loading and error states. Of several loads at once,
 * the last one counts.
 * @param {() => Promise<Child>} load
 */
export function region(load, className = "") {
  const element = h("div", className, h("p", { className: "loading", role: "status" }, "Loading…"));
  let turn = 0;
  async function reload() {
    const mine = ++turn;
    const content = await load().catch((error) => problem(error, button("Try again", reload)));
    if (mine === turn) fill(element, content);
  }
  reload();
  return { element, reload };
}

/**
 * A button that adds the next page, until `load` says that there is no more.
 * @param {() => Promise<boolean>} load
 */
export function more(load) {
  const failure = h("div");
  const older = button("Show older", async () => {
    older.disabled = true;
    try {
      footer.hidden = !(await load());
      fill(failure);
    } catch (error) {
      fill(failure, problem(error));
    }
    older.disabled = false;
  });
  const footer = h("div", "more", failure, older);
  return footer;
}
