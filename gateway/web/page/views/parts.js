// Small pieces that several views share.

/** @import { App } from "../types.js" */
import { h } from "../dom.js";

const ICONS = {
  home: "M3.5 9L10 3.5 16.5 9v7.5h-4V13a2.5 2.5 0 0 0-5 0v3.5h-4z",
  inbox: "M3 11l2-7h10l2 7v5H3zM3 11h4l1 2h4l1-2h4",
  lock: "M5 9h10v8H5zM7 9V6.5a3 3 0 0 1 6 0V9",
  log: "M4.5 3h11v14h-11zM7.5 7h5M7.5 10h5M7.5 13h3",
  pulse: "M2.5 10h3l2.5-6 4 12 2.5-6h3",
  plug: "M7 2.5v4M13 2.5v4M5 6.5h10V9a5 5 0 0 1-10 0zM10 14v3.5",
  key: "M7 13a3 3 0 1 1 0-6 3 3 0 0 1 0 6zM10 10h7.5v3M14.5 10v2.2",
  inspector: "M3 4h14v12H3zM12 4v12",
  close: "M5 5l10 10M15 5L5 15",
  back: "M12 4l-6 6 6 6",
  forward: "M8 4l6 6-6 6",
  restart: "M4.2 8a6.2 6.2 0 1 1-.1 3.6M3.5 4v4h4",
  signOut: "M8 4H4v12h4M8 10h9M14 7l3 3-3 3",
};

/** @type {Record<App["status"], {label: string, tone: string}>} */
export const HEALTH = {
  up: { label: "Available", tone: "ok" },
  loading: { label: "Slow to answer", tone: "warn" },
  needs_signin: { label: "Needs sign-in", tone: "warn" },
  down: { label: "Unavailable", tone: "danger" },
};

/** @param {keyof typeof ICONS} name */
export function icon(name) {
  const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  const path = document.createElementNS("http://www.w3.org/2000/svg", "path");
  svg.setAttribute("class", "icon");
  svg.setAttribute("viewBox", "0 0 20 20");
  svg.setAttribute("aria-hidden", "true");
  path.setAttribute("d", ICONS[name]);
  svg.append(path);
  return svg;
}

/** @param {{title: string}} app */
export const appIcon = ({ title }) => h("span", { class: "app-icon", "aria-hidden": "true" }, initial(title));

/** @param {string} name */
export function avatar(name) {
  return h("span", { class: "avatar", "aria-hidden": "true" }, name.split(/\s+/, 2).map(initial));
}

/** @param {string} word */
const initial = ([first = ""]) => first.toUpperCase();

/** @param {string} text whose names are between backticks */
export const withCode = (text) => text.split(/`([^`]+)`/).map((part, at) => (at % 2 ? h("code", {}, part) : part));
