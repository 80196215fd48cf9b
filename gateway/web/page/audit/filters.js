// The form above the log. Its state is the address's query, so a search can be linked to.

import { AUDIT } from "../addresses.js";
import { h } from "../dom.js";
import { visit } from "../router.js";
import { surface } from "../surface.js";
import { KINDS } from "./rows.js";

const TIMES = ["since", "until"];
const NAMES = ["person", "tool", "kind", "outcome", ...TIMES];
const USUAL_OUTCOMES = ["ok", "permitted", "refused", "approval_required", "denied_by_policy", "outcome_unknown"];

/**
 * Leaves out whatever else a link has picked up on its way.
 * @param {string} path
 */
export function filterOf(path) {
  const query = new URL(path, location.origin).searchParams;
  return new URLSearchParams([...query].filter(([name, value]) => NAMES.includes(name) && value));
}

/**
 * @param {URLSearchParams} filter
 * @param {boolean} everyone whether other people's entries can be read
 * @param {() => void} refresh
 */
export function filterForm(filter, everyone, refresh) {
  /**
   * @param {string} name
   * @param {Record<string, string>} attributes
   */
  const input = (name, attributes) => {
    const value = TIMES.includes(name) ? localTime(filter.get(name)) : (filter.get(name) ?? "");
    return h("input", { id: `audit-${name}`, name, value, autocomplete: "off", ...attributes });
  };
  const kinds = Object.entries({ "": "Any", ...KINDS }).map(([value, label]) =>
    h("option", { value, selected: value === filter.get("kind") }, label),
  );
  const names = [...surface.apps.map(({ id }) => id), ...surface.tools.map(({ name }) => name)];

  /** @param {SubmitEvent} event */
  function submit(event) {
    event.preventDefault();
    const query = queryOf(form);
    if (String(query) === String(filter)) refresh();
    else visit({ path: query.size > 0 ? `${AUDIT}?${query}` : AUDIT });
  }

  const form = h(
    "form",
    { class: "audit-filters", role: "search", "aria-label": "Entries", onsubmit: submit },
    everyone && field("Person", input("person", { placeholder: "Anyone" })),
    field("App or tool", input("tool", { placeholder: "Any", list: "audit-tools" })),
    field("Kind", h("select", { id: "audit-kind", name: "kind" }, kinds)),
    field("Outcome", input("outcome", { placeholder: "Any", list: "audit-outcomes" })),
    field("From", input("since", { type: "datetime-local" })),
    field("Before", input("until", { type: "datetime-local" })),
    h(
      "div",
      { class: "actions" },
      h("button", { id: "audit-search", class: "primary" }, "Search"),
      filter.size > 0 && h("a", { class: "button quiet", href: AUDIT }, "Clear"),
    ),
    suggestions("audit-tools", names),
    suggestions("audit-outcomes", USUAL_OUTCOMES),
  );
  return form;
}

/** @param {HTMLFormElement} form */
function queryOf(form) {
  const query = new URLSearchParams();
  for (const [name, typed] of new FormData(form)) {
    const value = String(typed).trim();
    if (value) query.set(name, TIMES.includes(name) ? (new Date(value).toJSON() ?? value) : value);
  }
  return query;
}

/** @param {string | null} instant */
function localTime(instant) {
  const time = new Date(instant ?? "");
  return new Date(time.getTime() - time.getTimezoneOffset() * 60_000).toJSON()?.slice(0, 16) ?? "";
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 */
const field = (label, control) =>
  h("div", { class: "field" }, h("label", { for: control.id }, label), control);

/**
 * @param {string} id
 * @param {string[]} values
 */
const suggestions = (id, values) => h("datalist", { id }, ...values.map((value) => h("option", { value })));
