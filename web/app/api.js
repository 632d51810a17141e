/** @import { Gets, Posts } from "../api.d.ts" */
/** @typedef {Record<string, string | number>} Query */

/** Moves the token from the address into this tab's own storage, which no other port can read. */
export function takeToken() {
  const token = location.hash.match(/^#token=(\w+)/)?.[1];
  if (!token) return false;
  sessionStorage.setItem("token", token);
  history.replaceState(null, "", "/");
  return true;
}

export class Locked extends Error {}

/** @param {string} route @param {Query} query @param {RequestInit} options */
async function send(route, query, options, accept = "application/json") {
  const search = new URLSearchParams(
    Object.entries(query).map(([name, value]) => [name, `${value}`]),
  );
  const headers = { Accept: accept, Authorization: `Bearer ${sessionStorage.getItem("token")}` };
  const response = await fetch(`/api/${route}?${search}`, { ...options, headers }).catch(() => {
    throw new Error("The console does not answer. Is it still running in your terminal?");
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: `HTTP ${response.status}` }));
  throw response.status === 401 ? new Locked(error) : new Error(error);
}

/**
 * @template {keyof Gets} Route
 * @param {Route} route @param {Query} query @returns {Promise<Gets[Route]>}
 */
export async function get(route, query = {}) {
  return (await send(route, query, {})).json();
}

/**
 * @template {keyof Posts} Route
 * @param {Route} route @param {Query} query @returns {Promise<Posts[Route]>}
 */
export async function post(route, query = {}, body = {}) {
  return (await send(route, query, { method: "POST", body: JSON.stringify(body) })).json();
}

/** @param {number} milliseconds */
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/**
 * Shows each status of a task until it ends or the page is left, and gives the last one.
 * @template {"scan" | "model"} Route
 * @param {Route} route @param {AbortSignal} signal @param {(status: Gets[Route]) => void} show
 */
export async function follow(route, signal, show) {
  for (;;) {
    const status = await get(route);
    if (status.state !== "running" || signal.aborted) return status;
    show(status);
    await pause(150);
  }
}

/** Has the events "entry", "questions" and "connection". */
export const news = new EventTarget();
export const live = { connected: /** @type {boolean | null} */ (null), waiting: 0 };

/** @param {Response} response */
async function relay(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader?.read(); read?.value; read = await reader?.read()) {
    const messages = (rest + read.value).split("\n\n");
    rest = messages.pop() ?? "";
    const questions = messages.findLast((message) => message.startsWith("event: questions"));
    if (questions) {
      live.waiting = JSON.parse(questions.slice(questions.indexOf("["))).length;
      news.dispatchEvent(new Event("questions"));
    }
    if (messages.some((message) => message.startsWith("event: entry"))) {
      news.dispatchEvent(new Event("entry"));
    }
  }
}

/** @param {boolean} connected */
function setConnected(connected) {
  live.connected = connected;
  if (!connected) live.waiting = 0;
  news.dispatchEvent(new Event("connection"));
}

/** Keeps one stream open. EventSource cannot send the token in a header. */
export async function listen() {
  for (;;) {
    try {
      const response = await send("events", {}, {}, "text/event-stream");
      setConnected(true);
      news.dispatchEvent(new Event("entry")); // For what came while nobody listened.
      await relay(response);
    } catch {
      // A stream only ever ends by breaking, and the page says so below.
    }
    setConnected(false);
    await pause(2000);
  }
}

/**
 * Runs `work` when there are new events, never twice at once, and at most twice a second.
 * @param {AbortSignal} signal @param {() => Promise<unknown>} work
 */
export function onEntries(signal, work) {
  let busy = false;
  let wanted = false;
  async function run() {
    wanted = true;
    if (busy) return;
    busy = true;
    while (wanted && !signal.aborted) {
      wanted = false;
      await Promise.allSettled([work(), pause(500)]);
    }
    busy = false;
  }
  news.addEventListener("entry", run, { signal });
}
