import { Locked, listen, live, news, takeToken } from "./api.js";
import { button, empty, fill, h, icon, problem } from "./dom.js";
import { logPage } from "./log.js";
import { questionsPage } from "./questions.js";
import { secretsPage } from "./secrets.js";
import { settingsPage } from "./settings.js";
import { testerPage } from "./tester.js";
import { triagePage } from "./triage.js";
import { loadWorkspaces } from "./workspaces.js";

/** A page stops all that it started once its signal says that it was left. */
const PAGES = /** @type {const} */ ([
  { id: "log", title: "Security log", draw: logPage },
  { id: "secrets", title: "Sensitive data", draw: secretsPage },
  { id: "questions", title: "Questions", draw: questionsPage },
  { id: "tester", title: "Injection tester", draw: testerPage },
  { id: "settings", title: "Settings", draw: settingsPage },
  { id: "triage", title: "Triage", draw: triagePage },
]);

const currentPage = () => PAGES.find(({ id }) => location.hash === `#${id}`) ?? PAGES[0];

const waiting = h("span", "count");
const connection = h("p", { role: "status" });
const links = PAGES.map(({ id, title }) =>
  h("a", { href: `#${id}` }, icon(id), title, id === "questions" && waiting),
);
const main = h("main");
let visit = new AbortController();

function showStatus() {
  waiting.textContent = live.waiting ? `${live.waiting}` : "";
  document.title = `${live.waiting ? `(${live.waiting}) ` : ""}${currentPage().title} · ecluse`;
  if (live.connected === null) return;
  connection.className = live.connected ? "connection" : "connection lost";
  connection.textContent = live.connected ? "Live, on this machine" : "Disconnected";
}

function locked() {
  const command = h("code", "", "ecluse console");
  const advice = ["Open the link that ", command, " printed. Each start makes a new one."];
  return h("div", "card", empty("secrets", "This page needs its link", advice));
}

async function navigate() {
  visit.abort();
  visit = new AbortController();
  const { signal } = visit;
  const page = currentPage();
  for (const link of links) link.ariaCurrent = link.hash === `#${page.id}` ? "page" : null;
  showStatus();
  const content = await loadWorkspaces().then(
    () => !signal.aborted && page.draw(signal),
    (error) => (error instanceof Locked ? locked() : problem(error, button("Try again", navigate))),
  );
  if (!signal.aborted) fill(main, content);
}

const focusPage = () => main.querySelector("h1")?.focus();

takeToken();
const brand = h("div", "brand", h("img", { src: "/icon.svg", alt: "" }), "ecluse");
document.body.append(
  button("Skip to the page", focusPage, "skip"),
  h("aside", "", brand, h("nav", { ariaLabel: "Pages" }, links), connection),
  main,
);
news.addEventListener("questions", showStatus);
news.addEventListener("connection", showStatus);
addEventListener("hashchange", () =>
  takeToken() ? location.reload() : navigate().then(focusPage),
);
navigate();
listen();
