import { get } from "./api.js";
import { h, region } from "./dom.js";
import { clock, count, day } from "./words.js";

/** @import { Count } from "../api.d.ts" */

const SEVERITIES = /** @type {const} */ (["high", "medium", "low"]);
const HOUR = 3_600_000;
const DAY = { label: "24 hours", bars: 24, hours: 1 };
const RANGES = [
  DAY,
  { label: "7 days", bars: 28, hours: 6 },
  { label: "30 days", bars: 30, hours: 24 },
];

/** When each bar begins, oldest first. Longer ones follow local time. @param {typeof DAY} range */
function startsOf({ bars, hours }) {
  return Array.from({ length: bars }, (_, at) => {
    const back = bars - 1 - at;
    if (hours === 1) return (Math.floor(Date.now() / HOUR) - back) * HOUR;
    const start = new Date();
    return start.setHours((Math.floor(start.getHours() / hours) - back) * hours, 0, 0, 0);
  });
}

/** @param {Count[]} counts @param {string} [severity] */
function sum(counts, severity) {
  return counts.reduce(
    (all, one) => all + (!severity || one.severity === severity ? one.events : 0),
    0,
  );
}

/** @param {typeof DAY} range @param {import("./api.js").Query} filter */
async function plot(range, filter) {
  const starts = startsOf(range);
  const counts = await get("counts", { ...filter, since: starts[0] ?? 0 });
  const bins = starts.map((start) => ({ start, counts: /** @type {Count[]} */ ([]) }));
  for (const one of counts)
    (bins.findLast(({ start }) => start <= one.time) ?? bins[0])?.counts.push(one);
  const highest = Math.max(1, ...bins.map((bin) => sum(bin.counts)));

  const bars = bins.map((bin) => {
    const parts = SEVERITIES.filter((severity) => sum(bin.counts, severity) > 0).map((severity) => {
      const part = h("span", severity);
      part.style.height = `${(100 * sum(bin.counts, severity)) / highest}%`;
      return part;
    });
    const title = `${day(bin.start)}, ${clock(bin.start)}: ${count(sum(bin.counts), "event")}`;
    return h("div", { title }, parts);
  });
  const ticks = [0, 0.25, 0.5, 0.75].map((share) => {
    const time = starts[Math.round(share * range.bars)];
    return h("span", "", range === DAY ? clock(time) : day(time));
  });
  const totals = SEVERITIES.map((severity) =>
    h(
      "span",
      `total ${severity}`,
      h("strong", "", sum(counts, severity).toLocaleString()),
      ` ${severity}`,
    ),
  );
  const ariaLabel = `${count(sum(counts), "event")} in the last ${range.label}`;
  return [
    h("div", "totals", totals),
    h("div", { className: "bars", role: "img", ariaLabel }, bars),
    h("div", { className: "ticks", ariaHidden: "true" }, ticks),
  ];
}

/** @param {() => import("./api.js").Query} filter */
export function chart(filter) {
  let range = DAY;
  const { element, reload } = region(() => plot(range, filter()));
  const options = RANGES.map((each) => {
    const onchange = () => {
      range = each;
      reload();
    };
    const input = h("input", { type: "radio", name: "range", checked: each === range, onchange });
    return h("label", "", input, each.label);
  });
  const ranges = h(
    "div",
    { className: "segments", role: "radiogroup", ariaLabel: "Chart range" },
    options,
  );
  return { element: h("section", "card chart", ranges, element), reload };
}
