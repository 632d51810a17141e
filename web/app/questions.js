import { get, news, post } from "./api.js";
import { badge, button, empty, fill, h, heading, marked, problem, quoted } from "./dom.js";
import { count } from "./words.js";
import { shortPath } from "./workspaces.js";

/** @import { Question } from "../api.d.ts" */

/** When questions come or go, another may slide under a click that was already on its way. */
const SETTLING_TIME = 600;

/** @type {Record<string, string>} */
const TOPICS = {
  host: "Connection",
  marker: "Use of a secret",
  "protected-edit": "Protected file",
  injection: "Flagged text",
};

/** @param {Question} question @param {(label: string, answer: string) => unknown} reply */
function card(question, reply) {
  /** @param {string} label @param {string} answer */
  const offer = (label, answer, tone = "") => button(label, () => reply(label, answer), tone);
  const answers = h(
    "fieldset",
    "actions",
    offer("Refuse", "no", "primary"),
    offer("Allow once", "once"),
    question.can_be_remembered && [
      offer("Allow in this workspace", "workspace"),
      offer("Allow always", "always"),
    ],
  );
  // Blank lines must not make a long text pass for a short one.
  const lines = question.detail.split("\n").length;
  const left = h("span", "muted small");
  const element = h(
    "article",
    "card stack",
    h(
      "div",
      "titled",
      badge(TOPICS[question.topic] ?? question.topic, "medium"),
      h("span", "muted small", shortPath(question.workspace)),
    ),
    h("h2", "", marked(question.title)),
    question.detail && quoted(question.detail),
    lines > 20 && h("p", "muted small", `The text has ${count(lines, "line")}.`),
    h("div", "split", answers, left),
  );
  const tick = () => {
    const seconds = Math.max(0, Math.ceil((question.deadline - Date.now()) / 1000));
    left.textContent = `Refused in ${seconds < 180 ? `${seconds} s` : `${Math.round(seconds / 60)} min`} unless you answer`;
  };
  tick();
  return { element, answers, tick };
}

/** @param {AbortSignal} signal */
export function questionsPage(signal) {
  /** Cards stay in place, so that a reader keeps their focus and scroll position. */
  const cards = /** @type {Map<number, ReturnType<typeof card>>} */ (new Map());
  const list = h("div", "stack");
  const nothing = h("div", "", h("p", "loading", "Loading…"));
  const outcome = h("div", { role: "status", tabIndex: -1 });
  let settling = 0;
  let turn = 0;

  /** @param {boolean} disabled */
  function setDisabled(disabled) {
    for (const { answers } of cards.values()) answers.disabled = disabled;
  }

  /** @param {Question} question @param {string} label @param {string} answer */
  async function reply({ id, title }, label, answer) {
    try {
      await post("answer", { id }, { answer });
      fill(outcome, h("p", "notice", h("strong", "", `You chose “${label}”. `), title));
    } catch (error) {
      fill(outcome, problem(error));
    }
    outcome.focus();
    await refresh();
  }

  /** @param {Question[]} questions */
  function show(questions) {
    const before = [...cards.keys()].join();
    for (const [id, { element }] of cards) {
      if (questions.some((question) => question.id === id)) continue;
      element.remove();
      cards.delete(id);
    }
    for (const question of questions.filter(({ id }) => !cards.has(id))) {
      const made = card(question, (label, answer) => reply(question, label, answer));
      cards.set(question.id, made);
      list.append(made.element);
    }
    if (before !== [...cards.keys()].join()) {
      setDisabled(true);
      clearTimeout(settling);
      settling = setTimeout(setDisabled, SETTLING_TIME, false);
    }
    const advice = "When an agent needs your yes, the question appears here and in its terminal.";
    fill(
      nothing,
      cards.size === 0 && h("div", "card", empty("questions", "Nothing is waiting", advice)),
    );
  }

  async function refresh() {
    const mine = ++turn;
    try {
      const questions = await get("questions");
      if (mine === turn) show(questions);
    } catch (error) {
      fill(nothing, problem(error, button("Try again", refresh)));
    }
  }

  const ticking = setInterval(() => {
    for (const { tick } of cards.values()) tick();
  }, 1000);
  signal.addEventListener("abort", () => clearInterval(ticking));
  news.addEventListener("questions", refresh, { signal });
  refresh();
  return [
    heading(
      "Questions",
      "What agents are waiting for, in all workspaces. The first answer counts.",
    ),
    outcome,
    list,
    nothing,
  ];
}
