// The components of ui.css that several views use.

/** @import { Child } from "../dom.js" */
import { h } from "../dom.js";

/** @type {(title: string, purpose: Child) => HTMLElement} */
export const pageHeading = (title, purpose) =>
  h("div", { class: "page-heading" }, h("div", {}, h("h1", {}, title), purpose && h("p", {}, purpose)));

/** @param {string} text */
export const waiting = (text) => h("p", { class: "waiting", role: "status" }, h("span", { class: "spinner" }), text);

/** @param {string} text */
export const note = (text) => h("p", { class: "muted small" }, text);

/** @type {(tone: string, label: string) => HTMLElement} */
export const badge = (tone, label) => h("span", { class: `badge ${tone}` }, label);

/** @type {(tone: string, title: Child, ...detail: Child[]) => HTMLElement} */
export const notice = (tone, title, ...detail) => h("div", { class: `notice ${tone}` }, h("strong", {}, title), ...detail);

/** Hidden until it is filled. */
export const errorNotice = () => h("div", { class: "notice danger", role: "alert" });

/** @param {[label: string, value: Child][]} facts those with no value are left out */
export function factList(facts) {
  const known = facts.filter(([, value]) => value !== undefined && value !== false);
  return h("dl", { class: "facts" }, known.flatMap(([label, value]) => [h("dt", {}, label), h("dd", {}, value)]));
}
