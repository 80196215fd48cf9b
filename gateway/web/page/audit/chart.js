// Calls, refusals and approvals over time, and the tools used most.

/** @import { Activity, Counts } from "./types.js" */
import { h } from "../dom.js";
import { day, dayAndClock, grouped } from "../words.js";
import { linkFor } from "./filters.js";

const HOUR_MS = 3_600_000;
const DAY_MS = 24 * HOUR_MS;
/** How far back the chart goes unless the filter says. */
const DEFAULT_SPAN_MS = 30 * DAY_MS;
const MIN_BARS = 12;

/** @type {[keyof Counts, string][]} */
const SERIES = [
  ["ran", "Calls that ran"],
  ["refused", "Refused"],
  ["approved", "Approvals"],
];

/** @typedef {{name: string, upTo: number, floor(time: Date): void, back(time: Date): void}} Step */
/** The first that the span fits. Days are the reader's own, whatever their length. @type {Step[]} */
const STEPS = [
  {
    name: "15 minutes",
    upTo: 10 * HOUR_MS,
    floor: (time) => time.setMinutes(time.getMinutes() - (time.getMinutes() % 15), 0, 0),
    back: (time) => time.setTime(time.getTime() - HOUR_MS / 4),
  },
  {
    name: "hour",
    upTo: 2 * DAY_MS,
    floor: (time) => time.setMinutes(0, 0, 0),
    back: (time) => time.setTime(time.getTime() - HOUR_MS),
  },
  {
    name: "day",
    upTo: 62 * DAY_MS,
    floor: (time) => time.setHours(0, 0, 0, 0),
    back: (time) => time.setDate(time.getDate() - 1),
  },
  {
    name: "month",
    upTo: Infinity,
    floor: (time) => (time.setDate(1), time.setHours(0, 0, 0, 0)),
    back: (time) => time.setMonth(time.getMonth() - 1),
  },
];

/**
 * The filter, with a start.
 * @param {URLSearchParams} filter
 */
export function chartFilter(filter) {
  const query = new URLSearchParams(filter);
  if (!query.has("since")) query.set("since", new Date(endOf(filter) - DEFAULT_SPAN_MS).toJSON());
  return query;
}

/**
 * @param {Activity} activity
 * @param {URLSearchParams} filter
 */
export function chart({ quarters, tools, partial }, filter) {
  const [first] = quarters;
  if (!first) return undefined;
  const end = Math.max(endOf(filter) - 1, Date.parse(quarters.at(-1)?.at ?? ""));
  const step = STEPS.find(({ upTo }) => end - Date.parse(first.at) <= upTo) ?? STEPS[0];
  const bars = barsOf(quarters, end, step);
  const label = step.upTo <= 2 * DAY_MS ? (/** @type {number} */ time) => dayAndClock(time).slice(0, -3) : day;
  const tallest = Math.max(1, ...bars.map(({ ran, refused, approved }) => Math.max(ran + refused, approved)));
  const total = (/** @type {keyof Counts} */ series) => bars.reduce((sum, bar) => sum + bar[series], 0);

  /** @param {Counts & {start: number}} bar */
  function column(bar) {
    const part = (/** @type {keyof Counts} */ series) => sized(`audit-${series}`, "height", bar[series] / tallest);
    const title = [label(bar.start), ...SERIES.map(([series, name]) => `${name}: ${grouped(bar[series])}`)].join("\n");
    return h("div", { title }, h("div", {}, part("refused"), part("ran")), h("div", {}, part("approved")));
  }

  const legend = SERIES.map(([series, name]) =>
    h("li", {}, h("span", { class: `dot audit-${series}` }), `${name} `, h("strong", {}, grouped(total(series)))),
  );
  const picture = { class: "audit-bars", role: "img", "aria-label": `Calls and approvals each ${step.name}` };
  return [
    h(
      "section",
      { class: "card", "aria-label": "Activity" },
      h("header", {}, h("h2", {}, `Activity each ${step.name}`), h("ul", { class: "audit-legend" }, legend)),
      h("div", picture, bars.map(column)),
      h(
        "div",
        { class: "row between muted small" },
        h("span", {}, label(bars[0].start)),
        partial && h("span", {}, "Older entries are not counted."),
        h("span", {}, label(bars[bars.length - 1].start)),
      ),
    ),
    tools.length > 0 && mostUsed(tools, filter),
  ];
}

/**
 * @param {Activity["tools"]} tools
 * @param {URLSearchParams} filter
 */
function mostUsed(tools, filter) {
  const items = tools.map(({ name, calls }) =>
    h(
      "li",
      {},
      h("a", { class: "mono", title: name, href: linkFor({ ...Object.fromEntries(filter), tool: name }) }, name),
      h("span", { class: "num" }, grouped(calls)),
      sized("audit-ran", "width", calls / tools[0].calls),
    ),
  );
  const title = "Tools used most";
  return h("section", { class: "card", "aria-label": title }, h("h2", {}, title), h("ol", { class: "audit-tools" }, items));
}

/**
 * One bar for each step from the first quarter to `end`, oldest first.
 * @param {Activity["quarters"]} quarters
 * @param {number} end
 * @param {Step} step
 */
function barsOf(quarters, end, step) {
  const left = [...quarters];
  const bars = [];
  const start = new Date(end);
  for (step.floor(start); left.length > 0 || bars.length < MIN_BARS; step.back(start)) {
    const bar = { start: start.getTime(), ran: 0, refused: 0, approved: 0 };
    for (const quarter of left.splice(left.findLastIndex(({ at }) => Date.parse(at) < bar.start) + 1)) {
      for (const [series] of SERIES) bar[series] += quarter[series];
    }
    bars.push(bar);
  }
  return bars.reverse();
}

/**
 * The page's security policy allows no `style` attribute.
 * @param {string} name
 * @param {"width" | "height"} side
 * @param {number} share
 */
function sized(name, side, share) {
  const element = h("span", { class: name });
  element.style[side] = share > 0 ? `max(2px, ${share * 100}%)` : "0";
  return element;
}

/** @param {URLSearchParams} filter */
const endOf = (filter) => Math.min(Date.now(), Date.parse(filter.get("until") ?? "") || Infinity);
